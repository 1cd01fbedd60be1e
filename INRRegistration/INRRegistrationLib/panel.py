"""The module's panel."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from INRRegistrationLib.logic import MODE, PAIR_MODE, SERIES_MODE, SERIES_RESULT_ROLE, INRRegistrationLogic
from neuralreg.settings import Preset, Region, Similarity
from neuralreg.workflows.series.run import MOST_SEEDS
from neuralreg_slicer.conversion.sequences import SEQUENCE_CLASS, shown_item
from neuralreg_slicer.jobs.job import WorkerJob
from neuralreg_slicer.results.roles import Output
from neuralreg_slicer.series.inputs import CARRIED_CLASSES, SeriesInputs
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.open_box import OpenBox
from neuralreg_slicer.widgets.panel import RegistrationPanel
from neuralreg_slicer.widgets.series_box import SeriesBox

LAST_FRAME = 9999  # not the sequence's own last: that would quietly change a saved choice


class Panel(RegistrationPanel):
    """A pair and a series each have their own inputs and review. They share the settings and the job."""

    def __init__(self, layout: Widget, logic: INRRegistrationLogic) -> None:
        self._pages: list[tuple[str, Widget]] = []
        super().__init__(layout, logic)

    def cleanup(self) -> None:
        super().cleanup()
        self.series_box.cleanup()

    def series_inputs(self) -> dict[str, Any]:
        numbers = {"reference": self.reference_box.value, "seeds": self.seeds_box.value}
        return (
            self._chosen_inputs(["sequence", "mask", "exclude"]) | numbers | {"carry": list(self.carry.checkedNodes())}
        )

    def _add_inputs(self, layout: Widget) -> None:
        form = qt.QFormLayout()
        layout.addLayout(form)
        modes = {PAIR_MODE: _("Two volumes"), SERIES_MODE: _("A series over time (sequence)")}
        tool_tip = _("One volume to another, or every frame of a 4DCT or a cine MRI to one of them.")
        self.mode = controls.add_row(form, _("Register:"), controls.choice(modes), tool_tip)
        self._parameters.bind_choice(MODE, self.mode, PAIR_MODE)
        presets = {
            Preset.FAST: _("Fast"),
            Preset.DEFAULT: _("Default"),
            Preset.ACCURATE: _("Accurate"),
            Preset.PAPER: _("As in the paper (very slow without a GPU)"),
        }
        self._add_choice(form, "preset", _("Preset:"), presets, _("Trades waiting time for accuracy."))
        super()._add_inputs(self._add_page(layout, PAIR_MODE))
        self._add_series_inputs(self._add_page(layout, SERIES_MODE))

    def _add_series_inputs(self, layout: Widget) -> None:
        form = controls.section(layout, _("Series"))
        tool_tip = _("Volumes over time, such as a 4DCT or a cine MRI that was loaded as a sequence.")
        self._add_selector(form, "sequence", _("Sequence:"), controls.node_selector([SEQUENCE_CLASS]), tool_tip)
        self.reference_box = self._spin_box("reference", 0, LAST_FRAME)
        self.shown_button = controls.button(_("Use the shown frame"), "", self._take_shown_frame)
        tool_tip = _("The frame that stays where it is, counted from 0. Choose the one that you drew on.")
        controls.add_row(
            form, _("Reference frame:"), controls.side_by_side(self.reference_box, self.shown_button), tool_tip
        )
        tool_tip = _("Points, curves and segmentations on the reference frame. Each gets a copy that moves with time.")
        self.carry = controls.add_row(
            form, _("Carry:"), controls.node_selector(CARRIED_CLASSES, several=True), tool_tip
        )
        self._parameters.bind_checkable_selector("carry", self.carry)
        tool_tip = _("Generate a breathing chest, with lungs and points to carry, and choose it here.")
        self.demo_button = controls.button(_("Load a demo series"), tool_tip, self._load_series_demo)
        form.addRow(self.demo_button)

        form = controls.section(layout, _("Masks and seeds"), collapsed=True)
        self._add_mask(form, "mask", _("Mask:"), _("Match only what lies inside this, on the reference frame."))
        self._add_mask(form, "exclude", _("Leave out:"), _("Ignore what lies inside this, on the reference frame."))
        tool_tip = _("Repeat the fits this many times, to see how well they agree on the carried points.")
        self.seeds_box = controls.add_row(form, _("Number of seeds:"), self._spin_box("seeds", 1, MOST_SEEDS), tool_tip)

    def _add_main_inputs(self, form: Widget) -> None:
        for role, title, tool_tip in (
            ("fixed", _("Fixed volume:"), _("The image that stays where it is. The result lies on its voxels.")),
            ("moving", _("Moving volume:"), _("The image to deform until it matches the fixed one.")),
        ):
            self._add_selector(form, role, title, controls.volume_selector(), tool_tip)

    def _add_advanced(self, form: Widget) -> None:
        similarities = {
            Similarity.AUTO: _("Automatic"),
            Similarity.NCC: _("Same kind of image (NCC)"),
            Similarity.NMI: _("Different kinds of image (NMI)"),
        }
        tool_tip = _("How the images are compared. CT against MR, or T1 against T2, are different kinds.")
        self._add_choice(form, "similarity", _("Similarity:"), similarities, tool_tip)
        regions = {
            Region.AUTO: _("Automatic"),
            Region.CHEST: _("Chest, with sliding lungs"),
            Region.LUNGS: _("Lungs"),
            Region.BODY: _("Body"),
            Region.WHOLE: _("Whole volume"),
        }
        self._add_choice(
            form,
            "region",
            _("Region:"),
            regions,
            _("What to match when no mask is chosen. Nothing is estimated outside it. Automatic takes a whole chest."),
        )
        tool_tip = _("Line the images up as a whole before deforming. Needed for scans from different sessions.")
        self._add_switch(form, "prealign", _("Align linearly first"), tool_tip)
        super()._add_advanced(form)

    def _add_review(self, layout: Widget) -> None:
        super()._add_review(self._add_page(layout, PAIR_MODE))
        page, sequences = self._add_page(layout, SERIES_MODE), controls.node_selector([SEQUENCE_CLASS])
        self.series_box = SeriesBox(page, self._logic.moduleName, SERIES_RESULT_ROLE)
        self.open_series_box = OpenBox(page, self._logic.open_series, {"sequence": (_("sequence"), sequences)})
        self._parameters.bind_selector(SERIES_RESULT_ROLE, self.series_box.selector)

    def _add_page(self, layout: Widget, mode: str) -> Widget:
        """Returns the layout of a part that shows in one mode only."""
        layout.addWidget(page := qt.QWidget())
        inner = qt.QVBoxLayout(page)
        inner.setContentsMargins(0, 0, 0, 0)
        self._pages.append((mode, page))
        return inner

    def _load_series_demo(self) -> None:
        with slicer.util.WaitCursor():
            self._logic.load_series_demo()

    def _take_shown_frame(self) -> None:
        if (number := shown_item(self.selectors["sequence"].currentNode())) >= 0:
            self.reference_box.value = number

    def _is_series(self) -> bool:
        return self.mode.currentData == SERIES_MODE

    def _refresh(self) -> None:
        for mode, page in self._pages:
            page.visible = mode == self.mode.currentData
        self.outputs[Output.LANDMARKS].visible = not self._is_series()
        sequence, number, suffix = self.selectors["sequence"].currentNode(), self.reference_box.value, ""
        if sequence and number < sequence.GetNumberOfDataNodes():
            suffix = f" ({sequence.GetIndexName()} {sequence.GetNthIndexValue(number)}{sequence.GetIndexUnit()})"
        self.reference_box.suffix, self.shown_button.enabled = suffix, sequence is not None
        super()._refresh()

    def _chosen_outputs(self) -> list[Output]:
        return [each for each in super()._chosen_outputs() if each in SeriesInputs.OUTPUTS or not self._is_series()]

    def _check_choices(self) -> None:
        if not self._is_series():
            return super()._check_choices()
        SeriesInputs(**self.series_inputs()).checked_outputs(self._chosen_outputs())

    def _start_run(self, **callbacks: Any) -> WorkerJob:
        if not self._is_series():
            return super()._start_run(**callbacks)
        return self._logic.register_series(**self.series_inputs(), **self._options(), **callbacks)

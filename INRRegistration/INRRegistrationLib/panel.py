"""The module's panel."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from INRRegistrationLib.logic import MODE, PAIR_MODE, SERIES_MODE, SERIES_RESULT_ROLE, INRRegistrationLogic
from neuralreg.inputs import Input, Kind
from neuralreg.settings import Model, Preset, Region, Similarity
from neuralreg.workflows.series.run import MOST_SEEDS
from neuralreg_slicer.conversion.sequences import SEQUENCE_CLASS, shown_item
from neuralreg_slicer.jobs.job import WorkerJob
from neuralreg_slicer.results.roles import Output
from neuralreg_slicer.series.inputs import CARRIED_CLASSES, SeriesInputs
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.panel import RegistrationPanel
from neuralreg_slicer.widgets.registering.open_box import OpenBox
from neuralreg_slicer.widgets.registering.words import Words
from neuralreg_slicer.widgets.reviewing.series_box import SeriesBox

LAST_FRAME = 9999  # not the sequence's own last: that would quietly change a saved choice


class Panel(RegistrationPanel):
    """A pair and a series each have their own inputs and review. They share the settings and the job."""

    def __init__(self, layout: Widget, logic: INRRegistrationLogic) -> None:
        self._parts: list[tuple[str, Widget]] = []
        super().__init__(layout, logic, _words())

    def series_inputs(self) -> dict[str, Any]:
        numbers = {"reference": self.reference_box.value, "seeds": self.seeds_box.value}
        carried = {"carry": list(self.carry.checkedNodes())}
        return self.chosen_inputs(["sequence", "mask", "exclude"]) | numbers | carried

    def _add_inputs(self, form: Widget) -> None:
        modes = {PAIR_MODE: _("Two volumes"), SERIES_MODE: _("A series over time (sequence)")}
        tool_tip = _("One volume to another, or every frame of a 4DCT or a cine MRI to one of them.")
        self.mode = layouts.add_row(form, _("Register:"), controls.choice(modes), tool_tip)
        self.mode.objectName = MODE
        self._parameters.bind_choice(MODE, self.mode, PAIR_MODE)
        pair, series = (self._only_in(mode, layouts.part(form)) for mode in modes)
        self._add_main_inputs(pair)
        self._add_series_inputs(series)
        for name in ("model", "preset"):
            self._add_setting(form, self._settings.pop(name))
        self._add_verdict_settings(form)
        layouts.align_titles(form, pair, series)
        self._add_optional_inputs(self._only_in(PAIR_MODE, layouts.part(form)))
        self._add_series_options(self._only_in(SERIES_MODE, layouts.part(form)))

    def _add_series_inputs(self, form: Widget) -> None:
        tool_tip = _("Generate a breathing chest, with lungs and points to carry, and choose it here.")
        self.demo_button = controls.button(_("Load a demo"), tool_tip, self._load_series_demo)
        sequences = self._bound_selector("sequence", controls.node_selector([SEQUENCE_CLASS]))
        tool_tip = _("Volumes over time, such as a 4DCT or a cine MRI that was loaded as a sequence.")
        layouts.add_row(
            form, _("Sequence:"), layouts.side_by_side(sequences, self.demo_button, stretch=(1, 0)), tool_tip
        )
        self.reference_box = self._spin_box("reference", 0, 0, LAST_FRAME)
        controls.let_shrink(self.reference_box)
        self.shown_button = controls.button(_("Use shown"), _("Take the frame that is shown."), self._take_shown_frame)
        row = layouts.side_by_side(self.reference_box, self.shown_button, stretch=(1, 0))
        tool_tip = _("The frame that stays where it is, counted from 0. Choose the one that you drew on.")
        layouts.add_row(form, _("Reference frame:"), row, tool_tip)
        tool_tip = _("Points, curves and segmentations on the reference frame. Each gets a copy that moves with time.")
        self.carry = layouts.add_row(form, _("Carry:"), controls.node_selector(CARRIED_CLASSES, several=True), tool_tip)
        self._parameters.bind_checkable_selector("carry", self.carry)
        controls.name("series", demo=self.demo_button, use_shown=self.shown_button, carry=self.carry)

    def _add_series_options(self, form: Widget) -> None:
        masks = [Input("mask", Kind.MASK, "mask", ""), Input("exclude", Kind.EXCLUSION, "region to leave out", "")]
        section = self._add_section(form, _("Masks and seeds"), masks)
        tool_tip = _("Repeat the fits this many times, to see how well they agree on the carried points.")
        self.seeds_box = self._spin_box("seeds", 1, 1, MOST_SEEDS)
        layouts.add_row(section, _("Number of seeds:"), self.seeds_box, tool_tip)

    def _add_opening(self, form: Widget) -> None:
        super()._add_opening(self._only_in(PAIR_MODE, layouts.part(form)))
        inputs = {"sequence": (_("sequence"), controls.node_selector([SEQUENCE_CLASS]))}
        part = self._only_in(SERIES_MODE, layouts.part(form))
        self.open_series_box = OpenBox(part, "series", self._logic.open_series, inputs)

    def _add_reviews(self, layout: Widget) -> None:
        super()._add_reviews(self._only_in(PAIR_MODE, layouts.column(layout)))
        part = self._only_in(SERIES_MODE, layouts.column(layout))
        self.series_box = SeriesBox(part, self.steps, self._logic, SERIES_RESULT_ROLE)
        self._bind_review(SERIES_RESULT_ROLE, self.series_box)

    def _only_in(self, mode: str, layout: Widget) -> Widget:
        self._parts.append((mode, layout.parentWidget()))
        return layout

    def _load_series_demo(self) -> None:
        with slicer.util.WaitCursor():
            self._logic.load_series_demo()

    def _take_shown_frame(self) -> None:
        if (number := shown_item(self.selectors["sequence"].currentNode())) >= 0:
            self.reference_box.value = number

    def _is_series(self) -> bool:
        return self.mode.currentData == SERIES_MODE

    def _refresh(self) -> None:
        for mode, part in self._parts:
            part.visible = mode == self.mode.currentData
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


def _words() -> dict[str, Words]:
    models: dict[str, str] = {
        Model.DEFORMABLE: _("Deformable"),
        Model.AFFINE: _("Affine (also stretches)"),
        Model.RIGID: _("Rigid (only turns and shifts)"),
    }
    presets: dict[str, str] = {
        Preset.FAST: _("Fast"),
        Preset.DEFAULT: _("Default"),
        Preset.ACCURATE: _("Accurate"),
        Preset.PAPER: _("As in the paper (very slow without a GPU)"),
    }
    similarities: dict[str, str] = {
        Similarity.AUTO: _("Automatic"),
        Similarity.NCC: _("Same kind of image (NCC)"),
        Similarity.NMI: _("Different kinds of image (NMI)"),
    }
    regions: dict[str, str] = {
        Region.AUTO: _("Automatic"),
        Region.CHEST: _("Chest, with sliding lungs"),
        Region.LUNGS: _("Lungs"),
        Region.BODY: _("Body"),
        Region.WHOLE: _("Whole volume"),
    }
    similarity = _("How the images are compared. CT against MR, or T1 against T2, are different kinds.")
    region = _("What to match when no mask is chosen. Nothing is estimated outside it. Automatic takes a whole chest.")
    subjects = _("The scans are meant to be of two people. Otherwise that asks for review, to catch a mix-up.")
    prealign = _("Line the images up as a whole before deforming. Needed for scans from different sessions.")
    return {
        "fixed": Words(_("Fixed volume:"), _("The image that stays where it is. The result lies on its voxels.")),
        "moving": Words(_("Moving volume:"), _("The image to move until it matches the fixed one.")),
        "mask": Words(_("Mask:"), _("Match only what lies inside this, on the reference frame.")),
        "exclude": Words(_("Leave out:"), _("Ignore what lies inside this, on the reference frame.")),
        "model": Words(_("Model:"), _("Rigid suits one person's head or bones, and keeps every volume."), models),
        "preset": Words(_("Preset:"), _("Trades waiting time for accuracy."), presets),
        "similarity": Words(_("Similarity:"), similarity, similarities),
        "region": Words(_("Region:"), region, regions),
        "prealign": Words(_("Align linearly first"), prealign),
        "different_subjects": Words(_("Different subjects"), subjects),
        "steps": Words(_("Optimiser steps:"), _("Automatic takes as many as the preset does.")),
    }

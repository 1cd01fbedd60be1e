"""Choosing a series, its reference frame, and what to carry through it."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from neuralreg.series.run import MOST_SEEDS
from neuralreg_slicer.conversion.sequences import SEQUENCE_CLASS, shown_item
from neuralreg_slicer.series.inputs import CARRIED_CLASSES
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.mask_selector import MaskSelector
from neuralreg_slicer.widgets.parameters import Parameters

LAST_FRAME = 9999  # not the sequence's own last: that would quietly change a saved choice


class SeriesInputsBox:
    """Each choice is kept in the parameter node under its keyword in `register_series`."""

    def __init__(self, layout: Widget, parameters: Parameters, load_demo: Callable[[], None]) -> None:
        form = controls.section(layout, _("Series"))
        self.sequence = controls.node_selector([SEQUENCE_CLASS])
        tool_tip = _("Volumes over time, such as a 4DCT or a cine MRI that was loaded as a sequence.")
        controls.add_row(form, _("Sequence:"), self.sequence, tool_tip)
        parameters.bind_selector("sequence", self.sequence)

        self.reference_box = qt.QSpinBox()
        self.reference_box.setRange(0, LAST_FRAME)
        parameters.bind_spin_box("reference", self.reference_box, 0)
        self.shown_button = controls.button(_("Use the shown frame"), "", self._take_shown_frame)
        tool_tip = _("The frame that stays where it is, counted from 0. Choose the one that you drew on.")
        row = controls.side_by_side(self.reference_box, self.shown_button)
        controls.add_row(form, _("Reference frame:"), row, tool_tip)

        self.carry = controls.node_selector(CARRIED_CLASSES, several=True)
        tool_tip = _("Points, curves and segmentations on the reference frame. Each gets a copy that moves with time.")
        controls.add_row(form, _("Carry:"), self.carry, tool_tip)
        parameters.bind_checkable_selector("carry", self.carry)
        tool_tip = _("Generate a breathing chest, with lungs and points to carry, and choose it here.")
        self.demo_button = controls.button(_("Load a demo series"), tool_tip, load_demo)
        form.addRow(self.demo_button)

        form = controls.section(layout, _("Masks and seeds"), collapsed=True)
        self.masks = {role: MaskSelector(role, parameters) for role in ("mask", "exclude")}
        tool_tip = _("Match only what lies inside this segment or label map on the reference frame.")
        controls.add_row(form, _("Mask:"), self.masks["mask"].widget, tool_tip)
        tool_tip = _("Ignore what lies inside this segment or label map on the reference frame.")
        controls.add_row(form, _("Leave out:"), self.masks["exclude"].widget, tool_tip)
        tool_tip = _("Repeat the fits this many times, to see how well they agree on the carried points.")
        self.seeds_box = controls.add_row(form, _("Number of seeds:"), qt.QSpinBox(), tool_tip)
        self.seeds_box.setRange(1, MOST_SEEDS)
        parameters.bind_spin_box("seeds", self.seeds_box, 1)

    def chosen(self) -> dict[str, Any]:
        """The fields of `SeriesInputs`."""
        return {
            "sequence": self.sequence.currentNode(),
            "reference": self.reference_box.value,
            "seeds": self.seeds_box.value,
            "carry": list(self.carry.checkedNodes()),
            **{role: selector.mask for role, selector in self.masks.items()},
        }

    def refresh(self) -> None:
        sequence, number, suffix = self.sequence.currentNode(), self.reference_box.value, ""
        if sequence and number < sequence.GetNumberOfDataNodes():
            suffix = f" ({sequence.GetIndexName()} {sequence.GetNthIndexValue(number)}{sequence.GetIndexUnit()})"
        self.reference_box.suffix = suffix
        self.shown_button.enabled = sequence is not None

    def cleanup(self) -> None:
        for mask in self.masks.values():
            mask.removeObservers()

    def _take_shown_frame(self) -> None:
        if (number := shown_item(self.sequence.currentNode())) >= 0:
            self.reference_box.value = number

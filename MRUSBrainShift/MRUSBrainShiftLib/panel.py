"""The module's panel."""

import ctk
import qt
from slicer.i18n import tr as _

from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.scene import Node
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.panel import RegistrationPanel


class Panel(RegistrationPanel):
    def _add_main_inputs(self, form: Widget) -> None:
        tool_tip = _("The whole head, before the operation. It is deformed to match the ultrasound.")
        self._add_selector(form, "moving", _("Preoperative MR:"), controls.volume_selector(), tool_tip)
        tool_tip = _("The 3D sweep, where navigation puts it. It stays in place.")
        self._add_selector(form, "fixed", _("Ultrasound:"), controls.volume_selector(), tool_tip)
        tool_tip = _(
            "Only for a sweep during or after resection: the result of a sweep from before it. The new sweep is then "
            "matched to that one, which it resembles more than the MR."
        )
        selector = controls.result_selector(PairResult.ATTRIBUTE, self._logic.moduleName)
        self._add_selector(form, "earlier_result", _("Earlier sweep's result:"), selector, tool_tip)

    def _add_measured(self, form: Widget) -> None:
        tool_tip = _("Fill both lists from an MNI .tag file that has the MR first, as those of RESECT do.")
        self.tag_button = controls.button(_("Load .tag file..."), tool_tip, self._load_tag)
        self.tag_label = controls.plain_label()
        form.addRow(self.tag_button)
        form.addRow(self.tag_label)
        super()._add_measured(form)

    def _add_advanced(self, form: Widget) -> None:
        tool_tip = _("Move the MR without deforming it, for a navigation system that takes only a matrix.")
        self._add_switch(form, "rigid_only", _("Rigid only"), tool_tip)
        edit = self.paths["weights"] = ctk.ctkPathLineEdit()
        edit.filters = ctk.ctkPathLineEdit.Files | ctk.ctkPathLineEdit.Readable
        edit.nameFilters = ["*.npz"]
        controls.add_row(form, _("Other weights:"), edit, _("From neuralreg train. Leave empty for the shipped ones."))
        self._parameters.bind_path("weights", edit)
        super()._add_advanced(form)

    def _load_tag(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.tag_button, _("Landmarks"), "", "MNI (*.tag)"):
            with controls.reporting_to(self.tag_label):
                volumes = (self.selectors[side].currentNode() for side in ("moving", "fixed"))
                self._choose_lists(self._logic.load_tag(path, *volumes))

    def _choose_lists(self, lists: dict[str, Node]) -> None:
        for role in ("fixed_landmarks", "moving_landmarks"):
            self.selectors[role].setCurrentNode(lists[self._engine.keyword(role)])
        # A result for these volumes that has no landmarks yet is measured at once.
        result = self.result_box.result
        if result and all(result.get(side) is self.selectors[side].currentNode() for side in ("fixed", "moving")):
            for role in ("fixed_landmarks", "moving_landmarks"):
                result.set(role, result.get(role) or self.selectors[role].currentNode())
            self.result_box.refresh()

"""The module's panel."""

import qt
from slicer.i18n import tr as _

from neuralreg_slicer.logic import RegistrationLogic
from neuralreg_slicer.scene import Node
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.panel import RegistrationPanel
from neuralreg_slicer.widgets.registering.words import Words


class Panel(RegistrationPanel):
    def __init__(self, layout: Widget, logic: RegistrationLogic) -> None:
        super().__init__(layout, logic, _words())
        self.paths["weights"].nameFilters = ["*.npz"]
        tool_tip = _("Fill both lists from an MNI .tag file that has the MR first, as those of RESECT do.")
        self.tag_button = controls.button(_("Load .tag file..."), tool_tip, self._load_tag)
        self.tag_label = controls.plain_label()
        layouts.add_wide(self._measured_form, self.tag_button, self.tag_label)
        controls.name("tag", load=self.tag_button, status=self.tag_label)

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


def _words() -> dict[str, Words]:
    earlier = _(
        "Only for a sweep during or after resection: the result of a sweep from before it. The new sweep is then "
        "matched to that one, which it resembles more than the MR."
    )
    mr = _("The whole head, before the operation. It is deformed to match the ultrasound.")
    more = _("Optional: another contrast of the same head, such as FLAIR beside T1, that lies on the first.")
    rigid = _("Move the MR without deforming it, for a navigation system that takes only a matrix.")
    return {
        "moving": Words(_("Preoperative MR:"), mr),
        "fixed": Words(_("Ultrasound:"), _("The 3D sweep, where navigation puts it. It stays in place.")),
        "more_mr": Words(_("Second MR:"), more),
        "earlier_result": Words(_("Earlier sweep's result:"), earlier),
        "rigid_only": Words(_("Rigid only"), rigid),
        "weights": Words(_("Other weights:"), _("From neuralreg train. Leave empty for the shipped ones.")),
    }

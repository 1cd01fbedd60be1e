"""The selector of a module's results."""

from collections.abc import Callable

import slicer
from slicer.i18n import tr as _

from neuralreg_slicer.results.pair import RESULT_CLASS
from neuralreg_slicer.scene import Node
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget


class RunSelector:
    """Lists the results with an attribute (name, value). The module's parameter node keeps the choice under `role`."""

    def __init__(
        self, form: Widget, attribute: tuple[str, str], module_name: str, role: str, on_chosen: Callable[[], None]
    ) -> None:
        self._module_name, self._role, self._on_chosen = module_name, role, on_chosen
        self._selected: Node | None = None
        self._is_restoring = False
        self.control = controls.result_selector(*attribute)
        controls.add_row(form, _("Run:"), self.control, _("Every run keeps its own result. Choose one to show it."))
        self.control.connect("currentNodeChanged(vtkMRMLNode*)", self._on_changed)
        self.control.connect("nodeActivated(vtkMRMLNode*)", self._on_activated)

    def _on_changed(self) -> None:
        # Slicer's selector also reports as activated a node that code has set, which must not take the slice views.
        # Such a node is in the parameter node already. The user's choice gets there only after this call.
        if (node := self.control.currentNode()) is not self._selected:
            parameters = slicer.mrmlScene.GetSingletonNode(self._module_name, RESULT_CLASS)
            self._selected = node
            self._is_restoring = bool(parameters) and parameters.GetNodeReference(self._role) is node

    def _on_activated(self) -> None:
        if not self._is_restoring:
            self._on_chosen()
        self._is_restoring = False

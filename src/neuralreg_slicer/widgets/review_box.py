"""What the reviews of a pair and of a series share: choosing a run, its verdict, and keeping all of it up to date."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg_slicer.review.colours import VERDICT_RGB
from neuralreg_slicer.review.decision import AnyResult, refuse_if_changed
from neuralreg_slicer.scene import STORE_CLASS, Node, newer_format, references
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.result_watcher import ResultWatcher


class ReviewBox:
    """Lists the results of one `kind` whose attribute has this `value`. The parameter node has the choice as `role`."""

    def __init__(self, layout: Widget, kind: type[AnyResult], value: str, module_name: str, role: str) -> None:
        self._kind, self._module_name, self._role = kind, module_name, role
        self._selected: Node | None = None
        self._is_restoring = self._is_refreshing = False
        self._form, self._watcher = controls.section(layout, _("Review")), ResultWatcher(self.refresh)
        self.verdict_label, self.details_label = controls.plain_label(), controls.plain_label()
        self.selector = controls.result_selector(kind.ATTRIBUTE, value)
        tool_tip = _("Every run keeps its own result. Choose one to show it.")
        controls.add_row(self._form, _("Run:"), self.selector, tool_tip)
        self.selector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_changed)
        self.selector.connect("nodeActivated(vtkMRMLNode*)", self._on_activated)

    @property
    def result(self) -> Any:
        node = self.selector.currentNode()
        return self._kind(node) if node and not newer_format() else None

    def refresh(self) -> None:
        if self._is_refreshing or slicer.mrmlScene.IsBatchProcessing():
            return
        self._is_refreshing, result = True, self.result
        try:
            self._show(result)
            self._watcher.watch(set(filter(None, self._watched(result) if result else ())))
        finally:
            self._is_refreshing = False

    def cleanup(self) -> None:
        self._watcher.stop()

    def _show(self, result: Any) -> None:
        raise NotImplementedError

    def _take_views(self, result: Any) -> None:
        raise NotImplementedError

    def _watched(self, result: Any) -> list[Node]:
        return [node for role in result.reviewed_roles for node in references(result.node, role)]

    def _show_verdict(self, result: AnyResult, verdict: str, text: str) -> None:
        try:
            refuse_if_changed(result)
        except InputError as error:
            text = _("CHANGED SINCE THE RUN. {change}\nThe verdict was {verdict}").format(change=error, verdict=text)
            verdict = "failed" if verdict == "failed" else "review"
        style = f"background: rgb{VERDICT_RGB[verdict]}; color: white; font-weight: bold; padding: 6px"
        self.verdict_label.styleSheet = style
        controls.show_text(self.verdict_label, text)

    def _on_changed(self) -> None:
        # Slicer's selector also reports as activated a node that code has set, which must not take the slice views.
        # Such a node is in the parameter node already. The user's choice gets there only after this call.
        if (node := self.selector.currentNode()) is not self._selected:
            parameters = slicer.mrmlScene.GetSingletonNode(self._module_name, STORE_CLASS)
            self._selected = node
            self._is_restoring = bool(parameters) and parameters.GetNodeReference(self._role) is node
        self.refresh()

    def _on_activated(self) -> None:
        if self.result and not self._is_restoring:
            self._take_views(self.result)
        self._is_restoring = False

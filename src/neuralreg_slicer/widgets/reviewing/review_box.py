"""What the reviews of a pair and of a series share: choosing a run, its verdict, and keeping all of it up to date."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from neuralreg.errors import InputError
from neuralreg_slicer.logic import RegistrationLogic
from neuralreg_slicer.review.decision import AnyResult, refuse_if_changed
from neuralreg_slicer.scene import STORE_CLASS, Node, newer_format, references
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.parameters import AFTER_THE_SELECTORS
from neuralreg_slicer.widgets.steps import Step, Steps

NEXT_KEY = "N"


class ReviewBox(VTKObservationMixin):
    """Lists the results of one `kind` whose attribute has this `value`. The parameter node has the choice as `role`.

    A subclass fills `_head`, which shows in both steps, `_review` and `_use`. All three are hidden without a result.
    """

    PREFIX: str
    """Of its controls' object names."""
    _take_views: Callable[[Any], None]
    """Shows a result that the user has chosen."""

    def __init__(
        self, layout: Widget, steps: Steps, logic: RegistrationLogic, kind: type[AnyResult], value: str, role: str
    ) -> None:
        super().__init__()
        self._steps, self._logic, self._kind, self._role = steps, logic, kind, role
        self._selected: Node | None = None
        self._is_restoring = self._is_refreshing = False
        self._nodes: set[Node] | None = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self.refresh)
        self.verdict_label, self.details_label = controls.plain_label(), controls.plain_label()
        self.selector = controls.result_selector(kind.ATTRIBUTE, value)
        self.selector.toolTip = _("Every run keeps its own result. Choose one to show it.")
        self.delete_button = controls.button(_("Delete..."), _("Remove this run and its nodes."), self._delete)
        self._empty_label = qt.QLabel(_("No run is chosen. Choose one above, or register first."))
        self._empty_label.setAlignment(qt.Qt.AlignCenter)
        self._empty_label.wordWrap = True
        self._empty_label.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Ignored)
        row = layouts.side_by_side(qt.QLabel(_("Run:")), self.selector, self.delete_button, stretch=(0, 1, 0))
        self.status_label = controls.plain_label()
        layouts.stack(layout, row, self.status_label)
        layout.addWidget(self._empty_label, 1)
        self._head = layouts.column(layout)
        self.verdict_label.minimumHeight = 2 * self.verdict_label.fontMetrics().height() + 12
        self._head.addWidget(self.verdict_label)
        self._body = layouts.column(layout)
        self._review = steps.part(self._body, Step.REVIEW)
        self._use = layouts.scrolled_form(steps.part(self._body, Step.USE))
        controls.name(self.PREFIX, run=self.selector, delete=self.delete_button, status=self.status_label)
        controls.name(self.PREFIX, verdict=self.verdict_label, details=self.details_label)
        self.selector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_changed)
        self.selector.connect("nodeActivated(vtkMRMLNode*)", self._on_activated)

    @property
    def result(self) -> Any:
        node = self.selector.currentNode()
        return self._kind(node) if node and not newer_format() else None

    def refresh(self, *event: object) -> None:
        if self._is_refreshing or slicer.mrmlScene.IsBatchProcessing():
            return
        self._is_refreshing, result = True, self.result
        try:
            self._show(result)
            self._empty_label.visible, self.delete_button.enabled = result is None, result is not None
            self._head.parentWidget().visible = self._body.parentWidget().visible = result is not None
            self._watch(set(filter(None, self._watched(result) if result else ())))
        finally:
            self._is_refreshing = False

    def cleanup(self) -> None:
        self._timer.stop()
        self.removeObservers()

    def _show(self, result: Any) -> None:
        raise NotImplementedError

    def _watched(self, result: Any) -> list[Node]:
        return [node for role in result.reviewed_roles for node in references(result.node, role)]

    def _watch(self, nodes: set[Node]) -> None:
        if nodes == self._nodes:
            return
        self.removeObservers()
        self._nodes = nodes
        scene, markups, segments = slicer.mrmlScene, slicer.vtkMRMLMarkupsNode, slicer.vtkSegmentation
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self._refresh_soon)
        self.addObserver(scene, scene.EndBatchProcessEvent, self.refresh, priority=AFTER_THE_SELECTORS - 1)
        for node in nodes:
            events = [vtk.vtkCommand.ModifiedEvent, slicer.vtkMRMLTransformableNode.TransformModifiedEvent]
            if node.IsA("vtkMRMLVolumeNode"):
                events.append(node.ImageDataModifiedEvent)
            elif node.IsA("vtkMRMLSegmentationNode"):
                events += [segments.SourceRepresentationModified, segments.SegmentAdded, segments.SegmentRemoved]
            elif node.IsA("vtkMRMLMarkupsNode"):
                events += [markups.PointAddedEvent, markups.PointRemovedEvent, markups.PointModifiedEvent]
            for event in events:
                self.addObserver(node, event, self._refresh_soon)

    def _refresh_soon(self, *event: object) -> None:
        """Changes come in bursts, with states between that mean nothing, so wait until the burst is over."""
        self._timer.start(0)

    def _show_verdict(self, result: AnyResult, verdict: str, text: str, details: list[str]) -> None:
        try:
            refuse_if_changed(result)
        except InputError as error:
            details = [str(error), _("The verdict was {verdict}").format(verdict=text), *details]
            text = _("CHANGED SINCE THE RUN: its verdict no longer holds.")
            verdict = "failed" if verdict == "failed" else "review"
        controls.show_text(self.verdict_label, text, verdict)
        controls.show_text(self.details_label, "\n".join(details))

    def _delete(self) -> None:
        question = _("Delete this run, with its nodes and its review? Nodes that follow it are put back.")
        if slicer.util.confirmOkCancelDisplay(question):
            with controls.reporting_to(self.status_label):
                self._logic.delete_result(self.result)
            if not self.selector.nodeCount():
                self._steps.go_to(Step.REGISTER)

    def _on_changed(self) -> None:
        # Slicer's selector also reports as activated a node that code has set, which must not take the slice views.
        # Such a node is in the parameter node already. The user's choice gets there only after this call.
        if (node := self.selector.currentNode()) is not self._selected:
            parameters = slicer.mrmlScene.GetSingletonNode(self._logic.moduleName, STORE_CLASS)
            self._selected = node
            controls.show_text(self.status_label, "")
            self._is_restoring = bool(parameters) and parameters.GetNodeReference(self._role) is node
        self.refresh()

    def _on_activated(self) -> None:
        if self.result and not self._is_restoring:
            self._take_views(self.result)
        self._is_restoring = False

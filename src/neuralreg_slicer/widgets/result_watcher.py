"""Noticing when anything that a result depends on changes."""

from collections.abc import Callable

import qt
import slicer
import vtk
from slicer.util import VTKObservationMixin

from neuralreg_slicer.scene import Node
from neuralreg_slicer.widgets.parameters import AFTER_THE_SELECTORS


class ResultWatcher(VTKObservationMixin):
    """Changes come in bursts, with states between that mean nothing, so each burst is reported once it is over."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        super().__init__()
        self._on_change = on_change
        self._nodes: set[Node] | None = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", on_change)

    def watch(self, nodes: set[Node]) -> None:
        if nodes == self._nodes:
            return
        self.removeObservers()
        self._nodes = nodes
        scene, markups, segments = slicer.mrmlScene, slicer.vtkMRMLMarkupsNode, slicer.vtkSegmentation
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self.soon)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._now, priority=AFTER_THE_SELECTORS - 1)
        for node in nodes:
            events = [vtk.vtkCommand.ModifiedEvent, slicer.vtkMRMLTransformableNode.TransformModifiedEvent]
            if node.IsA("vtkMRMLVolumeNode"):
                events.append(node.ImageDataModifiedEvent)
            elif node.IsA("vtkMRMLSegmentationNode"):
                events += [segments.SourceRepresentationModified, segments.SegmentAdded, segments.SegmentRemoved]
            elif node.IsA("vtkMRMLMarkupsNode"):
                events += [markups.PointAddedEvent, markups.PointRemovedEvent, markups.PointModifiedEvent]
            for event in events:
                self.addObserver(node, event, self.soon)

    def soon(self, *event: object) -> None:
        self._timer.start(0)

    def stop(self) -> None:
        self._timer.stop()
        self.removeObservers()

    def _now(self, *event: object) -> None:
        self._on_change()

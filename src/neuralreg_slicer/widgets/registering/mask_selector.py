"""Choosing a label map, a segmentation, or one of its segments."""

from collections.abc import Callable

import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from neuralreg_slicer.conversion.masks import Mask, segment_names, split_mask
from neuralreg_slicer.scene import Node
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.parameters import Parameters


class MaskSelector(VTKObservationMixin):
    """The choice is kept in the `parameters`. Without any, `on_choice` is told of it."""

    def __init__(self, name: str, parameters: Parameters | None, on_choice: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        self._on_choice = parameters.save if parameters else on_choice
        self._node: Node | None = None
        self._segment_id = ""
        self.nodes = controls.node_selector(["vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode"])
        self.segments = controls.choice({})
        self.nodes.objectName, self.segments.objectName = name, f"{name}_segment"
        self.widget = layouts.grid(1, self.nodes, self.segments)

        self.nodes.connect("currentNodeChanged(vtkMRMLNode*)", self._on_node_changed)
        self.segments.connect("currentIndexChanged(int)", self._on_segment_chosen)
        if parameters:
            parameters.bind_selector(name, self.nodes)
            parameters.bind_value(f"{name}_segment", lambda: self._segment_id, self._set_segment_id, "")
        else:
            self.nodes.connect("nodeActivated(vtkMRMLNode*)", lambda: on_choice())
        self._list_segments()

    @property
    def mask(self) -> Mask | None:
        node = self.nodes.currentNode()
        return (node, self._segment_id) if node and self._segment_id else node

    def choose(self, mask: Mask | None) -> None:
        node, segment = split_mask(mask)
        self.nodes.setCurrentNode(node)
        if segment != self._segment_id:
            ids = {name: key for key, name in segment_names(node).items()} if self._has_segments() else {}
            self._set_segment_id(segment if segment in ids.values() else ids.get(segment, segment))

    def _on_node_changed(self) -> None:
        if self.nodes.currentNode() is self._node:  # it was only renamed, or moved in the list
            return
        self._node = self.nodes.currentNode()
        self.removeObservers()
        if self._has_segments():
            events = slicer.vtkSegmentation
            for event in (events.SegmentAdded, events.SegmentRemoved, events.SegmentModified):
                self.addObserver(self._node, event, self._list_segments)
        self._set_segment_id("")

    def _on_segment_chosen(self) -> None:
        self._segment_id = self.segments.currentData
        self._on_choice()

    def _set_segment_id(self, segment_id: str) -> None:
        self._segment_id = segment_id
        self._list_segments()

    def _has_segments(self) -> bool:
        return bool(self._node and self._node.IsA("vtkMRMLSegmentationNode"))

    def _list_segments(self, *event: object) -> None:
        names = {"": _("All segments"), **(segment_names(self._node) if self._has_segments() else {})}
        # A deleted segment stays chosen, and is refused at Apply: falling back to another would go unnoticed.
        names.setdefault(self._segment_id, _("(deleted segment)"))
        self.segments.blockSignals(True)
        self.segments.clear()
        for segment_id, name in names.items():
            self.segments.addItem(name, segment_id)
        self.segments.currentIndex = list(names).index(self._segment_id)
        self.segments.blockSignals(False)
        self.segments.visible = self._has_segments()

"""Emptying a selector whose node is deleted. Slicer would choose the node's neighbour instead."""

import slicer
import vtk
from slicer.util import VTKObservationMixin

from neuralreg_slicer.scene import Node
from neuralreg_slicer.widgets.controls import Widget

BEFORE_THE_SELECTORS = 1.0


class ChoiceGuard(VTKObservationMixin):
    """Watches every selector in `root`.

    It listens to the scene. A selector's own signal comes while its list is half changed, and acting on it can crash.
    """

    def __init__(self, root: Widget) -> None:
        super().__init__()
        self._selectors = root.findChildren(slicer.qMRMLNodeComboBox)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._let_go, priority=BEFORE_THE_SELECTORS)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _let_go(self, scene: object, event: str, node: Node) -> None:
        for selector in self._selectors:
            if isinstance(selector, slicer.qMRMLCheckableNodeComboBox):
                if node in selector.checkedNodes():
                    selector.uncheck(node)
            elif selector.currentNode() is node:
                selector.setCurrentNode(None)

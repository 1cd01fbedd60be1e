"""Two linked slice views, for before and after. The layout is Slicer's own, so a scene saved in it opens anywhere."""

import json

import numpy as np
import slicer

from neuralreg_slicer.scene import Node

BEFORE_VIEW, AFTER_VIEW = "Red", "Yellow"
LAYOUT = slicer.vtkMRMLLayoutNode.SlicerLayoutSideBySideView
KEY = "side_by_side"
OWN_VIEW_GROUP = 1  # so that the link does not reach the Green view. Slicer reads any higher number back as 1.


def arrange(memory: Node, views: dict[str, tuple[Node, Node]]) -> None:
    """Link the two views and show them alone. `memory` keeps what that changes."""
    layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if memory.GetParameter(KEY) or not (layout and {BEFORE_VIEW, AFTER_VIEW} <= views.keys()):
        return
    state, leader = {"layout": layout.GetViewArrangement()}, views[BEFORE_VIEW][1]
    for name in (BEFORE_VIEW, AFTER_VIEW):
        layers, plane = views[name]
        axes = slicer.util.arrayFromVTKMatrix(plane.GetSliceToRAS())[:3, :3].tolist()
        state[name] = axes, plane.GetViewGroup(), layers.GetLinkedControl(), layers.GetHotLinkedControl()
        plane.GetSliceToRAS().DeepCopy(leader.GetSliceToRAS())
        plane.SetXYZOrigin(*leader.GetXYZOrigin())
        _link(layers, plane, OWN_VIEW_GROUP, True, True)
    memory.SetParameter(KEY, json.dumps(state))
    layout.SetViewArrangement(LAYOUT)


def undo(memory: Node, views: dict[str, tuple[Node, Node]]) -> None:
    """Give back the layout and the two views' planes, through the point that they were centred on."""
    if not (state := json.loads(memory.GetParameter(KEY) or "null")):
        return
    memory.UnsetParameter(KEY)
    for name in {BEFORE_VIEW, AFTER_VIEW} & views.keys():
        (layers, plane), (axes, *link) = views[name], state[name]
        slice_to_ras = slicer.util.arrayFromVTKMatrix(plane.GetSliceToRAS())
        slice_to_ras[:3, :3] = np.array(axes)
        slicer.util.updateVTKMatrixFromArray(plane.GetSliceToRAS(), slice_to_ras)
        _link(layers, plane, *link)
    layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if layout and layout.GetViewArrangement() == LAYOUT:  # unless the user has chosen another since
        layout.SetViewArrangement(state["layout"])


def _link(layers: Node, plane: Node, group: int, linked: bool, while_dragging: bool) -> None:
    layers.SetLinkedControl(linked)
    layers.SetHotLinkedControl(while_dragging)
    plane.SetViewGroup(group)
    plane.UpdateMatrices()

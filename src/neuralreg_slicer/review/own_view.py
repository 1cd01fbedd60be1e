"""The user's own views, kept while a review uses them. They are kept in the scene, so saving loses nothing."""

import json
from collections.abc import Iterable

import numpy as np
import slicer

from neuralreg_slicer.review import side_by_side
from neuralreg_slicer.scene import Node, add_store, newer_format, nodes_with, references

ATTRIBUTE = "NeuralRegistration.OwnView"
HIDDEN_ROLE = "hidden"
LAYERS = ("BackgroundVolumeID", "ForegroundVolumeID", "LabelVolumeID")
BLENDING = ("ForegroundOpacity", "LabelOpacity", "Compositing", "ClipToBackgroundVolume")
OTHER_NODES = {
    "vtkMRMLCameraNode": ("Position", "FocalPoint", "ViewUp", "ParallelScale"),
    "vtkMRMLCrosshairNode": ("CrosshairMode", "CrosshairRAS"),
}


def memory() -> Node | None:
    """The node that holds the views. There is one exactly while a review is under way."""
    return None if newer_format() else next(iter(nodes_with(ATTRIBUTE)), None)


def keep() -> Node:
    if node := memory():
        return node
    node = add_store(ATTRIBUTE, "true", "OwnView")
    for name, (layers, plane) in views().items():
        for layer in LAYERS:
            node.SetNodeReferenceID(f"{name}{layer}", getattr(layers, f"Get{layer}")())
        state = {
            "blending": [getattr(layers, f"Get{each}")() for each in BLENDING],
            "slice_to_ras": slicer.util.arrayFromVTKMatrix(plane.GetSliceToRAS()).tolist(),
            "origin": plane.GetXYZOrigin(),
            "field_of_view": plane.GetFieldOfView(),
        }
        node.SetParameter(f"view_{name}", json.dumps(state))
    others = {
        each.GetID(): {part: getattr(each, f"Get{part}")() for part in parts}
        for class_name, parts in OTHER_NODES.items()
        for each in slicer.util.getNodesByClass(class_name)
    }
    node.SetParameter("others", json.dumps(others))  # by ID, which holds because these are singletons
    return node


def hide(nodes: Iterable[Node]) -> None:
    """Take these nodes out of the views until the review is left."""
    for node in nodes:
        if node.GetDisplayVisibility():
            node.SetDisplayVisibility(False)
            keep().AddNodeReferenceID(HIDDEN_ROLE, node.GetID())


def restore() -> None:
    if (node := memory()) is None:
        return
    side_by_side.undo(node, views())
    for hidden in filter(None, references(node, HIDDEN_ROLE)):
        hidden.SetDisplayVisibility(True)
    for name, (layers, plane) in views().items():
        for layer in LAYERS:
            getattr(layers, f"Set{layer}")(node.GetNodeReferenceID(f"{name}{layer}"))
        if not (state := json.loads(node.GetParameter(f"view_{name}") or "null")):
            continue  # the view was opened during the review
        for each, value in zip(BLENDING, state["blending"], strict=False):  # the first release kept fewer
            getattr(layers, f"Set{each}")(value)
        with slicer.util.NodeModify(plane):
            slicer.util.updateVTKMatrixFromArray(plane.GetSliceToRAS(), np.array(state["slice_to_ras"]))
            plane.SetXYZOrigin(*state["origin"])
            set_height_mm(plane, state["field_of_view"][1])
    for node_id, parts in json.loads(node.GetParameter("others")).items():
        for part, value in parts.items() if (other := slicer.mrmlScene.GetNodeByID(node_id)) else ():
            getattr(other, f"Set{part}")(value)
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        camera.ResetClippingRange()
    while node := memory():  # an imported scene may have brought its own
        slicer.mrmlScene.RemoveNode(node)


def give_back_layout() -> None:
    """Closing a scene resets the views, but not the layout or the groups that the views are linked in."""
    if node := memory():
        side_by_side.undo(node, views())


def set_height_mm(plane: Node, height_mm: float) -> None:
    """Zoom a slice view. Its width follows from its present shape."""
    width, height, _depth = plane.GetDimensions()
    plane.SetFieldOfView(height_mm * width / height, height_mm, plane.GetFieldOfView()[2])
    plane.UpdateMatrices()


def layer_nodes() -> list[Node]:
    return slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")


def views() -> dict[str, tuple[Node, Node]]:
    """Each slice view's layers and plane, by its name."""
    planes = {plane.GetLayoutName(): plane for plane in slicer.util.getNodesByClass("vtkMRMLSliceNode")}
    all_layers = {each.GetLayoutName(): each for each in layer_nodes()}
    return {name: (all_layers[name], plane) for name, plane in planes.items() if name in all_layers}

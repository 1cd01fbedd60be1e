"""Nodes that exist only while a result is reviewed. Each is made once, and is neither listed nor saved."""

from collections.abc import Callable

import slicer
import vtk

from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.scene import Node, added_nodes, all_or_nothing, nodes_with, references, remove_nodes

KEY_ATTRIBUTE = "NeuralRegistration.Scratch"
RESULT_ROLE = "neuralRegistrationReviewed"
PART_ROLE = "neuralRegistrationPart"


def scratch(result: PairResult, key: str, make: Callable[[], Node]) -> Node:
    if node := find(result, key):
        return node
    scene = slicer.mrmlScene
    tag = scene.AddObserver(scene.NodeAboutToBeAddedEvent, _keep_private)
    try:
        with all_or_nothing(), added_nodes() as added:
            node = make()
    finally:
        scene.RemoveObserver(tag)
    for each in added:
        if each is not node and not _is_shared(each):
            node.AddNodeReferenceID(PART_ROLE, each.GetID())
    node.SetAttribute(KEY_ATTRIBUTE, key)
    node.SetNodeReferenceID(RESULT_ROLE, result.node.GetID())
    return node


def find(result: PairResult, key: str) -> Node | None:
    return next((node for node in nodes() if origin(node) == (result.node, key)), None)


def origin(node: Node) -> tuple[Node | None, str | None]:
    """The result's node and the key that a scratch node was made for."""
    return node.GetNodeReference(RESULT_ROLE), node.GetAttribute(KEY_ATTRIBUTE)


def nodes() -> list[Node]:
    return [
        node for kind in ("vtkMRMLDisplayNode", "vtkMRMLDisplayableNode") for node in nodes_with(KEY_ATTRIBUTE, kind)
    ]


def discard(keep: PairResult | None = None) -> None:
    for node in nodes():
        if keep is None or origin(node)[0] is not keep.node:
            remove_nodes([*references(node, PART_ROLE)[::-1], node])  # a legend goes before its display


@vtk.calldata_type(vtk.VTK_OBJECT)
def _keep_private(scene: object, event: str, node: Node) -> None:
    """Selectors and the Data module look at a node only as it is added."""
    if not _is_shared(node):
        node.SetHideFromEditors(True)
        node.SetSaveWithScene(False)


def _is_shared(node: Node) -> bool:
    """Colour tables serve every result, so they stay."""
    return node.IsA("vtkMRMLColorTableNode")

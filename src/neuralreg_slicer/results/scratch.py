"""Nodes that exist only while a result is reviewed. Each is made once, and none is saved with the scene."""

from collections.abc import Callable

from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.scene import Node, added_nodes, all_or_nothing, nodes_with, references, remove_nodes

KEY_ATTRIBUTE = "NeuralRegistration.Scratch"
RESULT_ROLE = "neuralRegistrationReviewed"
PART_ROLE = "neuralRegistrationPart"


def scratch(result: PairResult, key: str, make: Callable[[], Node]) -> Node:
    if node := find(result, key):
        return node
    with all_or_nothing(), added_nodes() as added:
        node = make()
    for each in added:
        if not each.IsA("vtkMRMLColorTableNode"):  # saved volumes share those
            each.SetSaveWithScene(False)
            if each is not node:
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
    return nodes_with(KEY_ATTRIBUTE, "vtkMRMLDisplayableNode")


def discard(keep: PairResult | None = None) -> None:
    for node in nodes():
        if keep is None or origin(node)[0] is not keep.node:
            remove_nodes([*references(node, PART_ROLE)[::-1], node])  # a legend goes before its display

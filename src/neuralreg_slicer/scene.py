"""Adding nodes to the scene, references between them, and the format version of what a saved scene holds."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import slicer
import vtk

type Node = Any
"""A MRML node. Slicer ships no type information."""
STORE_CLASS = "vtkMRMLScriptedModuleNode"
"""A node of this class, a "store", holds nothing but named texts and references, and is saved with the scene."""
FORMAT_VERSION = 1
FORMAT_ATTRIBUTE = "NeuralRegistration.FormatVersion"
"""On every store of ours. One without it has version 1."""
SERIES_ATTRIBUTE = "NeuralRegistration.SeriesResult"


def add_node(class_name: str, name: str) -> Node:
    return slicer.mrmlScene.AddNewNodeByClass(class_name, name)


def add_store(attribute: str, value: str, name: str, **parameters: str) -> Node:
    """The node is filled before it is added, which is when selectors look at it."""
    node = slicer.vtkMRMLScriptedModuleNode()
    node.SetName(name)
    node.SetAttribute(attribute, value)
    node.SetAttribute(FORMAT_ATTRIBUTE, str(FORMAT_VERSION))
    for key, text in parameters.items():
        node.SetParameter(key, text)
    return slicer.mrmlScene.AddNode(node)


def nodes_with(attribute: str, class_name: str = STORE_CLASS) -> list[Node]:
    return [node for node in slicer.util.getNodesByClass(class_name) if node.GetAttribute(attribute)]


def newer_format() -> str | None:
    """The scene's format version, if this release does not know it and so must leave our nodes alone."""
    known = list(map(str, range(1, FORMAT_VERSION + 1)))
    versions = (node.GetAttribute(FORMAT_ATTRIBUTE) for node in nodes_with(FORMAT_ATTRIBUTE))
    return next((version for version in versions if version not in known), None)


def id_of(node: Node | None) -> str | None:
    return node.GetID() if node else None


def references(node: Node, role: str) -> list[Node]:
    return [node.GetNthNodeReference(role, n) for n in range(node.GetNumberOfNodeReferences(role))]


def set_references(node: Node, role: str, targets: Iterable[Node | None]) -> None:
    if references(node, role) != (wanted := list(filter(None, targets))):
        node.RemoveNodeReferenceIDs(role)
        for target in wanted:
            node.AddNodeReferenceID(role, target.GetID())


@contextmanager
def added_nodes() -> Iterator[list[Node]]:
    """A list that fills with the nodes that the block adds."""
    scene = slicer.mrmlScene
    added: list[Node] = []

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def remember(caller: object, event: str, node: Node) -> None:
        added.append(node)

    tag = scene.AddObserver(scene.NodeAddedEvent, remember)
    try:
        yield added
    finally:
        scene.RemoveObserver(tag)


@contextmanager
def all_or_nothing() -> Iterator[None]:
    """If the block raises, remove every node that it added."""
    with added_nodes() as added:
        try:
            yield
        except BaseException:
            remove_nodes(added)
            raise


def remove_nodes(nodes: list[Node]) -> None:
    for node in nodes:
        if slicer.mrmlScene.IsNodePresent(node):  # a volume takes its display nodes with it
            slicer.mrmlScene.RemoveNode(node)


def remove_with_parts(node: Node) -> None:
    """Remove a node with its display and storage nodes."""
    displays = references(node, "display")
    legends = [each for each in displays if each and each.IsA("vtkMRMLColorLegendDisplayNode")]
    # Slicer logs errors in any other order.
    remove_nodes(list(filter(None, [*legends, node, *displays, *references(node, "storage")])))

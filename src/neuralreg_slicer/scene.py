"""Adding nodes to the scene, and remembering references between them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import slicer
import vtk

Node: TypeAlias = Any
"""A MRML node. Slicer ships no type information."""


def add_node(class_name: str, name: str) -> Node:
    return slicer.mrmlScene.AddNewNodeByClass(class_name, name)


def id_of(node: Node | None) -> str | None:
    return node.GetID() if node else None


def references(node: Node, role: str) -> list[Node]:
    return [node.GetNthNodeReference(role, n) for n in range(node.GetNumberOfNodeReferences(role))]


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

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
def all_or_nothing() -> Iterator[None]:
    """If the block raises, remove every node that it added."""
    scene = slicer.mrmlScene
    added = []

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def remember(caller: object, event: str, node: Node) -> None:
        added.append(node)

    tag = scene.AddObserver(scene.NodeAddedEvent, remember)
    try:
        yield
    except BaseException:
        for node in added:
            if scene.IsNodePresent(node):  # a volume takes its display nodes with it
                scene.RemoveNode(node)
        raise
    finally:
        scene.RemoveObserver(tag)

"""The folder that each run has in the Data module."""

import slicer
import vtk

from neuralreg_slicer.scene import Node

FOLDER_ATTRIBUTE = "NeuralRegistration.RunFolder"
LISTED_CLASSES = ("vtkMRMLDisplayableNode", "vtkMRMLTableNode", "vtkMRMLPlotChartNode")


def put_beside(node: Node, others: list[Node], folder_name: str) -> None:
    """Put a node into the run's folder that holds the others, or else into a new one."""
    if not any(map(node.IsA, LISTED_CLASSES)) or node.GetHideFromEditors():
        return
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    if not (folder := folder_of(others)):
        folder = tree.CreateFolderItem(tree.GetSceneItemID(), folder_name)
        tree.SetItemAttribute(folder, FOLDER_ATTRIBUTE, "true")
    if item := tree.GetItemByDataNode(node):
        tree.SetItemParent(item, folder)
    else:
        tree.CreateItem(folder, node)


def folder_of(nodes: list[Node]) -> int:
    """The item of the first run's folder that holds one of these nodes, or 0."""
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    parents = map(tree.GetItemParent, filter(None, map(tree.GetItemByDataNode, nodes)))
    return next((parent for parent in parents if tree.HasItemAttribute(parent, FOLDER_ATTRIBUTE)), 0)


def rename_folder(nodes: list[Node], name: str) -> None:
    if folder := folder_of(nodes):
        slicer.mrmlScene.GetSubjectHierarchyNode().SetItemName(folder, name)


def remove_empty_folders() -> None:
    """A run's folder stays if the user has put something else into it."""
    tree, ids = slicer.mrmlScene.GetSubjectHierarchyNode(), vtk.vtkIdList()
    tree.GetItemChildren(tree.GetSceneItemID(), ids, True)
    for item in map(ids.GetId, range(ids.GetNumberOfIds())):
        if tree.HasItemAttribute(item, FOLDER_ATTRIBUTE) and not tree.GetNumberOfItemChildren(item):
            tree.RemoveItem(item)

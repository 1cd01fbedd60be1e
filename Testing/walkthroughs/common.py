"""Steps that several walk-throughs take."""

from pathlib import Path

import numpy as np
import slicer

from walkthroughs import dialogs

SPECIMENS = Path(__file__).parents[1] / "specimens/format-1"
REVIEWER = "A. Reviewer"


def choose_quick_settings(user):
    user.choose("preset", "fast")
    user.enter("steps", 150)


def load_small_pair(user):
    user.open_module("INRRegistration")
    demo = user.logic.load_demo(spacing_mm=6.0)
    choose_quick_settings(user)
    return demo


def register_small_pair(user):
    demo = load_small_pair(user)
    user.apply()
    return demo, user.logic.results()[-1]


def decide(user, kind, button="accept", comment=""):
    """`kind` is "pair" or "series"."""
    user.go_to("Review")
    user.enter(f"{kind}_reviewer", REVIEWER)
    user.enter(f"{kind}_comment", comment)
    user.press(f"{kind}_{button}")
    assert f"{button.capitalize()}ed by {REVIEWER}" in user.read(f"{kind}_decision")


def export(user, kind):
    """The text of the report. Its name is given without an ending."""
    user.go_to("Use")
    path = user.folder / f"{kind} report {len(list(user.folder.iterdir()))}"
    with user.answering(dialogs.choosing(path)):
        user.press(f"{kind}_export")
    return path.with_suffix(".html").read_text(encoding="utf-8")


def follow(user, *nodes, onto="fixed"):
    user.go_to("Use")
    user.choose("follow_direction", onto)
    user.tick("follow_nodes", *nodes)
    user.press("follow_apply")
    assert all(node.GetParentTransformNode() for node in nodes), user.read("follow_status")


def delete_run(user, kind):
    with user.answering(dialogs.ok):
        user.press(f"{kind}_delete")


def world_points(markups):
    return slicer.util.arrayFromMarkupsControlPoints(markups, world=True)


def landmark_distance_mm(result):
    """The mean distance between a result's two point lists, where Slicer draws them now."""
    fixed, moving = (world_points(result.get(f"{side}_landmarks")) for side in ("fixed", "moving"))
    return np.linalg.norm(fixed - moving, axis=1).mean()


def data_nodes():
    """The names of the nodes that the Save dialog lists."""
    nodes = slicer.util.getNodesByClass("vtkMRMLStorableNode")
    listed = (node for node in nodes if node.GetSaveWithScene() and not node.GetHideFromEditors())
    return sorted(node.GetName() for node in listed if node.GetDefaultStorageNodeClassName(None))


def folder_name(node):
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    return tree.GetItemName(tree.GetItemParent(tree.GetItemByDataNode(node)))

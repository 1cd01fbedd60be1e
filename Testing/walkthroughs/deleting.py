"""Deleting runs, one of which builds on the other."""

import slicer

from walkthroughs import dialogs
from walkthroughs.common import data_nodes, delete_run, follow, load_small_pair


def run(user):
    demo = load_small_pair(user)
    nodes = data_nodes()
    user.apply()
    follow(user, demo["moving"], demo["moving_landmarks"])
    user.apply()
    first, second = user.logic.results()
    names = first.name, second.name

    user.choose("pair_run", first.node)
    delete_run(user, "pair")
    assert "builds on" in user.read("pair_status")
    user.choose("pair_run", second.node)
    with user.answering(dialogs.cancel):
        user.press("pair_delete")
    assert user.logic.results() == [first, second]

    for result in (second, first):
        user.choose("pair_run", result.node)
        user.press("view_fusion")
        delete_run(user, "pair")
    assert user.logic.results() == [] and data_nodes() == nodes, data_nodes()
    assert not any(map(slicer.mrmlScene.GetSubjectHierarchyNode().GetItemByName, names))
    assert demo["moving"].GetParentTransformNode() is None and user.sees_an_image()

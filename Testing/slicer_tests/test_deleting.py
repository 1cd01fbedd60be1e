"""A run's folder in the Data module, the names of its nodes, and deleting it."""

import re

import numpy as np
import pytest
import slicer

from neuralreg import InputError
from slicer_tests import scenes, series_scenes
from standins.io_manager import left_out_by_save_dialog


def folder_name(node):
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    return tree.GetItemName(tree.GetItemParent(tree.GetItemByDataNode(node)))


def has_item(name):
    return bool(slicer.mrmlScene.GetSubjectHierarchyNode().GetItemByName(name))


def test_each_run_has_a_folder_and_names_that_differ_at_the_start(logic, tmp_path):
    pair = scenes.add_pair()
    scenes.add_result(*pair)
    scenes.add_result(*pair, verdict="failed")
    scenes.save_and_reload(tmp_path)
    first, second = logic.results()
    names = ["Transform", "Aligned image", "Uncertainty", "Error bound"]
    assert [node.GetName() for node in first.owned] == [f"{name} (run 1)" for name in names]
    assert second.transformNode.GetName() == "FAILED Transform (run 2)"
    assert set(map(folder_name, first.owned)) == {"Run 1: moving to fixed"}
    assert set(map(folder_name, second.owned)) == {"FAILED Run 2: moving to fixed"}


def test_the_save_dialog_ticks_all_of_a_run_and_gives_each_node_its_own_file(logic):
    fixed, moving = scenes.add_pair()
    result = scenes.add_result(fixed, moving, **scenes.add_landmark_pair())
    logic.follow(result, [scenes.add_points(name="same"), scenes.add_points(name="same")])
    logic.follow(result, [scenes.add_points()], onto="moving")
    assert not set(result.owned) & set(left_out_by_save_dialog())
    assert len({node.GetName() for node in result.owned}) == len(result.owned) == 9


def test_deleting_a_pair_puts_followers_back_and_leaves_no_node(logic):
    fixed, moving = scenes.add_pair()
    lists, parent = scenes.add_landmark_pair(), scenes.load_transform(scenes.known_transform())
    points, back, gone = (scenes.add_points() for _ in range(3))
    scenes.put_under(parent, moving, points)
    logic.getParameterNode()
    before_ras, before = scenes.world_points(points), scenes.node_ids() - {gone.GetID()}
    result = scenes.add_result(fixed, moving, **lists)
    logic.follow(result, [points, gone])
    logic.follow(result, [back], onto="moving")
    slicer.mrmlScene.RemoveNode(gone)
    name = result.name
    assert has_item(name)

    logic.delete_result(result)
    assert scenes.node_ids() == before and not has_item(name)
    assert points.GetParentTransformNode() is parent and np.allclose(scenes.world_points(points), before_ras)
    with pytest.raises(InputError, match="deleted already"):
        logic.delete_result(result)


@pytest.mark.parametrize("how", ["followed", "aligned image", "initial"])
def test_a_result_that_another_builds_on_is_kept_until_that_is_deleted(logic, how):
    fixed, moving = scenes.add_pair()
    first = scenes.add_result(fixed, moving)
    if how == "followed":
        logic.follow(first, [moving])
    initial = first.transformNode if how == "initial" else None
    second = scenes.add_result(fixed, first.warpedVolume if how == "aligned image" else moving, initial=initial)
    before = scenes.node_ids()
    with pytest.raises(InputError, match=re.escape(f'"{second.name}" builds on')):
        logic.delete_result(first)
    assert scenes.node_ids() == before
    logic.delete_result(second)
    logic.delete_result(first)
    assert logic.results() == [] and moving.GetParentTransformNode() is None


def test_deleting_a_series_leaves_its_input_playing_and_no_node(logic):
    sequence = series_scenes.add_series()
    proxy = series_scenes.proxy_of(sequence)
    carry = [scenes.add_points(), scenes.add_balls(proxy, ball=(0, 0, 0))]
    logic.getParameterNode()
    before = scenes.node_ids()
    result = series_scenes.register(sequence, carry, {0: "review"})
    name = result.name
    assert folder_name(result.proxy(result.warpedSequence)) == name == "REVIEW Run 1: breath to frame 1"
    slicer.mrmlScene.RemoveNode(result.proxy(result.transformSequence))
    result.show_frame(3)
    assert result.proxy(result.transformSequence), "the browser makes a new one"

    logic.delete_result(result)
    series_scenes.browser_of(sequence).SetSelectedItemNumber(2)
    assert scenes.node_ids() == before and not has_item(name)
    assert series_scenes.proxy_of(sequence) is proxy

import re

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk

from neuralreg.errors import InputError
from slicer_tests import scenes
from slicer_tests.scenes import PARENT_KINDS, POINTS_RAS, add_points, add_result, map_ras, world_points

FIRST, SECOND = scenes.known_transform(), scenes.known_transform(shift=(-2.0, 1.0, 0.0))


def assert_carried(markups, start_ras, *transforms):
    """The points lie where these fixed-to-moving transforms, followed in this order, take them."""
    points = world_points(markups)
    for transform in reversed(transforms):
        points = map_ras(transform, points)
    assert points == pytest.approx(start_ras, abs=0.1)


@pytest.mark.parametrize("kind", PARENT_KINDS)
def test_followers_leave_a_shared_parent_alone_and_return_to_it(logic, kind):
    fixed, moving = scenes.add_pair()
    points, parent = add_points(), scenes.parent_of_kind(kind)[0]
    scenes.put_under(parent, fixed, moving, points)
    result, start = add_result(fixed, moving), world_points(points)
    grandparent, nodes = parent and parent.GetParentTransformNode(), scenes.node_ids()

    logic.follow(result, [moving, points])

    assert_carried(points, start, FIRST)
    assert fixed.GetParentTransformNode() is parent
    assert (parent and parent.GetParentTransformNode()) is grandparent

    logic.undo_follow(result)

    assert moving.GetParentTransformNode() is parent and points.GetParentTransformNode() is parent
    assert scenes.node_ids() == nodes


@pytest.mark.parametrize("kind", PARENT_KINDS)
def test_the_following_moving_volume_is_the_warped_volume(logic, kind):
    fixed, moving = scenes.add_pair()
    scenes.put_under(scenes.parent_of_kind(kind)[0], fixed, moving)
    result = add_result(fixed, moving)
    logic.follow(result, [moving])
    centre = np.linalg.norm(scenes.voxel_centres_ras(result.warpedVolume), axis=-1) < 14
    followed = scenes.resampled_by_slicer(moving, result.warpedVolume)
    assert followed[centre] == pytest.approx(slicer.util.arrayFromVolume(result.warpedVolume)[centre], abs=0.2)


def test_following_onto_the_moving_image(logic):
    fixed, moving = scenes.add_pair()
    points, parent = add_points(), scenes.load_transform(scenes.rigid())
    scenes.put_under(parent, fixed, moving, points)
    result, start = add_result(fixed, moving), world_points(points)
    logic.follow(result, [points], onto="moving")
    assert world_points(points) == pytest.approx(map_ras(FIRST, start), abs=1e-3)


def test_a_model_follows(logic):
    sphere = vtk.vtkSphereSource(radius=10)
    sphere.Update()
    model = slicer.modules.models.logic().AddModel(sphere.GetOutput())
    start = slicer.util.arrayFromModelPoints(model).copy()
    logic.follow(add_result(*scenes.add_pair()), [model])
    model.HardenTransform()
    assert map_ras(FIRST, slicer.util.arrayFromModelPoints(model)) == pytest.approx(start, abs=0.05)


def test_contours_keep_their_names_colours_and_overlap(logic):
    fixed, moving = scenes.add_pair()
    centres = {"tumour": (0, 0, 0), "margin": (5, 0, 0)}
    contours = scenes.add_balls(moving, **centres)

    def appearance():
        segments = map(contours.GetSegmentation().GetSegment, ("id0", "id1"))
        return [(segment.GetName(), segment.GetColor()) for segment in segments]

    before = appearance()
    logic.follow(add_result(fixed, moving), [contours])

    assert appearance() == before
    masks = [slicer.util.arrayFromSegmentBinaryLabelmap(contours, key, fixed) != 0 for key in ("id0", "id1")]
    found = np.array([scenes.voxel_centres_ras(fixed)[mask].mean(0) for mask in masks])
    assert map_ras(FIRST, found) == pytest.approx(np.array(list(centres.values())), abs=1)
    assert (masks[0] & masks[1]).sum() > masks[0].sum() / 3


def test_a_dose_volume_keeps_its_values_and_attributes(logic):
    dose = scenes.load_volume(scenes.ramp_image(), "dose")
    dose.SetAttribute("DicomRtImport.DoseVolume", "1")
    result = add_result(*scenes.add_pair())
    logic.follow(result, [dose])
    assert dose.GetParentTransformNode().GetParentTransformNode() is result.transformNode
    assert np.array_equal(slicer.util.arrayFromVolume(dose), sitk.GetArrayFromImage(scenes.ramp_image()))
    assert dose.GetAttributeNames() == ("DicomRtImport.DoseVolume",)


def test_following_again_does_not_correct_twice(logic):
    result, points = add_result(*scenes.add_pair()), add_points()
    logic.follow(result, [points], onto="moving")
    logic.follow(result, [points, points])
    node_count = len(scenes.node_ids())
    logic.follow(result, [points])
    assert_carried(points, POINTS_RAS, FIRST)
    assert len(scenes.node_ids()) == node_count


def test_a_second_run_of_the_same_pair_replaces_the_first(logic):
    pair, points = scenes.add_pair(), add_points()
    first, second = add_result(*pair, FIRST), add_result(*pair, SECOND)
    logic.follow(first, [points])
    logic.follow(second, [points])
    assert_carried(points, POINTS_RAS, SECOND)


@pytest.mark.parametrize("start", ["following volume", "warped volume", "fixed volume"])
def test_a_run_that_starts_from_an_earlier_result_adds_to_it(logic, start):
    fixed, moving = scenes.add_pair()
    points, first = add_points(), add_result(fixed, moving, FIRST)
    logic.follow(first, [moving, points])
    source = {"following volume": moving, "warped volume": first.warpedVolume, "fixed volume": fixed}[start]
    second = add_result(scenes.load_volume(scenes.ramp_image(), "next"), source, SECOND)

    logic.follow(second, [points])
    assert_carried(points, POINTS_RAS, FIRST, SECOND)
    logic.undo_follow(second)
    assert_carried(points, POINTS_RAS, FIRST)
    logic.follow(second, [points])
    logic.undo_follow(first, [points])
    assert points.GetParentTransformNode() is None
    assert moving.GetParentTransformNode() is not None


def test_a_result_that_builds_on_an_undone_one_is_refused(logic):
    fixed, moving = scenes.add_pair()
    first = add_result(fixed, moving)
    logic.follow(first, [moving])
    second = add_result(fixed, moving, SECOND)
    logic.undo_follow(first)
    with pytest.raises(InputError, match="has been moved"):
        logic.follow(second, [moving])
    logic.follow(add_result(fixed, moving), [moving])
    with pytest.raises(InputError, match="has been moved"):
        logic.follow(second, [moving])


def test_a_result_is_refused_once_its_volumes_have_been_moved(logic):
    fixed, moving = scenes.add_pair()
    result, points, parent = add_result(fixed, moving), add_points(), scenes.load_transform(scenes.rigid())
    scenes.put_under(parent, fixed, moving, points)
    with pytest.raises(InputError, match="has been moved"):
        logic.follow(result, [points])


@pytest.mark.parametrize("harden", [False, True])
def test_nodes_can_follow_after_the_moving_volume_has(logic, harden):
    fixed, moving = scenes.add_pair()
    result, points = add_result(fixed, moving), add_points()
    scenes.put_under(result.transformNode, moving)
    if harden:
        moving.HardenTransform()
    logic.follow(result, [points])
    assert_carried(points, POINTS_RAS, FIRST)


@pytest.mark.parametrize("onto", ["fixed", "moving"])
def test_a_result_whose_transform_was_inverted_is_refused(logic, onto):
    result, points = add_result(*scenes.add_pair()), add_points()
    result.transformNode.Inverse()
    with pytest.raises(InputError, match="inverted"):
        logic.follow(result, [points], onto)
    assert points.GetParentTransformNode() is None


def test_an_unrelated_second_result_is_refused(logic):
    points = add_points()
    logic.follow(add_result(*scenes.add_pair()), [points])
    with pytest.raises(InputError, match="already moved"):
        logic.follow(add_result(*scenes.add_pair()), [points])


def test_a_node_put_under_the_transform_by_hand_is_not_corrected_again(logic):
    result, points = add_result(*scenes.add_pair()), add_points()
    scenes.put_under(result.transformNode, points)
    with pytest.raises(InputError, match="already moved"):
        logic.follow(result, [points])


def test_a_hardened_follower_is_not_corrected_again(logic):
    result, points = add_result(*scenes.add_pair()), add_points()
    logic.follow(result, [points])
    points.HardenTransform()
    with pytest.raises(InputError, match="hardened"):
        logic.follow(result, [points])
    logic.undo_follow(result)
    assert_carried(points, POINTS_RAS, FIRST)


def test_one_refused_node_keeps_all_from_moving(logic):
    fixed, moving = scenes.add_pair()
    result = add_result(fixed, moving)
    for refused in (fixed, result.warpedVolume, scenes.load_transform(scenes.rigid())):
        with pytest.raises(InputError, match=re.escape(refused.GetName())):
            logic.follow(result, [moving, refused])
    assert moving.GetParentTransformNode() is None


def test_a_failed_result_is_followed_only_on_request(logic):
    result, points = add_result(*scenes.add_pair(), verdict="failed"), add_points()
    with pytest.raises(InputError, match="failed"):
        logic.follow(result, [points])
    logic.follow(result, [points], allow_failed=True)
    assert_carried(points, POINTS_RAS, FIRST)


@pytest.mark.parametrize("kind", ["none", "chained non-linear"])
def test_following_survives_saving_and_can_still_be_undone(logic, tmp_path, kind):
    onto_fixed, onto_moving = add_points(name="onto fixed"), add_points(name="onto moving")
    scenes.put_under(scenes.parent_of_kind(kind)[0], onto_fixed, onto_moving)
    result, start = add_result(*scenes.add_pair()), world_points(onto_fixed)
    logic.follow(result, [onto_fixed])
    logic.follow(result, [onto_moving], onto="moving")

    scenes.save_and_reload(tmp_path)

    onto_fixed, onto_moving = map(slicer.util.getNode, ("onto fixed", "onto moving"))
    assert_carried(onto_fixed, start, FIRST)
    assert world_points(onto_moving) == pytest.approx(map_ras(FIRST, start), abs=0.1)
    logic.undo_follow(*logic.results())
    assert_carried(onto_fixed, start)
    assert_carried(onto_moving, start)

"""The reviewer's decision, and what makes it stale."""

import numpy as np
import pytest
import slicer

from slicer_tests import scenes
from slicer_tests.scenes import pick
from standins import widgets


def test_nothing_is_accepted_without_a_named_person(either_panel, logic):
    engine = either_panel._engine
    result = scenes.add_result(*scenes.add_pair(), engine=engine)
    pick(either_panel.result_box.selector, result.node)
    assert (
        logic.review(result) is None and "Not yet reviewed." in either_panel.result_box.decision_box.review_label.text
    )
    scenes.decide(either_panel, reviewer="  ")
    assert logic.review(result) is None and "name" in either_panel.result_box.decision_box.status_label.text
    scenes.decide(either_panel, "reject_button", comment="Sulci are off.")
    review = logic.review(result)
    assert (review.decision, review.reviewer, review.comment) == ("rejected", "A. Reviewer", "Sulci are off.")


def test_accepting_a_failed_result_and_following_a_rejected_one_ask_first(panel, logic):
    failed, points = scenes.add_result(*scenes.add_pair(), verdict="failed"), scenes.add_points()
    pick(panel.result_box.selector, failed.node)
    scenes.decide(panel)
    assert logic.review(failed) is None
    pick(panel.result_box.selector, scenes.add_result(*scenes.add_pair()).node)
    scenes.decide(panel, "reject_button")
    panel.result_box.follow_box.nodes.check(points)
    panel.result_box.follow_box.follow_button.click()
    assert points.GetParentTransformNode() is None and "REJECTED" in widgets.ctkMessageBox.shown[-1]


def edit_voxel(volume):
    slicer.util.arrayFromVolume(volume)[3, 3, 3] += 1
    slicer.util.arrayFromVolumeModified(volume)


def nudge(transform):
    matrix = slicer.util.arrayFromTransformMatrix(transform)
    matrix[0, 3] += 0.2
    slicer.util.updateTransformMatrixFromArray(transform, matrix)


def erase(result):
    segmentation, moving = result.get("structures"), result.get("moving")
    mask = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, "id0", moving)
    mask[: len(mask) // 2] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask, segmentation, "id0", moving)


def shift_and_harden(node):
    parent, shift = node.GetParentTransformNode(), scenes.load_transform(scenes.rigid((0, 0, 0), (3, 0, 0)))
    scenes.put_under(shift, node)
    node.HardenTransform()
    scenes.put_under(parent, node)


CHANGES = {
    "moved structure": lambda result: shift_and_harden(result.get("structures")),
    "voxel": lambda result: edit_voxel(result.get("fixed")),
    "navigation": lambda result: nudge(slicer.util.getNode("navigation")),
    "initial": lambda result: nudge(result.get("initial")),
    "structure": erase,
    "deleted input": lambda result: slicer.mrmlScene.RemoveNode(result.get("moving")),
    "moved point": lambda result: result.get("moving_landmarks").SetNthControlPointPosition(2, 1, 2, 3),
    "new point": lambda result: result.get("fixed_landmarks").AddControlPoint([1, 2, 3]),
    "inverted transform": lambda result: result.transformNode.Inverse(),
    "transform's parent": lambda result: scenes.put_under(slicer.util.getNode("navigation"), result.transformNode),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.slow
def test_a_change_makes_the_review_stale(panel, logic, reviewed, change):
    assert (
        "Accepted by A. Reviewer" in panel.result_box.decision_box.review_label.text
        and not logic.review(reviewed).stale
    )
    slicer.app.processEvents()
    CHANGES[change](reviewed)
    slicer.app.processEvents()
    assert logic.review(reviewed).stale and "STALE" in panel.result_box.decision_box.review_label.text


@pytest.mark.parametrize("change", ["voxel", "navigation", "inverted transform"])
def test_a_result_that_no_longer_holds_cannot_be_accepted_again(panel, logic, reviewed, change):
    CHANGES[change](reviewed)
    scenes.decide(panel)
    assert logic.review(reviewed).stale and "egister again" in panel.result_box.decision_box.status_label.text


@pytest.mark.parametrize("change", ["voxel", "navigation", "deleted input", "inverted transform"])
@pytest.mark.slow
def test_the_verdict_is_not_shown_as_fresh_after_a_change(panel, logic, reviewed, change):
    logic.follow(reviewed, [reviewed.get("structures")])
    slicer.app.processEvents()
    assert panel.result_box.verdict_label.text.startswith("OK")
    CHANGES[change](reviewed)
    slicer.app.processEvents()
    assert panel.result_box.verdict_label.text.startswith("CHANGED SINCE THE RUN")


def test_following_and_saving_leave_the_review_valid(panel, logic, reviewed, tmp_path):
    logic.follow(reviewed, [reviewed.get(role) for role in ("moving", "moving_landmarks", "structures")])
    review = logic.review(reviewed)
    scenes.save_and_reload(tmp_path)
    assert not review.stale and logic.review(*logic.results()) == review
    assert "Accepted by A. Reviewer" in panel.result_box.decision_box.review_label.text


def test_a_segment_counts_once_it_is_painted(logic, reviewed):
    reviewed.get("structures").GetSegmentation().AddEmptySegment("new")
    assert not logic.review(reviewed).stale
    painted = np.ones_like(slicer.util.arrayFromVolume(reviewed.get("moving")), np.uint8)
    slicer.util.updateSegmentBinaryLabelmapFromArray(painted, reviewed.get("structures"), "new", reviewed.get("moving"))
    assert logic.review(reviewed).stale


def test_a_left_handed_volume_and_a_linear_result_are_recognised_after_saving(panel, logic, tmp_path):
    fixed, moving = scenes.add_pair()
    moving.ReverseSliceOrder(moving.GetImageData(), matrix := slicer.util.vtkMatrixFromArray(np.eye(4)))
    moving.SetIJKToRASMatrix(matrix)
    assert np.linalg.det(slicer.util.arrayFromVTKMatrix(matrix)) < 0
    pick(panel.result_box.selector, scenes.add_result(fixed, moving, scenes.rigid()).node)
    scenes.decide(panel)
    assert logic.review(*logic.results())
    scenes.save_and_reload(tmp_path)
    assert not logic.review(*logic.results()).stale

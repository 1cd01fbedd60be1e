"""What Follow says of nodes outside the registered region, which here ends 10 mm to the patient's left."""

import numpy as np
import pytest
import slicer
import vtk

from slicer_tests import scenes

SHIFT = scenes.rigid((0, 0, 0), (-12, 0, 0))
"""The moving image lies 12 mm to the right, so there the region ends at R = 2."""


@pytest.fixture
def result():
    return scenes.add_result(*scenes.add_pair(), SHIFT)


@pytest.mark.parametrize(("onto", "right_mm"), [("fixed", 12), ("moving", 0)])
@pytest.mark.parametrize("parent_mm", [0, 30])
def test_points_get_the_bound_of_their_place_on_the_fixed_image(logic, result, caplog, onto, right_mm, parent_mm):
    points = scenes.add_points([[r + right_mm - parent_mm, 0, 0] for r in (-16, -4, 16, 0)])
    points.UnsetNthControlPointPosition(3)
    if parent_mm:
        scenes.put_under(scenes.load_transform(scenes.rigid((0, 0, 0), (parent_mm, 0, 0))), points)
    [followed] = logic.follow(result, [points], onto)
    assert followed.error_bounds_mm == pytest.approx([np.nan, 0.2, 6, np.nan], nan_ok=True)
    assert followed.outside_shares == {"points": pytest.approx(1 / 3)}
    assert followed.warning.startswith('33% of "points" lies outside') and followed.warning in caplog.text


def test_each_segment_is_measured_although_they_overlap(logic, result):
    contours = scenes.add_balls(result.get("moving"), rib=(-8, 0, 0), edge=(2, 0, 0), lung=(12, 0, 0))
    [followed] = logic.follow(result, [contours])
    assert list(followed.outside_shares.values()) == pytest.approx([1, 0.5, 0], abs=0.06)
    assert followed.warning.startswith('100% of "contours: rib"') and "lung" not in followed.warning


def test_labels_doses_and_models_are_measured(logic, result):
    right_mm = -scenes.voxel_centres_lps(scenes.placed(np.zeros((8, 8, 20)), (2, 2, 2), (0, 0, 0)))[..., 0]
    labels, dose = (
        scenes.load_volume(scenes.placed(voxels, (2, 2, 2), (0, 0, 0)), name, label_map=name == "labels")
        for name, voxels in (("labels", np.uint8(right_mm > 2) + 1), ("dose", np.where(abs(right_mm) < 4, 50.0, 1.0)))
    )
    dose.SetAttribute("DicomRtImport.DoseVolume", "1")
    sphere = vtk.vtkSphereSource()
    sphere.SetCenter(-8, 0, 0)
    model = slicer.modules.models.logic().AddModel(sphere.GetOutputPort())
    shares = [each.outside_shares for each in logic.follow(result, [labels, dose, model])]
    assert shares == [{"labels: 1": 1, "labels: 2": 0}, {"dose": 0.75}, {model.GetName(): 1}]


def test_the_panel_keeps_the_warning_until_it_is_undone(panel, result, tmp_path):
    box = panel.result_box.follow_box
    scenes.pick(panel.result_box.selector, result.node)
    box.nodes.check(scenes.add_points([[8, 0, 0], [-4, 0, 0]], "P"))
    box.follow_button.click()
    scenes.save_and_reload(tmp_path)
    assert '50% of "P" lies outside' in box.status_label.text and "P-2: outside, P-1: 0.2 mm" in box.status_label.text
    box.undo_button.click()
    assert not box.status_label.text


def test_without_the_error_bound_follow_says_that_it_cannot_tell(logic):
    [followed] = logic.follow(scenes.add_result(*scenes.add_pair(), outputs=["transform"]), [scenes.add_points()])
    assert followed.warning.startswith("It is not known") and followed.node.GetParentTransformNode()

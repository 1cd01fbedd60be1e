"""The landmark display. Points are placed and dragged with the mouse, through Slicer's own markups widgets."""

import numpy as np
import pytest
import slicer

from neuralreg.errors import InputError
from neuralreg_slicer.review.views import View
from slicer_tests import scenes
from slicer_tests.scenes import POINTS_RAS, map_ras, pick, world_points
from standins.views import ThreeDView

TRANSFORM = scenes.known_transform()
ERRORS_RAS = np.outer([0.5, 0, 0, 7, 0, 0, 0, 0.5], [1, 0, 0])
RIGHT, _, UP = np.eye(3)
WORST = POINTS_RAS[3]


@pytest.fixture
def result(panel, view):
    landmarks = scenes.add_landmark_pair(errors_ras=ERRORS_RAS)
    for markups in landmarks.values():
        markups.GetDisplayNode().SetPointLabelsVisibility(False)
    result = scenes.add_result(*scenes.add_pair(), **landmarks)
    pick(panel.result_box.selector, result.node)
    return result


@pytest.fixture
def box(panel, result):
    return panel.result_box.landmark_box


def errors_in(box):
    return {box.table.item(row, 0).text(): float(box.table.item(row, 2).text()) for row in range(box.table.rowCount)}


def click(view, point_ras):
    view.render()
    view.mouse(point_ras)
    view.mouse(point_ras, "LeftButtonPress", "LeftButtonRelease")
    slicer.app.processEvents()


def red_pixels(picture):
    """Left out: the legends."""
    red, green, blue = np.moveaxis(picture[:, 130:-130].astype(int), -1, 0)
    return np.sum((red > 150) & (green < 0.55 * red) & (blue < 45))


def test_the_figures_are_those_of_the_transform(box, result):
    before = np.linalg.norm(map_ras(TRANSFORM, POINTS_RAS) + ERRORS_RAS - POINTS_RAS, axis=1)
    assert f"Before: {before.mean():.2f} ± {before.std():.2f} mm, max {before.max():.2f} mm" in box.summary_label.text
    assert "After: 1.00 ± 2.28 mm, max 7.00 mm" in box.summary_label.text
    assert next(iter(errors_in(box).items())) == ("F-4", 7.0) and not box.plot.isHidden()


def test_a_row_leads_to_its_pair_drawn_in_its_colour(box, result, view):
    for role in ("fixed_landmarks", "moving_landmarks"):
        result.get(role).SetDisplayVisibility(False)
    scenes.click_row(box.table, 0)
    box._view_box.buttons[View.IMAGE].click()
    assert view.pixel_positions_ras()[240, 320] == pytest.approx(WORST, abs=0.5)
    assert red_pixels(view.render()) > 200
    view.node.JumpSliceByCentering(*WORST + 30 * UP)
    assert red_pixels(view.render()) == 0
    scenes.click_row(box.table, 0)
    box.lines_box.click()
    assert red_pixels(view.render()) == 0


def test_the_pairs_are_drawn_in_3d(panel):
    view = ThreeDView()
    pick(
        panel.result_box.selector,
        scenes.add_result(*scenes.add_pair(), **scenes.add_landmark_pair(errors_ras=ERRORS_RAS)).node,
    )
    scenes.click_row(panel.result_box.landmark_box.table, 0)
    assert view.renderer.GetActiveCamera().GetFocalPoint() == pytest.approx(WORST)
    view.renderer.ResetCamera()
    assert red_pixels(view.render()) > 200
    panel.result_box.view_box.leave_button.click()
    assert view.renderer.GetActiveCamera().GetFocalPoint() == (0, 0, 0)
    view.renderer.ResetCamera()
    assert red_pixels(view.render()) == 0


def test_dragging_a_fixed_point_updates_the_errors_during_the_drag(box, result, view):
    scenes.click_row(box.table, 0)
    view.render()
    view.mouse(WORST, "LeftButtonPress")
    for step in (2, 4):
        view.mouse(WORST + step * RIGHT)
        slicer.app.processEvents()
    expected = np.linalg.norm(
        map_ras(TRANSFORM, world_points(result.get("fixed_landmarks")))[3]
        - world_points(result.get("moving_landmarks"))[3]
    )
    assert errors_in(box)["F-4"] == pytest.approx(expected, abs=0.01) and expected < 4
    view.mouse(WORST + 4 * RIGHT, "LeftButtonRelease")
    assert slicer.util.arrayFromTableColumn(result.landmarkTable, "after_mm")[3] == pytest.approx(expected, abs=0.01)
    assert "newer than the automatic verdict" in box.summary_label.text


@pytest.mark.parametrize("shown", ["review", "aligned volume", "following volume", "following list", "before"])
@pytest.mark.slow
def test_a_pair_placed_on_the_same_tissue_has_no_error(box, result, view, logic, shown):
    point, moving, points = np.array([-20.0, 15.0, 0.0]), result.get("moving"), result.get("moving_landmarks")
    view.node.JumpSliceByCentering(0, 0, 0)
    box.place_buttons["fixed"].click()
    click(view, point)
    assert "NOT UP TO DATE" in box.summary_label.text and box.table.rowCount == 8
    if shown in ("following list", "before"):
        logic.follow(result, [points])
    if shown == "before":
        box._view_box.before_button.click()
        point = map_ras(TRANSFORM, point[None])[0]
        view.node.JumpSliceByCentering(*point)
    box.place_buttons["moving"].click()
    if shown == "following volume":
        logic.follow(result, [moving])
    if shown.endswith("volume"):
        slicer.util.setSliceViewerLayers(moving if shown == "following volume" else result.warpedVolume, None)

    click(view, point)

    assert world_points(points)[-1] == pytest.approx(point, abs=0.3)  # it stays under the cursor
    errors = errors_in(box)
    assert errors["F-9"] < 0.4 and errors["F-4"] == 7.0


def test_a_moving_point_dragged_on_the_aligned_image_is_not_transformed_twice(box, result, view):
    points = result.get("moving_landmarks")
    result.get("fixed_landmarks").SetLocked(True)
    start = world_points(points)[3]
    box._view_box.buttons[View.IMAGE].click()
    view.node.JumpSliceByCentering(*start)
    view.render()
    view.mouse(start, "LeftButtonPress")
    for share in (0.5, 1):
        view.mouse(start + share * (WORST - start) * [1, 1, 0])
    view.mouse([*WORST[:2], start[2]], "LeftButtonRelease")
    slicer.app.processEvents()
    assert world_points(points)[3] == pytest.approx([*WORST[:2], start[2]], abs=0.3)
    assert errors_in(box)["F-4"] == pytest.approx(abs(start[2] - WORST[2]), abs=0.4)


def test_lists_can_be_begun_after_the_run(panel, view):
    pick(panel.result_box.selector, scenes.add_result(*scenes.add_pair()).node)
    box = panel.result_box.landmark_box
    assert box.summary_label.text.startswith("Not measured.") and not box.table.visible
    for side in ("fixed", "moving"):
        box.place_buttons[side].click()
        click(view, (5, 5, view.node.GetSliceOffset()))
    assert list(errors_in(box).values()) == pytest.approx([0], abs=0.05)


@pytest.mark.parametrize("sides", [("fixed", "moving"), ("moving", "moving", "fixed", "fixed")])
def test_new_pairs_keep_the_lists_paired_by_label(panel, view, sides):
    lists = scenes.add_landmark_pair()
    moving_ras = world_points(lists["moving_landmarks"])
    for row in range(8):
        lists["fixed_landmarks"].SetNthControlPointLabel(row, f"vessel {row}")
        lists["moving_landmarks"].SetNthControlPointLabel(row, f"Vessel {7 - row}")
        lists["moving_landmarks"].SetNthControlPointPosition(row, *moving_ras[7 - row])
    pick(panel.result_box.selector, scenes.add_result(*scenes.add_pair(), **lists).node)
    box = panel.result_box.landmark_box
    for number, side in enumerate(sides):
        box.place_buttons[side].click()
        click(view, (20, 20 - 30 * sides[:number].count(side), view.node.GetSliceOffset()))
    errors = errors_in(box)
    assert len(errors) == 8 + len(sides) / 2 and max(errors.values()) < 0.05
    assert "paired by label" in box.summary_label.text


def test_a_script_edits_points_in_the_lists_own_space_whatever_is_on_show(logic, result):
    result.get("fixed_landmarks").AddControlPoint([1, 2, 3])
    with slicer.util.NodeModify(result.get("moving_landmarks")) as points:
        points.SetNthControlPointPosition(3, *world_points(points)[3] - 2 * RIGHT)
        points.AddControlPoint(map_ras(TRANSFORM, np.array([[1, 2, 3]]))[0].tolist())
    assert logic.landmark_errors(result).after_mm[[3, 8]] == pytest.approx([5, 0], abs=1e-3)
    assert points.GetParentTransformNode() is None


def test_a_list_is_not_measured_against_itself(box, result):
    pick(box.selectors["moving"], result.get("fixed_landmarks"))
    assert "two different" in box.summary_label.text and errors_in(box)["F-4"] == 7.0


def test_a_hardened_list_is_not_measured(logic):
    result = scenes.add_result(*scenes.add_pair(), **scenes.add_landmark_pair())
    logic.follow(result, [result.get("moving_landmarks")])
    result.get("moving_landmarks").HardenTransform()
    with pytest.raises(InputError, match="hardened"):
        logic.landmark_errors(result)

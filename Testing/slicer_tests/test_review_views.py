"""The review's views, on results with a known transform."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from neuralreg import InputError
from neuralreg_slicer.engines import BRAIN_SHIFT
from neuralreg_slicer.results import scratch
from neuralreg_slicer.review import deformation, screen
from neuralreg_slicer.review.doubtful import go_to_next_doubtful
from neuralreg_slicer.review.views import View
from slicer_tests import scenes
from slicer_tests.scenes import pick
from standins import application


def add_ball(name, centre_ras):
    image = scenes.placed(np.zeros((40, 40, 40), np.float32), (2.0, 2.0, 2.0), (0, 0, 0))
    distance = np.linalg.norm(scenes.voxel_centres_lps(image) * scenes.FLIP - centre_ras, axis=-1)
    volume = scenes.load_volume(scenes.placed(100 * np.float32(distance < 16), (2.0, 2.0, 2.0), (0, 0, 0)), name)
    volume.GetDisplayNode().AutoWindowLevelOff()
    volume.GetDisplayNode().SetWindowLevelMinMax(0, 100)
    return volume


@pytest.fixture
def box(panel, view):
    """The view box, on a ball that lay 12 mm to the right and has been aligned exactly."""
    result = scenes.add_result(
        add_ball("fixed", 0), add_ball("moving", (12, 0, 0)), scenes.rigid((0, 0, 0), (-12, 0, 0))
    )
    pick(panel.result_box.selector, result.node)
    return panel.result_box.view_box


def colour_at(view, *points_ras):
    picture, positions = view.render().reshape(-1, 3).astype(int), view.pixel_positions_ras().reshape(-1, 3)
    return [picture[np.linalg.norm(positions - point, axis=1).argmin()].tolist() for point in points_ras]


LEFT_RIM, CENTRE, RIGHT_OF_BALL = (-11, 0, 0), (5, 0, 0), (22, 0, 0)
BLACK, WHITE, GREEN, MAGENTA = [0, 0, 0], [255, 255, 255], [0, 255, 0], [255, 0, 255]


def test_fusion_shows_fringes_before_and_none_after(box, view):
    box.before_button.click()
    assert colour_at(view, LEFT_RIM, CENTRE, RIGHT_OF_BALL) == [GREEN, WHITE, MAGENTA]
    assert box.explanation_label.text.startswith("BEFORE") and box.buttons[View.FUSION].checked
    box.after_button.click()
    assert colour_at(view, LEFT_RIM, CENTRE, RIGHT_OF_BALL) == [WHITE, WHITE, BLACK]


@pytest.mark.slow
def test_side_by_side_is_linked_outlives_saving_and_gives_the_layout_back(second_view, box, view, tmp_path):
    layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    layout.SetViewArrangement(layout.SlicerLayoutFourUpView)
    box.buttons[View.SIDE_BY_SIDE].click()
    scenes.save_and_reload(tmp_path)
    assert colour_at(view, LEFT_RIM, RIGHT_OF_BALL) == [GREEN, MAGENTA]
    assert colour_at(second_view, LEFT_RIM, RIGHT_OF_BALL) == [WHITE, BLACK]
    assert layout.GetViewArrangement() == layout.SlicerLayoutSideBySideView
    view.logic.StartSliceOffsetInteraction()
    view.logic.SetSliceOffset(7)
    view.logic.EndSliceOffsetInteraction()
    np.testing.assert_allclose(second_view.pixel_positions_ras(), view.pixel_positions_ras(), 1e-6, 1e-12)
    screen.leave()
    assert layout.GetViewArrangement() == layout.SlicerLayoutFourUpView
    assert second_view.node.GetOrientation() == "Sagittal" and not view.logic.GetSliceCompositeNode().GetLinkedControl()


def test_closing_the_scene_puts_the_two_views_back_in_their_group(second_view, box):
    box.buttons[View.SIDE_BY_SIDE].click()
    assert second_view.node.GetViewGroup() == 1
    slicer.mrmlScene.Clear()
    assert second_view.node.GetViewGroup() == 0


def test_a_run_without_maps_is_framed_on_its_fixed_image(view):
    result = scenes.add_result(add_ball("fixed", 0), add_ball("moving", 0), outputs=["warped"], engine=BRAIN_SHIFT)
    assert screen.shown() == screen.Shown(result, View.FUSION, False)
    assert view.pixel_positions_ras()[240, 320, :2] == pytest.approx([0, 0], abs=1)


def test_the_doubtful_places_come_in_turn_or_else_the_peak_of_the_bound(box):
    result, crosshair = box.shown.result, slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
    record = result.record
    record["qc"]["uncertain_regions"].append({"position_mm": [1, 2, 3], "error_bound_mm": 5.0, "volume_ml": 1.0})
    result.remember("record", record)
    visits = [(go_to_next_doubtful(result), crosshair.GetCrosshairRAS()) for _ in range(3)]
    assert visits == [(0, (15, -6, 9)), (1, (-1, -2, 3)), (0, (15, -6, 9))]
    record["qc"]["uncertain_regions"] = []
    result.remember("record", record)
    assert go_to_next_doubtful(result) == 0 and crosshair.GetCrosshairRAS()[0] > 10  # the highest band


def test_before_shows_the_moving_image_as_it_was_although_it_follows(box, view, logic):
    result = box.shown.result
    logic.follow(result, [result.get("moving")])
    box.before_button.click()
    assert colour_at(view, LEFT_RIM, RIGHT_OF_BALL) == [GREEN, MAGENTA]


def test_the_difference_is_red_where_the_fixed_image_is_brighter(box, view):
    box.buttons[View.DIFFERENCE].click()
    assert np.max(colour_at(view, LEFT_RIM, CENTRE, RIGHT_OF_BALL)) < 5
    box.before_button.click()
    brighter, same, darker = colour_at(view, LEFT_RIM, CENTRE, RIGHT_OF_BALL)
    assert brighter[0] > brighter[2] + 50 and max(same) < 5 and darker[2] > darker[0] + 50


def test_the_checkerboard_and_the_flicker_alternate_between_the_images(box, view):
    box.before_button.click()
    box.buttons[View.CHECKERBOARD].click()
    assert sorted(colour_at(view, (-3, 0, 0), (-11, 0, 0), (-10, 9, 0), (18, 0, 0), (24, 0, 0))).count(WHITE) == 3
    box.buttons[View.FLICKER].click()
    assert box.flicker_timer.isActive()
    box.flicker_timer.stop()
    frames = []
    for _ in range(2):
        frames.append(colour_at(view, LEFT_RIM, RIGHT_OF_BALL))
        screen.flick()
    assert frames == [[WHITE, BLACK], [BLACK, WHITE]]


def test_volume_change_is_that_of_the_transform_and_folds_are_marked():
    fixed, moving = scenes.add_pair()
    change, marks = deformation.volume_change(scenes.add_result(fixed, moving, sitk.ScaleTransform(3, (0.8, 1, 1))))
    assert np.nanquantile(slicer.util.arrayFromVolume(change), [0, 1]) == pytest.approx([25, 25], abs=0.01)
    assert np.unique(slicer.util.arrayFromVolume(marks)).tolist() == [0, 1]

    strong = sitk.Compose(
        [10 * sitk.VectorIndexSelectionCast(scenes.bump_field().GetDisplacementField(), n) for n in range(3)]
    )
    transform = sitk.DisplacementFieldTransform(sitk.Image(strong))
    marks = deformation.volume_change(scenes.add_result(fixed, moving, transform))[1]
    folded_ras = scenes.voxel_centres_ras(marks)[slicer.util.arrayFromVolume(marks) == 2]
    assert len(folded_ras) > 100
    assert (folded_ras * scenes.FLIP @ [4, -3, 2]).min() > 0  # ahead of the bump, where tissue piles up


@pytest.mark.parametrize("shown", list(View))
@pytest.mark.slow
def test_every_view_has_the_verdict_one_legend_at_most_and_lists_none_of_its_nodes(panel, view, shown):
    def listed():
        nodes = slicer.util.getNodesByClass("vtkMRMLStorableNode")
        return [node for node in nodes if not node.GetHideFromEditors()], [n for n in nodes if n.GetSaveWithScene()]

    result = scenes.add_result(*scenes.add_pair(), verdict="review", **scenes.add_landmark_pair())
    screen.leave()
    before, box = listed(), panel.result_box.view_box
    pick(panel.result_box.selector, result.node)
    box.buttons[shown].click()
    banner, *legends = view.legend_titles()
    when = {View.FIXED: "", View.SIDE_BY_SIDE: "BEFORE · "}.get(shown, "AFTER · ")
    assert banner == f" {when}Verdict: REVIEW "
    assert len(legends) == (shown is not View.FIXED) and all(t.endswith(("(mm)", "(%)", "(a.u.)")) for t in legends)
    assert box.buttons[shown].checked and len(box.explanation_label.text) > 15
    assert listed() == before


def test_the_banner_leaves_with_its_image_and_says_when_an_input_has_changed(box, view):
    moving = box.shown.result.get("moving")
    scenes.put_under(scenes.load_transform(scenes.rigid()), moving)
    slicer.app.processEvents()
    assert view.legend_titles()[0] == " AFTER · CHANGED SINCE THE RUN "
    slicer.util.setSliceViewerLayers(moving, None)
    screen.refresh_legends()
    assert view.legend_titles() == []


def test_fusion_neither_adds_layers_nor_depends_on_the_default_clipping(box, view):
    """In the application, added layers log errors when a view shrinks."""
    layers = view.logic.GetSliceCompositeNode()
    layers.SetClipToBackgroundVolume(True)
    box.buttons[View.FUSION].click()
    assert layers.GetCompositing() == layers.Alpha and not layers.GetClipToBackgroundVolume()


def test_the_views_are_centred_on_what_was_registered_and_leave_room_for_the_legend(box, view):
    """The maps reach from 10 mm on the patient's left to 40 mm on the right, and 40 mm to the front and back."""
    corners = view.pixel_positions_ras()[[0, -1], [0, -1], :2]
    assert corners.mean(0) == pytest.approx([15, 0], abs=1) and 90 < np.ptp(corners[:, 1]) < 110


def test_the_two_maps_are_explained_and_drawn_apart(box, view):
    box.buttons[View.UNCERTAINTY].click()
    box.opacity_slider.value = 1.0
    assert "not an error bar" in box.explanation_label.text and box.threshold_slider.maximum == 4
    uncertainty = colour_at(view, CENTRE)
    box.buttons[View.ERROR_BOUND].click()
    assert "95 of 100" in box.explanation_label.text and "A note." in box.explanation_label.text
    assert box.threshold_slider.maximum == 8 and colour_at(view, CENTRE) != uncertainty


def test_the_warped_grid_is_drawn_only_in_its_view(box, view):
    def coloured_share():
        return (np.ptp(view.render()[40:, 150:450], axis=-1) > 100).mean()

    box.buttons[View.GRID].click()
    assert coloured_share() > 0.03
    box.buttons[View.IMAGE].click()
    assert coloured_share() == 0


def test_no_difference_is_offered_between_modalities(brain_panel):
    pick(brain_panel.result_box.selector, scenes.add_result(*scenes.add_pair(), engine=BRAIN_SHIFT).node)
    buttons = brain_panel.result_box.view_box.buttons
    assert buttons[View.FUSION].checked and [view for view in View if not buttons[view].enabled] == [View.DIFFERENCE]


@pytest.mark.parametrize("way_out", ["button", "other module"])
@pytest.mark.slow
def test_leaving_restores_the_users_view(view, way_out):
    widget = application.open_panel("INRRegistration")
    fixed, moving = scenes.add_pair()
    slicer.util.setSliceViewerLayers(moving, fixed, foregroundOpacity=0.3)
    view.node.SetOrientationToSagittal()
    view.node.SetFieldOfView(80, 60, 1)
    view.node.JumpSliceByCentering(3, 4, 5)
    picture, positions = view.render(), view.pixel_positions_ras()
    result = scenes.add_result(fixed, moving, **scenes.add_landmark_pair())
    for role in ("fixed_landmarks", "moving_landmarks"):
        result.get(role).SetDisplayVisibility(False)
    pick(widget.panel.result_box.selector, result.node)
    box = widget.panel.result_box.view_box
    for each in (View.GRID, View.FLICKER, View.FUSION):
        box.buttons[each].click()
    scenes.click_row(box.regions, 0)
    assert view.node.GetSliceToRAS().MultiplyPoint((0, 0, 0, 1))[:3] == pytest.approx((15, -6, 9))
    crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
    assert crosshair.GetCrosshairMode() != crosshair.NoCrosshair and crosshair.GetCrosshairRAS() == (15, -6, 9)
    view.node.SetOrientationToAxial()

    box.leave_button.click() if way_out == "button" else widget.exit()

    np.testing.assert_allclose(view.pixel_positions_ras(), positions, 1e-6, 1e-12)
    assert np.array_equal(view.render(), picture)
    assert not scratch.nodes() and not box.flicker_timer.isActive() and not box.leave_button.enabled
    application.close_panel(widget)


def test_a_scene_saved_during_a_review_resumes_it(box, view, tmp_path):
    box.before_button.click()
    scenes.save_and_reload(tmp_path)
    assert not scratch.nodes()
    assert colour_at(view, LEFT_RIM, RIGHT_OF_BALL) == [GREEN, MAGENTA] and box.before_button.checked


def test_a_review_resumes_although_the_landmark_lines_are_drawn_first(panel, view, tmp_path):
    pick(panel.result_box.selector, scenes.add_result(*scenes.add_pair(), **scenes.add_landmark_pair()).node)
    panel.result_box.view_box.after_button.click()
    picture = view.render()
    scenes.save_and_reload(tmp_path)
    panel.result_box.refresh()  # in the application, its timer mostly comes before that of the module
    assert scratch.nodes() and np.abs(view.render().astype(int) - picture).mean() < 1


def test_an_outline_that_is_not_where_the_view_shows_its_tissue_is_pointed_out(panel, logic, reviewed):
    label = panel.result_box.view_box.explanation_label
    assert "contours is drawn uncorrected" in label.text
    logic.follow(reviewed, [reviewed.get("structures")])
    slicer.app.processEvents()
    assert "contours" not in label.text


def test_a_view_of_a_changed_input_is_refused(box):
    moving = box.shown.result.get("moving")
    slicer.util.arrayFromVolume(moving)[0, 0, 0] += 1
    slicer.util.arrayFromVolumeModified(moving)
    box.before_button.click()
    assert "has been changed" in box.explanation_label.text and not box.before_button.checked


def test_a_map_that_follows_is_not_drawn_on_the_wrong_image(box, logic, view):
    result = box.shown.result
    box.after_button.click()
    logic.follow(result, [result.errorBoundVolume, result.warpedVolume], onto="moving")
    box.buttons[View.ERROR_BOUND].click()
    assert "under a transform" in box.explanation_label.text and not box.buttons[View.ERROR_BOUND].checked
    box.buttons[View.GRID].click()
    assert view.logic.GetBackgroundLayer().GetVolumeNode() is not result.warpedVolume
    box.buttons[View.DIFFERENCE].click()
    assert np.max(colour_at(view, LEFT_RIM, CENTRE, RIGHT_OF_BALL)) < 5


def test_a_hardened_aligned_image_is_not_shown_as_the_result(box, logic):
    result = box.shown.result
    logic.follow(result, [result.warpedVolume], onto="moving")
    result.warpedVolume.HardenTransform()
    box.after_button.click()
    assert "hardened" in box.explanation_label.text


def test_the_reviews_own_volumes_cannot_follow(box, logic, view):
    box.before_button.click()
    with pytest.raises(InputError, match="part of the review"):
        logic.follow(box.shown.result, [view.logic.GetBackgroundLayer().GetVolumeNode()])


def test_leaving_removes_every_node_but_the_colour_tables(box):
    def nodes():
        return {node for node in slicer.mrmlScene.GetNodes() if not node.IsA("vtkMRMLColorTableNode")}

    box.leave_button.click()
    before = nodes()
    for each in View:
        box.buttons[each].click()
    box.leave_button.click()
    assert nodes() == before

import numpy as np
import pytest
import slicer

from backend.mending_cases import ball, textured_pair, true_partners, wrong_result
from neuralreg import InputError
from neuralreg_slicer.conversion.masks import add_segmentation
from neuralreg_slicer.engines import ENGINES
from neuralreg_slicer.review import screen
from neuralreg_slicer.review.views import View
from neuralreg_slicer.running.inputs import PairInputs
from neuralreg_slicer.running.pair import PairRun
from slicer_tests import scenes

FLIP = np.array([-1, -1, 1])
POINTS_MM = np.array([[0.0, 0, 0], [5, 0, 0], [0, 20, 0]])


def add_wrong_result(logic, **inputs):
    images = textured_pair()
    volumes = {side: scenes.load_volume(image, side) for side, image in zip(("fixed", "moving"), images, strict=True)}
    inputs = PairInputs(volumes | inputs, ENGINES[logic.engine_name])
    run = PairRun(inputs, module_name=logic.moduleName, on_added=logic._choose)
    run.note_inputs()
    return run.add(wrong_result(*images, (8, 0, 4), logic.engine_name).with_parts(landmark_errors=None))


def lists(kind, fixed_mm):
    points = zip(("fixed", "moving"), (fixed_mm, true_partners(fixed_mm)), strict=True)
    return {f"{side}_{kind}": scenes.add_points(each * FLIP, f"{side} {kind}") for side, each in points}


def miss_mm(result):
    found = result.transformNode.GetTransformFromParent().TransformPoint(0, 0, 0)
    return np.linalg.norm(found - true_partners([0, 0, 0]) * FLIP)


def test_refine_keeps_the_earlier_run_and_can_be_undone(either_panel, view, tmp_path):
    logic, review = either_panel._logic, either_panel.result_box
    box, first = review.guide_box, add_wrong_result(logic, **lists("landmarks", POINTS_MM))
    scenes.decide(either_panel)
    box.refine_button.click()
    assert "Place a pair" in box.status_label.text and not box.undo_button.enabled
    for role, node in lists("guides", POINTS_MM[:1]).items():
        scenes.pick(box.selectors[role], node)
    screen.show(first, View.CHECKERBOARD)
    view.node.JumpSliceByCentering(3, 4, 5)
    place = slicer.util.arrayFromVTKMatrix(view.node.GetSliceToRAS())

    box.refine_button.click()
    assert not box.status_label.text
    assert logic.results() == [first, second := review.result] and miss_mm(second) < 0.6 < 8 < miss_mm(first)
    assert screen.shown() == screen.Shown(second, View.CHECKERBOARD, False)
    assert np.array_equal(slicer.util.arrayFromVTKMatrix(view.node.GetSliceToRAS()), place), "the views stay put"
    assert len(logic.landmark_errors(second).labels) == 2 < len(logic.landmark_errors(first).labels)
    assert logic.review(second) is None and not logic.review(first).stale
    assert "Mended by hand" in review.details_label.text and box.table.rowCount == 1
    assert "Mended by hand" in scenes.export(either_panel, tmp_path / "report.html")

    box.undo_button.click()
    assert logic.results() == [first] == [review.result] and screen.shown().result == first
    assert first.get("fixed_guides").GetNumberOfControlPoints() == 1
    box.remove_button.click()
    assert [first.get(f"{side}_guides").GetNumberOfControlPoints() for side in ("fixed", "moving")] == [0, 0]


@pytest.mark.parametrize("moving_labels", [("Doe then-1", "Doe then-2"), ("Doe now-2", "Doe now-1")])
def test_removing_a_chosen_pair_takes_both_of_its_points(panel, moving_labels):
    points_mm = POINTS_MM[::2]
    is_by_label = "now" in moving_labels[0]
    partners_mm = true_partners(points_mm[::-1] if is_by_label else points_mm)
    guides = {
        "fixed_guides": scenes.add_points(points_mm * FLIP),
        "moving_guides": scenes.add_points(partners_mm * FLIP),
    }
    for markups, labels in zip(guides.values(), [("Doe now-1", "Doe now-2"), moving_labels], strict=True):
        for row, label in enumerate(labels):
            markups.SetNthControlPointLabel(row, label)
    panel._logic.refine(add_wrong_result(panel._logic), **guides)
    panel.result_box.guide_box.table.selectRow(0)
    panel.result_box.guide_box.remove_button.click()
    left_mm = [scenes.world_points(each) * FLIP for each in guides.values()]
    np.testing.assert_allclose(left_mm, [points_mm[1:], true_partners(points_mm[1:])], atol=1e-3)


def test_the_console_mends_by_segments_and_measures_structures(logic, tmp_path):
    fixed, moving = textured_pair()
    on_fixed = add_segmentation(ball(fixed, 0, 11), "now", "tumour")
    on_moving = add_segmentation(ball(moving, true_partners([0, 0, 0]), 14), "then", "tumour")
    first = add_wrong_result(logic, structures=on_moving)
    second = logic.refine(first, fixed_guide_structures=on_fixed, moving_guide_structures=(on_moving, "tumour"))
    [outline], [structure] = second.record["guides"]["structures"], second.record["qc"]["structures"]
    assert outline["name"] == "tumour" and outline["dice_after"] > 0.9
    assert structure["volume_change"] == pytest.approx((11 / 14) ** 3 - 1, abs=0.07)

    logic.delete_result(first)
    scenes.save_and_reload(tmp_path)
    [second] = logic.results()
    assert logic.refine(second).record["guides"]["earlier_structures"] == []
    with pytest.raises(InputError, match="nothing to undo"):
        logic.undo_refine(second)
    scenes.put_under(scenes.load_transform(scenes.rigid()), second.get("moving"))
    with pytest.raises(InputError, match="has been moved"):
        logic.refine(second)

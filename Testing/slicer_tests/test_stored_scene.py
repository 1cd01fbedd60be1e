"""A scene that release df247e5 saved opens whole, for good. The figures are those that the release printed."""

from pathlib import Path

import numpy as np
import pytest
import slicer

from neuralreg import InputError
from neuralreg.inputs import Input, Kind
from neuralreg.phantoms.breathing import BreathingPhantom
from neuralreg_slicer.results import roles
from neuralreg_slicer.series import views
from slicer_tests import scenes

SPECIMEN = Path(__file__).parents[1] / "specimens/format-1/scene.mrb"


@pytest.fixture
def pair(panel, logic):
    slicer.util.loadScene(str(SPECIMEN))
    slicer.app.processEvents()
    [result] = logic.results()
    return result


def mean_distance_mm(result):
    fixed, moving = (scenes.world_points(result.get(f"{side}_landmarks")) for side in ("fixed", "moving"))
    return np.linalg.norm(fixed - moving, axis=1).mean()


def test_the_result_its_verdict_and_its_review_are_whole(panel, logic, pair):
    assert (pair.name, pair.verdict, pair.reasons, pair.record["settings"]["preset"]) == ("Pair", "ok", (), "fast")
    for volume in (pair.warpedVolume, pair.uncertaintyVolume, pair.errorBoundVolume):
        assert volume.GetImageData().GetDimensions() == (10, 11, 11)
    assert pair.landmarkTable.GetNumberOfRows() == 8
    assert logic.landmark_errors(pair).after_mm.mean() == pytest.approx(0.26340, abs=1e-4)
    review = logic.review(pair)
    assert (review.decision, review.reviewer, review.comment) == ("accepted", "Reviewer", "The vessels line up.")
    assert not review.stale and panel.result_box.verdict_label.text.startswith("OK")


def test_every_view_can_be_shown(panel, pair, view):
    box = panel.result_box.view_box
    for button in box.buttons.values():
        button.click()
        assert button.checked, box.explanation_label.text


def test_following_is_kept_and_can_be_undone(logic, pair):
    assert mean_distance_mm(pair) == pytest.approx(0.26, abs=0.05)
    logic.undo_follow(pair)
    assert mean_distance_mm(pair) == pytest.approx(3.27633, abs=1e-4)
    assert pair.get("moving_mask").GetParentTransformNode() is None and not logic.review(pair).stale


def test_the_report_is_exported(logic, pair, tmp_path):
    logic.export_report(pair, tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8").partition("</style>")[2]
    assert "The vessels line up." in report and "Automatic verdict: OK" in report and "Stale" not in report


def test_the_series_and_its_frames_are_whole(logic, pair):
    [series] = logic.series_results()
    assert (series.name, series.verdict, series.reference) == ("FAILED Series", "failed", 0)
    frames = series.frames
    assert [(frame.index_value, frame.verdict) for frame in frames] == [("0", "ok"), ("33.3", "ok"), ("66.7", "failed")]
    assert frames[1].motion_mm == pytest.approx(2.47445, abs=1e-4) and "blank" in frames[2].reasons[0]
    sequences = series.transformSequence, series.warpedSequence, series.uncertaintySequence, series.errorBoundSequence
    assert [each.GetNumberOfDataNodes() for each in (*sequences, *series.carriedSequences)] == [2] * 6
    assert (series.frameTable.GetNumberOfRows(), series.pointTable.GetNumberOfRows()) == (3, 16) and series.chartNode

    lungs, points = map(series.proxy, series.carriedSequences)
    start_mm = scenes.world_points(points) * scenes.FLIP
    series.show_frame(1)
    found_mm = scenes.world_points(points) * scenes.FLIP
    exhaled_mm = found_mm + 0.75 * (BreathingPhantom.fixed_to_moving(found_mm) - found_mm)  # at a third of a breath
    assert np.linalg.norm(exhaled_mm - start_mm, axis=1).mean() < 0.5
    assert series.shown_frame == 1 and lungs.GetSegmentation().GetNthSegment(0).GetName() == "Lungs"


def test_the_stored_banner_loses_the_empty_model_that_could_not_be_saved(view, logic, pair):
    [series] = logic.series_results()
    assert not any(node.IsA("vtkMRMLModelNode") for node in series.owned)
    views.show(series, "corrected")
    series.show_frame(2)
    assert view.legend_titles() == [" AFTER · Frame 2: FAILED "]


def test_a_stored_review_outlives_a_new_kind_of_input(logic, pair, monkeypatch):
    pins = Input("fixed_pins", Kind.POINTS, "pins", "Points that pin.")
    monkeypatch.setattr(roles, "SHARED_INPUTS", (*roles.SHARED_INPUTS, pins))
    assert not logic.review(pair).stale
    pair.set("fixed_pins", scenes.add_points())
    assert logic.review(pair).stale, "the new input counts once it is given"


def test_the_stored_series_can_be_reviewed_and_reported(panel, logic, pair, tmp_path):
    assert panel.series_box.result == logic.series_results()[0]
    scenes.decide(panel, "reject_button", comment="A frame is blank.")
    assert "A frame is blank." in scenes.export(panel, tmp_path / "series.html")


def stores():
    return {
        node.GetID(): (
            {name: node.GetParameter(name) for name in node.GetParameterNamesAsCommaSeparatedList().split(",")},
            {name: node.GetAttribute(name) for name in node.GetAttributeNames()},
        )
        for node in slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
    }


def test_a_newer_scene_is_refused_and_left_unchanged(panel, logic, tmp_path):
    fixed, moving = scenes.add_pair()
    scenes.pick(panel.result_box.selector, scenes.add_result(fixed, moving).node)
    nodes = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
    ours = [node for node in nodes if node.GetAttribute("NeuralRegistration.FormatVersion") == "1"]
    assert len(ours) == 3, "the result, the panel's choices and the user's own views"
    for node in ours:
        node.SetAttribute("NeuralRegistration.FormatVersion", "2")
    ours[-1].SetParameter("record", "of another shape")
    scenes.save_and_reload(tmp_path)
    loaded = stores()
    slicer.app.processEvents()

    assert "format version 2" in panel.job_box.obstacle_label.text and not panel.job_box.apply_button.enabled
    scenes.pick(panel.result_box.selector, panel.result_box.selector.nodeFromIndex(0))
    panel.numbers["seed"].value = 5
    panel.result_box.view_box.leave_button.click()
    assert not panel.result_box.decision_box.accept_button.enabled
    for action in (logic.results, logic.series_results, lambda: logic.register(*scenes.add_pair())):
        with pytest.raises(InputError, match=r"format version 2.*Update the extension"):
            action()
    assert stores() == loaded

    slicer.mrmlScene.Clear()
    assert logic.results() == [] and "format version" not in panel.job_box.obstacle_label.text

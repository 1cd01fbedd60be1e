"""A series from the panel and the console, with the real worker and the real fit."""

import os
import signal

import numpy as np
import pytest
import slicer
from PySide6 import QtGui

from neuralreg.errors import InputError
from neuralreg.phantoms.breathing import BreathingPhantom
from neuralreg_slicer.errors import WorkerError
from neuralreg_slicer.review.colours import VERDICT_RGB
from slicer_tests import scenes, series_scenes
from slicer_tests.scenes import pick
from slicer_tests.test_panel import choose
from standins.pythonqt import unwrap


def finished_frames(logic):
    return [frame.has_result for result in logic.series_results() for frame in result.frames]


@pytest.mark.slow
def test_the_demo_is_tracked_and_its_finished_frames_survive_cancel(panel, logic):
    demo, chosen = logic.load_series_demo(6.0, 4), panel.series_inputs()
    assert chosen["sequence"] is demo["sequence"] and set(chosen["carry"]) == set(demo["carry"])
    choose(panel.choices["preset"], "fast")
    panel.job_box.apply_button.click()
    scenes.wait_until(lambda: sum(finished_frames(logic)) == 2 or not panel.job_box.job)
    panel.job_box.cancel_button.click()

    slicer.app.processEvents()
    result = panel.series_box.result
    assert panel.job_box.status_label.text == "Cancelled."
    assert panel.series_box.summary_label.text == "Frames: 2 OK, 2 NOT REGISTERED."
    result.show_frame(1)
    [carried] = [node for node in map(result.proxy, result.carriedSequences) if node.IsA("vtkMRMLMarkupsNode")]
    start_mm, found_mm = (scenes.world_points(points) * scenes.FLIP for points in (demo["carry"][1], carried))
    exhaled_mm = (found_mm + BreathingPhantom.fixed_to_moving(found_mm)) / 2  # phase 25% is half a breath
    assert (
        np.linalg.norm(exhaled_mm - start_mm, axis=1).mean() < 0.3 * np.linalg.norm(found_mm - start_mm, axis=1).mean()
    )


@pytest.mark.slow
def test_finished_frames_survive_a_killed_worker(logic):
    job = logic.register_series(series_scenes.add_series(), 2, carry=scenes.add_points(), on_done=lambda job: None)
    scenes.wait_until(lambda: any(finished_frames(logic)) or not job.running)
    os.killpg(job._worker.process.pid, signal.SIGKILL)
    with pytest.raises(WorkerError, match="stopped unexpectedly"):
        job.result()
    [result] = logic.series_results()
    assert (result.verdict, finished_frames(logic)) == ("pending", [False, False, True, False])
    assert scenes.world_points(result.carriedSequences[0].GetDataNodeAtValue("50")) == pytest.approx(scenes.POINTS_RAS)


def test_a_series_that_the_worker_refuses_leaves_no_node(logic):
    sequence, points = series_scenes.add_series(browser=False), scenes.add_points([[900, 0, 0]])
    nodes = scenes.node_ids()
    with pytest.raises(InputError, match="none lies in the reference frame"):
        logic.register_series(sequence, carry=[points])
    assert scenes.node_ids() == nodes


def test_the_mode_shows_its_own_controls_and_choices_survive_saving(panel, tmp_path):
    selector = panel.selectors["sequence"]
    assert panel.selectors["fixed"].visible and not selector.visible
    choose(panel.mode, "series")
    assert selector.visible and not panel.selectors["fixed"].visible and not panel.result_box.selector.visible
    assert panel.job_box.obstacle_label.text == "Choose a sequence of volumes."
    pick(selector, series_scenes.add_series())
    panel.shown_button.click()
    assert (panel.reference_box.text, panel.job_box.apply_button.enabled) == ("1 (phase 25%)", True)
    panel.seeds_box.value = 3
    assert "Carry a point list" in panel.job_box.obstacle_label.text
    panel.carry.check(scenes.add_points())
    scenes.add_points(name="not chosen")

    scenes.save_and_reload(tmp_path)
    chosen = panel.series_inputs()
    assert (chosen["sequence"].GetName(), chosen["reference"], panel.seeds_box.value) == ("breath", 1, 3)
    assert [node.GetName() for node in chosen["carry"]] == ["points"]
    assert selector.visible and panel.job_box.apply_button.enabled


def test_the_review_follows_the_shown_frame(panel, view, tmp_path):
    choose(panel.mode, "series")
    box, sequence = panel.series_box, series_scenes.add_series()
    pick(
        box.selector,
        series_scenes.register(sequence, [scenes.add_points()], {0: "cancel", 2: "review", 3: "failed"}).node,
    )
    scenes.save_and_reload(tmp_path)
    result = box.result
    toolbar = slicer.modules.sequences
    assert toolbar.active_browser is result.browser and toolbar.toolBarVisible
    for number, words in enumerate(["is NOT REGISTERED", "is OK", "needs REVIEW", "FAILED"]):
        result.browser.SetSelectedItemNumber(number)
        slicer.app.processEvents()
        assert box.verdict_label.text.startswith(f"Frame {number} {words}")
    box.next_button.click()
    assert result.shown_frame == 2
    result.show_frame(1)
    scenes.click_row(box.flagged_table, 0)
    slicer.app.processEvents()
    assert (result.shown_frame, box.details_label.text) == (2, "• It is <b>odd</b>.")
    plot = unwrap(box.plot_label).pixmap().toImage()
    behind_frames = [QtGui.QColor(plot.pixel(x, 60)).getRgb()[:3] for x in (70, 150, 250, 370)]
    tints = [255 + 0.3 * (np.array(VERDICT_RGB[verdict]) - 255) for verdict in ("pending", "review", "failed")]
    assert behind_frames == pytest.approx(np.insert(tints, 1, 255, axis=0), abs=2)

    layers, carried = view.logic.GetSliceCompositeNode(), result.proxy(result.carriedSequences[0])
    box.buttons["uncertainty"].click()
    shown = [result.proxy(each).GetID() for each in (result.warpedSequence, result.uncertaintySequence)]
    assert [layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID()] == shown
    assert not carried.GetDisplayVisibility(), "it lies on the frame, and this view on the reference"
    assert [name for name, button in box.buttons.items() if button.checked] == ["uncertainty"]
    box.buttons["carried"].click()
    assert [name for name, button in box.buttons.items() if button.checked] == ["carried"]
    assert layers.GetBackgroundVolumeID() == result.proxy(result.get("sequence")).GetID()
    assert carried.GetDisplayVisibility()
    slicer.mrmlScene.RemoveNode(result.warpedSequence)
    slicer.app.processEvents()
    assert not box.buttons["corrected"].enabled


def test_only_a_run_that_the_user_picks_takes_the_views(panel, logic, view):
    choose(panel.mode, "series")
    result, layers = series_scenes.register(series_scenes.add_series(), [], {}), view.logic.GetSliceCompositeNode()
    layers.SetBackgroundVolumeID(None)
    logic.getParameterNode().SetNodeReferenceID("series_result", result.node.GetID())
    assert panel.series_box.result == result and layers.GetBackgroundVolumeID() is None
    pick(panel.series_box.selector, result.node)
    assert layers.GetBackgroundVolumeID()

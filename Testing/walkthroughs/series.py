"""The walk-through of docs/4dct.md, then saving, loading and deleting the series."""

import numpy as np
import slicer

from neuralreg.phantoms.breathing import BreathingPhantom
from walkthroughs.common import REVIEWER, choose_quick_settings, data_nodes, decide, delete_run, export, world_points
from walkthroughs.user import wait_until

RAS_TO_LPS = np.array([-1, -1, 1])


def run(user):
    user.open_module("INRRegistration")
    user.choose("mode", "series")
    user.press("series_demo")
    assert user.sees("sequence", "series_carry", "job_apply") and user.control("job_apply").enabled
    user.close_scene()  # and take a shorter series
    user.logic.load_series_demo(spacing_mm=6.0, frame_count=3)
    choose_quick_settings(user)
    nodes = data_nodes()
    user.apply()
    [result] = user.logic.series_results()
    assert user.sees("series_verdict", "series_carried", "series_accept")
    check_carried_points(result)

    toolbar = slicer.modules.sequences.toolBar()
    assert toolbar.visible
    play, shown = slicer.util.findChild(toolbar, "pushButton_VcrPlayPause"), result.shown_frame
    play.click()
    wait_until(lambda: result.shown_frame != shown, 30)
    play.click()
    for view in ("input", "corrected", "uncertainty", "error_bound", "carried"):
        user.press(f"series_{view}")
        assert user.sees_an_image(), view
    decide(user, "series")
    report = export(user, "series")
    assert REVIEWER in report and "Union over the frames" in report

    user.save_and_reload()
    [result] = user.logic.series_results()
    check_carried_points(result)
    # Only now, because Slicer itself logs an error when it closes a scene with a third segmentation.
    user.go_to("Use")
    assert user.read("series_segments").startswith("Lungs: ")
    user.press("series_itv")
    assert user.read("series_itv_status").startswith('Added "ITV')
    check_itv(result)
    user.go_to("Review")
    assert user.read("series_decision").startswith("Accepted")
    user.press("series_corrected")
    delete_run(user, "series")
    assert data_nodes() == nodes and user.sees_an_image(), data_nodes()


def check_itv(result):
    def voxels(node):
        frame = result.proxy(result.get("sequence"))
        return slicer.util.arrayFromSegmentBinaryLabelmap(node, node.GetSegmentation().GetNthSegmentID(0), frame) > 0

    lungs = []
    for number in range(len(result.frames)):
        result.show_frame(number)
        lungs.append(voxels(result.proxy(result.carriedSequences[0])))
    union = voxels(slicer.util.getFirstNodeByClassByName("vtkMRMLSegmentationNode", result.name_for("ITV")))
    assert np.array_equal(union, np.any(lungs, 0)) and union.sum() > lungs[0].sum()


def check_carried_points(result):
    points = result.proxy(result.carriedSequences[1])
    result.show_frame(0)
    start_mm = world_points(points) * RAS_TO_LPS
    result.show_frame(1)
    found_mm = world_points(points) * RAS_TO_LPS
    exhaled_mm = found_mm + 0.75 * (BreathingPhantom.fixed_to_moving(found_mm) - found_mm)  # at a third of a breath
    error_mm, motion_mm = (np.linalg.norm(each - start_mm, axis=1).mean() for each in (exhaled_mm, found_mm))
    assert error_mm < motion_mm / 2, (error_mm, motion_mm)

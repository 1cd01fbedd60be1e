"""Reviewing repeats no work on whole volumes. Calls are counted, not time."""

import cProfile
import pstats
from collections import Counter

import pytest
import slicer

from neuralreg_slicer.review.views import View
from slicer_tests import scenes
from slicer_tests.scenes import POINTS_RAS, pick
from standins.pythonqt import unwrap

WHOLE_VOLUME_WORK = (
    *("_Execute", "GetImageFromArray", "GetArrayFromImage", "arrayFromVolume"),  # every filter, and every way to voxels
    *("crc32", "count_nonzero", "HardenTransform", "updateVolumeFromArray"),
    "CreateDefaultDisplayNodes' of 'slicer_core.MRMLCore.vtkMRMLScalarVolumeNode",  # which takes a histogram
)


def calls_in(action, words=WHOLE_VOLUME_WORK):
    with cProfile.Profile() as profile:
        action()
        slicer.app.processEvents()
    calls = Counter()
    for (_file, _line, name), (count, *_times) in pstats.Stats(profile).stats.items():
        calls.update({word: count for word in words if word in name})
    return calls


@pytest.fixture
def box(panel, view):
    """On an accepted result, so that every refresh also asks whether the decision is stale."""
    fixed, moving = scenes.add_pair()
    inputs = scenes.add_landmark_pair() | {"structures": scenes.add_balls(moving, tumour=(0, 0, 0))}
    pick(panel.result_box.selector, scenes.add_result(fixed, moving, **inputs).node)
    scenes.decide(panel)
    slicer.app.processEvents()
    return panel.result_box


def show_every_view(box):
    for when in (box.view_box.before_button, box.view_box.after_button):
        for each in View:
            when.click()
            box.view_box.buttons[each].click()


@pytest.mark.slow
def test_a_view_is_made_once(box):
    first = calls_in(lambda: show_every_view(box))
    nodes = scenes.node_ids()
    assert first["updateVolumeFromArray"] == 7  # checkerboard, two fusions, two differences, volume change, folds
    assert not first["crc32"] and not first[WHOLE_VOLUME_WORK[-1]]
    assert not calls_in(lambda: show_every_view(box)) and scenes.node_ids() == nodes


def test_the_histogram_is_counted():
    volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    assert calls_in(lambda: volume.CreateDefaultDisplayNodes()) == {WHOLE_VOLUME_WORK[-1]: 1}


@pytest.mark.slow
def test_the_plot_is_drawn_again_only_when_the_errors_change(box):
    def picture():
        slicer.app.processEvents()
        return unwrap(box.landmark_box.plot).pixmap()

    first = picture()
    show_every_view(box)
    assert picture().cacheKey() == first.cacheKey()
    box.result.get("moving_landmarks").SetNthControlPointPosition(2, 1, 2, 3)
    assert picture().toImage() != first.toImage()


def test_a_drag_step_measures_once_and_touches_no_volume(box, view):
    point = POINTS_RAS[int(box.landmark_box.table.item(0, 0).text().partition("-")[2]) - 1]
    scenes.click_row(box.landmark_box.table, 0)
    view.render()
    view.mouse(point, "LeftButtonPress")
    view.mouse(point + 1)
    slicer.app.processEvents()
    assert calls_in(lambda: view.mouse(point + 3), [*WHOLE_VOLUME_WORK, "pair_landmarks"]) == {"pair_landmarks": 1}
    view.mouse(point + 3, "LeftButtonRelease")
    assert "STALE" in box.decision_box.review_label.text


def test_the_sliders_and_undoing_touch_no_volume(box, logic):
    logic.follow(box.result, [box.result.get(role) for role in ("moving", "structures")])

    def slide_and_undo():
        box.view_box.opacity_slider.value = box.view_box.threshold_slider.value = 0.8
        logic.undo_follow(box.result)

    assert not calls_in(slide_and_undo)

"""What the slice view shows, pixel by pixel."""

from functools import partial

import numpy as np
import pytest
import slicer
from scipy import ndimage

from neuralreg_slicer.review.views import View
from slicer_tests import scenes
from slicer_tests.scenes import pick

VIRIDIS_LOW, VIRIDIS_HIGH = (70, 9, 92), (94, 201, 98)  # at 0.1 and 3 of 4 mm
BELOW_BANNER = slice(40, None)
LEGEND_COLUMNS = slice(-90, None)


def is_coloured(pixels):
    return np.ptp(pixels, axis=-1) > 12


def bands(view):
    """The pixels well inside each band of `scenes.banded_uncertainty`: not estimated, low and high."""
    picture, ras = view.render(), view.pixel_positions_ras()
    below_legend_title = np.abs(ras[..., 1] + 10) < 18
    return [picture[(np.abs(ras[..., 0] - right) < 6) & below_legend_title] for right in (-20, 0, 20)]


def has_legend(view):
    margin = view.render()[:, LEGEND_COLUMNS].reshape(-1, 3).astype(int)
    return all(np.abs(margin - colour).max(-1).min() < 20 for colour in (VIRIDIS_LOW, VIRIDIS_HIGH))


def assert_full_overlay(view):
    not_estimated, low, high = bands(view)
    assert np.abs(low.astype(int) - VIRIDIS_LOW).max() < 6
    assert np.abs(high.astype(int) - VIRIDIS_HIGH).max() < 3
    assert_hatched(not_estimated)
    assert has_legend(view)


def assert_hatched(pixels):
    stripes = pixels[is_coloured(pixels)].astype(int)
    assert 0.1 < len(stripes) / len(pixels) < 0.4
    assert np.all((stripes[:, 0] > stripes[:, 1] + 30) & (stripes[:, 1] > stripes[:, 2]))  # salmon: not on the scale


@pytest.fixture
def box(panel, view):
    """The view box, showing a result with banded uncertainty."""
    pick(panel.result_box.selector, scenes.add_result(*scenes.add_pair()).node)
    panel.result_box.view_box.buttons[View.UNCERTAINTY].click()
    return panel.result_box.view_box


def test_the_scale_is_fixed_and_the_unestimated_region_is_hatched(box, view):
    box.opacity_slider.value = 1.0
    assert_full_overlay(view)


def test_the_threshold_clears_low_uncertainty_and_keeps_the_hatching(box, view):
    box.threshold_slider.value = 0.5
    not_estimated, low, high = bands(view)
    assert not is_coloured(low).any() and is_coloured(high).all()
    assert_hatched(not_estimated)


def test_the_overlay_fades_hides_and_returns(box, view):
    box.opacity_slider.value = 0.5
    half = bands(view)[2]
    assert has_legend(view)
    box.buttons[View.IMAGE].click()
    grey = bands(view)
    assert not any(is_coloured(band).any() for band in grey) and not has_legend(view)
    assert np.abs(half - (grey[2] / 2 + np.array(VIRIDIS_HIGH) / 2)).max() < 3
    box.buttons[View.UNCERTAINTY].click()
    assert np.array_equal(bands(view)[2], half)


def test_the_overlay_survives_saving(box, view, tmp_path):
    box.opacity_slider.value = 1.0
    scenes.save_and_reload(tmp_path)
    assert_full_overlay(view)


def test_a_failed_result_takes_the_views_from_a_good_one_and_shows_nothing_of_its_own(box, view):
    good = box.shown.result
    scenes.add_result(good.get("fixed"), good.get("moving"), verdict="failed")
    shown = slicer.util.arrayFromVolume(view.logic.GetBackgroundLayer().GetVolumeNode())
    assert np.shares_memory(shown, slicer.util.arrayFromVolume(good.get("fixed")))
    assert not is_coloured(view.render()[BELOW_BANNER]).any() and view.legend_titles() == [" Verdict: FAILED "]


@pytest.mark.slow
def test_from_choosing_nodes_to_pixels(panel, logic, view, monkeypatch):
    demo = logic.load_demo(6.0)
    for selector in (*panel.selectors.values(), *(mask.nodes for mask in panel.masks.values())):
        selector.setCurrentNode(None)
    monkeypatch.setattr(panel._logic, "register", partial(panel._logic.register, steps=80))
    view.node.SetOrientationToCoronal()

    for role in ("fixed", "moving"):
        pick(panel.selectors[role], demo[role])
        pick(panel.masks[f"{role}_mask"].nodes, demo[f"{role}_mask"])
    scenes.press_apply(panel)

    assert panel.result_box.verdict_label.visible, panel.job_box.status_label.text
    panel.result_box.view_box.buttons[View.UNCERTAINTY].click()
    with_overlay = view.render()
    assert has_legend(view)
    panel.result_box.view_box.buttons[View.IMAGE].click()
    pictures = {"warped": view.render()}
    for role in ("fixed", "moving"):
        slicer.util.setSliceViewerLayers(background=demo[role])
        pictures[role] = view.render()

    lungs = sample_at_pixels(demo["fixed_mask"], view) != 0
    assert lungs.sum() > 10_000
    assert is_coloured(with_overlay[lungs]).mean() > 0.95  # the legend's text covers the rest
    hatched_share = is_coloured(with_overlay[~ndimage.binary_dilation(lungs, iterations=40)]).mean()
    assert 0.05 < hatched_share < 0.4
    before, after = (
        np.abs(pictures[role].astype(int) - pictures["fixed"])[lungs].mean() for role in ("moving", "warped")
    )
    assert after < 0.6 * before


def sample_at_pixels(volume, view):
    centres = scenes.voxel_centres_ras(volume)
    axes = np.stack([centres[1, 0, 0], centres[0, 1, 0], centres[0, 0, 1]]) - centres[0, 0, 0]
    indices = (view.pixel_positions_ras() - centres[0, 0, 0]) @ np.linalg.inv(axes)
    return ndimage.map_coordinates(slicer.util.arrayFromVolume(volume), np.moveaxis(indices, -1, 0), order=0)

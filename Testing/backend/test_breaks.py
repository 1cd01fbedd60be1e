"""Finding slices that do not continue their neighbours."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from neuralreg.fields.contrast import ScanTensors
from neuralreg.geometry.grid import Grid
from neuralreg.inr.bound.breaks import breaks_of
from neuralreg.preparation.scans import Source, prepare_scan
from neuralreg.preparation.survey import Survey
from neuralreg.settings import Region

TEXTURE = gaussian_filter(np.random.default_rng(0).normal(size=(60, 60, 60)), 1.5).astype(np.float32)
HEAD_TO_FOOT_FIRST = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0.0]])


def found(voxels, direction=None, most_voxels=10**6):
    spacing_mm, direction = (np.ones(3), np.eye(3)) if direction is None else (np.array([1, 0.7, 0.7]), direction)
    grid = Grid(voxels.shape[::-1], spacing_mm, np.zeros(3), direction)
    source = Source("fixed", grid.image(voxels), grid.image(np.ones(voxels.shape, np.uint8)))
    scan = prepare_scan(source, Survey(source.image), Region.AUTO, most_voxels, None)
    return breaks_of(ScanTensors.of(scan, torch.device("cpu")), 60)


def marked_heights(breaks):
    points = torch.tensor([[11.0, 47, height] for height in range(60)])
    return breaks.slabs.sample(points)[0].round().nonzero()[:, 0].tolist()


@pytest.mark.parametrize("is_stored_turned", [False, True])
def test_a_displaced_slab_is_marked_with_a_margin(is_stored_turned):
    voxels = TEXTURE.copy()
    voxels[20:30] = TEXTURE[24:34]
    breaks = found(voxels.transpose(1, 2, 0).copy(), HEAD_TO_FOOT_FIRST) if is_stored_turned else found(voxels)
    assert breaks.sharpest > 2 and marked_heights(breaks) == list(range(19, 31))


def test_slices_keep_their_axis_when_the_working_voxels_are_longest_along_another():
    voxels = TEXTURE.copy()
    voxels[20:30] = TEXTURE[24:34]
    assert marked_heights(found(voxels, most_voxels=voxels.size // 2)) == list(range(19, 31))


def test_a_straight_edge_within_the_slices_is_no_break():
    assert marked_heights(found(TEXTURE + (np.arange(60) > 30)[:, None].astype(np.float32))) == []


@pytest.mark.parametrize(("strength", "heights"), [(1.3, []), (4, list(range(19, 31)))])
def test_streaks_that_begin_between_two_slices_are_a_break_only_if_strong(strength, heights):
    voxels = TEXTURE.copy()
    voxels[20:30] += strength * TEXTURE.std() * np.sin(np.arange(60) / 3)
    assert marked_heights(found(voxels)) == heights


def test_a_single_break_marks_both_sides():
    assert marked_heights(found(np.delete(TEXTURE, slice(30, 35), 0))) == list(range(22, 38))


def test_a_faint_change_among_nearly_blank_slices_is_no_break():
    voxels = TEXTURE * np.interp(np.arange(60), [20, 35], [0.02, 1]).astype(np.float32)[:, None, None]
    voxels[:10] = voxels[5:15].copy()
    assert marked_heights(found(voxels)) == []


@pytest.mark.parametrize(
    "voxels",
    [TEXTURE, TEXTURE[::5], TEXTURE[:3], TEXTURE.repeat(2, 0), TEXTURE.repeat(3, 0), TEXTURE[:1].repeat(9, 0)],
    ids=["smooth", "thick slices", "three slices", "each slice twice", "each thrice", "all alike"],
)
def test_an_even_scan_has_no_break(voxels):
    assert marked_heights(found(np.ascontiguousarray(voxels))) == []

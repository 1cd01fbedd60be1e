"""Labels on a new grid, against shapes of a known size and ITK's linear interpolation of each label."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import spatial

from backend.helpers import grids
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.label_resampling import resample_labels
from neuralreg.geometry.transforms import chain, field_transform

EXAMPLES = settings(max_examples=30, deadline=None, derandomize=True)
COARSE = Grid((16, 16, 16), np.full(3, 6.0), np.full(3, -45.0), np.eye(3))


def ball(grid, radius_mm):
    distances = np.linalg.norm(grid.points_mm(np.ones(grid.shape, bool)), axis=1)
    return (distances < radius_mm).reshape(grid.shape).astype(np.uint8)


def cells_on(grid, random):
    """Five regions that touch, with odd numbers, and the background."""
    points = grid.points_mm(np.ones(grid.shape, bool))
    nearest = spatial.KDTree(random.choice(points, 8)).query(points)[1]
    return np.array([0, 0, 0, -3, 1, 2, 90, 2000], np.int16)[nearest].reshape(grid.shape)


def carried(voxels, grid, onto, transform=None):
    return sitk.GetArrayFromImage(resample_labels(grid.image(voxels), onto, transform))


@EXAMPLES
@given(st.integers(0, 999))
def test_a_small_tumour_keeps_its_volume_as_it_turns_and_slides(seed):
    random, tumour = np.random.default_rng(seed), ball(COARSE, 11)
    rigid = sitk.Euler3DTransform((0, 0, 0), *random.normal(0, 0.1, 3), random.uniform(-6, 6, 3))
    assert abs(int(carried(tumour, COARSE, COARSE, rigid).sum()) - int(tumour.sum())) <= 1


@pytest.mark.parametrize("stretch", [0.9, 0.96, 1.04, 1.1])
def test_a_volume_follows_a_stretch_where_the_nearest_voxel_jumps(stretch):
    tumour, transform = ball(COARSE, 14), sitk.AffineTransform(np.diag([1, 1, 1 / stretch]).ravel(), (1, 2, 3))
    nearest = sitk.GetArrayFromImage(sitk.Resample(COARSE.image(tumour), transform, sitk.sitkNearestNeighbor))
    assert nearest.sum() != pytest.approx(stretch * tumour.sum(), rel=0.03)
    assert carried(tumour, COARSE, COARSE, transform).sum() == pytest.approx(stretch * tumour.sum(), rel=0.02)


@pytest.mark.parametrize("shift_mm", [(3, 0, 0), (3, 3, 3), (2.5, -2.5, 2.5)])
def test_a_single_voxel_and_a_thin_sheet_survive(shift_mm):
    voxels = np.zeros(COARSE.shape, np.uint8)
    voxels[3, 3, 3], voxels[9, 2:12, 2:12] = 1, 2
    moved = carried(voxels, COARSE, COARSE, sitk.TranslationTransform(3, shift_mm))
    assert np.bincount(moved.ravel())[1:].tolist() == [1, 100]


def test_an_outline_is_rounder_than_its_voxels():
    fine, tumour = COARSE.with_size(np.array([64] * 3)), ball(COARSE, 25)
    blocks, truth = tumour.repeat(4, 0).repeat(4, 1).repeat(4, 2), ball(fine, 25)
    assert np.sum(carried(tumour, COARSE, fine) != truth) < 0.7 * np.sum(blocks != truth)


@EXAMPLES
@given(grids(), st.sampled_from(["i2", "i8", "f4"]), st.integers(0, 999))
def test_what_does_not_move_does_not_change(grid, dtype, seed):
    voxels = np.random.default_rng(seed).integers(-2, 4, grid.shape).astype(dtype)
    found = carried(voxels, grid, grid)
    assert found.dtype == voxels.dtype and np.array_equal(found, voxels)


@EXAMPLES
@given(grids(), st.booleans(), st.integers(0, 999))
def test_touching_labels_get_their_shares_through_any_transform(grid, turned_first, seed):
    random = np.random.default_rng(seed)
    voxels, nodes = cells_on(grid, random), Grid.around(grid.corners_mm(), 9, grid.direction, 5)
    field = field_transform(random.normal(0, 1.5, (*nodes.shape, 3)), nodes)
    turn = sitk.Euler3DTransform(grid.corners_mm().mean(0), *random.normal(0, 0.2, 3))
    transform = chain(turn, field) if turned_first else chain(field, turn)
    found = carried(voxels, grid, grid, transform)
    for value in set(np.unique(voxels)) - {0}:
        shares = sitk.GetArrayFromImage(sitk.Resample(grid.image(1.0 * (voxels == value)), transform))
        assert np.sum(found == value) == pytest.approx(shares.sum(), abs=3, rel=0.02)
        assert np.all(shares[found == value] > 0.1) and np.all(found[shares > 0.9] == value)
    assert set(np.unique(found)) <= {0, *np.unique(voxels)}


def test_nothing_gives_nothing():
    far = sitk.TranslationTransform(3, (900, 0, 0))
    assert not carried(ball(COARSE, 11), COARSE, COARSE, far).any()
    for blank in (0, np.nan):
        assert not carried(np.full(COARSE.shape, blank, np.float32), COARSE, COARSE).any()


def test_a_map_that_numbers_each_voxel_is_carried_too():
    grid = COARSE.with_size(np.array([24] * 3))
    voxels = np.arange(24**3, dtype=np.int32).reshape(grid.shape)
    assert np.array_equal(carried(voxels, grid, grid, sitk.TranslationTransform(3, (0, 0, 5)))[:-1], voxels[1:])

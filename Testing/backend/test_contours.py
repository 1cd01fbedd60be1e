"""Contours fill the voxels whose centres they enclose, on any grid."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from backend.dicom_files import square
from neuralreg.errors import InputError
from neuralreg.geometry.contours import Contours, slab_bounds
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.structures import Mask

FINE = Grid((60, 60, 30), np.full(3, 0.5), np.array([-14.75, -14.75, -4.75]), np.eye(3))
# A ring, 20 mm wide with a hole of 8 mm, as one outline that walks in and out along a slit.
KEYHOLE = np.array(
    [
        (-10, -10),
        (10, -10),
        (10, 10),
        (-10, 10),
        (-10, 0),
        (-4, 0),
        (-4, 4),
        (4, 4),
        (4, -4),
        (-4, -4),
        (-4, 0),
        (-10, 0),
    ]
)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 999), quarter_turns=st.booleans())
def test_a_ring_with_an_island_on_any_grid(seed, quarter_turns):
    random = np.random.default_rng(seed)
    drawn, direction = Rotation.random(2, random).as_matrix()
    if quarter_turns:
        direction = drawn[:, random.permutation(3)]
    polygons = [square(half, z) @ drawn.T for z in (0, 2, 4, 12) for half in (10, 6, 2)]
    spacing, direction = random.uniform(0.7, 1.6, 3), direction * random.choice([-1, 1], 3)
    grid = Grid((25, 28, 31), spacing, direction @ (-12.3 * spacing), direction)
    x, y, z = (grid.points_mm(np.ones(grid.shape, bool)) @ drawn).T
    ring = np.maximum(abs(x), abs(y))
    expected = ((ring < 2) | ((ring > 6) & (ring < 10))) & ((abs(z - 2) < 3) | (abs(z - 12) < 1))
    contours = Contours.from_polygons(polygons, 2)
    np.testing.assert_array_equal(contours.mask_on(grid).whole().ravel(), expected)
    assert contours.volume_mm3 == pytest.approx((400 - 144 + 16) * 8)


def test_a_keyhole_is_a_hole_and_only_its_box_is_kept():
    contours = Contours.from_polygons([np.pad(KEYHOLE, [(0, 0), (0, 1)]).astype(float)], 3)
    mask = contours.mask_on(FINE)
    assert mask.volume_mm3 == pytest.approx(contours.volume_mm3) == pytest.approx((400 - 64) * 3)
    assert mask.inside.shape == (6, 40, 40)


@pytest.mark.parametrize(
    ("depths", "total_mm"),
    [([0, 2, 4], 6), ([0, 4, 8, 12], 16), ([0, 2, 8, 10], 8), ([0, 30, 60, 90], 8), ([0, 2, 4, 7, 11, 15, 19], 22)],
    ids=["each slice", "every other slice", "two parts", "far apart", "spacing changes"],
)
def test_slabs_meet_unless_they_are_separate_parts(depths, total_mm):
    assert np.diff(slab_bounds(np.array(depths, float), 2)).sum() == pytest.approx(total_mm)


def test_a_mask_keeps_its_volume_on_a_finer_grid_and_is_empty_elsewhere():
    coarse = Grid((9, 9, 4), np.array([2.0, 2, 2]), np.array([-8.0, -8, -2]), np.eye(3))
    mask = Mask.cropped(np.linalg.norm(np.indices(coarse.shape)[1:] - 4, axis=0) < 3.5, coarse)
    assert mask.mask_on(FINE).volume_mm3 == pytest.approx(mask.volume_mm3, rel=0.06)
    far = Grid(FINE.size, FINE.spacing_mm, FINE.origin_mm + 100, FINE.direction)
    assert mask.mask_on(far).volume_mm3 == Contours.from_polygons([square(4, 0.0)], 2).mask_on(far).volume_mm3 == 0


def test_contours_across_each_other_are_refused():
    with pytest.raises(InputError, match="parallel planes"):
        Contours.from_polygons([square(5, 0.0), square(4, 0.0)[:, ::-1]], 2)

"""A carried structure keeps the volume and the place that a fine mask of it gets."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend import clinic as known
from backend.clinic import FIXED, LINEAR, area_mm2, centres, circle, true_map
from backend.helpers import mapped
from neuralreg.geometry.contours import Contours
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.slices import Slices
from neuralreg.geometry.structures import Mask, Structure
from neuralreg.results.carrying.structures import carry_structures
from neuralreg.results.sides import Side

SLICES = Slices(FIXED, np.arange(30.0))


def carried(result, region):
    return carry_structures(result, [Structure("", (0, 0, 0), region)], Side.FIXED, SLICES)[0].structure.region


@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 2, 3, 8]), st.sampled_from([0.7, 2.5, 5.0]))
def test_rods_rings_and_discs_of_few_slices(clinic, seed, count, thickness_mm):
    random = np.random.default_rng(seed)
    x, y, z = LINEAR[:3, 3] + random.uniform(-10, 10, 3)
    outer = random.uniform(1.5, 20) * random.uniform(0.8, 1, count)
    inner = outer * random.choice([0, 0.85])
    depths = z + thickness_mm * (np.arange(count) - count // 2)
    polygons = [
        circle(x, y, depth, radius, 200)
        for radii in (outer, inner)
        for depth, radius in zip(depths, radii, strict=True)
    ]
    source = Contours.from_polygons(polygons, thickness_mm)
    found = carried(clinic.result, source)

    # The fine mask is a cloud of random points, which go through the formula of the transform.
    corners = mapped(clinic.result.moving_to_fixed, source.corners_mm())
    low, high = corners.min(0) - 2, corners.max(0) + 2
    points = low + (high - low) * ((np.arange(150_000)[:, None] * 1.2207440846 ** -np.arange(1, 4)) % 1)
    landed = true_map(points)
    k, radius = np.rint((landed[:, 2] - depths[0]) / thickness_mm).astype(int), np.hypot(*(landed[:, :2] - (x, y)).T)
    inside = (k >= 0) & (k < count) & (radius < outer[k % count]) & (radius >= inner[k % count])
    assert 3.0 * sum(map(area_mm2, found.polygons_mm)) == pytest.approx(inside.mean() * np.prod(high - low), rel=0.02)
    drawn = found.mask_on(fine := Grid.around(found.corners_mm(), 0.37, np.eye(3), 0)).whole()
    assert np.linalg.norm(fine.points_mm(drawn).mean(0) - points[inside].mean(0)) < 1.5


def test_a_thin_straight_wall_keeps_its_volume(clinic):
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    walls = [LINEAR[:3, 3] + corners * half + (0, 0, z) for half in (30, 29.72) for z in (0, 2.5, 5)]
    forward, backward = known.linear()
    found = carried(
        clinic.result.with_parts(fixed_to_moving=forward, moving_to_fixed=backward), Contours.from_polygons(walls, 2.5)
    )
    assert found.volume_mm3 == pytest.approx(7.5 * (60**2 - 59.44**2), rel=0.01)


def test_the_identity_changes_nothing(clinic):
    forward, backward = known.linear(np.eye(4))
    radii = {-3.0: 4.0, 0.0: 15.0, 3.0: 9.0}
    source = Contours.from_polygons([circle(1, 2, z, radius) for z, radius in radii.items()], 3.0)
    found = carried(clinic.result.with_parts(fixed_to_moving=forward, moving_to_fixed=backward), source)
    assert found.depths_mm == pytest.approx(list(radii))
    for (polygon,), radius in zip(found.planes, radii.values(), strict=True):
        np.testing.assert_allclose(np.hypot(*(polygon[:, :2] - (1, 2)).T), radius, atol=0.08)


def test_a_mask_on_sagittal_slices_and_its_distant_speck(clinic):
    grid = Grid((40, 40, 12), np.array([1.5, 1.5, 4]), LINEAR[:3, 3] - (22, 30, 30), np.eye(3)[:, [1, 2, 0]])
    inside = np.linalg.norm(centres(grid) - LINEAR[:3, 3], axis=-1) < 11
    inside[11, 38:, 38:] = True
    source = Mask.cropped(inside, grid)
    found = carried(clinic.result, source)
    assert found.volume_mm3 == pytest.approx(source.volume_mm3 / (1.04 * 0.97 * 1.06), rel=0.02)
    speck = grid.to_world(np.array([38.5, 38.5, 11]))
    assert np.linalg.norm(true_map(np.concatenate(found.polygons_mm)) - speck, axis=1).min() < 2.5

"""Whole registrations of scans that are not a person's two breaths, and what the bound says of them."""

import numpy as np
import pytest
import SimpleITK as sitk

from backend.helpers import QUICK, chest_error, mapped, mean_error, with_voxels
from neuralreg import register
from neuralreg.geometry.grid import Grid

pytestmark = pytest.mark.slow


def scaled(image, factor):
    return Grid.of(image).moved(np.diag([factor, factor, factor, 1])).place(sitk.Image(image))


@pytest.mark.parametrize("factor", [0.05, 25])
def test_the_same_voxels_at_another_size_give_the_same_result(chest, chest_result, factor):
    result = register(scaled(chest.fixed, factor), scaled(chest.moving, factor), settings=QUICK)
    points, targets = (factor * each.points_mm for each in (chest.fixed_landmarks, chest.moving_landmarks))
    error_mm = mean_error(result.fixed_to_moving, points, targets)
    assert error_mm / factor == pytest.approx(chest_error(chest_result, chest), rel=0.1)
    bound_mm, plain_mm = (each.record["qc"]["median_error_bound_mm"] for each in (result, chest_result))
    assert bound_mm / factor == pytest.approx(plain_mm, rel=0.1) and result.verdict == chest_result.verdict


def test_a_body_that_is_a_quarter_smaller_is_followed_and_may_be_another_persons(chest):
    result = register(chest.fixed, scaled(chest.moving, 0.75), settings=QUICK)
    assert (
        mean_error(result.fixed_to_moving, chest.fixed_landmarks.points_mm, 0.75 * chest.moving_landmarks.points_mm) < 1
    )
    assert result.verdict == "review" and "two people" in " ".join(result.reasons)


def test_the_bound_rises_over_a_slab_from_the_other_phase(chest, chest_result):
    """The scans agree perfectly there, so only the motion around the slab shows that the fit is wrong."""
    points, targets = chest.fixed_landmarks.points_mm, chest.moving_landmarks.points_mm
    level, grid = np.quantile(targets[:, 2], 0.3), Grid.of(chest.moving)
    heights = grid.points_mm(np.ones(grid.shape, bool))[:, 2].reshape(grid.shape)
    voxels = np.where(abs(heights - level) < 20, *map(sitk.GetArrayFromImage, (chest.fixed, chest.moving)))
    result = register(chest.fixed, with_voxels(chest.moving, voxels), settings=QUICK)
    errors_mm, bounds_mm = (
        np.linalg.norm(mapped(result.fixed_to_moving, points) - targets, axis=1),
        result.error_bound_at(points),
    )
    wrong = errors_mm > 4
    assert wrong.sum() > 10
    assert np.nanmedian(bounds_mm[wrong]) > 1.3 * np.nanmedian(chest_result.error_bound_at(points[wrong]))
    assert np.mean(errors_mm[wrong] < bounds_mm[wrong]) > 0.7
    assert result.verdict == "review" and "moving image breaks between two slices" in " ".join(result.reasons)

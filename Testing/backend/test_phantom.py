"""The breathing phantom looks like a chest, and its images move as its truth says."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import map_coordinates

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.phantoms.breathing import breathing_phantom


@pytest.fixture(scope="module")
def chest():
    return breathing_phantom(spacing_mm=6.0)


def sample(image, points_mm):
    indices = Grid.of(image).to_index(np.atleast_2d(points_mm))
    return map_coordinates(sitk.GetArrayFromImage(image).astype(float), indices.T[::-1], order=1)


def lung_points(mask):
    return Grid.of(mask).points_mm(sitk.GetArrayFromImage(mask) > 0)


def test_anatomy_lies_on_the_right_sides_in_lps(chest):
    assert chest.fixed.GetPixelID() == chest.moving.GetPixelID() == sitk.sitkInt16
    heart_apex, across_from_it = sample(chest.moving, [[62, -42, -28], [-62, -42, -22]])
    liver_dome, left_lung_base = sample(chest.moving, [[-70, 10, -50], [76, 16, -50]])
    trachea, behind_it = sample(chest.moving, [[-1, -2, 115], [0, 30, 115]])
    assert min(heart_apex, liver_dome, behind_it) > -150
    assert max(across_from_it, left_lung_base, trachea) < -500
    x = lung_points(chest.moving_mask)[:, 0]
    assert (x < 0).sum() > 1.05 * (x > 0).sum()


def test_lungs_shrink_on_breathing_out(chest):
    assert 0.8 < len(lung_points(chest.moving_mask)) / len(lung_points(chest.fixed_mask)) < 0.95


def test_landmarks_are_exact_and_inside_the_lungs(chest):
    fixed, moving = chest.fixed_landmarks.points_mm, chest.moving_landmarks.points_mm
    np.testing.assert_allclose(chest.fixed_to_moving(fixed), moving, atol=1e-12)
    assert sample(chest.fixed_mask, fixed).min() > 0.5
    assert sample(chest.moving_mask, moving).min() > 0.5
    assert np.linalg.norm(fixed - moving, axis=1).mean() > 5


def test_motion_is_fold_free_and_large_at_the_diaphragm(chest):
    points = Grid.of(chest.fixed).points_mm(np.ones(Grid.of(chest.fixed).shape, bool))[::7]
    columns = [
        (chest.fixed_to_moving(points + step) - chest.fixed_to_moving(points)) / 0.01 for step in np.eye(3) / 100
    ]
    assert np.linalg.det(np.stack(columns, axis=-1)).min() > 0.6
    domes = np.array([[-62, -10, -52], [62, -8, -68]])
    rise = (chest.fixed_to_moving(domes) - domes)[:, 2]
    assert np.all((rise > 10) & (rise < 15))


def test_lung_detail_matches_best_under_the_true_motion(chest):
    points = lung_points(sitk.BinaryErode(chest.fixed_mask, [2, 2, 2]))
    fixed, mapped = sample(chest.fixed, points), chest.fixed_to_moving(points)

    def correlation(at):
        return np.corrcoef(fixed, sample(chest.moving, at))[0, 1]

    assert correlation(mapped) > 0.85 > 0.6 > correlation(points)
    assert all(correlation(mapped + shift) < correlation(mapped) for shift in [*np.eye(3), *-np.eye(3)])


def test_noise_is_independent_and_the_seed_decides_everything():
    first, again, other = (breathing_phantom(10.0, seed) for seed in (1, 1, 2))
    assert sitk.Hash(first.fixed) == sitk.Hash(again.fixed) != sitk.Hash(other.fixed)
    fixed_air, moving_air = (sitk.GetArrayFromImage(image)[:, :3, :3].ravel() for image in (first.fixed, first.moving))
    assert fixed_air.std() > 5
    assert abs(np.corrcoef(fixed_air, moving_air)[0, 1]) < 0.25


@pytest.mark.parametrize("spacing_mm", [0, 0.1, 50, float("nan")])
def test_an_unusable_spacing_is_refused(spacing_mm):
    with pytest.raises(InputError, match="choose 1 to 10 mm"):
        breathing_phantom(spacing_mm)

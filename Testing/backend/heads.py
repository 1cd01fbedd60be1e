"""A small generated head in two contrasts, and poses for it."""

from functools import cache

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from neuralreg.geometry.grid import Grid

HEAD_VOXEL_MM = 4.0
_RADII_MM = np.array([66, 84, 72])
_GRID = Grid.around(np.stack([-_RADII_MM, _RADII_MM]), HEAD_VOXEL_MM, np.eye(3), 12)
_TONES = {"t1": (0, 90, 20, 55, 80), "t2": (0, 60, 110, 70, 40)}
"""Of air, scalp, fluid, grey and white matter."""


@cache
def head_scan(contrast="t1", seed=0):
    """The anatomy is always the same, and has no symmetry. The `seed` changes the noise."""
    fine = _GRID.with_size(2 * np.array(_GRID.size))
    radius = np.linalg.norm(fine.points_mm(np.ones(fine.shape, bool)) / _RADII_MM, axis=1).reshape(fine.shape)
    folds = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=fine.shape), 4)
    tissue = np.select([radius > 1, radius > 0.9], [0, 1], 2 + np.digitize(folds / folds.std(), [-0.8, 0.2]))
    voxels = sitk.GetArrayFromImage(sitk.BinShrink(fine.image(np.float32(_TONES[contrast])[tissue]), [2, 2, 2]))
    return _GRID.image(np.abs(voxels + np.random.default_rng(seed).normal(0, 2, voxels.shape)).astype(np.float32))


def head_points():
    return np.random.default_rng(0).uniform(-0.55, 0.55, (50, 3)) * _RADII_MM


def pose(degrees, shift_mm):
    return sitk.Euler3DTransform((0, 0, 0), *np.radians(degrees).tolist(), [float(each) for each in shift_mm])

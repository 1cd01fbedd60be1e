"""The user's initial transform as a matrix."""

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import fit_affine


def initial_matrix(initial: sitk.Transform | None, fixed_grid: Grid) -> np.ndarray:
    """The 4 × 4 map nearest to the `initial` transform over the fixed image, or the identity if there is none."""
    linear = np.eye(4) if initial is None else fit_affine(initial, fixed_grid)
    if not 1e-3 < abs(np.linalg.det(linear)) < 1e3:
        raise InputError("initial transform: it flattens or blows up the image; check that it belongs to this pair")
    return linear

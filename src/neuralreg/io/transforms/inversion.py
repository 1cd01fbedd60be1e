"""Turning round a smooth transform that a file stores in the other direction."""

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import affine_transform, chain, displacement_on, field_transform, fit_affine

_MOST_VOXELS = 500_000
_CANNOT = "it runs from the moving image to the fixed one, and folds too much to be turned round; swap the two images"


def sampling_grid(corners_mm: np.ndarray, margin_mm: float = 0) -> Grid:
    """A grid of bounded size on which to sample a smooth transform, around `corners_mm` (n, 3) and a `margin_mm`."""
    extent_mm = np.ptp(corners_mm, axis=0) + 2 * margin_mm
    spacing_mm = (np.maximum(extent_mm, extent_mm.max() / 20).prod() / _MOST_VOXELS) ** (1 / 3)
    return Grid.around(corners_mm, spacing_mm, np.eye(3), margin_mm)


def inverted(transform: sitk.Transform, domain: Grid) -> sitk.Transform:
    """The inverse of a `transform` that is defined between the voxel centres of `domain`."""
    shrink = min(1, (_MOST_VOXELS / 2 / np.prod(domain.size)) ** (1 / 3))
    inside = domain.with_size(np.ceil(np.array(domain.size) * shrink).astype(int))
    # ITK's iteration needs small displacements, so the linear part is turned round on its own.
    linear = fit_affine(transform, inside)
    if not abs(np.linalg.det(linear)) > 1e-6:
        raise InputError(_CANNOT)
    back = affine_transform(np.linalg.inv(linear))
    rest = displacement_on(chain(transform, back), inside)
    # Points near an edge come from beyond it.
    margin = np.minimum(np.ceil(np.abs(rest).max() / inside.spacing_mm).astype(int) + 1, np.array(inside.size) // 2 + 1)
    grid = inside.padded(margin)
    field = grid.image(np.pad(rest, [*((each, each) for each in margin[::-1]), (0, 0)], mode="edge"))
    undone = sitk.InvertDisplacementField(field, 60, 0.01, 0.001, enforceBoundaryCondition=False)
    inverse = chain(back, field_transform(sitk.GetArrayFromImage(undone), grid))
    error_mm = np.linalg.norm(displacement_on(chain(transform, inverse), inside), axis=-1)
    if not np.percentile(error_mm, 95) < inside.spacing_mm.max() / 2:
        raise InputError(_CANNOT)
    return inverse

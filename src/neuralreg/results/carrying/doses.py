"""What a dose may hold, and how wrong a carried one may be."""

import itertools

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import displacement_on
from neuralreg.results.result import Result

_AXES = np.vstack([np.eye(3), -np.eye(3)])
_DIAGONALS = np.array(list(itertools.product((-1, 1), repeat=3))) / np.sqrt(3)
_POINTS_AT_ONCE = 500_000
_ROUNDING_SHARE = 1e-3
"""Dose engines leave values this far below zero, as a share of the highest dose."""


def check_dose_values(dose: sitk.Image) -> None:
    """Refuse an image that cannot be a `dose`."""
    values = sitk.GetArrayViewFromImage(dose)
    lowest, highest = float(values.min()), float(values.max())
    if not (np.isfinite([lowest, highest]).all() and lowest >= -_ROUNDING_SHARE * highest):
        raise InputError(f"its values run from {lowest:g} to {highest:g}; give a dose, with numbers of 0 or more")


def dose_uncertainty(result: Result, dose: sitk.Image, grid: Grid) -> np.ndarray:
    """For each voxel x of a fixed `grid`, the largest change of the moving `dose` within the error bound around T(x).

    The array is [k, j, i], in the dose's unit, and NaN where the `result` has no error bound.
    """
    from scipy import ndimage  # slow to import

    # A grid much finer than the dose's own would add only time.
    factors = np.maximum(1, min(dose.GetSpacing()) / grid.spacing_mm)
    coarse = grid.with_size(np.ceil(grid.size / factors).astype(int)) if factors.prod() > 2 else grid
    bounds = _bounds_on(result, coarse)
    # One voxel beyond the region too, so that its rim can be interpolated.
    widened = ndimage.maximum_filter(np.nan_to_num(bounds, nan=-1), 3)
    radii_mm = np.where(np.isnan(bounds), widened, bounds)
    known = radii_mm >= 0
    centres_mm, radii_mm = (
        coarse.points_mm(known) + displacement_on(result.fixed_to_moving, coarse)[known],
        radii_mm[known],
    )
    changes = np.full(coarse.shape, np.nan, np.float32)
    pieces = (slice(first, first + _POINTS_AT_ONCE) for first in range(0, len(radii_mm) + 1, _POINTS_AT_ONCE))
    changes[known] = np.concatenate([_largest_change(dose, centres_mm[each], radii_mm[each]) for each in pieces])
    if coarse is not grid:
        changes = sitk.GetArrayFromImage(resample(coarse.image(changes), grid, fill=np.nan))
        bounds = _bounds_on(result, grid)
    changes[np.isnan(bounds)] = np.nan
    return changes


def _bounds_on(result: Result, grid: Grid) -> np.ndarray:
    return sitk.GetArrayFromImage(resample(result.error_bound, grid, fill=np.nan, nearest=True))


def _largest_change(dose: sitk.Image, centres_mm: np.ndarray, radii_mm: np.ndarray) -> np.ndarray:
    """Search each ball along the axes, the diagonals and the dose's slope, and then around the best of those."""
    from scipy import ndimage

    grid, values = Grid.of(dose), sitk.GetArrayViewFromImage(dose)
    centres, to_index, size = grid.to_index(centres_mm), grid.world_to_index[:3, :3].T, np.array(grid.size)
    reach = radii_mm[:, None] * np.linalg.norm(to_index, axis=0) + 0.5
    is_near = ((centres > -reach) & (centres < size - 1 + reach)).all(1)
    centres, radii_mm = centres[is_near], radii_mm[is_near]

    def dose_at(offsets_mm: np.ndarray) -> np.ndarray:
        indices = centres + offsets_mm @ to_index
        is_inside = ((indices >= -0.5) & (indices < size - 0.5)).all(1)
        return is_inside * ndimage.map_coordinates(values, indices.T[::-1], np.float32, order=1, mode="nearest")

    middle = dose_at(np.zeros(3))
    largest, best = np.zeros_like(middle), np.zeros((len(middle), 3))

    def look(directions: np.ndarray, share: float = 1) -> np.ndarray:
        """Look this `share` of the radius along `directions`, and keep the largest change within the ball."""
        directions = directions / np.linalg.norm(directions, axis=-1, keepdims=True).clip(1e-20)
        found = dose_at(share * radii_mm[:, None] * directions)
        is_larger = (np.abs(found - middle) > largest) & (share <= 1)
        np.copyto(largest, np.abs(found - middle), where=is_larger)
        np.copyto(best, directions, where=is_larger[:, None])
        return found

    # The slope from beyond the ball shows where an edge only just reaches into it.
    for share in 0.5, 1, 1.75:
        slope = np.transpose([look(each, share) for each in _AXES]) @ _AXES
        for direction in slope, -slope:
            look(direction, min(share, 1))
    for direction in _DIAGONALS:
        look(direction)
    for direction in _AXES:
        look(best + 0.4 * direction)
    changes = np.zeros(len(is_near), np.float32)
    changes[is_near] = largest
    return changes

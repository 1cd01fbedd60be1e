"""Doubtful places: sizeable connected parts of the registered region whose error bound exceeds the tolerance."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import occupied_box
from neuralreg.quality.maps import values_at

_MOST_VOXELS = 300_000
"""A larger map is looked at only in every n-th voxel."""
_EVEN_ODDS_EXCESS = 3.2
"""Where the bound exceeds the tolerance by this many tolerances, about half of the benchmarks' errors exceed it too."""


@dataclass(frozen=True, eq=False)
class Place:
    mask: sitk.Image
    position_mm: np.ndarray
    """A point well inside it, where the bound is high, in LPS."""
    error_bound_mm: float
    """The highest within it."""
    volume_ml: float
    share: float
    """Of the region's volume."""
    offsets: np.ndarray
    """Its voxels (n, 3) along L, P and S, where -1 and 1 are the ends of the region."""

    def touches(self, points_mm: np.ndarray) -> bool:
        return bool((values_at(self.mask, points_mm) > 0).any())


def find_places(
    bound_mm: np.ndarray,
    region: np.ndarray,
    grid: Grid,
    tolerance_mm: float,
    least_share: float,
    least_thickness: float,
) -> list[Place]:
    """Find the doubtful places, first the one that is expected to hold the most errors over the tolerance.

    Args:
        bound_mm: The error bound, [k, j, i].
        region: True where something was estimated, [k, j, i].
        grid: The grid of both.
        tolerance_mm: The error that the result's use allows.
        least_share: The errors over the tolerance that a place is expected to hold make up at least this share of the
            region. Half of the region is a place in any case.
        least_thickness: Anything thinner, in cube roots of the region's volume, is no part of a place.
    """
    box = occupied_box(region, 1)
    if box is None:
        return []
    grid = grid.part(box)
    cell_mm = (np.prod(grid.size * grid.spacing_mm) / _MOST_VOXELS) ** (1 / 3)
    strides = np.maximum(np.rint(cell_mm / grid.spacing_mm), 1).astype(int)
    thin = tuple(slice(None, None, stride) for stride in strides[::-1].tolist())
    bound_mm, region = bound_mm[box][thin], region[box][thin]
    grid = Grid(region.shape[::-1], grid.spacing_mm * strides, grid.origin_mm, grid.direction)
    over, voxels, voxel_mm3 = region & (bound_mm > tolerance_mm), int(region.sum()), float(grid.spacing_mm.prod())
    weights = np.where(over, chance_over(bound_mm, tolerance_mm), 0) / voxels
    if weights.sum() <= least_share and over.sum() <= voxels / 2:
        return []

    from scipy import ndimage  # slow to import

    sampling_mm, radius_mm = grid.spacing_mm[::-1], least_thickness / 2 * (voxels * voxel_mm3) ** (1 / 3)
    depth_mm = ndimage.distance_transform_edt(np.pad(over, 1), sampling_mm)[1:-1, 1:-1, 1:-1]
    # These distances run between the voxels' centres, and a surface lies halfway.
    reach_mm = radius_mm + sampling_mm.min() / 2
    if not (core := depth_mm > reach_mm).any():
        return []
    labels, _ = ndimage.label(over & (ndimage.distance_transform_edt(~core, sampling_mm) <= 1.5 * reach_mm))
    sizes, shares = np.bincount(labels.ravel())[1:], np.bincount(labels.ravel(), weights.ravel())[1:]
    sizeable = np.flatnonzero((shares > least_share) | (sizes > voxels / 2))
    region_mm = grid.points_mm(region)
    middle_mm, half_mm = (region_mm.min(0) + region_mm.max(0)) / 2, np.ptp(region_mm, axis=0) / 2 + 1e-9

    def place(inside: np.ndarray) -> Place:
        points_mm, bounds_mm = grid.points_mm(inside), bound_mm[inside]
        return Place(
            grid.image(inside.view(np.uint8)),
            points_mm[(depth_mm[inside] * bounds_mm).argmax()],
            float(bounds_mm.max()),
            len(points_mm) * voxel_mm3 / 1000,
            len(points_mm) / voxels,
            (points_mm - middle_mm) / half_mm,
        )

    return [place(labels == 1 + each) for each in sizeable[np.argsort(-shares[sizeable])]]


def chance_over(bound_mm: np.ndarray, tolerance_mm: float) -> np.ndarray:
    """How often the error exceeds the tolerance under each bound. Under a bound within it, that is taken as never."""
    excess = np.maximum(bound_mm / tolerance_mm - 1, 0)
    return 1 - 1 / (1 + np.square(excess / _EVEN_ODDS_EXCESS))

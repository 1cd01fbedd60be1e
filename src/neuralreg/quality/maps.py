"""Summaries of a map in mm that is NaN where nothing was estimated. Imports without torch."""

from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.quality.record import MapSummary, UncertainRegion

_MOST_REGIONS = 5
_STANDS_OUT = 1.25
"""A region is listed when it exceeds the map's median by this factor."""
_REGION_RADIUS_PER_SIZE = 0.15
_SMALLEST_REGION = 0.1
"""The least volume of a listed region, in cubed radii. Anything smaller is a sliver at the edge of the map."""


def summarise(uncertainty_mm: sitk.Image, error_bound_mm: sitk.Image) -> MapSummary:
    """The mean, median, 95th percentile and maximum of both maps."""
    summary: Any = {}
    for name, image in (("uncertainty", uncertainty_mm), ("error_bound", error_bound_mm)):
        voxels = sitk.GetArrayViewFromImage(image)
        values = voxels[np.isfinite(voxels)]
        median, p95 = np.quantile(values[:: len(values) // 100_000 + 1], [0.5, 0.95])
        statistics = {"mean": values.mean(), "median": median, "p95": p95, "max": values.max()}
        summary |= {f"{statistic}_{name}_mm": float(value) for statistic, value in statistics.items()}
    return summary


def worst_regions(error_bound_mm: sitk.Image) -> list[UncertainRegion]:
    """Separate places where the bound stands out, worst first, with positions in fixed LPS mm."""
    grid, voxels = Grid.of(error_bound_mm), sitk.GetArrayViewFromImage(error_bound_mm)
    estimated = voxels[np.isfinite(voxels)]
    high = voxels > _STANDS_OUT * np.median(estimated[:: len(estimated) // 100_000 + 1])
    points, values = grid.points_mm(high), voxels[high]
    voxel_mm3 = float(grid.spacing_mm.prod())
    radius_mm = _REGION_RADIUS_PER_SIZE * (len(estimated) * voxel_mm3) ** (1 / 3)
    regions: list[UncertainRegion] = []
    while len(values) and len(regions) < _MOST_REGIONS:
        peak = values.argmax()
        distances = np.linalg.norm(points - points[peak], axis=1)
        volume_mm3 = float(np.sum(distances < radius_mm) * voxel_mm3)
        if volume_mm3 > _SMALLEST_REGION * radius_mm**3:
            peak_mm, bound_mm = points[peak].tolist(), float(values[peak])
            regions.append({"position_mm": peak_mm, "error_bound_mm": bound_mm, "volume_ml": volume_mm3 / 1000})
        points, values = points[distances > 2.5 * radius_mm], values[distances > 2.5 * radius_mm]
    return regions


def values_at(image: sitk.Image, points_mm: np.ndarray) -> np.ndarray:
    """The nearest voxel's value at points (n, 3), and NaN beyond the image."""
    grid = Grid.of(image)
    inside, values = grid.contains(points_mm), np.full(len(points_mm), np.nan)
    i, j, k = np.rint(grid.to_index(points_mm[inside])).astype(int).clip(0, np.array(grid.size) - 1).T
    values[inside] = sitk.GetArrayViewFromImage(image)[k, j, i]
    return values

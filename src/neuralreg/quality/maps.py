"""Summaries of a map in mm that is NaN where nothing was estimated. Imports without torch."""

from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.quality.record import MapSummary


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


def values_at(image: sitk.Image, points_mm: np.ndarray) -> np.ndarray:
    """The nearest voxel's value at points (n, 3), and NaN beyond the image."""
    grid = Grid.of(image)
    inside, values = grid.contains(points_mm), np.full(len(points_mm), np.nan)
    i, j, k = np.rint(grid.to_index(points_mm[inside])).astype(int).clip(0, np.array(grid.size) - 1).T
    values[inside] = sitk.GetArrayViewFromImage(image)[k, j, i]
    return values

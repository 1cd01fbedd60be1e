"""Measurements on labels and structures that the user drew. Imports without torch."""

from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import map_points
from neuralreg.quality.maps import values_at
from neuralreg.quality.verdict import Check, structure_check
from neuralreg.warping import MOST_LABELS

_STRUCTURE_POINTS = 4000


def label_values(labels: sitk.Image, role: str) -> list[int]:
    voxels = sitk.GetArrayViewFromImage(labels).ravel()
    # Only the first voxel of each run, because sorting them all takes seconds.
    values = np.unique(np.append(voxels[1:][voxels[1:] != voxels[:-1]], voxels[0]))
    if (
        len(values) > MOST_LABELS
        or not np.array_equal(values, np.rint(values))
        or not 0 <= values[0] <= values[-1] < 2**32
    ):
        raise InputError(f"{role}: it is no label map; give up to {MOST_LABELS} whole numbers, with 0 as background")
    return [int(value) for value in values if value]


def compare_labels(
    fixed: sitk.Image, moving: sitk.Image, fixed_to_moving: sitk.Transform, grid: Grid
) -> list[dict[str, Any]]:
    """For each label of the fixed image: Dice and mean surface distance, before and after."""
    # On the image's grid: a label map cropped to its labels would hide whatever lands beside them.
    truth, boxes = _labels_on(fixed, grid, None)
    rows: list[dict[str, Any]] = [{"label": value} for value in sorted(boxes)]
    for when, transform in (("before", None), ("after", fixed_to_moving)):
        carried, carried_boxes = _labels_on(moving, grid, transform)
        for row in rows:
            label = row["label"]
            corners = np.concatenate([boxes[label], carried_boxes.get(label, boxes[label])])
            box = tuple(map(slice, corners.min(0), corners.max(0)))
            first, second = truth[box] == label, carried[box] == label
            row[f"dice_{when}"] = float(2 * np.sum(first & second) / (first.sum() + second.sum()))
            row[f"surface_distance_{when}_mm"] = _surface_distance_mm(first, second, grid) if second.any() else None
    return rows


def samples_mm(inside: np.ndarray, grid: Grid) -> np.ndarray:
    """A few thousand points (n, 3) in LPS mm, drawn evenly from where the [k, j, i] array `inside` is true."""
    marked = np.flatnonzero(inside)
    chosen = np.random.default_rng(0).choice(marked, min(len(marked), _STRUCTURE_POINTS), replace=False)
    return _centres_mm(chosen, grid)


def label_samples_mm(labels: sitk.Image, most_in_all: int = 1_000_000) -> dict[int, np.ndarray]:
    """For each label, points (n, 3) in LPS mm spread over it.

    Args:
        labels: A label map. Voxels of 0 or NaN have no label.
        most_in_all: About how many points all labels may have together. Each gets at least one.
    """
    grid, voxels = Grid.of(labels), sitk.GetArrayViewFromImage(labels).ravel()
    marked = np.flatnonzero((voxels > 0) | (voxels < 0))
    marked = marked[np.argsort(voxels[marked], kind="stable")]
    in_order = voxels[marked]
    groups = np.split(marked, np.flatnonzero(in_order[1:] != in_order[:-1]) + 1) if len(marked) else []
    most = min(_STRUCTURE_POINTS, most_in_all // max(len(groups), 1) + 1)
    return {int(voxels[own[0]]): _centres_mm(own[:: len(own) // most + 1], grid) for own in groups}


def outside_check(name: str, error_bound_mm: sitk.Image, fixed_points_mm: np.ndarray) -> Check:
    return structure_check(name, float(np.isnan(values_at(error_bound_mm, fixed_points_mm)).mean()))


def measure_structure(
    name: str, mask: sitk.Image, moving_to_fixed: sitk.Transform, error_bound_mm: sitk.Image
) -> dict[str, Any]:
    """For a mask on the moving image. The volume change is from there to the fixed image: 0.1 is 10% larger."""
    grid = Grid.of(mask)
    inside = sitk.GetArrayViewFromImage(mask) > 0
    volume_ml = float(np.count_nonzero(inside) * grid.spacing_mm.prod() / 1000)
    points = samples_mm(inside, grid)
    edges = [
        map_points(moving_to_fixed, points + step) - map_points(moving_to_fixed, points - step)
        for step in np.eye(3) / 2
    ]
    bounds = values_at(error_bound_mm, map_points(moving_to_fixed, points))
    known = bounds[np.isfinite(bounds)]
    return {
        "name": name,
        "volume_ml": volume_ml,
        "volume_change": float(np.abs(np.linalg.det(np.stack(edges, -1))).mean() - 1),
        "outside_share": 1 - len(known) / len(bounds),
        "mean_error_bound_mm": float(known.mean()) if len(known) else None,
        "max_error_bound_mm": float(known.max()) if len(known) else None,
    }


def _centres_mm(flat_indices: np.ndarray, grid: Grid) -> np.ndarray:
    return grid.to_world(np.column_stack(np.unravel_index(flat_indices, grid.shape)[::-1]))


def _labels_on(
    labels: sitk.Image, grid: Grid, grid_to_labels: sitk.Transform | None
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """A [k, j, i] array, and each label's box as its first index and the one after its last."""
    carried = resample(sitk.Cast(labels, sitk.sitkUInt32), grid, grid_to_labels, fill=0, nearest=True)
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.ComputePerimeterOff()
    shapes.Execute(carried)
    boxes = {label: np.reshape(shapes.GetBoundingBox(label), (2, 3)).cumsum(0)[:, ::-1] for label in shapes.GetLabels()}
    return sitk.GetArrayFromImage(carried), boxes


def _surface_distance_mm(first: np.ndarray, second: np.ndarray, grid: Grid) -> float:
    from scipy import ndimage, spatial  # slow to import, and seldom needed

    one, other = (grid.points_mm(mask & ~ndimage.binary_erosion(mask)) for mask in (first, second))
    return float(np.concatenate([spatial.KDTree(one).query(other)[0], spatial.KDTree(other).query(one)[0]]).mean())

"""Measurements on labels and structures that the user drew. Imports without torch."""

from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import map_points
from neuralreg.preparation.warping import Content, content_of
from neuralreg.quality.record import LabelOverlap, Structure

_MOST_CARRIED_VOXELS, _VOLUME_POINTS = 2_000_000, 300
_STRUCTURE_POINTS = 4000


def distinct_values(labels: sitk.Image) -> np.ndarray:
    """The values in a label map, in rising order and without NaN."""
    voxels = sitk.GetArrayViewFromImage(labels).ravel()
    # Only the first voxel of each run, because sorting them all takes seconds.
    values = np.unique(np.append(voxels[1:][voxels[1:] != voxels[:-1]], voxels[0]))
    return values[~np.isnan(values)]


def label_values(labels: sitk.Image, role: str) -> list[int]:
    """List the labels in a map, without 0 and NaN. Anything but a label map is refused, under the name `role`."""
    values = distinct_values(labels)
    is_whole = np.isfinite(values).all() and np.array_equal(values, np.rint(values))
    may_be_scan = len(values) > 256 or (values < 0).any()
    if not is_whole or (may_be_scan and content_of(labels) in (Content.IMAGE, Content.DOSE)):
        raise InputError(f"{role}: it is no label map; give regions of whole numbers, with 0 as background")
    return [int(value) for value in values if value]


def compare_labels(
    fixed: sitk.Image, moving: sitk.Image, fixed_to_moving: sitk.Transform, grid: Grid
) -> list[LabelOverlap]:
    """Measure Dice and mean surface distance for each label of the fixed map, before and after registration.

    The volume change is that of the moving label, as far as it is carried onto the `grid`.

    `grid` is the fixed image's, because a map cropped to its labels would hide whatever lands beside them.
    """
    fixed = resample(fixed, grid, fill=0, nearest=True)
    truth, values = sitk.GetArrayViewFromImage(fixed), distinct_values(fixed)
    values = values[values != 0]
    if not len(values):
        return []
    rows: list[Any] = [{"label": int(value)} for value in values]
    true_sizes, true_surface = _sizes(truth, values), _surface(truth, values, grid)
    for when, transform in (("before", None), ("after", fixed_to_moving)):
        carried = sitk.GetArrayFromImage(resample(moving, grid, transform, fill=0, nearest=True))
        dice = 2 * _sizes(np.where(truth == carried, truth, 0), values) / (true_sizes + _sizes(carried, values))
        distances_mm = _surface_distances_mm(true_surface, _surface(carried, values, grid), len(values))
        for row, overlap, distance_mm in zip(rows, dice.tolist(), distances_mm.tolist(), strict=True):
            row[f"dice_{when}"] = overlap
            row[f"surface_distance_{when}_mm"] = None if np.isnan(distance_mm) else distance_mm
    thin = [max(round((carried.size / _MOST_CARRIED_VOXELS) ** (1 / 3)), 1)] * 3
    carried_mm = label_samples_mm(sitk.Shrink(grid.image(carried), thin))
    for row in rows:
        if (points_mm := carried_mm.get(row["label"])) is not None:
            few_mm = points_mm[:: len(points_mm) // _VOLUME_POINTS + 1]
            row["volume_change"] = 1 / volume_ratio(fixed_to_moving, few_mm, grid) - 1
    return rows


def samples_mm(inside: np.ndarray, grid: Grid) -> np.ndarray:
    """A few thousand points (n, 3) in LPS mm, drawn evenly from where the [k, j, i] array `inside` is true."""
    marked = np.flatnonzero(inside)
    chosen = np.random.default_rng(0).choice(marked, min(len(marked), _STRUCTURE_POINTS), replace=False)
    return _centres_mm(chosen, grid)


def label_samples_mm(labels: sitk.Image, most_in_all: int = 1_000_000) -> dict[int, np.ndarray]:
    """Spread points (n, 3) in LPS mm over each label: at least one each, and about `most_in_all` together."""
    grid, voxels = Grid.of(labels), sitk.GetArrayViewFromImage(labels).ravel()
    marked = np.flatnonzero((voxels > 0) | (voxels < 0))
    marked = marked[np.argsort(voxels[marked], kind="stable")]
    in_order = voxels[marked]
    groups = np.split(marked, np.flatnonzero(in_order[1:] != in_order[:-1]) + 1) if len(marked) else []
    most = min(_STRUCTURE_POINTS, most_in_all // max(len(groups), 1) + 1)
    return {int(voxels[own[0]]): _centres_mm(own[:: len(own) // most + 1], grid) for own in groups}


def carry_structure(name: str, mask: sitk.Image, moving_to_fixed: sitk.Transform) -> tuple[Structure, np.ndarray]:
    """Measure a moving `mask`, and give points (n, 3) that fill it in the fixed image. 0.1 means 10% larger there."""
    grid = Grid.of(mask)
    inside = sitk.GetArrayViewFromImage(mask) > 0
    volume_ml = float(np.count_nonzero(inside) * grid.spacing_mm.prod() / 1000)
    points_mm = samples_mm(inside, grid)
    change = volume_ratio(moving_to_fixed, points_mm, grid) - 1
    return {"name": name, "volume_ml": volume_ml, "volume_change": change}, map_points(moving_to_fixed, points_mm)


def volume_ratio(transform: sitk.Transform, points_mm: np.ndarray, grid: Grid) -> float:
    """How many times as large a transform makes what the points (n, 3) fill, from steps of half a voxel of `grid`."""
    step_mm = float(grid.spacing_mm.min()) / 2
    edges = [
        map_points(transform, points_mm + step) - map_points(transform, points_mm - step)
        for step in np.eye(3) * step_mm / 2
    ]
    return float(np.abs(np.linalg.det(np.stack(edges, -1) / step_mm)).mean())


def _centres_mm(flat_indices: np.ndarray, grid: Grid) -> np.ndarray:
    return grid.to_world(np.column_stack(np.unravel_index(flat_indices, grid.shape)[::-1]))


def _sizes(voxels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many voxels hold each of the sorted `values`. Plane by plane, to save memory."""
    sizes = np.zeros(len(values), np.int64)
    for plane in voxels:
        numbers, known = _label_numbers(plane[plane != 0], values)
        sizes += np.bincount(numbers[known], minlength=len(values))
    return sizes


def _label_numbers(found: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of each found value among the sorted `values`, and whether it is among them at all."""
    numbers = np.searchsorted(values, found).clip(None, len(values) - 1)
    return numbers, values[numbers] == found


def _surface(voxels: np.ndarray, values: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The labelled voxels that have a face on another value or on the grid's edge: label numbers, and points (n, 3)."""
    on_surface = np.zeros(voxels.shape, bool)
    for axis in range(3):
        along, marks = np.moveaxis(voxels, axis, 0), np.moveaxis(on_surface, axis, 0)
        differs = along[1:] != along[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
        marks[[0, -1]] = True
    marked = np.flatnonzero(on_surface & ((voxels > 0) | (voxels < 0)))
    numbers, known = _label_numbers(voxels.ravel()[marked], values)
    return numbers[known], _centres_mm(marked[known], grid)


def _surface_distances_mm(
    first: tuple[np.ndarray, np.ndarray], second: tuple[np.ndarray, np.ndarray], count: int
) -> np.ndarray:
    """For each of `count` labels, the mean distance between its two surfaces. NaN if the second lacks the label."""
    from scipy.spatial import KDTree  # slow to import, and seldom needed

    def by_label(numbers: np.ndarray, points_mm: np.ndarray) -> list[np.ndarray]:
        return np.split(
            points_mm[np.argsort(numbers, kind="stable")], np.bincount(numbers, minlength=count).cumsum()[:-1]
        )

    def mean_distance(one: np.ndarray, other: np.ndarray) -> float:
        return float(np.concatenate([KDTree(one).query(other)[0], KDTree(other).query(one)[0]]).mean())

    pairs = zip(by_label(*first), by_label(*second), strict=True)
    return np.array([mean_distance(one, other) if len(other) else np.nan for one, other in pairs])

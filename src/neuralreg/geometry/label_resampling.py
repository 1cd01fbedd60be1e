"""Putting a label map on another grid, with smooth outlines and the right volumes.

Interpolating each label linearly gives it a share of every new voxel, and the sum of those shares is its volume.
Taking the nearest voxel makes that volume jump, and taking the largest share wears small labels away. So a voxel on a
border goes to the larger of two shares, after each label has been given the bonus that brings it to its volume.
"""

from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.plane_by_plane import landing_indices
from neuralreg.geometry.resampling import occupied_box, resample

_MOST_LABELS = 5000
"""A map with more is one of single voxels or tiny cells, which have no outline to smooth."""
_LEAST_SHARE = 1e-3
"""Anything less is rounding error."""
_ROUNDS = 4
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T
"""The eight voxels around a point, as steps (k, j, i)."""


class _Contests(NamedTuple):
    """New voxels on a border. Each is held by the label of the nearest old voxel, and wanted by one other."""

    voxels: np.ndarray
    holders: np.ndarray
    rivals: np.ndarray
    leads: np.ndarray
    """The holder's share less the rival's."""


def resample_labels(labels: sitk.Image, grid: Grid, grid_to_labels: sitk.Transform | None = None) -> sitk.Image:
    """Resample a label map, keeping its voxel type and values. Where nothing moves, nothing changes.

    Args:
        labels: Any numbers, with 0 or NaN as background.
        grid: The new grid. What lies beyond the label map is 0.
        grid_to_labels: Maps the grid's points to the label map's in LPS mm. None if both lie in the same space.
    """
    voxels = sitk.GetArrayViewFromImage(labels)
    if (box := occupied_box(voxels, margin=1)) is None:
        return grid.image(np.zeros(grid.shape, voxels.dtype))
    values, numbers = _numbered(voxels[box])
    if len(values) > _MOST_LABELS:
        return resample(labels, grid, grid_to_labels, fill=0, nearest=True)

    cells, carried = _Cells(numbers), np.zeros(np.prod(grid.size), voxels.dtype)
    shortfalls, found = np.zeros(len(values)), []
    transform = sitk.Transform() if grid_to_labels is None else grid_to_labels
    for first, indices, inside in landing_indices(Grid.of(labels).part(box), grid, transform):
        if len(places := np.flatnonzero(inside)):
            nearest, contests = cells.look_up(indices.take(places, 1), shortfalls)
            carried[first + places] = values.take(nearest)
            found.append(contests._replace(voxels=first + places[contests.voxels]))
    if found:
        contests = _Contests(*map(np.concatenate, zip(*found, strict=True)))
        lost = _lost_by_holders(contests, shortfalls, np.flatnonzero(values))
        carried[contests.voxels[lost]] = values[contests.rivals[lost]]
    return grid.image(carried.reshape(grid.shape))


def _numbered(voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the distinct values, and each voxel's place among them. Only the first voxel of each run is sorted."""
    flat = (np.nan_to_num(voxels) if voxels.dtype.kind == "f" else voxels).ravel()
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
    values, numbers = np.unique(flat[starts], return_inverse=True)
    runs = numbers.astype(np.min_scalar_type(len(values)))
    return values, np.repeat(runs, np.diff(starts, append=len(flat))).reshape(voxels.shape)


class _Cells:
    """The spaces between eight voxel centres. Most lie within one label, and need no interpolation."""

    def __init__(self, numbers: np.ndarray) -> None:
        self._last = np.array(numbers.shape[::-1])[:, None] - 1
        padded = np.pad(numbers, (0, 1), "edge")
        self._strides = np.array([padded[0].size, padded.shape[2], 1])
        self._numbers, self._is_mixed = padded.ravel(), np.zeros(padded.size, bool)
        for stride in self._strides:
            self._is_mixed[:-stride] |= self._is_mixed[stride:] | (self._numbers[:-stride] != self._numbers[stride:])

    def look_up(self, indices: np.ndarray, shortfalls: np.ndarray) -> tuple[np.ndarray, _Contests]:
        """Give the nearest label to each of the continuous `indices` (3, n), and the contests among them.

        `shortfalls` grows by how many voxels less than its shares each label has been given.
        """
        indices = indices.clip(0, self._last)
        i, j, k = corners = indices.astype(np.intp)
        cells = k * self._strides[0] + j * self._strides[1] + i
        nearest, mixed = self._numbers.take(cells), np.flatnonzero(self._is_mixed.take(cells))
        cells, beyond = cells[mixed], (indices.take(mixed, 1) - corners.take(mixed, 1)).astype(np.float32)[::-1]
        nearest[mixed] = holders = self._numbers.take(cells + self._strides @ (beyond >= 0.5))

        around = self._numbers.take(cells + (_CORNERS @ self._strides)[:, None])
        along_k, along_j, along_i = np.stack([1 - beyond, beyond], 1)
        weights = (along_k[:, None, None] * along_j[:, None] * along_i).reshape(around.shape)
        shortfalls += np.bincount(around.ravel(), weights.ravel(), len(shortfalls))
        shortfalls -= np.bincount(holders, minlength=len(shortfalls))

        is_held, rivals, best = around == holders, holders, np.zeros(len(mixed), np.float32)
        free = weights * ~is_held
        for label in around:
            share = ((around == label) * free).sum(0)
            rivals, best = np.where(share > best, label, rivals), np.maximum(share, best)
        leads, is_contest = 1 - free.sum(0) - best, best > _LEAST_SHARE
        return nearest, _Contests(*(each[is_contest] for each in (mixed, holders, rivals, leads)))


def _lost_by_holders(contests: _Contests, shortfalls: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Decide the contests so that each of the `labels` gains its shortfall. The background takes what is left."""
    count = len(contests.leads)
    # A shift ties whole faces, which would change hands all at once. This parts them, in the holder's favour.
    leads = contests.leads + np.linspace(_LEAST_SHARE / 2, _LEAST_SHARE, count)
    sides = np.concatenate([contests.holders, contests.rivals])
    entries = np.split(np.argsort(sides, kind="stable"), np.bincount(sides, minlength=len(shortfalls)).cumsum())
    standings = []
    for label in labels:
        holds, own = entries[label] < count, entries[label] % max(count, 1)
        opponents = np.where(holds, contests.rivals[own], contests.holders[own])
        wins = int(np.clip(np.rint(holds.sum() + shortfalls[label]), 0, len(own)))
        standings.append((label, opponents, np.where(holds, -leads[own], leads[own]), wins))

    bonuses = np.zeros(len(shortfalls))
    # The smallest come last, because a voxel matters most to them.
    for label, opponents, handicaps, wins in sorted(standings, key=lambda each: -len(each[1])) * _ROUNDS:
        if len(needed := handicaps + bonuses.take(opponents)):
            needed = np.r_[needed.min() - _LEAST_SHARE, needed, needed.max() + _LEAST_SHARE]
            needed.partition(wins)
            bonuses[label] = (needed[wins] + needed[wins + 1 :].min()) / 2
    return leads + bonuses[contests.holders] < bonuses[contests.rivals]

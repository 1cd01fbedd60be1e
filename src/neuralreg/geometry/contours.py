"""Regions drawn as closed polygons on parallel planes, as planning systems store them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.structures import Mask, empty_box

MAX_SLICE_GAP_MM = 10.0
"""Planes that lie further apart are taken for separate parts, however regular they are."""
_MAX_OFF_PLANE_MM = 0.5
_TOUCHING_MM = 0.01
_NUDGE_MM = 1e-8
"""Decides for voxel centres that lie exactly on an outline, so that rounding does not."""


@dataclass(frozen=True, eq=False)
class Contours:
    """Polygons, of which each plane stands for a slab. A point is inside if an odd number of its slab's enclose it.

    That one rule gives holes, islands in holes, keyhole outlines and DICOM's XOR contours.

    Args:
        axes: 3 × 3. Its rows are two directions in the planes, and their normal.
        planes: The polygons (n, 3) in LPS mm of each plane, in order along the normal.
        depths_mm: The place of each plane along the normal.
        slabs_mm: Where the slab of each plane begins and ends along the normal, (n, 2).
    """

    axes: np.ndarray
    planes: tuple[tuple[np.ndarray, ...], ...]
    depths_mm: np.ndarray
    slabs_mm: np.ndarray

    @classmethod
    def from_polygons(cls, polygons: Sequence[np.ndarray], thickness_mm: float) -> "Contours":
        """Sort `polygons`, each (n, 3) in LPS mm, into planes that were drawn on slices `thickness_mm` apart."""
        areas = np.reshape([_area_vector(each) for each in polygons], (-1, 3))
        has_area = np.linalg.norm(areas, axis=1) > 1e-9
        polygons, areas = list(itertools.compress(polygons, has_area)), areas[has_area]
        if not polygons:
            return cls(np.eye(3), (), np.empty(0), np.empty((0, 2)))
        normal = np.linalg.eigh(areas.T @ areas)[1][:, -1]
        normal *= np.sign(normal[np.abs(normal).argmax()])
        across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
        across /= np.linalg.norm(across)
        off_plane_mm = max(np.ptp(each @ normal) for each in polygons)
        if off_plane_mm > _MAX_OFF_PLANE_MM:
            raise InputError("its contours do not lie on parallel planes; export it on the slices of one scan")
        depths = np.array([np.mean(each @ normal) for each in polygons])
        order = np.argsort(depths, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(depths[order]) > 0.02 + off_plane_mm) + 1)
        planes = tuple(tuple(polygons[index] for index in group) for group in groups)
        axes = np.array([np.cross(across, normal), across, normal])
        depths = np.array([depths[group].mean() for group in groups])
        return cls(axes, planes, depths, slab_bounds(depths, thickness_mm))

    @property
    def polygons_mm(self) -> list[np.ndarray]:
        return [polygon for plane in self.planes for polygon in plane]

    @property
    def volume_mm3(self) -> float:
        thicknesses = np.diff(self.slabs_mm)[:, 0]
        return float(thicknesses @ [_area_mm2(*_edges(plane, self.axes[:2])) for plane in self.planes])

    def corners_mm(self) -> np.ndarray:
        """The corners of a box around the slabs, (8, 3), or none if there are none."""
        if not self.planes:
            return np.empty((0, 3))
        flat, bounds = np.concatenate(self.polygons_mm) @ self.axes[:2].T, self.slabs_mm
        return np.array(list(itertools.product(*[(each.min(), each.max()) for each in (*flat.T, bounds)]))) @ self.axes

    def mask_on(self, grid: Grid) -> Mask:
        """The voxels of `grid` whose centres are inside. The grid may be of any fineness and orientation."""
        box = empty_box(self.corners_mm(), grid)
        if not box.inside.size:
            return box
        # Each row of voxels is switched on and off where it crosses an outline. Rows run along the flattest axis.
        normal, steps, size = self.axes[2], grid.index_to_world[:3, :3].T, box.box_grid.size
        along = int(np.abs(normal @ grid.direction).round(6).argmin())
        slow, fast = (axis for axis in (2, 1, 0) if axis != along)
        row_starts = np.indices((size[slow], size[fast])).reshape(2, -1).T @ steps[[slow, fast]]
        row_starts += box.box_grid.origin_mm + _NUDGE_MM * self.axes.sum(0)
        climb = steps[along] @ normal
        flat_step = steps[along] - climb * normal
        # A point's coordinates in a plane: along the rows in voxels, and across them in mm.
        to_flat = np.array([flat_step / (flat_step @ flat_step), np.cross(normal, flat_step)])
        row_starts = row_starts[order := np.argsort(row_starts @ to_flat[1])]
        (row_first, row_across), row_depth = to_flat @ row_starts.T, row_starts @ normal

        length = size[along]
        switches = np.zeros((len(order), length + 1), np.uint8)
        row_low, row_high = row_depth + min(0, climb * length), row_depth + max(0, climb * length)
        for plane, bounds in zip(self.planes, self.slabs_mm, strict=True):
            near = np.flatnonzero((row_high >= bounds[0]) & (row_low < bounds[1]))
            crossed, places = _crossings(*_edges(plane, to_flat), row_across[near])
            rows = near[crossed]
            places -= row_first[rows]
            if abs(climb) > 1e-9:  # such a row is in this slab for only a part of its length
                places = np.clip(places, *np.sort((bounds[:, None] - row_depth[rows]) / climb, axis=0))
            np.bitwise_xor.at(switches, (order[rows], np.ceil(places.clip(0, length)).astype(int)), 1)
        np.bitwise_xor.accumulate(switches, axis=1, out=switches)
        inside = switches.view(bool)[:, :-1].reshape(size[slow], size[fast], length)
        return Mask.cropped(np.moveaxis(inside, 2, 2 - along), grid, box.start)


def usual_gaps(gaps_mm: np.ndarray) -> np.ndarray:
    """For each of the `gaps_mm` between planes, the width that three of the five around it reach."""
    return np.median(np.lib.stride_tricks.sliding_window_view(np.pad(gaps_mm, (2, 3)), 5), axis=1)[:-1]


def slab_bounds(depths_mm: np.ndarray, slices_mm: float | np.ndarray) -> np.ndarray:
    """Where the slab of each plane at `depths_mm` begins and ends, (n, 2).

    Neighbours meet half way if there is no room for a slice between them, or if their gap is usual there, as when only
    every other slice was drawn. Any other gap lies between separate parts.

    Args:
        depths_mm: The planes' places, rising.
        slices_mm: The thickness of the slices that they lie on, or where each of those begins and ends, (n, 2).
    """
    if not len(depths_mm):
        return np.empty((0, 2))
    gaps = np.diff(depths_mm)
    if isinstance(slices_mm, np.ndarray):
        low, high = slices_mm.T.copy()
        adjacent = near = low[1:] - high[:-1] < _TOUCHING_MM
    else:
        low, high = depths_mm - slices_mm / 2, depths_mm + slices_mm / 2
        adjacent, near = np.zeros(len(gaps), bool), gaps < 1.8 * slices_mm
    usual = usual_gaps(gaps)
    joined = near | (gaps < 1.49 * usual * (usual <= MAX_SLICE_GAP_MM + 0.01))
    # At an end whose slice is not known to be the next, a slab reaches as far outwards as inwards.
    bridged = joined & ~adjacent
    low[:-1] = np.where(bridged, depths_mm[:-1] - gaps / 2, low[:-1])
    high[1:] = np.where(bridged, depths_mm[1:] + gaps / 2, high[1:])
    middles = depths_mm[:-1] + gaps / 2
    low[1:] = np.where(joined, middles, np.maximum(low[1:], middles))
    high[:-1] = np.where(joined, middles, np.minimum(high[:-1], middles))
    return np.column_stack([low, high])


def _area_vector(polygon: np.ndarray) -> np.ndarray:
    spokes = polygon - polygon[0]
    moments = spokes[:-1].T @ spokes[1:]
    return (moments - moments.T)[(1, 2, 0), (2, 0, 1)] / 2


def _edges(polygons: Sequence[np.ndarray], to_flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each edge starts and ends, (n, 2), in the coordinates that the 2 × 3 matrix gives."""
    flat = [each @ to_flat.T for each in polygons]
    return np.concatenate(flat), np.concatenate([np.roll(each, -1, axis=0) for each in flat])


def _crossings(starts: np.ndarray, ends: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cross edges with the lines y = level, which are sorted. Gives each crossing's line, and its x."""
    first, last = np.searchsorted(levels, np.sort([starts[:, 1], ends[:, 1]], axis=0))
    counts = last - first
    edges = np.repeat(np.arange(len(starts)), counts)
    lines = np.arange(len(edges)) + (last - counts.cumsum())[edges]
    (x, y), (width, height) = starts[edges].T, (ends - starts)[edges].T
    return lines, x + (levels[lines] - y) / height * width


def _area_mm2(starts: np.ndarray, ends: np.ndarray) -> float:
    """The enclosed area. Between the heights of two vertices the enclosed width changes linearly."""
    heights = np.unique(starts[:, 1])
    lines, places = _crossings(starts, ends, (heights[:-1] + heights[1:]) / 2)
    order = np.lexsort([places, lines])
    return float(np.diff(places[order])[::2] @ np.diff(heights)[lines[order][::2]])

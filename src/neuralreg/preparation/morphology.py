"""Operations on [k, j, i] masks, with lengths in mm."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from neuralreg.geometry.grid import Grid

LEFT, SUPERIOR = 0, 2
"""World axes."""


def closed(mask: np.ndarray, radius_mm: float, grid: Grid) -> np.ndarray:
    """The mask, with every dent filled that a ball of this radius cannot enter."""
    result = mask.copy()
    sampling = grid.spacing_mm[::-1]
    margin = np.ceil(radius_mm / sampling).astype(int) + 1
    for box in ndimage.find_objects(mask.view(np.uint8)):
        padded = np.pad(mask[box], np.stack([margin, margin], 1))
        grown = ndimage.distance_transform_edt(~padded, sampling) <= radius_mm
        shrunk = ndimage.distance_transform_edt(grown, sampling) > radius_mm
        result[box] |= shrunk[tuple(slice(width, -width) for width in margin)]
    return result


def convex_hull(mask: np.ndarray) -> np.ndarray:
    if not cored(mask).any():  # flat or empty
        return mask
    (box,), hull = ndimage.find_objects(mask.view(np.uint8)), np.zeros_like(mask)
    inner = mask[box]
    # A corner of the hull has no two opposite neighbours.
    is_between = [~dilated(np.pad(~inner, 1, constant_values=True), [axis])[1:-1, 1:-1, 1:-1] for axis in range(3)]
    facets = ConvexHull(np.argwhere(inner & ~np.any(is_between, 0))).equations
    k, j, i = np.ogrid[tuple(map(slice, inner.shape))]
    # Each facet bounds a row of voxels on one side.
    slopes = np.where(facets[:, 2] == 0, 1e-9, facets[:, 2])
    lower, upper = (
        (1e-3 - facets[side, 3] - k * facets[side, 0]) / slopes[side] - j * (facets[side, 1] / slopes[side])
        for side in (slopes < 0, slopes > 0)
    )
    hull[box] = (i >= lower.max(-1, keepdims=True)) & (i <= upper.min(-1, keepdims=True))
    return hull


def large_components(mask: np.ndarray, share_of_largest: float) -> np.ndarray:
    labels, _ = ndimage.label(mask)
    sizes = np.bincount(labels.ravel())
    sizes[0] = 0
    return (sizes > share_of_largest * sizes.max())[labels]


def dilated(mask: np.ndarray, axes: Iterable[int] = (0, 1, 2)) -> np.ndarray:
    """The mask grown by one voxel along these array axes. Shifting is ten times as fast as `binary_dilation`."""
    grown = mask.copy()
    for axis in axes:
        target, source = np.moveaxis(grown, axis, 0), np.moveaxis(mask, axis, 0)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return grown


def eroded(mask: np.ndarray) -> np.ndarray:
    """The mask shrunk by one voxel, but not from the array's faces."""
    return ~dilated(~mask)


def cored(mask: np.ndarray) -> np.ndarray:
    """The mask shrunk by one voxel, from the array's faces too."""
    return np.pad(eroded(mask)[1:-1, 1:-1, 1:-1], 1) if min(mask.shape) > 2 else np.zeros_like(mask)


def grown_within(seed: np.ndarray, mask: np.ndarray, voxels: int) -> np.ndarray:
    """The `seed`, which lies in the mask, grown by so many voxels without leaving that."""
    for _ in range(voxels):
        seed = dilated(seed) & mask
    return seed


def without_shells(mask: np.ndarray) -> np.ndarray:
    """The mask without crumbs and thin sheets, such as a couch, even where they touch it."""
    core = large_components(eroded(mask), 0.02)
    return grown_within(core, mask, 2)


def in_plane(axis: int) -> np.ndarray:
    """The neighbourhood that stays within the slices across this array axis."""
    structure = ndimage.generate_binary_structure(3, 1)
    np.moveaxis(structure, axis, 0)[[0, 2]] = False
    return structure


def without_holes(mask: np.ndarray, axis: int) -> np.ndarray:
    """The mask with the holes filled in each slice across this array axis."""
    labels, count = ndimage.label(~mask, in_plane(axis))
    is_open = np.zeros(count + 1, bool)
    is_open[labels[slice_rims(mask.shape, axis)]] = True
    return mask | ~is_open[labels]


def walled_in(space: np.ndarray, axis: int) -> np.ndarray:
    """The parts of `space` that are mostly enclosed in their slice across this array axis, as a cut lung is."""
    labels, count = ndimage.label(space, in_plane(axis))
    rims = slice_rims(space.shape, axis)
    outline = space & (rims | dilated(~space, {0, 1, 2} - {axis}))
    perimeter = np.bincount(labels[outline], minlength=count + 1)
    open_length = np.bincount(labels[rims], minlength=count + 1)
    return space & (open_length < 0.33 * perimeter)[labels]


def slice_rims(shape: tuple[int, ...], axis: int) -> np.ndarray:
    """The outermost voxels of each slice across this array axis."""
    rims = np.ones(shape, bool)
    np.moveaxis(rims, axis, 0)[:, 1:-1, 1:-1] = False
    return rims


def array_axis_along(grid: Grid, world_axis: int) -> int:
    """The array axis that runs closest to a world axis: 0 left, 1 posterior, 2 superior."""
    return 2 - int(np.abs(grid.direction[world_axis]).argmax())

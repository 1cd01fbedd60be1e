"""Resampling onto a large grid in numpy, where ITK spends most of its time locating each voxel anew.

When two grids have parallel axes, a voxel's place in one follows from three short tables, one for each axis of the
other. The rules are ITK's: an image reaches half a voxel beyond its outer centres, and a tie goes to the later voxel.
On a 512 × 512 × 150 CT and one thread, ITK takes 3.7 times the CPU time, and 5.3 times for nearest voxels
(Testing/benchmarks/resampling.py).
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import chain, displacement_on, far_field_matrix, parts_of

_CACHED_VOXELS = 2**16
_SLAB_VOXELS = 2**21
_PARALLEL_WITHIN_VOXELS = 1e-5
_HALF = 0.5 + 1e-8
"""A little over one half, so that rounding errors do not decide on which side of a tie a voxel falls."""


def resample_if_parallel(
    image: sitk.Image, grid: Grid, grid_to_image: sitk.Transform, fill: float, nearest: bool
) -> sitk.Image | None:
    """Resample as `resampling.resample` does, with the same parameters, or return None if this way does not apply.

    It applies if the grid runs parallel to the transform's one field or, for nearest voxels, to the image.
    """
    voxels, world_to_index = sitk.GetArrayViewFromImage(image), Grid.of(image).world_to_index
    if grid_to_image.IsLinear():
        tables = _axis_tables(world_to_index @ far_field_matrix(grid_to_image), grid) if nearest else None
        return None if tables is None else _assembled(grid, image, _nearest_planes(voxels, tables, fill))

    # A NaN would spread even to the neighbours that have no share in it.
    spreads = not nearest and voxels.dtype.kind == "f" and not np.isfinite([voxels.min(), voxels.max()]).all()
    if spreads or (locate := _locator(world_to_index, grid, grid_to_image)) is None:
        return None

    def plane(k: int, out: np.ndarray) -> None:
        for rows, indices in locate(k):
            out[rows] = _sampled(voxels, indices.reshape(3, -1), fill, nearest).reshape(-1, grid.size[0])

    return _assembled(grid, image, plane)


def landing_indices(
    image_grid: Grid, grid: Grid, grid_to_image: sitk.Transform
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Find where `grid_to_image` sends the voxels of `grid` in `image_grid`, a few rows at a time.

    Yields the flat index in `grid` of the first of n voxels, their continuous indices (3, n), and which lie inside.
    """
    (width, height, depth), world_to_index = grid.size, image_grid.world_to_index
    locate = None if grid_to_image.IsLinear() else _locator(world_to_index, grid, grid_to_image)
    within_plane = np.indices((1, height, width))[::-1].reshape(3, -1)
    to_index = world_to_index @ grid.index_to_world
    undisplaced = to_index[:3, :3] @ within_plane + to_index[:3, 3:]

    def by_itk(k: int) -> Iterator[tuple[slice, np.ndarray]]:
        plane = Grid((width, height, 1), grid.spacing_mm, grid.to_world(np.array([0, 0, k])), grid.direction)
        shifts = world_to_index[:3, :3] @ displacement_on(grid_to_image, plane).reshape(-1, 3).T
        yield slice(0, height), shifts + undisplaced + k * to_index[:3, 2:3]

    for k in range(depth):
        for rows, block in (locate or by_itk)(k):
            indices = block.reshape(3, -1)
            inside = np.logical_and.reduce(list(map(_inside, indices, image_grid.size)))
            yield (k * height + rows.start) * width, indices, inside


def _locator(world_to_index: np.ndarray, grid: Grid, grid_to_image: sitk.Transform) -> "_Locator | None":
    """None unless the transform, which is not linear, has one displacement field and the grid runs parallel to it."""
    parts = list(parts_of(grid_to_image))[::-1]
    at, *others = (number for number, part in enumerate(parts) if not part.IsLinear())
    if others or parts[at].GetTransformEnum() != sitk.sitkDisplacementField:
        return None
    field = sitk.DisplacementFieldTransform(parts[at]).GetDisplacementField()
    before, after = (far_field_matrix(chain(sitk.Transform(), *each)) for each in (parts[:at], parts[at + 1 :]))
    tables = _axis_tables(Grid.of(field).world_to_index @ before, grid)
    if tables is None:
        return None
    to_index = world_to_index @ after
    return _Locator(parts[at], tables, to_index, to_index @ before @ grid.index_to_world)


def _axis_tables(world_to_index: np.ndarray, grid: Grid) -> list[np.ndarray] | None:
    """Tabulate, for each axis of the grid, the other image's continuous index. None if their axes are not parallel."""
    matrix = (world_to_index @ grid.index_to_world)[:3]
    steps = np.diag(matrix)
    if np.abs((matrix[:, :3] - np.diag(steps)) * grid.size).max() > _PARALLEL_WITHIN_VOXELS:
        return None
    return [matrix[axis, 3] + steps[axis] * np.arange(length) for axis, length in enumerate(grid.size)]


def _nearest_planes(voxels: np.ndarray, tables: list[np.ndarray], fill: float) -> Callable[[int, np.ndarray], None]:
    i, j, k = (
        np.where(_inside(table, length), table + _HALF, length).astype(np.intp)
        for table, length in zip(tables, voxels.shape[::-1], strict=True)
    )

    def plane(at: int, out: np.ndarray) -> None:
        out[:] = fill if k[at] == len(voxels) else np.pad(voxels[k[at]], (0, 1), constant_values=fill).take(i, 1)[j]

    return plane


class _Locator:
    """Finds where the voxels of one output plane land in the image, as continuous indices.

    The 4 × 4 matrix `undisplaced` gives that index without the field, and `to_index` turns the field's mm into voxels.
    """

    def __init__(
        self, field: sitk.Transform, tables: list[np.ndarray], to_index: np.ndarray, undisplaced: np.ndarray
    ) -> None:
        self._owners = field, sitk.DisplacementFieldTransform(field).GetDisplacementField()
        field_mm = sitk.GetArrayViewFromImage(self._owners[1])  # a view is valid only while its owners live
        self._field_mm, self._to_index, self._origin = field_mm, to_index[:3, :3], undisplaced[:3, 3:]
        self._cells = [_cells(table, length) for table, length in zip(tables, field_mm.shape[2::-1], strict=True)]
        self._steps = [np.outer(undisplaced[:3, axis], np.arange(len(table))) for axis, table in enumerate(tables)]

    def __call__(self, at: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield plane `at` a few rows at a time, with their continuous indices (3, row, column)."""
        (i, i_share), (j, j_share), (k, k_share) = self._cells
        depth, height, width, _ = self._field_mm.shape
        # Outside the field, cells name the zeros that follow it.
        shifts = np.zeros((3, height + 2, width + 2))
        if k[at] < depth:
            near, far = self._field_mm[k[at]], self._field_mm[min(k[at] + 1, depth - 1)]
            shifts[:, :-2, :-2] = np.einsum("ab,jib->aji", self._to_index, _between(near, far.copy(), k_share[at]))
        lines = _between(shifts.take(i, 2), shifts.take(i + 1, 2), i_share)
        slopes = np.diff(lines, axis=1)
        lines += (self._origin + self._steps[0] + self._steps[2][:, at, None])[:, None]
        count = _CACHED_VOXELS // len(i) + 1
        for rows in (slice(first, first + count) for first in range(0, len(j), count)):
            indices = slopes.take(j[rows], 1)
            indices *= j_share[rows, None]
            indices += lines.take(j[rows], 1)
            indices += self._steps[1][:, rows, None]
            yield rows, indices


def _inside(indices: np.ndarray, length: int) -> np.ndarray:
    return (indices >= -_HALF) & (indices < length - _HALF)


def _cells(table: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the voxel before each index (`length` if it is outside), and the interpolation weight of the next voxel."""
    clipped = table.clip(0, length - 1)
    return np.where(_inside(table, length), clipped, length).astype(np.intp), clipped % 1


def _between(near: np.ndarray, far: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Linear interpolation from `near` towards `far` by `share`. The result overwrites `far`."""
    far -= near
    far *= share
    far += near
    return far


def _sampled(voxels: np.ndarray, indices: np.ndarray, fill: float, nearest: bool) -> np.ndarray:
    """The values at continuous indices (3, n), which this overwrites."""
    outside = np.zeros(indices.shape[1], bool)
    for along, length in zip(indices, voxels.shape[::-1], strict=True):
        if not (along.min() >= 0 and along.max() <= length - 1):
            outside |= ~_inside(along, length)
            along.clip(0, length - 1, out=along)
    if outside.all():
        return np.full(len(outside), fill)
    corners = (indices + _HALF if nearest else indices).astype(np.int32)
    first = (corners[2] * voxels.shape[1] + corners[1]).astype(np.intp) * voxels.shape[2] + corners[0]
    if nearest:
        values = voxels.take(first, mode="clip")
    else:
        indices -= corners
        values = _blended(voxels, first, indices.astype(np.promote_types(voxels.dtype, np.float32), copy=False))
        if voxels.dtype.kind != "f":
            np.rint(values, out=values)
    values[outside] = fill
    return values


def _blended(voxels: np.ndarray, first: np.ndarray, shares: np.ndarray, offset: int = 0) -> np.ndarray:
    """Linear interpolation from the flat indices `first + offset`, along as many axes as `shares` has rows."""
    if not len(shares):
        # A neighbour beyond the edge has no share, so any voxel will do.
        return voxels.ravel()[min(offset, voxels.size - 1) :].take(first, mode="clip").astype(shares.dtype, copy=False)
    stride = voxels.strides[-len(shares)] // voxels.itemsize
    near, far = (_blended(voxels, first, shares[:-1], at) for at in (offset, offset + stride))
    return _between(near, far, shares[-1])


def _assembled(grid: Grid, like: sitk.Image, plane: Callable[[int, np.ndarray], None]) -> sitk.Image:
    """An image whose plane k is written by `plane(k, out)`, on as many threads as ITK would take."""
    (width, height, depth), dtype = grid.size, sitk.GetArrayViewFromImage(like).dtype
    thickness = max(1, _SLAB_VOXELS // (width * height))

    def slab(first: int) -> sitk.Image:
        planes = np.empty((min(thickness, depth - first), height, width), dtype)
        for at, out in enumerate(planes, first):
            plane(at, out)
        return sitk.GetImageFromArray(planes)

    image, firsts = sitk.Image(grid.size, like.GetPixelID()), range(0, depth, thickness)
    with ThreadPoolExecutor(sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()) as pool:
        for first, planes in zip(firsts, pool.map(slab, firsts), strict=True):
            image[:, :, first : first + thickness] = planes
    return grid.place(image)

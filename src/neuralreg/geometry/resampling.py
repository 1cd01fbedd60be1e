"""Putting an image on another grid."""

import itertools

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.plane_by_plane import resample_if_parallel

_LARGE_GRID_VOXELS = 2**20


def resample(
    image: sitk.Image, grid: Grid, grid_to_image: sitk.Transform | None = None, *, fill: float, nearest: bool = False
) -> sitk.Image:
    """Resample a scalar image onto `grid`, keeping its voxel type, with `fill` beyond the image.

    `grid_to_image` maps the grid's points to the image's in LPS mm, and is None if both lie in the same space.
    """
    transform = sitk.Transform() if grid_to_image is None else grid_to_image
    is_large = np.prod(grid.size) > _LARGE_GRID_VOXELS
    if is_large and (resampled := resample_if_parallel(image, grid, transform, fill, nearest)) is not None:
        return resampled
    dtype = sitk.GetArrayViewFromImage(image).dtype
    rounds = not nearest and dtype.kind in "iu"
    resampled = sitk.Resample(
        image,
        grid.size,
        transform,
        sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
        grid.origin_mm.tolist(),
        grid.spacing_mm.tolist(),
        grid.direction.ravel().tolist(),
        fill,
        (sitk.sitkFloat32 if dtype.itemsize <= 2 else sitk.sitkFloat64) if rounds else image.GetPixelID(),
    )
    if not rounds:
        return resampled
    # ITK truncates when it casts, which would lower every voxel by half a unit.
    return grid.image(np.rint(sitk.GetArrayViewFromImage(resampled), out=np.empty(grid.shape, dtype), casting="unsafe"))


def resample_mask(mask: sitk.Image, grid: Grid, grid_to_mask: sitk.Transform | None = None) -> np.ndarray:
    """Where `mask` is set, as a boolean [k, j, i] array on `grid`. `grid_to_mask` is as for `resample`."""
    if grid_to_mask is not None or not Grid.of(mask).matches(grid):
        mask = resample(mask, grid, grid_to_mask, fill=0, nearest=True)
    return sitk.GetArrayViewFromImage(mask) > 0


def shrink_to(image: sitk.Image, most_voxels: int) -> sitk.Image:
    """The `image` averaged over whole blocks of voxels, finest axis first, until at most `most_voxels` are left."""
    size, spacing, factors = np.array(image.GetSize()), np.array(image.GetSpacing()), np.ones(3, int)
    spacing = (spacing / spacing.min()).round(4)  # so that a tie breaks the same way at any scale
    while (size // factors).prod() > most_voxels:
        factors[np.where(size // (factors + 1) >= 4, spacing * (factors + 0.5), np.inf).argmin()] += 1
    return sitk.BinShrink(image, factors.tolist()) if factors.max() > 1 else image


def crop(image: sitk.Image, points_mm: np.ndarray, margin_mm: float) -> sitk.Image | None:
    """The part of `image` within `margin_mm` of the box around `points_mm` (n, 3), or None if they miss it."""
    grid = Grid.of(image)
    indices, margin = grid.to_index(points_mm), margin_mm / grid.spacing_mm
    low = np.floor(indices.min(0) - margin).astype(int).clip(0, None)
    high = (np.ceil(indices.max(0) + margin).astype(int) + 1).clip(None, grid.size)
    return None if np.any(high - low < 2) else image[tuple(map(slice, low.tolist(), high.tolist()))]


def occupied_box(voxels: np.ndarray, margin: int = 0) -> tuple[slice, ...] | None:
    """Slice the box around the `voxels` [k, j, i] that are not 0, with `margin` voxels more. None if all are 0."""
    planes = np.array([k for k, plane in enumerate(voxels) if np.count_nonzero(plane)])
    if not len(planes):
        return None
    outline = (voxels[planes[0] : planes[-1] + 1] != 0).max(0)
    along_axes = planes, np.flatnonzero(outline.max(1)), np.flatnonzero(outline.max(0))
    return tuple(
        slice(max(int(each[0]) - margin, 0), min(int(each[-1]) + 1 + margin, length))
        for each, length in zip(along_axes, voxels.shape, strict=True)
    )


def mask_corners_mm(mask: sitk.Image) -> np.ndarray:
    """The corners (8, 3) of the box around a mask that is not empty, along the mask's own axes."""
    box = occupied_box(sitk.GetArrayViewFromImage(mask))
    assert box is not None
    ranges = [(each.start - 0.5, each.stop - 0.5) for each in box[::-1]]
    return Grid.of(mask).to_world(np.array(list(itertools.product(*ranges))))

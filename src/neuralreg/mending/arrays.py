"""Sampling, blurring and boxes for arrays [k, j, i] or [k, j, i, component] on a grid."""

import numpy as np
from scipy import ndimage

from neuralreg.geometry.grid import Grid

Box = tuple[slice, ...]


def centres(grid: Grid) -> np.ndarray:
    """The centres of all voxels in mm, as [k, j, i, 3]."""
    matrix = grid.index_to_world.astype(np.float32)
    i, j, k = (np.arange(n, dtype=np.float32)[:, None] * matrix[:3, axis] for axis, n in enumerate(grid.size))
    return k[:, None, None] + (j[:, None] + i + matrix[:3, 3])


def sample(values: np.ndarray, grid: Grid, points_mm: np.ndarray) -> np.ndarray:
    """Trilinear values at points (..., 3). Beyond the grid the edge value continues."""
    matrix = grid.world_to_index[2::-1]
    indices = matrix[:, :3] @ points_mm.reshape(-1, 3).T + matrix[:, 3:]
    channels = [values] if values.ndim == 3 else np.moveaxis(values, -1, 0)
    found = [ndimage.map_coordinates(each, indices, np.float32, order=1, mode="nearest") for each in channels]
    return np.stack(found, -1).reshape(points_mm.shape[:-1] + values.shape[3:])


def blurred(values: np.ndarray, sigma_cells: float, stride: int = 1) -> np.ndarray:
    """A Gaussian blur at every n-th voxel. It is made of matrix products, so its cost does not grow with its width."""
    kernels = []
    for length in values.shape[:3]:
        positions = np.arange(length, dtype=np.float32)
        distances = (positions[::stride, None] - positions) / np.float32(sigma_cells)
        weights = np.exp(-0.5 * np.minimum(distances**2, 16)) * (np.abs(distances) < 4)
        kernels.append(weights / weights.sum(1, keepdims=True))
    return _along_axes(values, kernels)


def local_mean(values: np.ndarray, weights: np.ndarray, sigma_cells: float) -> np.ndarray:
    """The mean of vectors [k, j, i, 3] in a Gaussian window around every cell, with `weights` [k, j, i]."""
    return blurred(values * weights[..., None], sigma_cells) / (blurred(weights, sigma_cells)[..., None] + 1e-20)


def thinned(grid: Grid, stride: int) -> Grid:
    """Every n-th voxel of a grid, from the first."""
    size = tuple((length + stride - 1) // stride for length in grid.size)
    return Grid(size, stride * grid.spacing_mm, grid.origin_mm, grid.direction)


def spread(values: np.ndarray, stride: int, box: Box) -> np.ndarray:
    """Interpolate values that lie on every n-th voxel of a grid at all of its voxels in the `box`."""
    kernels = []
    for length, part in zip(values.shape, box, strict=False):
        positions = np.minimum(np.arange(part.start, part.stop) / stride, length - 1)
        kernels.append((1 - np.abs(positions[:, None] - np.arange(length))).clip(0).astype(np.float32))
    return _along_axes(values, kernels)


def box_around(points_mm: np.ndarray, grid: Grid, margin_mm: float) -> Box | None:
    """The voxels within `margin_mm` of the box around points (n, 3), or None if there are hardly any."""
    indices, margin = grid.to_index(points_mm), margin_mm / grid.spacing_mm
    low = np.floor(indices.min(0) - margin).astype(int).clip(0)
    high = np.minimum(np.ceil(indices.max(0) + margin).astype(int) + 1, grid.size)
    return None if np.any(high - low < 3) else tuple(map(slice, low[::-1].tolist(), high[::-1].tolist()))


def fade(shape: tuple[int, ...], width_cells: float) -> np.ndarray:
    """[k, j, i] weights that are 0 at the rim and 1 from `width_cells` inwards."""
    k, j, i = (ramp(np.minimum(np.arange(n), np.arange(n)[::-1]), 0, width_cells) for n in shape[:3])
    return k[:, None, None] * j[:, None] * i


def ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """0 up to `low`, 1 from `high`, and smooth between."""
    share = np.clip((values - low) / (high - low), 0, 1).astype(np.float32)
    return share * share * (3 - 2 * share)


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...a,...a->...", vectors, vectors))


def slopes(values: np.ndarray, grid: Grid) -> np.ndarray:
    """The gradient of [k, j, i] values, as [k, j, i, 3] for each LPS mm."""
    return np.stack(np.gradient(values)[::-1], -1) @ grid.world_to_index[:3, :3].astype(np.float32)


def _along_axes(values: np.ndarray, kernels: list[np.ndarray]) -> np.ndarray:
    """Multiply by a matrix along each of k, j and i."""
    result = values.astype(np.float32, copy=False)
    for kernel in kernels:
        result = (result.reshape(len(result), -1).T @ kernel.T).reshape(*result.shape[1:], len(kernel))
    return np.ascontiguousarray(np.moveaxis(result, 0, -1)) if values.ndim == 4 else result

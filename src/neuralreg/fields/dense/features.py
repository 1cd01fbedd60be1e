"""A scan on a lattice of cubic cells, described in ways that brightness and shading do not change."""

import itertools

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from neuralreg.fields.contrast import NOISE_FLOOR, ScanTensors
from neuralreg.fields.volume import Volume
from neuralreg.geometry.grid import Grid

_REACH_CELLS = 2
_SIDES = [(axis, sign * np.eye(3, dtype=int)[axis]) for axis in range(3) for sign in (-1, 1)]
NEIGHBOURING_SIDES = [
    (first, second) for (axis, first), (other, second) in itertools.combinations(_SIDES, 2) if axis != other
]
"""The 12 pairs of steps (i, j, k) from a voxel to two of its faces that share an edge."""


def breadth_mm(region: Volume) -> float:
    """About the region's diameter, were it a ball. Cells of a given share of it cost the same in any region."""
    points_mm = _sparse_points(region) @ region.grid.perpendicular_axes
    volume_mm3 = len(region.points_where_set()) * region.grid.spacing_mm.prod()
    return float(1.5 * max(volume_mm3, np.ptp(points_mm, axis=0).prod() / 6) ** (1 / 3))


def lattice(region: Volume, cell_mm: float, axes: np.ndarray, margin: int = 3) -> Volume:
    """An empty volume around a region, with a `margin` of cells, whose own axes are the columns of `axes`."""
    grid = Grid.around(_sparse_points(region), cell_mm, axes, margin * cell_mm)
    return Volume(region.values.new_zeros(0, *grid.shape), grid)


def intensities(scan: ScanTensors, cells: Volume, points_mm: Tensor | None = None, blur_cells: float = 0.5) -> Volume:
    """The scan's mean in each cell, or around the points [k, j, i, 3] to which the cells were carried."""
    cell_mm, voxel_mm = cells.grid.spacing_mm[0], scan.intensity.grid.spacing_mm.prod() ** (1 / 3)
    blur_mm = blur_cells * float(cell_mm**2 - voxel_mm**2) ** 0.5 if cell_mm > 1.1 * voxel_mm else 0
    return cells.holding(scan.blurred(blur_mm).sample(cells.centres() if points_mm is None else points_mm))


def weights(scan: ScanTensors, cells: Volume) -> Tensor:
    """[1, k, j, i]: 1 in the scan's region, fading just beyond it so that its outline counts too."""
    centres = cells.centres()
    nearness = cells.holding(scan.region.sample_nearest(centres)).blurred(cells.grid.spacing_mm[0]).values
    return (3 * nearness).clamp_(max=1).mul_(scan.usable.sample_nearest(centres))


def evened(image: Volume, window_cells: float) -> Tensor:
    """The image with mean 0 and deviation 1 in every window."""
    window_mm = window_cells * image.grid.spacing_mm[0]
    detail = image.values - image.blurred(window_mm).values
    return image.holding(detail.square()).blurred(window_mm).values.add_(NOISE_FLOOR**2).rsqrt_().mul_(detail)


def self_similarity(image: Volume) -> Tensor:
    """12 channels from 0 to 1 that say how alike the patches on two sides of a cell are (Heinrich et al. 2013)."""
    padded, (depth, height, width) = pad(image.values, [_REACH_CELLS] * 6, "replicate")[0], image.grid.shape

    def beside(step: np.ndarray) -> Tensor:
        i, j, k = _REACH_CELLS * (step + 1)
        return padded[k : k + depth, j : j + height, i : i + width]

    squares = padded.new_empty(len(NEIGHBOURING_SIDES), depth, height, width)
    for channel, (first, second) in zip(squares, NEIGHBOURING_SIDES, strict=True):
        torch.sub(beside(first), beside(second), out=channel).square_()
    distances = image.holding(squares).blurred(image.grid.spacing_mm[0]).values
    distances -= distances.amin(0)
    return distances.div_(-distances.mean(0) - NOISE_FLOOR**2).exp_()


def slopes(values: Tensor) -> Tensor:
    """The change of [channel, k, j, i] from cell to cell, as [3 (i, j, k), channel, k, j, i], and 0 at the rim."""
    result = values.new_zeros(3, *values.shape)
    for slope, axis in zip(result, (3, 2, 1), strict=True):
        inner = values.shape[axis] - 2
        torch.sub(values.narrow(axis, 2, inner), values.narrow(axis, 0, inner), out=slope.narrow(axis, 1, inner))
    return result.mul_(0.5)


def in_mm(steps: Volume) -> Tensor:
    """Displacements [3, k, j, i] in cells along the lattice's axes, as LPS mm."""
    return (steps.values.new_tensor(steps.grid.index_to_world[:3, :3]) @ steps.values.flatten(1)).view_as(steps.values)


def _sparse_points(region: Volume) -> np.ndarray:
    points_mm = region.points_where_set()
    return points_mm[:: len(points_mm) // 20_000 | 1].cpu().numpy().astype(float)

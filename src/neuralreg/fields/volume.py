"""A tensor on a grid, sampled and blurred in physical space."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from neuralreg.geometry.grid import Grid


@dataclass(frozen=True, eq=False)
class Volume:
    """Values [channel, k, j, i] on a grid."""

    values: Tensor
    grid: Grid

    @classmethod
    def from_array(cls, array: np.ndarray, grid: Grid, device: torch.device) -> "Volume":
        """From a [k, j, i] array."""
        return cls(torch.tensor(array, dtype=torch.float32, device=device)[None], grid)

    @classmethod
    def from_image(cls, image: sitk.Image, device: torch.device) -> "Volume":
        return cls.from_array(sitk.GetArrayViewFromImage(image), Grid.of(image), device)

    def holding(self, values: Tensor) -> "Volume":
        return Volume(values, self.grid)

    def strided(self, values: Tensor, strides: np.ndarray | int) -> "Volume":
        """Values that lie on every n-th voxel (i, j, k) of this grid, from the first."""
        size = tuple(values.shape[:0:-1])
        return Volume(values, replace(self.grid, size=size, spacing_mm=self.grid.spacing_mm * strides))

    def moved(self, world_to_world: np.ndarray) -> "Volume":
        return Volume(self.values, self.grid.moved(world_to_world))

    def sample(self, points_mm: Tensor) -> Tensor:
        """Trilinear values [channel, ...] at points (..., 3). Beyond the grid the edge value continues."""
        return self._sample(points_mm, "bilinear", "border")

    def sample_nearest(self, points_mm: Tensor) -> Tensor:
        """The nearest voxel's values [channel, ...] at points (..., 3), and 0 beyond the grid."""
        return self._sample(points_mm.detach(), "nearest", "zeros")

    def displace(self, points_mm: Tensor) -> Tensor:
        """x + u(x) at points (..., 3), for a displacement field u."""
        return points_mm + self.sample(points_mm).movedim(0, -1)

    def centres(self) -> Tensor:
        """Of all voxels: [k, j, i, 3] in mm."""
        matrix = self.values.new_tensor(self.grid.index_to_world)
        i, j, k = (torch.arange(n).to(matrix)[:, None] * matrix[:3, axis] for axis, n in enumerate(self.grid.size))
        return (k[:, None, None] + j[:, None] + matrix[:3, 3]) + i

    def local_mean(self, weights: Tensor, sigma_mm: float) -> Tensor:
        """Of each channel around every voxel, counting voxels by their weights [1, k, j, i]."""
        sums = self.holding(torch.cat([self.values * weights, weights])).blurred(sigma_mm).values
        return sums[:-1] / sums[-1:]

    def points_where_set(self) -> Tensor:
        """The centres (n, 3) of the voxels whose first channel exceeds one half."""
        indices = (self.values[0] > 0.5).nonzero().flip(1).float()
        return transform_points(self.values.new_tensor(self.grid.index_to_world), indices)

    def only_where(self, keep: Tensor) -> "Volume":
        """This mask, less those of `points_where_set` at which `keep` (n,) is false."""
        return self.holding(torch.zeros_like(self.values).masked_scatter_(self.values > 0.5, keep.float()))

    def image(self) -> sitk.Image:
        """The first channel."""
        return self.grid.image(self.values[0].cpu().numpy())

    def blurred(self, sigma_mm: float, *, decimate: bool = False) -> "Volume":
        """A Gaussian blur. With `decimate`, voxels grow as far as the blur allows."""
        if sigma_mm == 0:
            return self
        sigmas = sigma_mm / self.grid.spacing_mm
        strides = np.maximum(sigmas + 0.25, 1).astype(int) if decimate else np.ones(3, int)
        values = self.values
        for sigma, stride in zip(sigmas.tolist(), strides.tolist(), strict=True):
            # A matrix product along each axis in turn is several times faster than conv3d on a CPU.
            positions = torch.arange(values.shape[-1], device=values.device)
            kernel = _gaussian((positions[::stride, None] - positions) / sigma)
            _, *others, length = values.shape
            values = (kernel @ values.reshape(len(values), -1, length).mT).reshape(len(values), -1, *others)
        return self.strided(values, strides)

    @cached_property
    def _world_to_unit_cube(self) -> Tensor:
        size = np.array(self.grid.size)
        index_to_cube = np.diag([*(2 / size), 1])
        index_to_cube[:3, 3] = 1 / size - 1
        return self.values.new_tensor(index_to_cube @ self.grid.world_to_index)

    def _sample(self, points_mm: Tensor, mode: str, padding: str) -> Tensor:
        positions = transform_points(self._world_to_unit_cube, points_mm.reshape(-1, 3))
        batch = math.gcd(len(positions), 8)  # the CPU kernel uses one thread for each batch entry
        values = self.values.expand(batch, -1, -1, -1, -1)
        samples = grid_sample(
            values, positions.view(batch, 1, 1, len(positions) // batch, 3), mode, padding, align_corners=False
        )
        return samples.transpose(0, 1).reshape(len(self.values), *points_mm.shape[:-1])


def transform_points(matrix: Tensor, points: Tensor) -> Tensor:
    """Send points (n, 3) through a 4 × 4 matrix."""
    return torch.addmm(matrix[:3, 3], points, matrix[:3, :3].T)


def every(values: Tensor, stride: int) -> Tensor:
    """Every n-th voxel of [..., k, j, i], from the first."""
    return values[..., ::stride, ::stride, ::stride]


def upsampled(values: Tensor, stride: int, shape: Sequence[int]) -> Tensor:
    """The linear opposite of `every`: [..., k, j, i] onto this shape. Three times faster than `interpolate`."""
    for length in reversed(shape):
        knots = torch.arange(values.shape[-1], device=values.device)
        positions = (torch.arange(length, device=values.device) / stride).clamp(max=len(knots) - 1)
        values = (values @ (1 - (positions - knots[:, None]).abs()).clamp(min=0)).movedim(-1, -3)
    return values


def _gaussian(distances: Tensor) -> Tensor:
    # The tail is cut because denormal numbers make a CPU's matrix product crawl.
    weights = torch.exp(-0.5 * distances.square()) * (distances.abs() < 4)
    return weights / weights.sum(1, keepdim=True)

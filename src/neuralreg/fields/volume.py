"""A tensor on a grid, sampled and blurred in physical space."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from neuralreg.fields import blurring, interpolation
from neuralreg.geometry.grid import Grid

_CHUNK_POINTS = 65536
"""On a CPU, points are sampled in chunks of this size so that intermediate values stay in the cache."""


@dataclass(frozen=True, eq=False)
class Volume:
    """Values [channel, k, j, i] on a grid."""

    values: Tensor
    grid: Grid

    @classmethod
    def from_array(cls, array: np.ndarray, grid: Grid, device: torch.device) -> "Volume":
        """Copy a [k, j, i] array into a volume of one channel."""
        return cls(torch.tensor(array, dtype=torch.float32, device=device)[None], grid)

    @classmethod
    def from_image(cls, image: sitk.Image, device: torch.device) -> "Volume":
        return cls.from_array(sitk.GetArrayViewFromImage(image), Grid.of(image), device)

    def holding(self, values: Tensor) -> "Volume":
        """Make a volume of other values on the same grid."""
        return Volume(values, self.grid)

    def strided(self, values: Tensor, strides: np.ndarray | int) -> "Volume":
        """Make a volume of values that lie on every n-th voxel (i, j, k) of this grid, starting from the first."""
        size = tuple(values.shape[:0:-1])
        return Volume(values, replace(self.grid, size=size, spacing_mm=self.grid.spacing_mm * strides))

    def moved(self, world_to_world: np.ndarray) -> "Volume":
        return Volume(self.values, self.grid.moved(world_to_world))

    def sample(self, points_mm: Tensor) -> Tensor:
        """Trilinear values [channel, ...] at points (..., 3). Beyond the grid the edge value continues."""
        return self._sample(points_mm, interpolation.trilinear)

    def at_indices(self, indices: Tensor) -> Tensor:
        """Like `sample`, at voxel indices [3 (i, j, k), ...]."""
        found = _in_chunks(partial(interpolation.trilinear, self.values), indices.flatten(1))
        return found.unflatten(1, indices.shape[1:])

    def sample_nearest(self, points_mm: Tensor) -> Tensor:
        """The nearest voxel's values [channel, ...] at points (..., 3), and 0 beyond the grid."""
        return self._sample(points_mm.detach(), interpolation.within if self._is_all_ones else interpolation.nearest)

    def displace(self, points_mm: Tensor) -> Tensor:
        """x + u(x) at points (..., 3), for a displacement field u."""
        return points_mm + self.sample(points_mm).movedim(0, -1)

    def centres(self) -> Tensor:
        """Give the centres of all voxels in mm, as [k, j, i, 3]. Each coordinate lies in one run of memory."""
        matrix = self.values.new_tensor(self.grid.index_to_world)
        i, j, k = (torch.arange(n).to(matrix)[:, None] * matrix[:3, axis] for axis, n in enumerate(self.grid.size))
        plane = (j[:, None] + i + matrix[:3, 3]).movedim(-1, 0).contiguous()
        return (k.T.contiguous()[..., None, None] + plane[:, None]).movedim(0, -1)

    def local_mean(self, weights: Tensor, sigma_mm: float) -> Tensor:
        """Average each channel in a Gaussian window around every voxel, with `weights` [1, k, j, i]."""
        sums = self.holding(torch.cat([self.values * weights, weights])).blurred(sigma_mm).values
        return sums[:-1] / sums[-1:]

    def points_where_set(self) -> Tensor:
        """Give the centres (n, 3) of the voxels whose first channel exceeds 0.5. They are cached, so edit neither."""
        return self._set_points

    def gathered(self, values: Tensor) -> Tensor:
        """Pick from `values` [channel, k, j, i] on this grid those (channel, n) at `points_where_set`."""
        return values.flatten(1).index_select(1, self._set_places)

    def scattered(self, values: Tensor) -> "Volume":
        """Make a volume with `values` (channel, n) at `points_where_set`, and 0 elsewhere."""
        flat = values.new_zeros(len(values), self.values[0].numel()).index_copy_(1, self._set_places, values)
        return self.holding(flat.view(len(values), *self.values.shape[1:]))

    def only_where(self, keep: Tensor) -> "Volume":
        """Remove from this mask those of `points_where_set` at which `keep` (n,) is false."""
        return self if keep.all() else self.scattered(keep[None].float())

    def image(self) -> sitk.Image:
        """Convert the first channel to a SimpleITK image."""
        return self.grid.image(self.values[0].cpu().numpy())

    def blurred(
        self, sigma_mm: float | np.ndarray, *, decimate: bool = False, strides: int | np.ndarray = 1
    ) -> "Volume":
        """A Gaussian blur. Voxels grow `strides` times or, with `decimate`, as far as the blur allows."""
        if not np.any(sigma_mm):
            return self
        sigmas = sigma_mm / self.grid.spacing_mm
        steps = np.maximum(sigmas + 0.25, 1).astype(int) if decimate else np.full(3, strides)
        return self.strided(blurring.blurred(self.values, sigmas.tolist(), steps.tolist()), steps)

    @cached_property
    def _world_to_index(self) -> tuple[Tensor, ...]:
        return self.values.new_tensor(self.grid.world_to_index[:3]).split(3, 1)

    @cached_property
    def _set_places(self) -> Tensor:
        # numpy finds them several times faster than torch does on a CPU.
        return torch.from_numpy(np.flatnonzero(self.values[0].detach().cpu().numpy() > 0.5)).to(self.values.device)

    @cached_property
    def _set_points(self) -> Tensor:
        return torch.stack(list(self.gathered(self.centres().movedim(-1, 0))), 1)

    @cached_property
    def _is_all_ones(self) -> bool:
        """Whether this is a mask that is set everywhere, which is common and can be sampled faster."""
        return len(self.values) == 1 and all(each == 1 for each in self.values.aminmax())

    def _sample(self, points_mm: Tensor, read: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        linear, offset = self._world_to_index
        values = self.values.contiguous()
        found = _in_chunks(lambda chunk: read(values, torch.addmm(offset, linear, chunk)), points_mm.reshape(-1, 3).T)
        return found.view(len(values), *points_mm.shape[:-1])


def _in_chunks(read: Callable[[Tensor], Tensor], places: Tensor) -> Tensor:
    """What `read` gives (channel, n) at places (3, n)."""
    if places.device.type != "cpu" or places.shape[1] <= _CHUNK_POINTS:
        return read(places)
    return torch.cat([read(chunk) for chunk in places.split(_CHUNK_POINTS, 1)], -1)


def transform_points(matrix: Tensor, points: Tensor) -> Tensor:
    """Send points (n, 3) through a 4 × 4 matrix."""
    return torch.addmm(matrix[:3, 3:], matrix[:3, :3], points.T).T


def subsampled(values: Tensor, stride: int) -> Tensor:
    """Every n-th voxel of [..., k, j, i], from the first."""
    return values[..., ::stride, ::stride, ::stride]


def upsampled(values: Tensor, stride: int, shape: Sequence[int]) -> Tensor:
    """Undo `subsampled` by linear interpolation onto `shape`, three times faster than torch's `interpolate`."""
    if stride == 1:
        return values

    def weights(axis: int) -> Tensor:
        knots = torch.arange(values.shape[axis], device=values.device)
        positions = (torch.arange(shape[axis], device=values.device) / stride).clamp(max=len(knots) - 1)
        return (1 - (positions[:, None] - knots).abs()).clamp(min=0)

    def along(axis: int, rows: Tensor) -> Tensor:
        return torch.bmm(weights(axis).expand(len(rows), -1, -1), rows)

    planes = along(-2, values.flatten(0, -3) @ weights(-1).T)
    return along(-3, planes.view(-1, values.shape[-3], planes[0].numel())).view(*values.shape[:-3], *shape)

"""Reading values [channel, k, j, i] at voxel indices (3, n), whose rows are i, j and k."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample


def trilinear(values: Tensor, indices: Tensor) -> Tensor:
    """Interpolate linearly, giving (channel, n). Beyond the grid the edge value continues."""
    if values.device.type == "cpu" and not values.requires_grad:
        return _between_slices(values.contiguous(), indices)
    positions = (2 * indices.T + 1) / _size(values) - 1
    return grid_sample(values[None], positions[None, None, None], "bilinear", "border", align_corners=False)[0, :, 0, 0]


def nearest(values: Tensor, indices: Tensor) -> Tensor:
    """Take the nearest voxel, giving (channel, n). Beyond the grid the value is 0."""
    _, depth, height, width = values.shape
    i, j, k = indices.round().int()
    places = torch.add(i, torch.add(j, k, alpha=height), alpha=width).clamp_(0, depth * height * width - 1)
    found = torch.stack([channel.index_select(0, places) for channel in values.flatten(1)])
    return found * within(values, indices)


def within(values: Tensor, indices: Tensor) -> Tensor:
    """Give (n,) values that are 1 inside the grid's voxels and 0 beyond."""
    half_size = _size(values)[:, None] / 2
    return (half_size - (indices + (0.5 - half_size)).abs_()).amin(0).sign_().clamp_(min=0)


def _size(values: Tensor) -> Tensor:
    """Copy the size (i, j, k) to the device without blocking, which would make each step of a fit wait for the GPU."""
    return torch.tensor(values.shape[:0:-1], dtype=values.dtype).to(values.device, non_blocking=True)


def _between_slices(values: Tensor, indices: Tensor) -> Tensor:
    """Interpolate by reading the slices as one tall picture, since torch's 2D kernel is three times faster on a CPU.

    Positions are good to a part in ten million of that picture's height, which is 0.003 voxels at 200 × 200 × 200.
    """
    channels, depth, height, width = values.shape
    area, cells = height * width, max(depth - 1, 1)
    # The second picture is the first, shifted by one slice.
    pictures = values.as_strided((2, channels, cells * height, width), (area * (depth > 1), area * depth, width, 1))
    i, j, k = indices
    k = k.clamp(0, depth - 1)
    below = k.detach().floor().clamp_(max=cells - 1)
    row = torch.add(j.clamp(0, height - 1), below, alpha=height)
    positions = torch.stack([_from_centre(i, width), _from_centre(row, cells * height)], -1)
    # The kernel works out its weights once for each batch entry.
    batch = pictures.transpose(0, 1) if channels == 1 else pictures
    samples = grid_sample(batch, positions.expand(len(batch), 1, -1, 2), "bilinear", "border", align_corners=False)
    lower, upper = samples.view(2, channels, len(row))
    return torch.lerp(lower, upper, k - below)


def _from_centre(index: Tensor, length: int) -> Tensor:
    """Convert an index to `grid_sample`'s scale, where -1 and 1 are the outer faces of the first and last voxel."""
    return (index + (1 - length) / 2) * (2 / length)

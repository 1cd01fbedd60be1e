"""A Gaussian blur of values [channel, k, j, i], in whichever of three equal ways is fastest for their size."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

_REACH = 4
"""In deviations. The tail is also cut because denormal numbers make a CPU's matrix product crawl."""
_BAND = 16
_FEWEST_BANDED_VALUES = 400_000
_WIDEST_SHIFTED = 1.001
_CACHED_VALUES = 100_000


def blurred(values: Tensor, sigmas: Sequence[float], strides: Sequence[int]) -> Tensor:
    """Blur by `sigmas` voxels (i, j, k), and keep every n-th voxel. At the edges the mean is over what lies inside."""
    is_large = values.device.type == "cpu" and not values.requires_grad and values.numel() > _FEWEST_BANDED_VALUES
    if is_large and max(strides) == 1 and max(sigmas) < _WIDEST_SHIFTED:
        return _by_shifts(values, sigmas)
    # A matrix product is several times faster than conv3d on a CPU, and faster still in bands that skip its zeros.
    for axis in (1, 2, 3):
        sigma, stride, (*before, length), after = sigmas[-axis], strides[-axis], values.shape[: axis + 1], values.shape
        if not sigma and stride == 1:
            continue
        kernel = _weights(length, sigma, stride, values.device)
        kernel = kernel / kernel.sum(1, keepdim=True)
        rows = values.reshape(math.prod(before), length, -1)
        if axis == 3:
            rows = rows[..., 0] @ kernel.T
        elif is_large and length > 2 * _BAND + 2 * _REACH * sigma:
            rows = _in_bands(kernel, rows, stride, int(_REACH * sigma))
        else:
            rows = torch.bmm(kernel.expand(len(rows), -1, -1), rows)
        values = rows.view(*before, len(kernel), *after[axis + 1 :])
    return values


def _weights(length: int, sigma: float, stride: int, device: torch.device) -> Tensor:
    positions = torch.arange(length, device=device)
    distances = (positions[::stride, None] - positions) / max(sigma, 1e-3)
    return torch.exp(-0.5 * distances.square()) * (distances.abs() < _REACH)


def _in_bands(kernel: Tensor, rows: Tensor, stride: int, reach: int) -> Tensor:
    result = rows.new_empty(len(rows), len(kernel), rows.shape[2])
    for first in range(0, len(kernel), _BAND):
        band = slice(first, first + _BAND)
        near = slice(max(first * stride - reach, 0), (first + _BAND) * stride + reach)
        if len(rows) > _BAND:
            result[:, band] = kernel[band, near] @ rows[:, near]
            continue
        for source, target in zip(rows, result, strict=True):
            torch.mm(kernel[band, near], source[near], out=target[band])
    return result


def _by_shifts(values: Tensor, sigmas: Sequence[float]) -> Tensor:
    """A narrow blur is a sum of a few shifted copies, of so few channels at a time that they stay in the cache."""
    kernels = [_weights(values.shape[axis], sigmas[-axis], 1, values.device) for axis in (1, 2, 3)]
    k, j, i = (1 / kernel.sum(1) for kernel in kernels)
    shares, result = k[:, None, None] * (j[:, None] * i), values.new_empty(values.shape)
    channels = _CACHED_VALUES // shares.numel() + 1
    for source, target in zip(values.split(channels), result.split(channels), strict=True):
        for axis, kernel in enumerate(kernels, 1):
            weights = kernel[0, 1:_REACH].tolist()
            total = source.clone() if any(weights) else source
            for shift, weight in enumerate(filter(None, weights), 1):
                length = len(kernel) - shift
                total.narrow(axis, shift, length).add_(source.narrow(axis, 0, length), alpha=weight)
                total.narrow(axis, 0, length).add_(source.narrow(axis, shift, length), alpha=weight)
            source = total
        torch.mul(source, shares, out=target)
    return result

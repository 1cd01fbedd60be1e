"""The generator: two encoders, the likelihood of each displacement, and a decoder of its mean and variance.

Tensors are (batch, channel, k, j, i) on 1 mm voxels, and displacements are in mm along (i, j, k).
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from neuralreg.brainshift.posterior import Posterior, SmoothPrior
from neuralreg.fields.volume import Volume, subsampled, upsampled
from neuralreg.geometry.grid import Grid

FEATURE_STRIDE = 2
CELL_STRIDE = 4
"""Features lie on every second voxel. Displacements lie on "cells": every fourth voxel, starting from the first."""
ENCODER_REACH = 8
SHARPNESS = 12.0
"""A product of two features, times this, is a log likelihood."""
FEATURES = 16
_WINDOW_RADIUS = 2
_WINDOW = 2 * _WINDOW_RADIUS + 1
_SLOPE_MM = 1.5
_DETAIL_MM = 5.0
_EVIDENCE = 0.5
_CONTRAST_WINDOW_MM = 6.0


def convolution(inputs: int, outputs: int, *, stride: int = 1, padded: bool = True) -> nn.Sequential:
    return _activated(nn.Conv3d(inputs, outputs, 3, stride, int(padded), bias=False))


def _activated(layer: nn.Conv3d) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm3d(layer.out_channels), nn.ReLU(inplace=True))


class _PlanewiseConvolution(nn.Conv3d):
    """An unpadded 3D convolution that treats one volume as a batch of planes, which is faster with few channels."""

    def forward(self, volumes: Tensor) -> Tensor:
        if len(volumes) > 1:
            return super().forward(volumes.contiguous(memory_format=torch.channels_last_3d))
        # Each plane has its neighbours as further channels, and channels lie last in memory.
        planes = volumes[0].unfold(1, self.kernel_size[0], 1).movedim(0, -2).flatten(-2).movedim(-1, 1)
        return conv2d(planes, self.weight.flatten(1, 2), self.bias)[None].transpose(1, 2)


class Encoder(nn.Module):
    """Turns an image into features. It does not pad, since padding would let features match by position."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _activated(_PlanewiseConvolution(2, 16, 3, bias=False)),
            convolution(16, 32, stride=FEATURE_STRIDE, padded=False),
            convolution(32, 32, padded=False),
            convolution(32, 32, padded=False),
            nn.Conv3d(32, FEATURES, 3),
        )

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        """Features up to unit length: short where the image says little, and 0 outside the mask."""
        return self.inner(pad(network_input(image, mask), [ENCODER_REACH] * 6)) * subsampled(mask, FEATURE_STRIDE)

    def inner(self, inputs: Tensor) -> Tensor:
        """Compute the features of a `network_input`, except in its outer `ENCODER_REACH` voxels."""
        features = self.layers(inputs).float()
        return features * (features.square().sum(1, keepdim=True) + 1).rsqrt()


class Evidence(NamedTuple):
    """In each cell, a further shift d has the log likelihood pull · d − ½ d · precision · d."""

    precision: Tensor
    pull: Tensor
    excess_variance: Tensor
    """How much less sure the result is than that implies, as a factor."""


class Decoder(nn.Module):
    """Turns two sets of features into a displacement: five layers weigh each cell's evidence, a prior smooths it."""

    def __init__(self) -> None:
        super().__init__()
        last = nn.Conv3d(24, 6, 1)
        nn.init.normal_(last.weight, std=1e-3)
        self.layers = nn.Sequential(
            _activated(nn.Conv3d(_WINDOW**3 + 2 * FEATURES + 1, 32, 1)),
            convolution(32, 24),
            convolution(24, 24),
            convolution(24, 24),
            last,
        )
        self.prior = SmoothPrior(CELL_STRIDE)

    def forward(self, us_features: Tensor, mr_features: Tensor) -> Posterior:
        precisions, pulls, excess_variance = self.evidence(us_features, mr_features)
        with torch.autocast(us_features.device.type, enabled=False):
            means, variances = map(torch.stack, zip(*map(self.prior, precisions, pulls), strict=True))
            return Posterior(means, (variances * excess_variance + 0.01).log())

    def evidence(self, us_features: Tensor, mr_features: Tensor, *further: tuple[Tensor, Tensor]) -> Evidence:
        """`further` pairs of features add their evidence, weighted by the trust computed for the learned ones."""
        with torch.autocast(us_features.device.type, enabled=False):
            overlap = (us_features.any(1, keepdim=True) & mr_features.any(1, keepdim=True)).float()
            likelihoods, slope, curvature = _evidence(us_features, mr_features, overlap)
            context = in_cells(torch.cat([us_features * overlap, mr_features * overlap, overlap], 1))
            output = self.layers(torch.cat([likelihoods, context], 1))
            trust, sharpness, excess_variance = (2 * torch.tanh(output[:, :3] / 2)).exp().split(1, 1)
            for pair in further:
                _, more_slope, more_curvature = _evidence(*pair, overlap)
                slope, curvature = slope + more_slope, curvature + more_curvature
            precision = _EVIDENCE * (trust * sharpness)[:, None] * curvature
            pull = _EVIDENCE * trust * slope + (precision * output[:, None, 3:]).sum(2)
            return Evidence(precision, pull, excess_variance)


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mr_encoder, self.us_encoder, self.decoder = Encoder(), Encoder(), Decoder()


def high_pass(features: Tensor) -> Tensor:
    """Subtract each feature's local mean, since a broad feature repeats one error over many voxels."""
    details = []
    for each in features:
        mask = each.any(0, keepdim=True).float()
        details.append((each - voxel_volume(each, FEATURE_STRIDE).local_mean(mask + 1e-5, _DETAIL_MM)) * mask)
    return torch.stack(details)


def _evidence(us_features: Tensor, mr_features: Tensor, overlap: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """In each cell: the window's log likelihoods, their slope at zero, and the curvature that the features imply."""
    us, mr = high_pass(us_features), high_pass(mr_features)
    likelihoods = in_cells(window_likelihoods(us, mr))
    slope = torch.einsum("bw...,wa->ba...", likelihoods, _slope_filter(likelihoods))
    return likelihoods, slope, SHARPNESS * curvature_of((us + mr) / 2, overlap)


def curvature_of(features: Tensor, inside: Tensor) -> Tensor:
    """(batch, 3, 3, cells...): how fast the `features` would stop matching themselves, per mm²."""
    rates = torch.stack(torch.gradient(features, spacing=FEATURE_STRIDE, dim=(4, 3, 2)), 1) * inside[:, None]
    products = torch.stack([(rates * rates[:, axis, None]).sum(2) for axis in range(3)], 1)
    return in_cells(products.flatten(1, 2)).unflatten(1, (3, 3))


def in_cells(values: Tensor) -> Tensor:
    """Average feature voxels onto the cells, with weights 1, 2, 1 along each axis."""
    for axis in (2, 3, 4):
        values = pad(values, [0, 0] * (4 - axis) + [1, 1])
        spans = slice(0, -2, 2), slice(1, -1, 2), slice(2, None, 2)
        before, middle, after = (values[(slice(None),) * axis + (span,)] for span in spans)
        values = torch.add(before, middle, alpha=2).add_(after)
    return values / 64


def _slope_filter(like: Tensor) -> Tensor:
    """(window, 3): weights that give the gradient of a smoothed window at its centre, per mm."""
    steps = FEATURE_STRIDE * (torch.arange(_WINDOW).to(like) - _WINDOW_RADIUS)
    offsets = torch.cartesian_prod(steps, steps, steps).flip(1)
    weights = offsets * torch.exp(-0.5 * (offsets / _SLOPE_MM).square().sum(1, keepdim=True))
    return weights / (weights * offsets).sum(0)


def window_likelihoods(us_features: Tensor, mr_features: Tensor) -> Tensor:
    """Score each of the 125 displacements of up to two feature voxels, as log likelihoods with mean 0."""
    k, j, i = us_features.shape[2:]
    us, mr = us_features.contiguous(), pad(mr_features, [_WINDOW_RADIUS] * 6).contiguous()
    windows = mr.unfold(2, k, 1).unfold(3, j, 1).unfold(4, i, 1)
    products = us.new_zeros(windows[:, 0].shape)
    for channel in range(us.shape[1]):
        products.addcmul_(windows[:, channel], us[:, channel, None, None, None])
    products = products.flatten(1, 3)
    return SHARPNESS * (products - products.mean(1, keepdim=True))


@torch.no_grad()
def network_input(image: Tensor, mask: Tensor) -> Tensor:
    """Subtract the local mean and give two channels free of gain: one scaled by local deviation, one by brightness."""
    inputs = []
    with torch.autocast(image.device.type, enabled=False):
        for values, inside in zip(image, mask, strict=True):
            values = values * inside / ((values * inside).sum() / (inside.sum() + 1) + 1e-20)
            sums = voxel_volume(torch.cat([values, values.square(), inside]))
            sums = sums.blurred(_CONTRAST_WINDOW_MM, decimate=True)
            moments = upsampled(sums.values, round(sums.grid.spacing_mm[0]), values.shape[1:])
            mean, square = moments[:2] / (moments[2] + 1e-3)
            deviation = ((square - mean.square()).clamp(min=0) + 0.03**2).sqrt()
            scales = torch.stack([2 * deviation, 0.5 * mean + 0.05])
            inputs.append(2 * torch.tanh((values - mean) / scales) * inside)
    return torch.stack(inputs)


def voxel_volume(values: Tensor, spacing_mm: float = 1.0) -> Volume:
    """Values [channel, k, j, i] in the generator's own frame, whose origin is the first voxel."""
    return Volume(values, Grid(tuple(values.shape[:0:-1]), np.full(3, spacing_mm), np.zeros(3), np.eye(3)))

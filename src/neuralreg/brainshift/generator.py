"""The generator: two encoders, the likelihood of each displacement, and a decoder of its mean and variance.

Tensors are (batch, channel, k, j, i) on 1 mm voxels, and displacements are in mm along (i, j, k).
"""

import itertools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool3d, pad

from neuralreg.fields.volume import Volume, every, upsampled
from neuralreg.geometry.grid import Grid

FEATURE_STRIDE = 2
CELL_STRIDE = 4
"""Features lie on every second voxel, and displacements on every fourth, starting from the first."""
ENCODER_REACH = 8
SHARPNESS = 12.0
"""A product of two features, times this, is a log likelihood."""
_FEATURES = 16
_WINDOW_RADIUS = 2
_CONTRAST_WINDOW_MM = 6.0


class Posterior(NamedTuple):
    mean_mm: Tensor
    """(batch, 3, cells...): from an ultrasound point to its place in the MR."""
    log_variance: Tensor
    """(batch, 1, cells...): of each component, in mm²."""


def convolution(inputs: int, outputs: int, *, stride: int = 1, dilation: int = 1, padded: bool = True) -> nn.Sequential:
    layer = nn.Conv3d(inputs, outputs, 3, stride, dilation * padded, dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


class Encoder(nn.Module):
    """Its layers do not pad: padding tells a feature where it is, and it would match by position, not anatomy."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            convolution(2, 16, padded=False),
            convolution(16, 32, stride=FEATURE_STRIDE, padded=False),
            convolution(32, 32, padded=False),
            convolution(32, 32, padded=False),
            nn.Conv3d(32, _FEATURES, 3),
        )

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        """Features up to unit length: short where the image says little, and 0 outside the mask."""
        return self.inner(pad(network_input(image, mask), [ENCODER_REACH] * 6)) * every(mask, FEATURE_STRIDE)

    def inner(self, inputs: Tensor) -> Tensor:
        """Features for all of a network input but its outer `ENCODER_REACH` voxels."""
        features = self.layers(inputs.contiguous(memory_format=torch.channels_last_3d)).float()
        return features * (features.square().sum(1, keepdim=True) + 1).rsqrt()


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mr_encoder, self.us_encoder = Encoder(), Encoder()
        last = nn.Conv3d(32, 4, 3, padding=1)
        nn.init.normal_(last.weight, std=1e-3)
        self.decoder = nn.Sequential(
            nn.Sequential(nn.Conv3d((2 * _WINDOW_RADIUS + 1) ** 3 + 1, 48, 1), nn.BatchNorm3d(48), nn.ReLU()),
            convolution(48, 32),
            convolution(32, 32, dilation=2),
            convolution(32, 32, dilation=3),
            last,
        )

    def decode(self, us_features: Tensor, mr_features: Tensor) -> Posterior:
        overlap = us_features.any(1, keepdim=True) & mr_features.any(1, keepdim=True)
        evidence = torch.cat([window_likelihoods(us_features, mr_features), overlap], 1)
        cells = avg_pool3d(pad(evidence, [1] * 6), 3, CELL_STRIDE // FEATURE_STRIDE)
        output = self.decoder(cells.contiguous(memory_format=torch.channels_last_3d)).float()
        # Brain shift is smooth, so the mean is too.
        return Posterior(2 * avg_pool3d(pad(output[:, :3], [1] * 6, "replicate"), 3, 1), output[:, 3:].clamp(-6, 6))


def window_likelihoods(us_features: Tensor, mr_features: Tensor) -> Tensor:
    """The log likelihood of each displacement of up to two feature voxels, less their mean: 125 channels."""
    k, j, i = us_features.shape[2:]
    us, mr = us_features.contiguous(), pad(mr_features, [_WINDOW_RADIUS] * 6).contiguous()
    offsets = itertools.product(range(2 * _WINDOW_RADIUS + 1), repeat=3)
    products = torch.stack([(us * mr[..., c : c + k, b : b + j, a : a + i]).sum(1) for c, b, a in offsets], 1)
    return SHARPNESS * (products - products.mean(1, keepdim=True))


@torch.no_grad()
def network_input(image: Tensor, mask: Tensor) -> Tensor:
    """Two channels that ignore gain: detail against the local deviation, and against the local brightness."""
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

"""A scan with its mask, and its learned and hand-made features, in physical space."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from neuralreg.brainshift.generator import FEATURE_STRIDE, FEATURES, Encoder, high_pass
from neuralreg.brainshift.self_similarity import self_similarity
from neuralreg.fields.volume import Volume
from neuralreg.geometry.grid import Grid
from neuralreg.preparation.scans import Scan


@dataclass(frozen=True)
class MaskedImage:
    image: Volume
    mask: Volume

    @classmethod
    def of(cls, scan: Scan, device: torch.device) -> "MaskedImage":
        return cls(Volume.from_image(scan.intensity, device), Volume.from_image(scan.region, device))

    def moved(self, world_to_world: np.ndarray) -> "MaskedImage":
        return MaskedImage(self.image.moved(world_to_world), self.mask.moved(world_to_world))

    def on(self, grid: Grid, grid_to_own: np.ndarray, shift_mm: Volume | None = None) -> "MaskedImage":
        """Resample the image and its mask onto `grid` through x → grid_to_own(x + shift(x))."""
        points, own = Volume(self.image.values[:, :0], grid).centres(), self.moved(np.linalg.inv(grid_to_own))
        if shift_mm is not None:
            points = shift_mm.displace(points)
        return MaskedImage(Volume(own.image.sample(points), grid), Volume(own.mask.sample_nearest(points), grid))


@dataclass(frozen=True)
class Features:
    """An image's learned and hand-made features, on every second voxel and 0 outside its mask."""

    both: Volume

    @classmethod
    def of(cls, scan: MaskedImage, encoder: Encoder) -> "Features":
        box, padding = _box_with_data(scan.mask.values[0])
        image, mask = scan.image.values[:, *box], scan.mask.values[:, *box]
        both = torch.cat([encoder(image[None], mask[None])[0], self_similarity(image, mask)])
        return cls(scan.image.strided(pad(both, padding), FEATURE_STRIDE))

    @classmethod
    def mean(cls, contrasts: Sequence["Features"]) -> "Features":
        """Average several MRs' features, each where it has any. All were trained to match the same sweep."""
        stacked = torch.stack([each.both.values for each in contrasts])
        return cls(contrasts[0].both.holding(stacked.sum(0) / stacked.any(1, keepdim=True).sum(0).clamp(min=1)))

    @property
    def learned(self) -> Tensor:
        return self.both.values[None, :FEATURES]

    @property
    def hand_made(self) -> Tensor:
        return self.both.values[None, FEATURES:]

    @cached_property
    def detail(self) -> Volume:
        """Both kinds, high-passed."""
        return self.both.holding(high_pass(self.both.values[None])[0])

    @cached_property
    def mask(self) -> Volume:
        return self.both.holding(self.learned[0].any(0, keepdim=True).float())

    def at(self, grid: Grid, points_mm: Tensor) -> "Features":
        """The features at `points_mm` [k, j, i, 3], as if those were the voxels of `grid`."""
        return Features(Volume(self.both.sample(points_mm) * self.mask.sample_nearest(points_mm), grid))

    def correlation(self, other: "Features") -> float:
        """The correlation of the learned features, where both have any."""
        shared = (self.mask.values * other.mask.values)[0] > 0
        first, second = (each.learned[0][:, shared] for each in (self, other))
        first, second = (each - each.mean(1, keepdim=True) for each in (first, second))
        return float((first * second).sum() / (first.norm() * second.norm() + 1e-9))


def _box_with_data(mask: Tensor) -> tuple[list[slice], list[int]]:
    """The part of a [k, j, i] mask worth encoding, and the padding that puts its features back in place."""
    box: list[slice] = []
    padding: list[int] = []
    for axis, length in enumerate(mask.shape):
        filled = mask.movedim(axis, 0).flatten(1).amax(1).nonzero()[:, 0].tolist() or [0]
        first, last = filled[0] // FEATURE_STRIDE, filled[-1] // FEATURE_STRIDE
        box.append(slice(FEATURE_STRIDE * first, FEATURE_STRIDE * (last + 1)))
        padding = [first, (length - 1) // FEATURE_STRIDE - last, *padding]
    return box, padding

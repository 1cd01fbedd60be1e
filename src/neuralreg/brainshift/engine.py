"""From a prepared sweep and MR to a rigid pose, a deformation and its uncertainty."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from neuralreg.brainshift.generator import CELL_STRIDE, FEATURE_STRIDE, Encoder, Generator, high_pass
from neuralreg.brainshift.pose import PoseMatcher
from neuralreg.brainshift.self_similarity import self_similarity
from neuralreg.fields.volume import Volume, subsampled
from neuralreg.geometry.grid import Grid
from neuralreg.preparation.scans import Scan
from neuralreg.runtime.progress import Reporter

SEARCH_REACH_MM = 32
_DECODER_PASSES = 3
_MARGIN_MM = 8
_NEIGHBOURHOOD_MM = 4.0


@dataclass(frozen=True)
class Alignment:
    """T(x) = rigid(x + shift(x)) maps ultrasound points to MR points."""

    rigid: np.ndarray
    shift_mm: Volume
    """LPS displacements on the generator's cells, valid where `support` is set."""
    uncertainty_mm: Volume
    unexplained: Volume
    """Contrast in the sweep that the MR does not account for, such as a cavity's. 1 is this sweep's median."""
    support: Volume
    lead: float
    """The best pose's score divided by that of the best clearly different pose."""
    agreement: float
    """The correlation of the learned features at that pose."""


@dataclass(frozen=True)
class MaskedImage:
    image: Volume
    mask: Volume

    @classmethod
    def of(cls, scan: Scan, device: torch.device) -> "MaskedImage":
        return cls(Volume.from_image(scan.intensity, device), Volume.from_image(scan.region, device))

    def on(self, grid: Grid, grid_to_own: np.ndarray, shift_mm: Volume | None = None) -> "MaskedImage":
        """Resample the image and its mask onto `grid` through x → grid_to_own(x + shift(x))."""
        points = Volume(self.image.values[:, :0], grid).centres()
        if shift_mm is not None:
            points = shift_mm.displace(points)
        image, mask = (each.moved(np.linalg.inv(grid_to_own)) for each in (self.image, self.mask))
        return MaskedImage(Volume(image.sample(points), grid), Volume(mask.sample_nearest(points), grid))


@torch.no_grad()
def align(
    sweep: MaskedImage,
    mr: MaskedImage,
    initial: np.ndarray,
    generator: Generator,
    seed: int,
    report: Reporter,
    *,
    thorough: bool,
) -> Alignment:
    """Find the pose and the shift, from the 4 × 4 ultrasound-to-MR `initial`. A `thorough` search tries more poses."""
    random = torch.Generator().manual_seed(seed)
    grid = sweep.image.grid
    us = _Features.of(sweep, generator.us_encoder)

    def mr_features(us_to_mr: np.ndarray, reach_mm: int, shift_mm: Volume | None = None) -> _Features:
        report(0)
        return _Features.of(mr.on(grid.padded(np.full(3, reach_mm)), us_to_mr, shift_mm), generator.mr_encoder)

    # High-passed features tell poses apart most clearly, and the unfiltered ones then refine the best.
    search = PoseMatcher(us.joined(high_pass), mr_features(initial, SEARCH_REACH_MM).joined(high_pass), random)
    pose = search.search(report, thorough=thorough)
    rigid = initial @ pose.us_to_mr
    # Features change as an image turns, so the MR is encoded again where it now lies.
    rigid = rigid @ PoseMatcher(us.joined(), mr_features(rigid, _MARGIN_MM).joined(), random).refine(report)

    support = sweep.mask.strided(subsampled(sweep.mask.values, CELL_STRIDE), CELL_STRIDE)
    shift_mm = support.holding(support.values.new_zeros(3, *support.grid.shape))
    agreements = []
    for _ in range(_DECODER_PASSES):
        seen = mr_features(rigid, _MARGIN_MM, shift_mm).without_margin(_MARGIN_MM)
        agreements.append(_correlation(us.learned[0], seen.learned[0]))
        posterior = generator.decoder(us.learned, seen.learned, (us.handcrafted, seen.handcrafted))
        step_mm = posterior.mean_mm[0].movedim(0, -1) @ support.values.new_tensor(grid.direction).T
        shift_mm = shift_mm.holding(step_mm.movedim(-1, 0) + shift_mm.sample(support.centres() + step_mm))
    uncertainty_mm = support.holding((3 * posterior.log_variance[0].exp()).sqrt())
    return Alignment(
        rigid, shift_mm, uncertainty_mm, _unexplained(sweep, us, seen, support), support, pose.lead, agreements[0]
    )


@dataclass(frozen=True)
class _Features:
    """An image's learned and handcrafted features, each (1, channel, k, j, i) on every second voxel."""

    image: Volume
    learned: Tensor
    handcrafted: Tensor

    @classmethod
    def of(cls, scan: MaskedImage, encoder: Encoder) -> "_Features":
        box, padding = _box_with_data(scan.mask.values[0])
        image, mask = scan.image.values[:, *box], scan.mask.values[:, *box]
        learned, handcrafted = encoder(image[None], mask[None]), self_similarity(image, mask)[None]
        return cls(scan.image, pad(learned, padding), pad(handcrafted, padding))

    def joined(self, filtered: Callable[[Tensor], Tensor] = lambda features: features) -> Volume:
        return self.image.strided(filtered(torch.cat([self.learned, self.handcrafted], 1))[0], FEATURE_STRIDE)

    def without_margin(self, voxels: int) -> "_Features":
        learned, handcrafted = (pad(each, [-voxels // FEATURE_STRIDE] * 6) for each in (self.learned, self.handcrafted))
        return replace(self, learned=learned, handcrafted=handcrafted)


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


def _unexplained(sweep: MaskedImage, us: _Features, mr: _Features, cells: Volume) -> Volume:
    first, second = us.joined(high_pass), mr.joined(high_pass).values
    products = torch.stack([(a * b).sum(0) for a, b in ((first.values, second), (first.values,) * 2, (second,) * 2)])
    both, own, other = first.holding(products).blurred(_NEIGHBOURHOOD_MM).sample(cells.centres())
    mismatch = 1 - (both / (own * other + 1e-8).sqrt()).clamp(min=0)
    weights = sweep.mask.values + 1e-5
    ratio = sweep.image.values / (sweep.image.local_mean(weights, 2 * _NEIGHBOURHOOD_MM) + 1e-20)
    contrast = sweep.image.holding((ratio + 0.1).log().square()).local_mean(weights, _NEIGHBOURHOOD_MM)
    unexplained = mismatch.square() * subsampled(contrast, CELL_STRIDE)
    return cells.holding(unexplained / (unexplained[cells.values > 0].median() + 1e-9))


def _correlation(first: Tensor, second: Tensor) -> float:
    both = first.any(0) & second.any(0)
    first, second = (each[:, both] - each[:, both].mean(1, keepdim=True) for each in (first, second))
    return float((first * second).sum() / (first.norm() * second.norm() + 1e-9))

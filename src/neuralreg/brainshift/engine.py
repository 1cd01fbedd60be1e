"""From a prepared sweep and MR to a rigid pose, a deformation and its uncertainty."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from neuralreg.brainshift.generator import CELL_STRIDE, FEATURE_STRIDE, Encoder, Generator
from neuralreg.brainshift.pose import Matcher
from neuralreg.brainshift.self_similarity import self_similarity
from neuralreg.fields.volume import Volume, every
from neuralreg.geometry.grid import Grid
from neuralreg.preparation.scans import Scan
from neuralreg.progress import Reporter

SEARCH_REACH_MM = 32
_MARGIN_MM = 8


@dataclass(frozen=True)
class Method:
    """The default, and the ablations of it."""

    learned_weight: float = 1.0
    hand_made_weight: float = 0.5
    decoder_passes: int = 2
    thorough: bool = False
    """Search more rotations and refine more candidates."""


@dataclass(frozen=True)
class Alignment:
    """T(x) = rigid(x + shift(x)) maps ultrasound points to MR points."""

    rigid: np.ndarray
    shift_mm: Volume
    """In LPS, on the generator's cells. It holds where `support` is set."""
    uncertainty_mm: Volume
    support: Volume
    lead: float
    """The best pose's score over that of the best different one."""
    agreement: float
    """The correlation of the learned features at that pose."""


@dataclass(frozen=True)
class Masked:
    image: Volume
    mask: Volume

    @classmethod
    def of(cls, scan: Scan, device: torch.device) -> "Masked":
        return cls(Volume.from_image(scan.intensity, device), Volume.from_image(scan.region, device))

    def on(self, grid: Grid, grid_to_own: np.ndarray, shift_mm: Volume | None = None) -> "Masked":
        """Resampled through x → grid_to_own(x + shift(x))."""
        points = Volume(self.image.values[:, :0], grid).centres()
        if shift_mm is not None:
            points = points + shift_mm.sample(points).movedim(0, -1)
        image, mask = (each.moved(np.linalg.inv(grid_to_own)) for each in (self.image, self.mask))
        return Masked(Volume(image.sample(points), grid), Volume(mask.sample_nearest(points), grid))

    def encoded(self, encoder: Encoder) -> Tensor:
        return encoder(self.image.values[None], self.mask.values[None])


@torch.no_grad()
def align(
    sweep: Masked, mr: Masked, initial: np.ndarray, generator: Generator, method: Method, seed: int, report: Reporter
) -> Alignment:
    """`initial` is a 4 × 4 matrix from ultrasound to MR points."""
    random = torch.Generator().manual_seed(seed)
    grid = sweep.image.grid
    sweep_features = _features(sweep, generator.us_encoder, method)

    def matcher(us_to_mr: np.ndarray, reach_mm: int) -> Matcher:
        report(0)
        around = mr.on(grid.padded(np.full(3, reach_mm)), us_to_mr)
        return Matcher(sweep_features, _features(around, generator.mr_encoder, method), random)

    pose = matcher(initial, SEARCH_REACH_MM).search(report, thorough=method.thorough)
    rigid = initial @ pose.us_to_mr
    # Features change as an image turns, so the MR is encoded again where it now lies.
    rigid = rigid @ matcher(rigid, _MARGIN_MM).refine(report)

    sweep = sweep.on(grid.padded(np.full(3, CELL_STRIDE)), np.eye(4))
    us_features = sweep.encoded(generator.us_encoder)
    support = sweep.mask.strided(every(sweep.mask.values, CELL_STRIDE), CELL_STRIDE)
    shift_mm = support.holding(support.values.new_zeros(3, *support.grid.shape))
    agreements = []
    for _ in range(max(method.decoder_passes, 1)):
        report(0)
        mr_features = mr.on(sweep.image.grid, rigid, shift_mm).encoded(generator.mr_encoder)
        agreements.append(_correlation(us_features[0], mr_features[0]))
        posterior = generator.decoder(us_features, mr_features)
        if method.decoder_passes:
            step_mm = posterior.mean_mm[0].movedim(0, -1) @ support.values.new_tensor(grid.direction).T
            shift_mm = shift_mm.holding(step_mm.movedim(-1, 0) + shift_mm.sample(support.centres() + step_mm))
    uncertainty_mm = support.holding((3 * posterior.log_variance[0].exp()).sqrt())
    return Alignment(rigid, shift_mm, uncertainty_mm, support, pose.lead, agreements[0])


def _features(scan: Masked, encoder: Encoder, method: Method) -> Volume:
    features = []
    if method.learned_weight:
        features.append(method.learned_weight * scan.encoded(encoder)[0])
    if method.hand_made_weight:
        features.append(method.hand_made_weight * self_similarity(scan.image.values, scan.mask.values))
    return scan.image.strided(torch.cat(features), FEATURE_STRIDE)


def _correlation(first: Tensor, second: Tensor) -> float:
    both = first.any(0) & second.any(0)
    first, second = (each[:, both] - each[:, both].mean(1, keepdim=True) for each in (first, second))
    return float((first * second).sum() / (first.norm() * second.norm() + 1e-9))

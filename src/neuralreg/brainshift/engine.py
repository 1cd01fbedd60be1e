"""From a prepared sweep and MR to a rigid pose, a deformation and its uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from neuralreg.brainshift.artefacts import find_artefacts, without_artefacts
from neuralreg.brainshift.features import Features, MaskedImage
from neuralreg.brainshift.following import follow_shift
from neuralreg.brainshift.generator import CELL_STRIDE, Generator
from neuralreg.brainshift.pose import PoseMatcher
from neuralreg.brainshift.restraint import restrained
from neuralreg.errors import InputError
from neuralreg.fields.volume import Volume, subsampled, transform_points
from neuralreg.quality.record import LEFT_OUT
from neuralreg.runtime.progress import Reporter

SEARCH_REACH_MM = 32
_MARGIN_MM = 8
_NEIGHBOURHOOD_MM = 4.0
_LEAST_CONTRAST_AGREEMENT = 0.25
"""The least correlation of two MRs' high-passed features, if they are to show one place."""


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
    left_out: Volume
    """On the feature voxels: 0, or the number from 1 of a kind in `LEFT_OUT`."""
    lead: float
    """The best pose's score divided by that of the best clearly different pose."""
    agreement: float
    """The correlation of the learned features at that pose."""


# By default cuDNN rounds to TF32, and would give other features than a CPU does.
@torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
@torch.no_grad()
def align(
    sweep: MaskedImage,
    contrasts: Sequence[MaskedImage],
    initial: np.ndarray,
    generator: Generator,
    seed: int,
    report: Reporter,
    *,
    thorough: bool,
) -> Alignment:
    """Find the pose and the shift, from the 4 × 4 ultrasound-to-MR `initial`. A `thorough` search tries more poses.

    The result leads to the first of the MR `contrasts`.
    """
    random, grid = torch.Generator().manual_seed(seed), sweep.image.grid
    whole_us = Features.of(sweep, generator.us_encoder)

    def encode(
        mr: MaskedImage, us_to_mr: np.ndarray, shift_mm: Volume | None = None, reach_mm: int = _MARGIN_MM
    ) -> Features:
        report(0)
        return Features.of(mr.on(grid.padded(np.full(3, reach_mm)), us_to_mr, shift_mm), generator.mr_encoder)

    def on_sweep(mr: Features) -> Features:
        return mr.at(whole_us.both.grid, whole_us.both.centres())

    # High-passed features tell poses apart most clearly, and the unfiltered ones then refine the best.
    within_reach = encode(contrasts[0], initial, reach_mm=SEARCH_REACH_MM)
    pose = PoseMatcher(whole_us.detail, within_reach.detail, random).search(report, thorough=thorough)
    rough = initial @ pose.us_to_mr
    # Features change as an image turns, so the MR is encoded again where it now lies.
    placed, seen = [contrasts[0]], [encode(contrasts[0], rough)]
    for number, other in enumerate(contrasts[1:], 1):
        features = encode(other, rough)
        to_other = _motion_between(seen[0], features, number, random, report)
        placed.append(other.moved(rough @ np.linalg.inv(rough @ to_other)))
        seen.append(features.at(features.both.grid, _mapped(to_other, features.both)))
    mr = Features.mean(seen)
    artefacts = find_artefacts(sweep, whole_us, on_sweep(mr))
    # An artefact spoils the features all around it, so the sweep is encoded again without it.
    us = Features.of(without_artefacts(sweep, artefacts), generator.us_encoder) if artefacts.values.any() else whole_us
    refinement = PoseMatcher(us.both, mr.both, random).refine(report)
    rigid, mr = rough @ refinement, Features(mr.both.moved(np.linalg.inv(refinement)))

    def encode_shifted(shift_mm: Volume) -> Features:
        return Features.mean([encode(each, rigid, shift_mm) for each in placed])

    cavity = artefacts.values == 1 + LEFT_OUT.index("cavity")
    followed = follow_shift(us, mr, cavity, encode_shifted, generator.decoder)
    support = followed.shift_mm.holding(subsampled(sweep.mask.values, CELL_STRIDE))
    unexplained = _unexplained(sweep, whole_us, followed.seen, support)
    agreement = us.correlation(on_sweep(mr))
    shift_mm = followed.shift_mm
    if not followed.has_local_move:
        rigid, shift_mm = restrained(rigid, shift_mm, initial, sweep.mask.points_where_set()[::8])
    return Alignment(rigid, shift_mm, followed.uncertainty_mm, unexplained, support, artefacts, pose.lead, agreement)


def _motion_between(
    first: Features, other: Features, number: int, random: torch.Generator, report: Reporter
) -> np.ndarray:
    """The 4 × 4 from the `first` MR to the `other`, since the head may have moved between two scans."""
    if first.mask.values.any() and other.mask.values.any():
        matrix = PoseMatcher(first.both, other.both, random).refine(report)
        moved = other.at(first.both.grid, _mapped(matrix, first.both))
        if Features(first.detail).correlation(Features(moved.detail)) >= _LEAST_CONTRAST_AGREEMENT:
            return matrix
    raise InputError(
        f"further MR {number}: around the sweep it does not match the first MR; "
        "give a scan of the same head, aligned with the first to within a few mm"
    )


def _mapped(matrix: np.ndarray, volume: Volume) -> torch.Tensor:
    centres = volume.centres()
    return transform_points(centres.new_tensor(matrix), centres.view(-1, 3)).reshape(centres.shape)


def _unexplained(sweep: MaskedImage, us: Features, mr: Features, cells: Volume) -> Volume:
    first, second = us.detail, mr.detail.values
    products = torch.stack([(a * b).sum(0) for a, b in ((first.values, second), (first.values,) * 2, (second,) * 2)])
    both, own, other = first.holding(products).blurred(_NEIGHBOURHOOD_MM).sample(cells.centres())
    mismatch = 1 - (both / (own * other + 1e-8).sqrt()).clamp(min=0)
    weights = sweep.mask.values + 1e-5
    ratio = sweep.image.values / (sweep.image.local_mean(weights, 2 * _NEIGHBOURHOOD_MM) + 1e-20)
    contrast = sweep.image.holding((ratio + 0.1).log().square()).local_mean(weights, _NEIGHBOURHOOD_MM)
    unexplained = mismatch.square() * subsampled(contrast, CELL_STRIDE)
    return cells.holding(unexplained / (unexplained[cells.values > 0].median() + 1e-9))

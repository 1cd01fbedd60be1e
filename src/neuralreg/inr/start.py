"""Where the networks begin: a linear map and, for anatomy that can move far, the fields of a wide search."""

from functools import partial

import numpy as np
import torch

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.dense.agreement import Witness
from neuralreg.fields.dense.features import breadth_mm
from neuralreg.fields.dense.search import searched
from neuralreg.fields.linear.search import Candidate, LinearSearch
from neuralreg.fields.volume import Volume
from neuralreg.preparation.scans import Scale
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import side_by_side

_RIVAL_SHARE = 0.6
_START_SHARE = 0.25
"""Between two people the body's outline can outvote the organs, so the given start gets a hearing at a lower score."""
_STRETCH_PRIOR = 0.99
"""A stretch that is in doubt is kept only if it still helps once the scans may deform."""
_CELLS_PER_BREADTH = (28, 42)
_TRIAL_CELLS_PER_BREADTH = 28
_FEWEST_VOXELS_PER_CELL = 1.5


def linear_starts(
    scans: tuple[ScanTensors, ScanTensors],
    scale: Scale,
    changes: int,
    required_gain: float,
    seed: int,
    report: Reporter,
) -> list[Candidate]:
    """The likely linear maps, best first. That is the identity unless another scores `required_gain` times as much."""
    start, found = LinearSearch(*scans, scale, torch.Generator().manual_seed(seed)).candidates(changes, report)
    best = max(each.score for each in found)
    rivals = sorted((each for each in found[1:] if each.score >= _RIVAL_SHARE * best), key=lambda each: -each.score)
    if best <= required_gain * start.score:
        return [start, *rivals]
    if rivals:
        rivals += [each for each in (found[0], start) if each.score > _START_SHARE * best]
    first, *others = _by_trial(rivals or found[:1], scans, scale, report)
    if first.rigid is None:
        return [first, *others]
    doubted = first._replace(prior=first.prior * _STRETCH_PRIOR)
    better, worse = _by_trial([doubted, first.rigid], scans, scale, report)
    return [better, *others, worse]


def searched_fields(scans: tuple[ScanTensors, ScanTensors], scale: Scale, report: Reporter) -> list[Volume]:
    """The displacements from fixed to moving points and back, each found without the other."""

    def one_way(own: ScanTensors, other: ScanTensors, report: Reporter) -> Volume:
        first, second = (_cell_mm(own, cells, scale) for cells in _CELLS_PER_BREADTH)
        field = searched(own, other, first)
        report(0.4)
        far = field.sample(own.region.points_where_set()[::101]).norm(dim=0).quantile(0.95) > first
        return searched(own, other, second, field) if far else field

    return side_by_side([partial(one_way, *scans), partial(one_way, *scans[::-1])], report)


def _by_trial(
    candidates: list[Candidate], scans: tuple[ScanTensors, ScanTensors], scale: Scale, report: Reporter
) -> list[Candidate]:
    if len(candidates) < 2:
        return candidates
    witness = Witness.of(scans[0], scale.voxel_mm)
    tasks = [partial(_trial, witness, scans, each, scale) for each in candidates]
    return [candidates[index] for index in np.argsort(side_by_side(tasks, report.begin(report.stage, 1, 1)))[::-1]]


def _trial(
    witness: Witness, scans: tuple[ScanTensors, ScanTensors], candidate: Candidate, scale: Scale, _: Reporter
) -> float:
    """How well the scans agree once a quick search has gone on from this map."""
    fixed, moving = scans[0], scans[1].moved(np.linalg.inv(candidate.matrix))
    return witness.overall(moving, searched(fixed, moving, _cell_mm(fixed, _TRIAL_CELLS_PER_BREADTH, scale))) * (
        candidate.prior
    )


def _cell_mm(scan: ScanTensors, cells_per_breadth: int, scale: Scale) -> float:
    return max(breadth_mm(scan.region) / cells_per_breadth, _FEWEST_VOXELS_PER_CELL * scale.voxel_mm)

"""Where the networks begin: a linear map and, for anatomy that can move far, the fields of a wide search."""

from functools import partial

import numpy as np

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.dense.agreement import Witness
from neuralreg.fields.dense.features import breadth_mm
from neuralreg.fields.dense.search import searched
from neuralreg.fields.linear import freedom
from neuralreg.fields.linear.search import Candidate
from neuralreg.fields.volume import Volume, transform_points
from neuralreg.preparation.scans import Scale
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import side_by_side

_RIVAL_SHARE = 0.6
_START_SHARE = 0.25
"""The given start gets a hearing at a lower score: between two people the body's outline can outvote the organs, and in
one person a stretch can stand in for a sliding organ."""
_STRETCH_PRIOR = 0.99
"""A stretch that is in doubt is kept only if it still helps once the scans may deform."""
_CELLS_PER_BREADTH = (28, 42)
_TRIAL_CELLS_PER_BREADTH = 28
_FEWEST_VOXELS_PER_CELL = 1.5


def linear_starts(
    start: Candidate,
    found: list[Candidate],
    scans: tuple[ScanTensors, ScanTensors],
    scale: Scale,
    required_gain: float,
    report: Reporter,
) -> list[Candidate]:
    """The likely linear maps, best first. That is the `start` unless another scores `required_gain` times as much."""
    best = max(each.score for each in found)
    rivals = sorted((each for each in found[1:] if each.score >= _RIVAL_SHARE * best), key=lambda each: -each.score)
    if best <= required_gain * start.score:
        return [start, *rivals]
    if rivals or (found[0].changes > freedom.RIGID and required_gain == 1):
        rivals += [each for each in (found[0], start) if each.score > _START_SHARE * best]
    first, *others = _by_trial(rivals or found[:1], scans, scale, report)
    if first.rigid is None:
        return [first, *others]
    doubted = first._replace(prior=first.prior * _STRETCH_PRIOR)
    better, worse = _by_trial([doubted, first.rigid], scans, scale, report)
    return [better, *others, worse]


def searched_fields(
    scans: tuple[ScanTensors, ScanTensors], scale: Scale, found: np.ndarray, report: Reporter
) -> tuple[list[Volume], float]:
    """The displacements from fixed to moving points and back, each found alone, and the agreement under them.

    `found` is the 4 × 4 map that the linear stage added to the start.
    """

    def one_way(own: ScanTensors, other: ScanTensors, undoing: np.ndarray, report: Reporter) -> tuple[Volume, float]:
        first, second = (_cell_mm(own, cells, scale) for cells in _CELLS_PER_BREADTH)
        field = searched(own, other, first)
        report(0.4)
        far = field.sample(own.region.points_where_set()[::101]).norm(dim=0).quantile(0.95) > first
        field = searched(own, other, second, field) if far else field
        witness = Witness.of(own, scale.voxel_mm)
        return _with_still_parts(field, witness, other, undoing), witness.overall(other, field)

    tasks = [partial(one_way, *scans, np.linalg.inv(found)), partial(one_way, *scans[::-1], found)]
    fields, agreements = zip(*side_by_side(tasks, report), strict=True)
    return list(fields), max(agreements)


def _with_still_parts(field: Volume, witness: Witness, other: ScanTensors, undoing: np.ndarray) -> Volume:
    """A smooth field drags a wall along with the organ that slides past it. Put back what fitted better before."""
    cells, centres = witness.structure, witness.structure.centres().view(-1, 3)
    still = (transform_points(centres.new_tensor(undoing), centres) - centres).T.reshape(3, *cells.grid.shape)
    shares = witness.preference(other, cells.holding(still), field).values
    return cells.holding(field.sample(cells.centres()).lerp(still, shares))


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

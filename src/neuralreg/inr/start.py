"""Where the networks begin: a linear map and, for anatomy that can move far, the fields of a wide search."""

from functools import partial
from typing import NamedTuple

import numpy as np

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.dense.agreement import Witness
from neuralreg.fields.dense.features import breadth_mm
from neuralreg.fields.dense.search import searched
from neuralreg.fields.displacement import reach_of
from neuralreg.fields.linear import freedom
from neuralreg.fields.linear.search import Candidate
from neuralreg.fields.linear.starts import outline_on_outline
from neuralreg.fields.volume import Volume, transform_points
from neuralreg.preparation.profiles import Profile
from neuralreg.preparation.scans import Scale
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import side_by_side

_RIVAL_SHARE = 0.6
_START_SHARE = 0.25
"""The given start gets a hearing at a lower score: between two people the body's outline can outvote the organs, and in
one person a stretch can stand in for a sliding organ."""
_LITTLE_ALIKE_BELOW = 0.08
"""At such scores, as between one person's MR and another's CT, the search may have matched one flank alone."""
_DOUBT_PER_VOLUME = 0.1
"""A stretch that is in doubt must still help once the scans may deform: by this power of its change of volume."""
_CELLS_PER_BREADTH = (28, 42)
_TRIAL_CELLS_PER_BREADTH = 28
_FEWEST_VOXELS_PER_CELL = 1.5


class Searched(NamedTuple):
    fields: list[Volume]
    """The displacements from fixed to moving points and back, each found alone."""
    agreement: float
    is_far: bool
    """Whether a good part of either is longer than a cell of the search."""


def linear_starts(
    start: Candidate,
    found: list[Candidate],
    scans: tuple[ScanTensors, ScanTensors],
    scale: Scale,
    profile: Profile,
    report: Reporter,
) -> list[Candidate]:
    """The likely linear maps, best first. That is the `start` unless another scores clearly more."""
    best = max(each.score for each in found)
    rivals = sorted((each for each in found[1:] if each.score >= _RIVAL_SHARE * best), key=lambda each: -each.score)
    if best <= profile.required_gain * start.score:
        return [start, *rivals]
    if rivals or (profile.uses_grids and found[0].changes > freedom.RIGID):
        rivals += [each for each in (found[0], start) if each.score > _START_SHARE * best]
    if profile.uses_grids and best < _LITTLE_ALIKE_BELOW:
        outline = outline_on_outline(*(scan.region.points_where_set() for scan in scans))
        rivals = [*(rivals or found[:1]), Candidate(outline, 0, freedom.AFFINE, rigid=start)]
    candidates = rivals or found[:1]
    if len(candidates) == 1 and candidates[0].rigid is None:
        return candidates
    witness, trying = Witness.of(scans[0], scale.voxel_mm), report.begin(report.stage, 1, 1)
    scores = side_by_side([partial(_trial, witness, scans, each, scale) for each in candidates], trying)
    first, *others = (candidates[index] for index in np.argsort(scores)[::-1])
    if first.rigid is None:
        return [first, *others]
    is_rigid = _trial(witness, scans, first.rigid, scale, trying) > max(scores)
    return [first.rigid, *others, first] if is_rigid else [first, *others, first.rigid]


def searched_fields(
    scans: tuple[ScanTensors, ScanTensors], scale: Scale, found: np.ndarray, report: Reporter
) -> Searched:
    """`found` is the 4 × 4 map that the linear stage added to the start."""

    def one_way(
        own: ScanTensors, other: ScanTensors, undoing: np.ndarray, report: Reporter
    ) -> tuple[Volume, float, bool]:
        first, second = (_cell_mm(own, cells, scale) for cells in _CELLS_PER_BREADTH)
        field = searched(own, other, first)
        report(0.4)
        far = reach_of(field, own.region) > first
        field = searched(own, other, second, field) if far else field
        return *_with_still_parts(field, Witness.of(own, scale.voxel_mm), other, undoing), far

    tasks = [partial(one_way, *scans, np.linalg.inv(found)), partial(one_way, *scans[::-1], found)]
    fields, agreements, are_far = zip(*side_by_side(tasks, report), strict=True)
    return Searched(list(fields), max(agreements), any(are_far))


def _with_still_parts(field: Volume, witness: Witness, other: ScanTensors, undoing: np.ndarray) -> tuple[Volume, float]:
    """A smooth field drags a wall along with the organ that slides past it. Put back what fitted better before."""
    cells, centres = witness.structure, witness.structure.centres().view(-1, 3)
    still = (transform_points(centres.new_tensor(undoing), centres) - centres).T.reshape(3, *cells.grid.shape)
    shares, agreement = witness.preference(other, cells.holding(still), field)
    return cells.holding(field.sample(cells.centres()).lerp(still, shares.values)), agreement


def _trial(
    witness: Witness, scans: tuple[ScanTensors, ScanTensors], candidate: Candidate, scale: Scale, _: Reporter
) -> float:
    """How well the scans agree once a quick search has gone on from this map."""
    fixed, moving = scans[0], scans[1].moved(np.linalg.inv(candidate.matrix))
    agreement = witness.overall(moving, searched(fixed, moving, _cell_mm(fixed, _TRIAL_CELLS_PER_BREADTH, scale)))
    doubt = 0 if candidate.rigid is None else _DOUBT_PER_VOLUME * abs(np.log(abs(np.linalg.det(candidate.matrix))))
    return float(agreement * candidate.prior * np.exp(-doubt))


def _cell_mm(scan: ScanTensors, cells_per_breadth: int, scale: Scale) -> float:
    return max(breadth_mm(scan.region) / cells_per_breadth, _FEWEST_VOXELS_PER_CELL * scale.voxel_mm)

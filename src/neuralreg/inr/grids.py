"""The grid under each network, which holds the detail, and the two directions' consensus on it."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.dense import features
from neuralreg.fields.dense.agreement import Witness
from neuralreg.fields.dense.detail import Described, with_detail
from neuralreg.fields.displacement import corners_of_cells_with, eased, extended, inverted_from
from neuralreg.fields.volume import Volume
from neuralreg.inr.consensus import displacement_at
from neuralreg.inr.networks import NetworkPair
from neuralreg.inr.recipes import Recipe
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import side_by_side

_NETWORK_CELLS_PER_BREADTH = 48
_LONGEST_CORRECTION_PER_BREADTH = 0.025
_STEPS_BETWEEN_MEETINGS = 5
_EASINGS = 8
_POOR_AGREEMENT, _FAIR_AGREEMENT, _GOOD_AGREEMENT = 0.45, 0.6, 0.75
_STIFF_BLUR_CELLS, _PLAIN_BLUR_CELLS, _SUPPLE_BLUR_CELLS = 1.5, 0.7, 0.55
_INTRICATE_ABOVE = 0.3
"""Of the disagreement that the networks leave, the share that the coarsest grid removes."""


class GridConsensus(NamedTuple):
    field: Volume
    """The displacement from fixed to moving points."""
    uncertainty_mm: Volume


class _Meeting(NamedTuple):
    """Both directions' fields, the fixed-to-moving field halfway between them, and how far apart they are."""

    fields: list[Volume]
    halfway: Volume
    gap_mm: Volume

    @classmethod
    def of(cls, fields: list[Volume], reach_mm: float) -> "_Meeting":
        return cls(fields, *_met(fields[0], fields[1], reach_mm))


def grid_consensus(
    networks: NetworkPair,
    scans: tuple[ScanTensors, ScanTensors],
    voxel_mm: float,
    recipe: Recipe,
    report: Reporter,
    *,
    same_contrast: bool,
) -> GridConsensus:
    """Refine both directions on ever finer grids. Every few steps they meet halfway, as in Eq. 9.

    The uncertainty holds how far apart the networks were, how far the grids were at their last meeting, and whatever
    motion was dropped for want of evidence.
    """
    breadth_mm, axes = features.breadth_mm(scans[0].region), scans[0].region.grid.perpendicular_axes
    reach_mm = _LONGEST_CORRECTION_PER_BREADTH * breadth_mm if recipe.inversion_order else 0
    cell_mm = max(breadth_mm / _NETWORK_CELLS_PER_BREADTH, voxel_mm)
    first = _Meeting.of([_on_lattice(networks, side, scans[side].region, cell_mm, axes) for side in (0, 1)], reach_mm)
    last, witness = first, Witness.of(scans[0], voxel_mm)
    share, agreement = witness.demand_for(scans[1], first.halfway), witness.overall(scans[1], first.halfway)

    if same_contrast and share > 0.5 and recipe.grids:  # two modalities share too little detail
        refined = partial(_refined, scans, reach_mm)
        coarse, *finer = _levels(recipe.grids, breadth_mm, voxel_mm)
        last = refined(first, [coarse], _SUPPLE_BLUR_CELLS, report.begin(report.stage, 0, 0.1))
        gain = (witness.overall(scans[1], last.halfway) - agreement) / (1.001 - agreement)
        if gain > _INTRICATE_ABOVE:
            last = refined(last, finer, _SUPPLE_BLUR_CELLS, report.begin(report.stage, 0.1, 1))
        else:
            # The networks hold nearly all of the motion, and a supple grid would follow noise and what has changed.
            blur_cells = np.interp(
                agreement, [_POOR_AGREEMENT, _FAIR_AGREEMENT], [_STIFF_BLUR_CELLS, _PLAIN_BLUR_CELLS]
            )
            level = finer[-1 if agreement > _GOOD_AGREEMENT else 0]
            last = refined(first, [level], float(blur_cells), report.begin(report.stage, 0.1, 1))

    field = last.halfway
    gaps_mm = [
        first.gap_mm.sample(field.centres()),
        last.gap_mm.values * (last is not first),
        (1 - share) * field.values,
    ]
    field = field.holding(share * field.values)
    for _ in range(_EASINGS):
        field = eased(field)
    return GridConsensus(field, field.holding(torch.cat(gaps_mm).square().sum(0, keepdim=True).sqrt()))


def _refined(
    scans: tuple[ScanTensors, ScanTensors],
    reach_mm: float,
    meeting: _Meeting,
    levels: list[tuple[float, int]],
    blur_cells: float,
    report: Reporter,
) -> _Meeting:
    axes, done, rounds = scans[0].region.grid.perpendicular_axes, 0, sum(own for _, own in levels)
    for cell_mm, own_rounds in levels:
        both = side_by_side(
            [partial(_described, scan, cell_mm, axes) for scan in scans], Reporter(device=report.device)
        )
        for _ in range(own_rounds):
            starts = meeting.halfway, _met(meeting.fields[1], meeting.fields[0], reach_mm)[0]
            steps = _STEPS_BETWEEN_MEETINGS, blur_cells
            tasks = [partial(with_detail, starts[side], both[side], both[1 - side], *steps) for side in (0, 1)]
            fields = side_by_side(tasks, report.begin(report.stage, done / rounds, (done := done + 1) / rounds))
            meeting = _Meeting.of(fields, reach_mm)
    return meeting


def _levels(grids: Sequence[tuple[int, int]], breadth_mm: float, voxel_mm: float) -> list[tuple[float, int]]:
    """Each size of cell with its rounds. The first is a trial, and of the others no two are alike."""
    cells_mm = [breadth_mm / cells if breadth_mm / cells > 1.2 * voxel_mm else voxel_mm for cells, _ in grids]
    levels = [(cell_mm, rounds) for cell_mm, (_, rounds) in zip(cells_mm, grids, strict=True)]
    return levels[:2] + [level for level, coarser in zip(levels[2:], levels[1:], strict=False) if level[0] < coarser[0]]


def _described(scan: ScanTensors, cell_mm: float, axes: np.ndarray, _: Reporter) -> Described:
    return Described.of(scan, cell_mm, axes)


def _on_lattice(networks: NetworkPair, direction: int, region: Volume, cell_mm: float, axes: np.ndarray) -> Volume:
    known = corners_of_cells_with(region, features.lattice(region, cell_mm, axes).grid)
    values = known.scattered(displacement_at(networks, known.points_where_set(), direction).T).values
    return known.holding(extended(values, known.values > 0))


def _met(there: Volume, back: Volume, reach_mm: float) -> tuple[Volume, Volume]:
    """The field halfway between one direction and the other's inverse, and how far apart those two are."""
    difference = inverted_from(back, there, Reporter(), most_steps=6).values - there.values
    gap_mm = difference.square().sum(0, keepdim=True).sqrt()
    return there.holding(there.values + difference * (reach_mm / (gap_mm + 1e-12)).clamp(max=0.5)), there.holding(
        gap_mm
    )

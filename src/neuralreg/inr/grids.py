"""The grid under each network, which holds the detail, and the two directions' consensus on it."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.dense import features
from neuralreg.fields.dense.agreement import Witness
from neuralreg.fields.dense.detail import Described, Manner, balanced, with_detail
from neuralreg.fields.displacement import corners_of_cells_with, eased, extended, inverted_from, reach_of
from neuralreg.fields.volume import Volume
from neuralreg.inr.consensus import displacement_at
from neuralreg.inr.networks import NetworkPair
from neuralreg.inr.recipes import Recipe
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import side_by_side

_NETWORK_CELLS_PER_BREADTH = 48
_LONGEST_CORRECTION_PER_BREADTH = 0.025
_STEPS_BETWEEN_MEETINGS = 5
_LONE_ROUNDS = 2
"""For a fine grid that no coarser one has prepared."""
_EASINGS = 8
_POOR_AGREEMENT, _GOOD_AGREEMENT = 0.48, 0.75
_INTRICATE_ABOVE = 0.3
"""Of the disagreement that the networks leave, the share that the coarsest grid removes."""
_SLIGHT_BELOW_VOXELS = 2.25
"""For the displacement that a twentieth of the region exceeds."""
_MANNER_AT_AGREEMENT = {
    0.45: Manner(blur_cells=3.2, tone_weight=16),  # a cone beam's fine edges are mostly streaks, but its tones hold
    0.5: Manner(blur_cells=1.7),
    0.6: Manner(blur_cells=0.7, rate=1.8, slowing=0.5, directedness=0.8),
}
_TRIAL = Manner(rate=1.8, directedness=0.8, image_blur_cells=0.3)
_INTRICATE = replace(
    _TRIAL, blur_cells=0, damping=0.2, slowing=0.6, window_cells=2, tone_weight=4, shading_per_breadth=0.1
)
"""For two people's folded anatomy, such as the cortex."""
_SLIDING = Manner(blur_cells=0.6, damping=0.1, rate=1.2, slowing=0.6, directedness=0.95, tone_weight=0.4)
"""For one person's organs after a large motion, whose vessels still match one by one."""
_SLIGHT = Manner(blur_cells=1, damping=1, slowing=0.8, tone_weight=10)
"""Where little moved, what is left is mostly noise, and only clear outlines are followed."""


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
    in_hounsfield: bool,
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
    share, agreement = witness.demand_for(scans[1], first.halfway)

    # Two modalities share too little detail, even where their organs are equally bright.
    if same_contrast and (in_hounsfield or agreement > _POOR_AGREEMENT) and share > 0.5 and recipe.grids:
        refined, adding = partial(_refined, scans, reach_mm), report.begin(report.stage, 0.1, 1)
        coarse, *finer = _levels(recipe.grids, breadth_mm, voxel_mm)
        last = refined(first, [coarse], _TRIAL, report.begin(report.stage, 0, 0.1))
        gain = (witness.overall(scans[1], last.halfway) - agreement) / (1.001 - agreement)
        if gain > _INTRICATE_ABOVE:
            last = refined(last, finer, _INTRICATE, adding)
        elif agreement <= _GOOD_AGREEMENT:
            # The networks hold nearly all of the motion, and a supple grid would follow noise and what has changed.
            last = refined(first, [(finer[0][0], coarse[1])], _plain_manner(agreement), adding)
        elif reach_of(first.halfway, scans[0].region) < _SLIGHT_BELOW_VOXELS * voxel_mm:
            last = refined(first, [(finer[-1][0], _LONE_ROUNDS)], _SLIGHT, adding)
        else:
            # Thick slices show more within them than a mean voxel does.
            finest_mm = max(breadth_mm / recipe.grids[-1][0], 0.8 * voxel_mm, scans[0].region.grid.spacing_mm.min())
            last = refined(first, [(1.3 * finer[-1][0], _LONE_ROUNDS), (finest_mm, 1)], _SLIDING, adding)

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


def _plain_manner(agreement: float) -> Manner:
    """The poorer the agreement, the stiffer."""
    each_number = zip(*map(astuple, _MANNER_AT_AGREEMENT.values()), strict=True)
    return Manner(*(float(np.interp(agreement, list(_MANNER_AT_AGREEMENT), each)) for each in each_number))


def _refined(
    scans: tuple[ScanTensors, ScanTensors],
    reach_mm: float,
    meeting: _Meeting,
    levels: list[tuple[float, int]],
    manner: Manner,
    report: Reporter,
) -> _Meeting:
    axes, done, rounds = scans[0].region.grid.perpendicular_axes, 0, sum(own for _, own in levels)
    for cell_mm, own_rounds in levels:
        describing = [partial(_described, scan, cell_mm, axes, manner) for scan in scans]
        own, other = side_by_side(describing, Reporter(device=report.device))
        both = balanced(own, other, meeting.halfway)
        for _ in range(own_rounds):
            starts = meeting.halfway, _met(meeting.fields[1], meeting.fields[0], reach_mm)[0]
            tasks = [
                partial(with_detail, starts[side], both[side], both[1 - side], _STEPS_BETWEEN_MEETINGS)
                for side in (0, 1)
            ]
            fields = side_by_side(tasks, report.begin(report.stage, done / rounds, (done := done + 1) / rounds))
            meeting = _Meeting.of(fields, reach_mm)
    return meeting


def _levels(grids: Sequence[tuple[int, int]], breadth_mm: float, voxel_mm: float) -> list[tuple[float, int]]:
    """Each size of cell with its rounds. The first is a trial, and of the others no two are alike."""
    cells_mm = [breadth_mm / cells if breadth_mm / cells > 1.2 * voxel_mm else voxel_mm for cells, _ in grids]
    levels = [(cell_mm, rounds) for cell_mm, (_, rounds) in zip(cells_mm, grids, strict=True)]
    return levels[:2] + [level for level, coarser in zip(levels[2:], levels[1:], strict=False) if level[0] < coarser[0]]


def _described(scan: ScanTensors, cell_mm: float, axes: np.ndarray, manner: Manner, _: Reporter) -> Described:
    return Described.of(scan, cell_mm, axes, manner)


def _on_lattice(networks: NetworkPair, direction: int, region: Volume, cell_mm: float, axes: np.ndarray) -> Volume:
    known = corners_of_cells_with(region, features.lattice(region, cell_mm, axes).grid)
    values = known.scattered(displacement_at(networks, known.points_where_set(), direction).T).values
    return known.holding(extended(values, known.values > 0))


def _met(there: Volume, back: Volume, reach_mm: float) -> tuple[Volume, Volume]:
    """The field halfway between one direction and the other's inverse, and how far apart those two are."""
    difference = inverted_from([back], there, Reporter(), most_steps=6).values - there.values
    gap_mm = difference.square().sum(0, keepdim=True).sqrt()
    return there.holding(there.values + difference * (reach_mm / (gap_mm + 1e-12)).clamp(max=0.5)), there.holding(
        gap_mm
    )

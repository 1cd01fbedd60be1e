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
_POOR_AGREEMENT, _GOOD_AGREEMENT = 0.5, 0.75
_STIFF_BLUR_CELLS, _SUPPLE_BLUR_CELLS = 1.0, 0.55


class GridConsensus(NamedTuple):
    field: Volume
    """The displacement from fixed to moving points."""
    uncertainty_mm: Volume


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
    cell_mm = max(breadth_mm / _NETWORK_CELLS_PER_BREADTH, voxel_mm)
    fields = [_on_lattice(networks, side, scan.region, cell_mm, axes) for side, scan in enumerate(scans)]
    reach_mm = _LONGEST_CORRECTION_PER_BREADTH * breadth_mm if recipe.inversion_order else 0
    field, network_gap = _met(fields[0], fields[1], reach_mm)
    witness, grid_gap = Witness.of(scans[0], voxel_mm), field.holding(torch.zeros_like(network_gap.values))
    share, agreement = witness.demand_for(scans[1], field), witness.overall(scans[1], field)

    # The less the scans have in common, the more of their detail is no guide. Two modalities share too little of it.
    grids = recipe.grids[: None if agreement > _GOOD_AGREEMENT else 1] if same_contrast and share > 0.5 else ()
    blur_cells = np.interp(agreement, [_POOR_AGREEMENT, _GOOD_AGREEMENT], [_STIFF_BLUR_CELLS, _SUPPLE_BLUR_CELLS])
    levels, silent = _levels(grids, breadth_mm, voxel_mm), Reporter(device=report.device)
    done, rounds = 0, sum(levels.values())
    for cell_mm, own_rounds in levels.items():
        both = side_by_side([partial(_described, scan, cell_mm, axes) for scan in scans], silent)
        for _ in range(own_rounds):
            starts = field, _met(fields[1], fields[0], reach_mm)[0]
            steps = _STEPS_BETWEEN_MEETINGS, float(blur_cells)
            tasks = [partial(with_detail, starts[side], both[side], both[1 - side], *steps) for side in (0, 1)]
            fields = side_by_side(tasks, report.begin(report.stage, done / rounds, (done := done + 1) / rounds))
            field, grid_gap = _met(fields[0], fields[1], reach_mm)

    dropped_mm = (1 - share) * field.values
    gaps_mm = torch.cat([network_gap.sample(field.centres()), grid_gap.values, dropped_mm])
    field = field.holding(share * field.values)
    for _ in range(_EASINGS):
        field = eased(field)
    return GridConsensus(field, field.holding(gaps_mm.square().sum(0, keepdim=True).sqrt()))


def _levels(grids: Sequence[tuple[int, int]], breadth_mm: float, voxel_mm: float) -> dict[float, int]:
    """The rounds for each size of cell."""
    levels: dict[float, int] = {}
    for cells, rounds in grids:
        cell_mm = breadth_mm / cells
        levels.setdefault(cell_mm if cell_mm > 1.2 * voxel_mm else voxel_mm, rounds)
    return levels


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

"""The grid under each network, which holds the detail, and the two directions' consensus on it."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.dense import features
from neuralreg.fields.dense.agreement import Witness
from neuralreg.fields.dense.detail import Described, with_detail
from neuralreg.fields.displacement import corners_of_cells_with, extended, inverted_from
from neuralreg.fields.volume import Volume
from neuralreg.inr.consensus import displacement_at
from neuralreg.inr.networks import NetworkPair
from neuralreg.inr.recipes import Recipe
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import side_by_side

_NETWORK_CELLS_PER_BREADTH = 48
_LONGEST_CORRECTION_PER_BREADTH = 0.025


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
    """Refine both directions on ever finer grids. After each grid they meet halfway, as in Eq. 9.

    The uncertainty gathers how far apart they were each time, and whatever motion was dropped for want of evidence.
    """
    breadth_mm, axes = features.breadth_mm(scans[0].region), scans[0].region.grid.perpendicular_axes
    cell_mm = max(breadth_mm / _NETWORK_CELLS_PER_BREADTH, voxel_mm)
    fields = [_on_lattice(networks, side, scan.region, cell_mm, axes) for side, scan in enumerate(scans)]
    met = partial(_met, reach_mm=_LONGEST_CORRECTION_PER_BREADTH * breadth_mm * bool(recipe.inversion_order))
    field, gap = met(*fields, report=report)
    share = Witness.of(scans[0], voxel_mm).demand_for(scans[1], field)
    levels = _levels(recipe, breadth_mm, voxel_mm, same_contrast) if share > 0.5 else {}
    for done, (cell_mm, steps) in enumerate(levels.items()):
        level = report.begin(report.stage, done / len(levels), (done + 1) / len(levels))
        starts = field, met(*fields[::-1], report=level)[0]
        describe = [partial(_described, scan, cell_mm, axes, same_contrast) for scan in scans]
        both = side_by_side(describe, level)
        tasks = [partial(with_detail, starts[side], both[side], both[1 - side], steps) for side in (0, 1)]
        fields = side_by_side(tasks, level)
        field, own_gap = met(*fields, report=report.begin(report.stage, *[(done + 1) / len(levels)] * 2))
        gap = field.holding(torch.hypot(own_gap.values, gap.sample(field.centres())))
    dropped_mm = (1 - share) * field.values.square().sum(0, keepdim=True).sqrt()
    return GridConsensus(field.holding(share * field.values), field.holding(torch.hypot(gap.values, dropped_mm)))


def _levels(recipe: Recipe, breadth_mm: float, voxel_mm: float, same_contrast: bool) -> dict[float, int]:
    """The steps for each size of cell. Two modalities share no fine detail, so they get only the first."""
    levels: dict[float, int] = {}
    for cells, steps in recipe.grids if same_contrast else recipe.grids[:1]:
        cell_mm = breadth_mm / cells
        levels.setdefault(cell_mm if cell_mm > 1.2 * voxel_mm else voxel_mm, steps)
    return levels


def _described(scan: ScanTensors, cell_mm: float, axes: np.ndarray, same_contrast: bool, _: Reporter) -> Described:
    return Described.of(scan, cell_mm, axes, same_contrast=same_contrast)


def _on_lattice(networks: NetworkPair, direction: int, region: Volume, cell_mm: float, axes: np.ndarray) -> Volume:
    known = corners_of_cells_with(region, features.lattice(region, cell_mm, axes).grid)
    values = known.scattered(displacement_at(networks, known.points_where_set(), direction).T).values
    return known.holding(extended(values, known.values > 0))


def _met(there: Volume, back: Volume, reach_mm: float, report: Reporter) -> tuple[Volume, Volume]:
    """The field halfway between one direction and the other's inverse, and how far apart those two are."""
    difference = inverted_from(back, there, report, most_steps=6).values - there.values
    gap_mm = difference.square().sum(0, keepdim=True).sqrt()
    return there.holding(there.values + difference * (reach_mm / (gap_mm + 1e-12)).clamp(max=0.5)), there.holding(
        gap_mm
    )

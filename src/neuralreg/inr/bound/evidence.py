"""What can be known about a fit's error around each point, without a landmark.

Lengths are logarithms, in `unit_mm`, and windows are shares of the region, so no number depends on the scan's size.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.dense import features
from neuralreg.fields.displacement import corners_of_cells_with, jacobian_determinants
from neuralreg.fields.similarity import INTENSITY_LIMIT
from neuralreg.fields.volume import Volume, transform_points
from neuralreg.inr.engine import PartEstimate
from neuralreg.settings import Similarity

_CELLS_PER_BREADTH = 44
_FEWEST_VOXELS_PER_CELL = 1.5
_ROUGHNESS_CELLS = (1.2, 3, 6)
_CONTEXT_CELLS = 3
_MOST_POINTS = 200_000
_TONES = 16
_LOG_FLOOR = 0.1


@dataclass(frozen=True)
class Evidence:
    cells: Volume
    """A mask on a coarse lattice, of the cells that are needed to interpolate anywhere in the estimated region."""
    rows: Tensor
    """(cell, input): each measure in the cell, its mean nearby, and the kind of fit."""
    unit_mm: float
    """In the moving image."""


@torch.no_grad()
def evidence_of(estimate: PartEstimate) -> Evidence:
    fit, region, scale = estimate.fit, estimate.estimated, estimate.fit.scale
    breadth_mm, least_mm = features.breadth_mm(fit.fixed.region), _FEWEST_VOXELS_PER_CELL * scale.voxel_mm
    lattice = features.lattice(region, max(breadth_mm / _CELLS_PER_BREADTH, least_mm), region.grid.perpendicular_axes)
    # Voxels finer than the region's resolution earn only part of the credit.
    unit_mm = (scale.voxel_mm * scale.resolution_mm) ** 0.5
    centres, cell_mm = lattice.centres(), float(lattice.grid.spacing_mm[0])
    field = lattice.holding(estimate.field.sample(centres))
    inside, of_images = _image_measures(estimate, lattice)
    lengths_mm = torch.cat([estimate.uncertainty_mm.sample(centres), _roughness_mm(field, inside)])
    measures = torch.cat([(lengths_mm / unit_mm + _LOG_FLOOR).log(), _strains(field), of_images])

    cells = corners_of_cells_with(region, lattice.grid)
    nearby = lattice.holding(measures).local_mean(inside + 1e-4, _CONTEXT_CELLS * cell_mm)
    kind = measures.new_tensor([fit.grids is not None, fit.state.similarity is Similarity.NCC])
    own = torch.cat([cells.gathered(measures), cells.gathered(nearby)]).T
    stretch = abs(np.linalg.det(fit.state.linear)) ** (1 / 3)
    return Evidence(cells, torch.cat([own, kind.expand(len(own), -1)], 1), float(stretch * unit_mm))


def wrinkles(rows: Tensor) -> Tensor:
    """From rows of evidence, the field's distance (n,) from itself smoothed by the middle width. In units, over 0."""
    return rows[:, 3].exp()


def _image_measures(estimate: PartEstimate, lattice: Volume) -> tuple[Tensor, Tensor]:
    """The share of each cell that is estimated, and how the two scans compare around it."""
    fit, region = estimate.fit, estimate.estimated
    stride = len(region.points_where_set()) // _MOST_POINTS | 1
    points = region.points_where_set()[::stride]
    mapped = estimate.field.displace(points)
    first, second = fit.contrasts[0].sample(points)[0], fit.contrasts[1].sample(mapped)[0]
    own_tone, other_tone = fit.fixed.intensity.sample(points)[0], fit.moving.intensity.sample(mapped)[0]
    terms = [
        torch.ones_like(first),
        first * second,
        first.square(),
        second.square(),
        _unexplained(own_tone, other_tone),
        _unexplained(other_tone, own_tone),
        fit.moving.region.sample_nearest(mapped)[0],
    ]
    i, j, k = transform_points(points.new_tensor(lattice.grid.world_to_index), points).round().long().T
    depth, height, width = lattice.grid.shape
    places = ((k * height + j) * width + i).clamp(0, depth * height * width - 1)
    sums = points.new_zeros(len(terms), depth * height * width).index_add_(1, places, torch.stack(terms))
    per_cell = lattice.grid.spacing_mm.prod() / region.grid.spacing_mm.prod() / stride
    sums = lattice.holding(sums.view(-1, depth, height, width) / per_cell).blurred(lattice.grid.spacing_mm[0]).values
    product, own_power, other_power, own_misfit, other_misfit, in_region = sums[1:] / (sums[0] + 1e-4)
    own_power, other_power = own_power + 0.01, other_power + 0.01
    measures = [
        product.abs() * (own_power * other_power).rsqrt(),  # both a mismatch and a lack of any structure lower this
        own_power.log(),
        (own_power / other_power).log().abs(),
        (own_misfit.abs() + other_misfit.abs() + 0.05).log(),
        in_region,
        sums[0].clamp(max=1),
    ]
    return sums[:1].clamp(max=1), torch.stack(measures)


def _unexplained(tones: Tensor, by: Tensor) -> Tensor:
    """How far each tone is from the usual one of all points that look alike in the other scan."""
    bins = ((by / (4 * INTENSITY_LIMIT) + 0.5) * _TONES).long().clamp(0, _TONES - 1)
    sums, counts = (tones.new_zeros(_TONES).index_add_(0, bins, each) for each in (tones, torch.ones_like(tones)))
    return tones - (sums / (counts + 1))[bins]


def _roughness_mm(field: Volume, inside: Tensor) -> Tensor:
    """How far the field is from its mean, and from itself smoothed by several widths. Tissue moves smoothly."""
    weights = inside + 1e-4
    rests = [field.values - (field.values * weights).sum((1, 2, 3), keepdim=True) / weights.sum()]
    for cells in _ROUGHNESS_CELLS:
        rest = field.values
        for _ in range(2):  # one pass alone would take a steady slope for roughness at the region's edge
            rest = rest - field.holding(rest).local_mean(weights, cells * field.grid.spacing_mm[0])
        rests.append(rest)
    return torch.stack(rests).square().sum(1).sqrt()


def _strains(field: Volume) -> Tensor:
    """The field's steepness, and its change of volume."""
    slopes = features.slopes(field.values) / field.grid.spacing_mm[0]
    change = torch.nn.functional.pad(jacobian_determinants(field).clamp(0.1, 10).log().abs(), [0, 1] * 3)
    return (torch.stack([slopes.square().sum((0, 1)).sqrt(), change]) + 0.03).log()

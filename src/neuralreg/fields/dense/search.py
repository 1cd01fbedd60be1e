"""Large motion, found by trying every displacement in a window at each of a few thousand places.

Neighbours are brought to agree by the coupled convex steps of Heinrich et al. (2014).
"""

import itertools
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d, interpolate, pad

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.dense import features
from neuralreg.fields.displacement import composed
from neuralreg.fields.volume import Volume

_REACH = 3
"""The window's half width, in cells. A place is 2 × 2 × 2 cells."""
_BLOCK = 4
"""One matrix product serves a cube of this many places along each edge."""
_UNSEEN_COST = 0.7
"""What it costs to leave the other scan, as a share of a chance match's cost."""
_COUPLINGS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1)


def searched(own: ScanTensors, other: ScanTensors, cell_mm: float, start: Volume | None = None) -> Volume:
    """A smooth displacement field from one scan's points to the other's, within a few cells of the field `start`."""
    field = _cheapest_field(*_costs_around(own, other, cell_mm, start))
    return field if start is None else composed(field, start)


def _cheapest_field(costs: Tensor, places: Volume) -> Volume:
    return places.holding(features.in_mm(places.holding(_agreed(costs, places) / 2)))


def _costs_around(own: ScanTensors, other: ScanTensors, cell_mm: float, start: Volume | None) -> tuple[Tensor, Volume]:
    """The costs [displacement, k, j, i], and how much each place counts."""
    cells = features.lattice(own.region, cell_mm, own.region.grid.perpendicular_axes, _REACH)
    cells = Volume(cells.values, replace(cells.grid, size=tuple(length + length % 2 for length in cells.grid.size)))
    weights = features.weights(own, cells)
    places = Volume(avg_pool3d(weights, 2), cells.grid.with_size(np.array(cells.grid.size) // 2))
    costs = places.holding(_costs(*_factors(own, other, cells, weights, start), places.values[0] > 0.05))
    return costs.blurred(1.5 * cell_mm).values, places


def _factors(
    own: ScanTensors, other: ScanTensors, cells: Volume, weights: Tensor, start: Volume | None
) -> tuple[Tensor, Tensor]:
    """Channels of both scans whose products sum to the squared distance between their features, less a constant."""
    halves = Volume(cells.values, cells.grid.with_size(2 * np.array(cells.grid.size)))
    centres, half_centres = cells.centres(), halves.centres()
    first = avg_pool3d(features.self_similarity(features.intensities(own, halves, half_centres)), 2)
    if start is not None:
        shift = start.sample(centres)
        centres = centres + shift.movedim(0, -1)
        half_centres = half_centres + interpolate(shift[None], scale_factor=2, mode="trilinear")[0].movedim(0, -1)
    second = avg_pool3d(features.self_similarity(features.intensities(other, halves, half_centres)), 2)

    shares = weights / weights.sum()
    mean = (second * shares).sum((1, 2, 3), keepdim=True)
    first, second = first - mean, second - mean
    first_power, second_power = (each.square().sum(0, keepdim=True) for each in (first, second))
    usual, ones = (second_power * shares).sum() + 1e-6, torch.ones_like(weights)
    return (
        torch.cat([-2 * first, first_power - _UNSEEN_COST * (first_power + usual), ones]) * (weights / (16 * usual)),
        torch.cat([second, ones, second_power]) * other.usable.sample_nearest(centres),
    )


def _costs(first: Tensor, second: Tensor, wanted: Tensor) -> Tensor:
    """[displacement, k, j, i] for each place, and 0 in the blocks that hold no `wanted` place."""
    spare = [-length % (2 * _BLOCK) for length in first.shape[:0:-1]]
    own = _cubes(pad(first, [width for more in spare for width in (0, more)]), 2).flatten(3)
    others = _cubes(pad(second, [width for more in spare for width in (_REACH, _REACH + more)]), 1)
    window, span = 2 * _REACH + 1, 2 * (_BLOCK + _REACH) - 1
    along_window = np.array([span**2, span, 1])
    along_block = np.array([_BLOCK**2, _BLOCK, 1]) * span**3 + 2 * along_window
    costs, is_wanted = first.new_zeros(*own.shape[:3], window, window, window), wanted.cpu().numpy()
    for corner in itertools.product(*(range(0, length, _BLOCK) for length in own.shape[:3])):
        block = tuple(slice(low, low + _BLOCK) for low in corner)
        if is_wanted[block].any():
            near = others[tuple(slice(2 * low, 2 * low + span) for low in corner)]
            products = own[block].flatten(0, 2) @ near.reshape(span**3, -1).T
            costs[block] = products.as_strided([_BLOCK] * 3 + [window] * 3, [*along_block, *along_window])
    return costs[tuple(map(slice, wanted.shape))].flatten(3).movedim(-1, 0).contiguous()


def _cubes(values: Tensor, stride: int) -> Tensor:
    """[channel, k, j, i] as [k, j, i, 2, 2, 2, channel]: the values of each cube of cells, not yet copied."""
    cells = values.movedim(0, -1).contiguous()
    return cells.unfold(0, 2, stride).unfold(1, 2, stride).unfold(2, 2, stride).movedim(3, -1)


def _choices(costs: Tensor) -> Tensor:
    """The displacements (n, 3) in cells, in the order of the costs."""
    along = torch.arange(-_REACH, _REACH + 1).to(costs)
    return torch.cartesian_prod(along, along, along).flip(1)


def _agreed(costs: Tensor, places: Volume) -> Tensor:
    """Displacements [3, k, j, i] in cells. Each place picks its cheapest, ever nearer to its neighbours' picks."""
    choices, active = _choices(costs), places.holding((places.values > 0.02).float())
    costs, steps = active.gathered(costs).T.contiguous(), costs.new_zeros(3, *places.grid.shape)
    squares = choices.square().sum(1)
    for coupling in _COUPLINGS:
        totals = torch.addmm(costs, active.gathered(steps).T, choices.T, alpha=-2 * coupling).add_(coupling * squares)
        picks = torch.where(active.values > 0, active.scattered(choices[totals.min(1).indices].T).values, steps)
        steps = places.holding(picks).local_mean(places.values + 0.01, places.grid.spacing_mm[0])
    return steps

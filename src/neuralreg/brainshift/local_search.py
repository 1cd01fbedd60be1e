"""The search for parts of a sweep that have moved further than the decoder looks."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import conv3d, pad

from neuralreg.brainshift.generator import CELL_STRIDE, FEATURE_STRIDE, FEATURES, curvature_of, in_cells
from neuralreg.brainshift.local_prior import MOVE_WIDTH_MM, LocalPrior, along_axes

REACH_MM = 12
_STEPS = REACH_MM // FEATURE_STRIDE
_WINDOW = 2 * _STEPS + 1
_BLOCK_CELLS = 4
_EVIDENCE = 6.0
"""A cell's mean product of features, times this, is a log likelihood."""
_STIFF_BLURS_MM, _BLURS_MM = (2.2, 1.8, 1.8, 1.5, 1.5), (1.8, 1.8, 1.5, 1.5, 1.3, 1.3, 1.3, 1.3)
_CURVATURE_SHARE = 0.8
"""Scores peak less sharply than features match themselves. With half of this, the descent oscillates."""
_PROPOSALS = 3
_LEAST_MOVE_MM, _MOST_MOVE_MM = 1.0, 13.0
_MARGIN = 15.0
"""What a move must gain to be made, since the best of many gains something by chance."""
_HAND_MADE_WEIGHT = 0.6


class Search(NamedTuple):
    coefficients: Tensor
    """Of the most probable shift."""
    rivals_mm: Tensor
    """(rival, 3, cells...): every shift that was reached. The first began without a local move."""
    excess_costs: Tensor
    """(rival,): by how much each is less probable than the best, as a logarithm."""


def search_shift(us: Tensor, mr: Tensor, prior: LocalPrior) -> Search:
    """Find a broad shift, and try on top of it the local moves that parts of the sweep ask for.

    Both sets of features are high-passed, and the MR's reach `REACH_MM` further on each side.
    """
    matches = _Matches(us, mr)
    stiff = LocalPrior(prior.shape, us.device, stiff=True)
    broad = prior.holding(matches.descend(stiff.zeros(), stiff, _STIFF_BLURS_MM)[0])
    moves = [move[:, None] * prior.bump_at(cell) for cell, move in matches.proposals(prior.field(broad))]
    tried, costs = matches.descend(torch.cat([broad, broad + torch.stack(moves)]), prior, _BLURS_MM)
    costs[1:] += _MARGIN
    return Search(tried[costs.argmin(), None], prior.field(tried), costs - costs.min())


class _Matches:
    """How well each cell of a sweep matches the MR at each displacement within reach."""

    def __init__(self, us: Tensor, mr: Tensor) -> None:
        inside = us.any(1, keepdim=True).float()
        self._inside = in_cells(inside)[0, 0] > 0.1
        weights = torch.where(torch.arange(us.shape[1], device=us.device) < FEATURES, 1, _HAND_MADE_WEIGHT)
        weights = _EVIDENCE * weights.view(-1, 1, 1, 1)
        self._scores = _window_products(weights * us[0], mr[0], self._inside)
        self._precision = _CURVATURE_SHARE * curvature_of(weights.sqrt() * us, inside)
        self._offsets_mm = FEATURE_STRIDE * (torch.arange(_WINDOW).to(us) - _STEPS)

    def descend(self, coefficients: Tensor, prior: LocalPrior, blurs_mm: Sequence[float]) -> tuple[Tensor, Tensor]:
        """Improve each start while the scores grow sharper. Returns the coefficients and their costs."""
        for blur_mm in blurs_mm:
            sharpness = _BLURS_MM[-1] / blur_mm
            slope = self._on_cells(self._score_and_slope(prior.field(coefficients), blur_mm)[1])
            coefficients = prior.improved(coefficients, sharpness * self._precision, slope / sharpness)
        scores, _ = self._score_and_slope(prior.field(coefficients), _BLURS_MM[-1])
        return coefficients, prior.cost(coefficients) - scores.sum(0)

    def proposals(self, shift_mm: Tensor) -> list[tuple[list[int], Tensor]]:
        """The cells (k, j, i) whose neighbourhoods gain most by leaving `shift_mm`, each with its move in mm."""
        steps_mm = self._offsets_mm[1:-1]
        moves = torch.cartesian_prod(steps_mm, steps_mm, steps_mm).flip(1)
        allowed = (moves.norm(dim=1) > _LEAST_MOVE_MM) & (moves.norm(dim=1) < _MOST_MOVE_MM)
        # Where a bump has the share g of its height, a cell gains about a g + b g² + c g³. Each power of a Gaussian
        # is a narrower one, so three blurs give the gain of every move of a bump at every place.
        powers = torch.arange(1.0, 4)
        known = torch.stack([self._gains(shift_mm, power / 3 * steps_mm)[allowed] for power in powers.tolist()])
        terms = torch.tensordot((powers[:, None] / 3).pow(powers).inverse().to(known), known, 1)
        gains = torch.stack([_summed(term, MOVE_WIDTH_MM / power**0.5) for power, term in enumerate(terms, 1)]).sum(0)
        gain, chosen = gains.flatten(1).max(0)
        moves = moves[allowed][chosen]
        cells = torch.cartesian_prod(*(torch.arange(length).to(gain) for length in gains.shape[1:]))
        found = []
        for _ in range(_PROPOSALS):
            best = gain.argmax()
            found.append((cells[best].long().tolist(), moves[best]))
            is_alike = ((cells - cells[best]).norm(dim=1) < 4) & ((moves - moves[best]).norm(dim=1) < 5)
            gain = gain.masked_fill(is_alike, -torch.inf)
        return found

    def _gains(self, shift_mm: Tensor, steps_mm: Tensor) -> Tensor:
        """(move, cells...): what each cell gains by a move from `shift_mm` of one of the `steps_mm` along each axis."""
        i, j, k = self._weights(shift_mm[0][:, self._inside, None] + steps_mm, 1.5)[..., 0]
        planes = (k @ self._scores.flatten(2)).unflatten(2, (_WINDOW, _WINDOW))
        scores = (j[:, None] @ (planes.flatten(1, 2) @ i.mT).unflatten(1, planes.shape[1:3])).flatten(1)
        return self._on_cells((scores - scores[:, scores.shape[1] // 2, None])[:, None])[0]

    def _score_and_slope(self, shifts_mm: Tensor, blur_mm: float) -> tuple[Tensor, Tensor]:
        """The blurred score (cell, batch) at each of the `shifts_mm`, and its gradient (cell, batch, 3)."""
        i, j, k = self._weights(shifts_mm[:, :, self._inside].permute(1, 2, 0), blur_mm).mT
        planes = (k.flatten(1, 2) @ self._scores.flatten(2)).view(*k.shape[:3], _WINDOW, _WINDOW)
        sums = j[:, :, None] @ planes @ i[:, :, None].mT
        return sums[..., 0, 0, 0], torch.stack([sums[..., 0, 0, 1], sums[..., 0, 1, 0], sums[..., 1, 0, 0]], -1)

    def _weights(self, places_mm: Tensor, blur_mm: float) -> Tensor:
        """(..., offset, 2): a Gaussian around each of the `places_mm`, and its derivative."""
        distances = (self._offsets_mm - places_mm[..., None]) / blur_mm
        weights = (
            torch.exp(-0.5 * distances.square().clamp(max=30)) * FEATURE_STRIDE / (blur_mm * (2 * torch.pi) ** 0.5)
        )
        return torch.stack([weights, weights * distances / blur_mm], -1)

    def _on_cells(self, values: Tensor) -> Tensor:
        """Spread (cell, batch, channel) onto (batch, channel, cells...), with 0 outside the sweep."""
        spread = values.new_zeros(*values.shape[1:], *self._inside.shape)
        spread[:, :, self._inside] = values.movedim(0, -1)
        return spread


def _summed(values: Tensor, radius_mm: float) -> Tensor:
    """Sum [channel, cells...] under a Gaussian of height 1 around every cell."""
    matrices = []
    for length in values.shape[1:]:
        places_mm = CELL_STRIDE * torch.arange(length).to(values)
        distances = (places_mm[:, None] - places_mm) / radius_mm
        matrices.append(torch.exp(-0.5 * distances.square()) * (distances.abs() < 4))
    return along_axes(values[None], matrices)[0]


def _window_products(us: Tensor, mr: Tensor, inside: Tensor) -> Tensor:
    """(cell inside, k, j, i): the mean product of a cell's eight features with the MR's, at each offset.

    The cells of a block are the filters of one convolution, which is many times faster than an offset at a time.
    """
    side, spare = 2 * _BLOCK_CELLS, [0, 2 * _BLOCK_CELLS] * 3
    us, mr = pad(us, spare) / 8, pad(mr, spare)
    numbers = pad(inside.flatten().cumsum(0).view_as(inside) * inside, [0, _BLOCK_CELLS] * 3) - 1
    products = us.new_empty(int(inside.sum()), _WINDOW, _WINDOW, _WINDOW)
    for corner in itertools.product(*(range(0, length, _BLOCK_CELLS) for length in inside.shape)):
        own = numbers[tuple(slice(each, each + _BLOCK_CELLS) for each in corner)]
        if (own < 0).all():
            continue
        block = us[:, *(slice(2 * each, 2 * each + side) for each in corner)]
        around = mr[:, *(slice(2 * each, 2 * each + side + 2 * _STEPS) for each in corner)]
        filters = block.unfold(1, 2, 2).unfold(2, 2, 2).unfold(3, 2, 2).movedim(0, 3).flatten(0, 2)
        windows = conv3d(around[None], filters)[0].unfold(1, _WINDOW, 2).unfold(2, _WINDOW, 2).unfold(3, _WINDOW, 2)
        k, j, i = (own >= 0).nonzero().T
        products[own[k, j, i]] = windows.unflatten(0, own.shape)[k, j, i, k, j, i]
    return products

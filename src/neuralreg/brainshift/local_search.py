"""The search for parts of a sweep that have moved further than the decoder looks."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import conv3d, pad

from neuralreg.brainshift.generator import CELL_STRIDE, FEATURE_STRIDE, FEATURES, curvature_of, in_cells
from neuralreg.brainshift.shift_model import Shift, ShiftModel

REACH_MM = 12
_STEPS = REACH_MM // FEATURE_STRIDE
_WINDOW = 2 * _STEPS + 1
_BLOCK_CELLS = 4
_EVIDENCE = 6.0
"""A cell's mean product of features, times this, is a log likelihood."""
_BROAD_BLURS_MM, _BLURS_MM = (2.2, 1.8, 1.5, 1.3), (2.0, 1.9, 1.8, 1.7, 1.6, 1.5, 1.4, 1.3, 1.3, 1.3)
_CURVATURE_SHARE = 0.8
"""Scores peak less sharply than features match themselves. With half of this, the descent oscillates."""
_PROPOSALS = 8
_PROPOSAL_WIDTH_MM = 10.0
_LEAST_MOVE_MM, _MOST_MOVE_MM = 1.0, 13.0
_HAND_MADE_WEIGHT = 0.6


def search_shift(us: Tensor, mr: Tensor, model: ShiftModel) -> tuple[Shift, Tensor]:
    """Find a broad shift, and try on top of it the local moves that parts of the sweep ask for.

    Both sets of features are high-passed, and the MR's reach `REACH_MM` further on each side. Returns every shift that
    was reached, of which the first has no move, and their negative log probabilities.
    """
    matches = _Matches(us, mr, model)
    still, _ = matches.descend(model.still(), _BROAD_BLURS_MM)
    moves = torch.cat([still.move, matches.proposals(model.field(still))])
    found, costs = matches.descend(Shift(still.broad.expand(len(moves), -1, -1), moves), _BLURS_MM)
    found.move[:, 3:6] += FEATURE_STRIDE / 2  # a cell's eight features lie this far beyond it on average
    return found, costs


def cell_scores(us: Tensor, mr: Tensor) -> Tensor:
    """Each cell's log likelihood, as in `search_shift`, for high-passed features that lie on the same voxels."""
    return in_cells((_channel_weights(us) * us * mr).sum(1, keepdim=True))[0, 0]


def _channel_weights(features: Tensor) -> Tensor:
    is_learned = torch.arange(features.shape[1], device=features.device) < FEATURES
    return _EVIDENCE * torch.where(is_learned, 1, _HAND_MADE_WEIGHT).view(-1, 1, 1, 1)


class _Matches:
    """How well each cell of a sweep matches the MR at each displacement within reach."""

    def __init__(self, us: Tensor, mr: Tensor, model: ShiftModel) -> None:
        self._model, self._inside = model, model.inside
        self._scores = _window_products(_channel_weights(us) * us[0], mr[0], self._inside)
        curvature = curvature_of(_channel_weights(us).sqrt() * us, us.any(1, keepdim=True).float())
        self._precision = model.precision(_CURVATURE_SHARE * curvature[0][:, :, self._inside].movedim(-1, 0))
        self._offsets_mm = FEATURE_STRIDE * (torch.arange(_WINDOW).to(us) - _STEPS)

    def descend(self, shift: Shift, blurs_mm: Sequence[float]) -> tuple[Shift, Tensor]:
        """Improve each start while the scores grow sharper. Returns the shifts and their costs."""
        model, earlier = self._model, shift
        for blur_mm in blurs_mm:
            slope = self._score_and_slope(model.displacements(shift), blur_mm)[1]
            pull = slope.transpose(0, 1) * (blur_mm / _BLURS_MM[-1]) ** 2  # a blurred peak is flatter
            shift, earlier = model.improved(shift, self._precision, pull, earlier), shift
        scores, _ = self._score_and_slope(model.displacements(shift), _BLURS_MM[-1])
        return shift, model.cost(shift) - scores.sum(0)

    def proposals(self, shift_mm: Tensor) -> Tensor:
        """The moves, as in a `Shift`, by which some neighbourhood gains most over `shift_mm` (1, 3, cells...)."""
        steps_mm = self._offsets_mm[1:-1]
        moves = torch.cartesian_prod(steps_mm, steps_mm, steps_mm).flip(1)
        allowed = (moves.norm(dim=1) > _LEAST_MOVE_MM) & (moves.norm(dim=1) < _MOST_MOVE_MM)
        # Where a bump has the share g of its height, a cell gains about a g + b g² + c g³. Each power of a Gaussian
        # is a narrower one, so three blurs give the gain of every move of a bump at every place.
        powers = torch.arange(1.0, 4)
        known = torch.stack([self._gains(shift_mm, power / 3 * steps_mm)[allowed] for power in powers.tolist()])
        terms = torch.tensordot((powers[:, None] / 3).pow(powers).inverse().to(known), known, 1)
        widths_mm = _PROPOSAL_WIDTH_MM / powers.sqrt()
        gains = torch.stack(list(map(_summed, terms, widths_mm.tolist()))).sum(0)
        gain, chosen = gains.flatten(1).max(0)
        moves = moves[allowed][chosen]
        cells = torch.cartesian_prod(*(torch.arange(length).to(gain) for length in gains.shape[1:]))
        found = []
        for _ in range(_PROPOSALS):
            best = gain.argmax()
            found.append(torch.cat([moves[best], CELL_STRIDE * cells[best].flip(0), gain.new_zeros(1)]))
            is_alike = ((cells - cells[best]).norm(dim=1) < 4) & ((moves - moves[best]).norm(dim=1) < 5)
            gain = gain.masked_fill(is_alike, -torch.inf)
        return torch.stack(found)

    def _gains(self, shift_mm: Tensor, steps_mm: Tensor) -> Tensor:
        """(move, cells...): what each cell gains by a move from `shift_mm` of one of the `steps_mm` along each axis."""
        i, j, k = self._weights(shift_mm[0][:, self._inside][..., None] + steps_mm, 1.5)[..., 0]
        planes = (k @ self._scores.flatten(2)).unflatten(2, (_WINDOW, _WINDOW))
        scores = (j[:, None] @ (planes.flatten(1, 2) @ i.mT).unflatten(1, planes.shape[1:3])).flatten(1)
        return self._on_cells((scores - scores[:, scores.shape[1] // 2, None])[:, None])[0]

    def _score_and_slope(self, shifts_mm: Tensor, blur_mm: float) -> tuple[Tensor, Tensor]:
        """The blurred score (cell, batch) at each of the `shifts_mm`, and its gradient (cell, batch, 3)."""
        i, j, k = self._weights(shifts_mm.permute(2, 1, 0), blur_mm).mT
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
    k, j, i = matrices
    return (k @ (j @ values @ i).flatten(2)).view_as(values)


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

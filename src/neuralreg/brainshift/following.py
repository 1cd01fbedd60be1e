"""Following the shift that a rigid pose leaves: first by a wide search, and then by the decoder."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuralreg.brainshift.features import Features
from neuralreg.brainshift.generator import CELL_STRIDE, FEATURE_STRIDE, Decoder, in_cells
from neuralreg.brainshift.local_prior import LocalPrior
from neuralreg.brainshift.local_search import REACH_MM, Search, search_shift
from neuralreg.fields.volume import Volume

_PASSES = 2
_REWEIGHTINGS = 3
_RIVAL_TEMPERATURE = 5.0
"""Neighbouring cells share their errors, so costs overstate the odds between two shifts by about this factor."""
_DOUBT_OF_A_MOVE = 0.35
"""The least share of the shift without a local move: on simulated sweeps, some that gained much were wrong."""
_BROAD_MM = 16.0
_LOCAL_SHARE = 0.35
"""The part of a local move that tends to be missed, since the prior holds it back."""


class Followed(NamedTuple):
    shift_mm: Volume
    """LPS displacements on the cells."""
    uncertainty_mm: Volume
    seen: Features
    """The shifted MR's features on the sweep's voxels, as the decoder last saw them."""


def follow_shift(us: Features, mr: Features, encode: Callable[[Volume], Features], decoder: Decoder) -> Followed:
    """Find the shift from `us` to `mr`. `encode` gives the MR's features anew after a shift, in LPS mm on the cells."""
    grid, centres = us.both.grid, us.both.centres()
    cells = us.both.strided(in_cells(us.mask.values[None])[0], CELL_STRIDE // FEATURE_STRIDE)
    to_lps = centres.new_tensor(grid.direction)

    def in_lps(fields_mm: Tensor) -> Volume:
        return cells.holding(torch.tensordot(to_lps, fields_mm[0], 1))

    prior = LocalPrior(cells.grid.shape, centres.device)
    around = Volume(us.both.values[:0], grid.padded(np.full(3, REACH_MM // FEATURE_STRIDE)))
    search = search_shift(us.detail.values[None], mr.at(around.grid, around.centres()).detail.values[None], prior)
    coefficients = search.coefficients
    # Strain changes features, so the shifted MR is encoded anew.
    encoded = encode(in_lps(prior.field(coefficients)))
    for _ in range(_PASSES):
        seen = encoded.at(grid, in_lps(prior.field(coefficients - search.coefficients)).displace(centres))
        evidence, start = decoder.evidence(us.learned, seen.learned, (us.hand_made, seen.hand_made)), coefficients
        for _ in range(_REWEIGHTINGS):
            pull = evidence.pull - (evidence.precision * prior.field(coefficients - start)[:, None]).sum(2)
            coefficients = prior.improved(coefficients, evidence.precision, pull)
    shift_mm = in_lps(prior.field(coefficients))

    variance = 3 * (decoder.prior(evidence.precision[0], evidence.pull[0])[1] * evidence.excess_variance[0] + 0.01)
    local_mm = shift_mm.values - shift_mm.local_mean(cells.values + 1e-5, _BROAD_MM)
    variance = variance + _LOCAL_SHARE**2 * local_mm.square().sum(0) + _rivalry(search, prior)
    return Followed(shift_mm, cells.holding(variance.sqrt()), seen)


def _rivalry(search: Search, prior: LocalPrior) -> Tensor:
    """In each cell, the most that one of the search's other shifts adds to the expected error, squared."""
    shares = torch.sigmoid(-search.excess_costs / _RIVAL_TEMPERATURE).view(-1, 1, 1, 1)
    shares[0].clamp_(min=_DOUBT_OF_A_MOVE)
    return (shares * (search.rivals_mm - prior.field(search.coefficients)).norm(dim=1)).amax(0).square()

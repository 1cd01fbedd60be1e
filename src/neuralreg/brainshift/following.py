"""Following the shift that a rigid pose leaves: a wide search, a closer look at what it finds, and then the decoder."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuralreg.brainshift.features import Features
from neuralreg.brainshift.generator import CELL_STRIDE, FEATURE_STRIDE, Decoder, Evidence, in_cells
from neuralreg.brainshift.local_search import REACH_MM, cell_scores, search_shift
from neuralreg.brainshift.shift_model import Shift, ShiftModel
from neuralreg.fields.volume import Volume

_MOST_CANDIDATES = 3
_LEAST_SEARCH_GAIN = 15.0
_DISTINCT_MM = 3.0
"""Two shifts are different answers when they put some cell this far apart."""
_MARGIN = 9.3
"""The lead that a move needs to be made, since the best of many has some by chance. Set on simulated sweeps."""
_PASSES = 2
_STEPS_PER_PASS = 3
_LEAD_DEVIATION = 1.2
_MISSED_SHARE = 0.25
"""The error of a local move, as a share of it."""


class Followed(NamedTuple):
    shift_mm: Volume
    """LPS displacements on the cells."""
    uncertainty_mm: Volume
    seen: Features
    """The shifted MR's features on the sweep's voxels, as the decoder last saw them."""
    has_local_move: bool


class _Candidate(NamedTuple):
    shift: Shift
    encoded: Features
    """The MR's features after that shift. Strain changes features, so they cannot merely be moved."""
    scores: Tensor
    """Each cell's log likelihood."""
    log_probability: float

    def lead_over(self, other: "_Candidate") -> float:
        """The gain over its standard error. It is large only if many cells agree, however strong a few of them are."""
        return (self.log_probability - other.log_probability) / (float((self.scores - other.scores).norm()) + 1e-6)


def follow_shift(
    us: Features, mr: Features, cavity: Tensor, encode: Callable[[Volume], Features], decoder: Decoder
) -> Followed:
    """Find the shift from `us` to `mr`. `cavity` is a mask [1, k, j, i] on the feature voxels.

    `encode` gives the MR's features anew after a shift, in LPS mm on the cells.
    """
    follower = _Follower(us, cavity, encode, decoder)
    model, candidates = follower.model, [follower.candidate(each) for each in follower.searched(mr)]
    still, best = candidates[0], max(candidates, key=lambda each: each.log_probability)
    best = best if best.lead_over(still) > _MARGIN else still
    shift, evidence, seen = follower.decoded(best)

    variance = 3 * (decoder.prior(evidence.precision[0], evidence.pull[0])[1] * evidence.excess_variance[0] + 0.01)
    move_mm = model.field(shift._replace(broad=0 * shift.broad))
    variance = variance + _MISSED_SHARE**2 * move_mm.square().sum(1)
    rivals_mm = torch.cat([model.field(each.shift) for each in candidates]) - model.field(best.shift)
    leads = [each.lead_over(best) + _MARGIN * ((each is still) - (best is still)) for each in candidates]
    shares = torch.sigmoid(variance.new_tensor(leads) / _LEAD_DEVIATION).view(-1, 1, 1, 1)
    variance = variance + (shares * rivals_mm.norm(dim=1)).amax(0).square()
    uncertainty_mm = follower.cells.holding(variance.sqrt())
    return Followed(follower.in_lps(model.field(shift)), uncertainty_mm, seen, best is not still)


class _Follower:
    def __init__(self, us: Features, cavity: Tensor, encode: Callable[[Volume], Features], decoder: Decoder) -> None:
        self._us, self._encode, self._decoder = us, encode, decoder
        self.cells = us.both.strided(in_cells(us.mask.values[None])[0], CELL_STRIDE // FEATURE_STRIDE)
        self.model = ShiftModel(self.cells.values[0] > 0.1, in_cells(cavity[None].float())[0, 0])

    def searched(self, mr: Features) -> list[Shift]:
        """The best shift without a local move, and then the best few with different moves."""
        us = self._us
        around = Volume(us.both.values[:0], us.both.grid.padded(np.full(3, REACH_MM // FEATURE_STRIDE)))
        within_reach = mr.at(around.grid, around.centres())
        shifts, costs = search_shift(us.detail.values[None], within_reach.detail.values[None], self.model)
        displacements, gains = self.model.displacements(shifts), (costs[0] - costs).tolist()
        kept: list[int] = []
        for number in costs.argsort().tolist():
            is_new = (displacements[kept] - displacements[number]).norm(dim=2).amax(1).gt(_DISTINCT_MM).all()
            if gains[number] > max(_LEAST_SEARCH_GAIN, max(gains) / 2) and is_new:
                kept.append(number)
        return [shifts.chosen([number]) for number in (0, *kept[:_MOST_CANDIDATES])]

    def candidate(self, shift: Shift) -> _Candidate:
        us, encoded = self._us, self._encode(self.in_lps(self.model.field(shift)))
        scores = cell_scores(us.detail.values[None], encoded.at(us.both.grid, us.both.centres()).detail.values[None])
        return _Candidate(shift, encoded, scores, float(scores.sum() - self.model.cost(shift)))

    def decoded(self, candidate: _Candidate) -> tuple[Shift, Evidence, Features]:
        """The shift after the decoder's passes, with the last one's evidence and what it saw of the MR."""
        us, model, shift = self._us, self.model, candidate.shift
        start_mm = model.field(shift)[0]
        # The decoder sees an MR that is already strained, where a step of 1 mm is longer or shorter than in the head.
        strain = torch.stack(torch.gradient(start_mm, spacing=CELL_STRIDE, dim=(3, 2, 1)), -1).movedim(0, -2)
        to_strained = torch.linalg.inv(strain + torch.eye(3, device=strain.device))
        inside = to_strained[model.inside]
        for _ in range(_PASSES):
            rest_mm = torch.einsum("kjiab,bkji->akji", to_strained, model.field(shift)[0] - start_mm)
            seen = candidate.encoded.at(us.both.grid, self.in_lps(rest_mm[None]).displace(us.both.centres()))
            evidence = self._decoder.evidence(us.learned, seen.learned, (us.hand_made, seen.hand_made))
            precision = model.precision(inside.mT @ evidence.precision[0][:, :, model.inside].movedim(-1, 0) @ inside)
            pull, seen_at_mm = inside.mT @ evidence.pull[0][:, model.inside].T[..., None], model.displacements(shift)
            for _ in range(_STEPS_PER_PASS):
                further_mm = (model.displacements(shift) - seen_at_mm)[..., None]
                shift = model.improved(shift, precision, (pull - precision.cells @ further_mm)[..., 0])
        return shift, evidence, seen

    def in_lps(self, fields_mm: Tensor) -> Volume:
        return self.cells.holding(torch.tensordot(fields_mm.new_tensor(self.cells.grid.direction), fields_mm[0], 1))

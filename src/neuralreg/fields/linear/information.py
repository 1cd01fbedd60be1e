"""Mutual information and its slope, under many maps at once."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from neuralreg.fields.similarity import INTENSITY_LIMIT


class Information(NamedTuple):
    share: Tensor
    """(map,): 2 I(A; B) / (H(A) + H(B)), from 0 to 1."""
    slopes: Tensor
    """(map, n): of the logarithm of I(A; B), by each of the own values."""
    steepness: Tensor
    """(map, n): how much each sample curves that logarithm, by Fisher's estimate."""


def mutual_information(own: Tensor, other: Tensor, weights: Tensor, bins: int) -> Information:
    """Between one scan's values (n,) and the other's under each map (map, n), all within ± `INTENSITY_LIMIT`."""
    count = len(other)
    per_value, (blur, rise) = (bins - 1) / (2 * INTENSITY_LIMIT), (each.to(own) for each in _kernels(bins))
    rows, columns = ((each * per_value + bins / 2).long() for each in (own, other))
    cells = columns.add_(rows * bins)
    counts = own.new_zeros(count, bins**2).scatter_add_(1, cells, weights).view(count, bins, bins)
    joint = blur @ counts @ blur.T + 0.003
    joint /= joint.sum((1, 2), keepdim=True)
    by_chance = (joint.sum(2, keepdim=True) * joint.sum(1, keepdim=True)).log()
    surprise = joint.log() - by_chance
    slopes = (per_value * rise @ surprise @ blur.T).flatten(1).gather(1, cells)
    scaled = slopes * weights / ((counts * surprise).sum((1, 2)).clamp(min=0)[:, None] + 1)
    return Information(-2 * (joint * surprise).sum((1, 2)) / (joint * by_chance).sum((1, 2)), scaled, scaled * slopes)


@cache
def _kernels(bins: int) -> tuple[Tensor, Tensor]:
    """Matrices that blur a histogram by one bin, and that give the slope of that."""
    along = torch.arange(bins)
    blur = (-0.5 * (along - along[:, None]).square()).clamp(min=-30).softmax(1)
    return blur, torch.gradient(blur, dim=0)[0]

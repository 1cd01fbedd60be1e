"""Training examples: aligned pairs, knocked out of alignment by a known displacement."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from neuralreg.brainshift.generator import CELL_STRIDE, voxel_volume
from neuralreg.brainshift.simulation.dice import Dice
from neuralreg.brainshift.simulation.pairs import AlignedPair
from neuralreg.brainshift.simulation.shifts import draw_shift, opposite
from neuralreg.fields.volume import upsampled

CUBE_VOXELS = 49
_STOCK_PAIRS = 32


class Batch(NamedTuple):
    """(batch, channel, k, j, i). Displacements lie on the generator's cells."""

    mr: Tensor
    mr_mask: Tensor
    us: Tensor
    us_mask: Tensor
    truth_mm: Tensor
    prior_draw_mm: Tensor
    """Another draw from the prior that gave the truth."""


class Stock:
    """Making a pair takes longer than learning from it, so each is used a few times, turned and shifted anew."""

    def __init__(self, make_pair: Callable[[Dice], AlignedPair], dice: Dice) -> None:
        self._make_pair, self._dice = make_pair, dice
        self._pairs: list[AlignedPair] = []

    def batch(self, size: int, most_degrees: float, device: torch.device) -> Batch:
        new_pairs = [self._make_pair(self._dice) for _ in range(size if len(self._pairs) < 16 else size // 2)]
        self._pairs = (self._pairs + new_pairs)[-_STOCK_PAIRS:]
        examples = [_example(self._dice.pick(self._pairs), most_degrees, self._dice) for _ in range(size)]
        return Batch(*(torch.stack(parts).to(device) for parts in zip(*examples, strict=True)))


def warp(images: Tensor, cell_displacements_mm: Tensor) -> Tensor:
    """Cubes (batch, channel, k, j, i) sampled at x + u(x), with zeros beyond them."""
    size = images.shape[-1]
    dense = upsampled(cell_displacements_mm, CELL_STRIDE, images.shape[2:])
    positions = voxel_volume(images[0]).centres() + dense.movedim(1, -1)
    return grid_sample(images, positions * (2 / (size - 1)) - 1, align_corners=True)


def _example(pair: AlignedPair, most_degrees: float, dice: Dice) -> Batch:
    order = [1 + axis for axis in dice.numbers.permutation(3).tolist()]
    images = torch.stack(pair).permute(0, *order).flip([axis for axis in (1, 2, 3) if dice.chance(0.5)])
    shape = images.shape[1:]
    shift = draw_shift(shape, dice, most_degrees)
    mr, mr_mask = warp(images[None, :2], opposite(shift).values[None])[0].split(1)
    mr_mask = (mr_mask > 0.99).float()
    if dice.chance(0.25):  # the MR's field of view ends here
        heights = (voxel_volume(mr).centres() - shape[0] / 2) @ mr.new_tensor(dice.direction())
        mr_mask = mr_mask * (heights < dice.between(8, 22))
    return Batch(
        mr * mr_mask, mr_mask, images[2:3], images[3:], shift.values, draw_shift(shape, dice, most_degrees).values
    )

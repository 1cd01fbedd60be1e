"""Training examples: aligned pairs, misaligned by a known displacement."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from neuralreg.brainshift.generator import CELL_STRIDE, voxel_volume
from neuralreg.fields.volume import upsampled
from neuralreg.research.simulation.pairs import AlignedPair
from neuralreg.research.simulation.random_source import RandomSource
from neuralreg.research.simulation.shifts import draw_large_move, draw_shift, inverted_shift

CUBE_VOXELS = 49
_BUFFERED_PAIRS = 32
_STRAINED_SHARE = 0.25
"""After a search has found a large move, the decoder sees both images strained by it."""


class TrainingBatch(NamedTuple):
    """Tensors (batch, channel, k, j, i). Displacements lie on the generator's cells."""

    mr: Tensor
    mr_mask: Tensor
    us: Tensor
    us_mask: Tensor
    truth_mm: Tensor
    prior_draw_mm: Tensor
    """Another draw from the prior that gave the truth."""


class ReplayBuffer:
    """Keeps recent pairs to reuse with new flips and shifts, since making one takes longer than learning from it.

    `make_pair` makes a new pair from `rng`, which also draws the flips and shifts.
    """

    def __init__(self, make_pair: Callable[[RandomSource], AlignedPair], rng: RandomSource) -> None:
        self._make_pair, self._rng = make_pair, rng
        self._pairs: list[AlignedPair] = []

    def batch(self, size: int, most_degrees: float, device: torch.device) -> TrainingBatch:
        """Draw `size` examples onto `device`, each turned out of alignment by up to `most_degrees`."""
        new_pairs = [self._make_pair(self._rng) for _ in range(size if len(self._pairs) < 16 else size // 2)]
        self._pairs = (self._pairs + new_pairs)[-_BUFFERED_PAIRS:]
        examples = [_example(self._rng.choice(self._pairs), most_degrees, self._rng) for _ in range(size)]
        return TrainingBatch(*(torch.stack(parts).to(device) for parts in zip(*examples, strict=True)))


def warp(images: Tensor, cell_displacements_mm: Tensor) -> Tensor:
    """Sample cubic `images` (batch, channel, k, j, i) at x + u(x), where u is `cell_displacements_mm`; 0 outside."""
    size = images.shape[-1]
    dense = upsampled(cell_displacements_mm, CELL_STRIDE, images.shape[2:])
    positions = voxel_volume(images[0]).centres() + dense.movedim(1, -1)
    return grid_sample(images, positions * (2 / (size - 1)) - 1, align_corners=True)


def _example(pair: AlignedPair, most_degrees: float, rng: RandomSource) -> TrainingBatch:
    order = [1 + axis for axis in rng.numbers.permutation(3).tolist()]
    images = torch.stack(pair).permute(0, *order).flip([axis for axis in (1, 2, 3) if rng.chance(0.5)])
    shape = images.shape[1:]
    if rng.chance(_STRAINED_SHARE):
        images = warp(images[None], draw_large_move(shape, rng).values[None])[0]
        images[1::2] = images[1::2] > 0.99
        images[::2] *= images[1::2]
    shift = draw_shift(shape, rng, most_degrees)
    mr, mr_mask = warp(images[None, :2], inverted_shift(shift).values[None])[0].split(1)
    mr_mask = (mr_mask > 0.99).float()
    if rng.chance(0.25):  # the MR's field of view ends here
        heights = (voxel_volume(mr).centres() - shape[0] / 2) @ mr.new_tensor(rng.direction())
        mr_mask = mr_mask * (heights < rng.uniform(8, 22))
    return TrainingBatch(
        mr * mr_mask, mr_mask, images[2:3], images[3:], shift.values, draw_shift(shape, rng, most_degrees).values
    )

"""The brain-shift prior: what is left to find once the rigid pose is known."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from neuralreg.brainshift.generator import CELL_STRIDE, voxel_volume
from neuralreg.brainshift.simulation.dice import Dice
from neuralreg.fields.volume import Volume


def draw_shift(shape: Sequence[int], dice: Dice, most_degrees: float) -> Volume:
    """A displacement on the cells of an image of this shape: a small linear error, a sag and a smooth ripple."""
    cells = [(length - 1) // CELL_STRIDE + 1 for length in shape]
    field = voxel_volume(dice.smooth_noise(cells, dice.between(8, 18) / CELL_STRIDE, 3), CELL_STRIDE)
    positions = field.centres() - torch.tensor(shape[::-1]) / 2

    def vector(length: float) -> Tensor:
        return positions.new_tensor(length * dice.direction())

    # Tissue swells, and sound is faster or slower than the scanner assumes.
    strain = dice.between(-0.1, 0.1) * np.outer(*[dice.direction()] * 2)
    matrix = positions.new_tensor(dice.rotation(most_degrees) - np.eye(3) + strain)
    linear = positions @ matrix + vector(dice.between(0, 2))
    sag = torch.exp(-0.5 * ((positions - vector(22)) / dice.between(12, 25)).square().sum(-1, keepdim=True))
    deformation = (sag * vector(dice.between(0, 5))).movedim(-1, 0) + dice.between(0, 1) * field.values
    # Small shifts are common, and the decoder also sees what its own first pass leaves.
    return field.holding(dice.between(0.15, 1.2) * (linear.movedim(-1, 0) + deformation))


def opposite(shift: Volume) -> Volume:
    """The displacement that undoes a gentle one."""
    centres, values = shift.centres(), -shift.values
    for _ in range(5):
        values = -shift.sample(centres + values.movedim(0, -1))
    return shift.holding(values)

"""Random displacements like those that brain shift leaves after a rigid alignment."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from neuralreg.brainshift.generator import CELL_STRIDE, voxel_volume
from neuralreg.fields.volume import Volume
from neuralreg.research.simulation.random_source import RandomSource


def draw_shift(shape: Sequence[int], rng: RandomSource, most_degrees: float) -> Volume:
    """Draw from `rng` a displacement in mm, on the generator's cells for an image of this `shape`.

    It adds a sag and a smooth ripple to a small linear error, which turns by up to `most_degrees`.
    """
    field = voxel_volume(rng.smooth_noise(_cells_of(shape), rng.uniform(8, 18) / CELL_STRIDE, 3), CELL_STRIDE)
    positions = field.centres() - torch.tensor(shape[::-1]) / 2

    def vector(length: float) -> Tensor:
        return positions.new_tensor(length * rng.direction())

    # Tissue swells, and sound is faster or slower than the scanner assumes.
    strain = rng.uniform(-0.1, 0.1) * np.outer(*[rng.direction()] * 2)
    matrix = positions.new_tensor(rng.rotation(most_degrees) - np.eye(3) + strain)
    linear = positions @ matrix + vector(rng.uniform(0, 2))
    sag = torch.exp(-0.5 * ((positions - vector(22)) / rng.uniform(12, 25)).square().sum(-1, keepdim=True))
    deformation = (sag * vector(rng.uniform(0, 5))).movedim(-1, 0) + rng.uniform(0, 1) * field.values
    # Small shifts are common, and the decoder also sees what its own first pass leaves.
    return field.holding(rng.uniform(0.15, 1.2) * (linear.movedim(-1, 0) + deformation))


def draw_large_move(shape: Sequence[int], rng: RandomSource) -> Volume:
    """Draw from `rng` how one part moves by up to 11 mm, as under a craniotomy or around a drained cyst."""
    cells = voxel_volume(torch.zeros(3, *_cells_of(shape)), CELL_STRIDE)
    positions, width_mm = cells.centres(), rng.uniform(9, 16)
    middle = positions.new_tensor(np.array(shape[::-1]) / 2 + rng.uniform(0, 16) * rng.direction())
    bump = torch.exp(-0.5 * ((positions - middle) / width_mm).square().sum(-1))
    move_mm = positions.new_tensor(min(width_mm, 11) * rng.uniform(0.3, 1) * rng.direction())
    return cells.holding(move_mm.view(3, 1, 1, 1) * bump)


def inverted_shift(shift: Volume) -> Volume:
    """Invert a small, smooth displacement `shift` by fixed-point iteration."""
    centres, values = shift.centres(), -shift.values
    for _ in range(5):
        values = -shift.sample(centres + values.movedim(0, -1))
    return shift.holding(values)


def _cells_of(shape: Sequence[int]) -> list[int]:
    return [(length - 1) // CELL_STRIDE + 1 for length in shape]

"""A probe set on a head: aligned MR and ultrasound on one grid."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from neuralreg.brainshift.generator import voxel_volume
from neuralreg.brainshift.simulation import rendering
from neuralreg.brainshift.simulation.anatomy import Head
from neuralreg.brainshift.simulation.dice import Dice
from neuralreg.brainshift.simulation.look import Look
from neuralreg.fields.volume import transform_points


class AlignedPair(NamedTuple):
    """[k, j, i] on 1 mm voxels."""

    mr: Tensor
    mr_mask: Tensor
    us: Tensor
    us_mask: Tensor

    def cropped(self, start: np.ndarray, size: int) -> "AlignedPair":
        return AlignedPair(*(crop_cube(each, start, size) for each in self))


@dataclass(frozen=True)
class Placement:
    """Where a look's voxels lie in a head, and the tumour beneath the probe."""

    look_to_head: np.ndarray
    tumour_centre: np.ndarray
    tumour_radii_mm: np.ndarray

    @classmethod
    def draw(cls, head: Head, look: Look, dice: Dice) -> "Placement":
        # Often the nearest of a few to the top of the head, so that many sweeps see the falx.
        entries = dice.numbers.choice(head.surface_mm, dice.pick([1, 1, 4]))
        entry = entries[entries[:, 2].argmax()]
        inwards = dice.rotation(25) @ (head.centre_mm - entry)
        turn = Rotation.align_vectors([inwards, dice.direction()], [look.beam, dice.direction()], [np.inf, 1])[0]
        matrix = np.eye(4)
        matrix[:3, :3] = turn.as_matrix()
        matrix[:3, 3] = entry - turn.apply(look.probe - dice.between(-5, 3) * look.beam)
        centre = look.probe + dice.between(8, 30) * look.beam + dice.between(0, 10) * dice.direction()
        return cls(matrix, centre, dice.between(7, 22) * dice.numbers.uniform(0.75, 1.3, 3))

    def to_head(self, positions: Tensor) -> Tensor:
        return transform_points(positions.new_tensor(self.look_to_head), positions.reshape(-1, 3)).view_as(positions)

    def tumour_distance(self, positions: Tensor) -> Tensor:
        centre, radii_mm = (positions.new_tensor(each) for each in (self.tumour_centre, self.tumour_radii_mm))
        return ((positions - centre) / radii_mm).norm(dim=-1)


def simulate_pair(head: Head, look: Look, size: int, dice: Dice) -> AlignedPair:
    """A cube somewhere in a sweep."""
    start, placement = start_of_cube_in(look.fan, size, dice), Placement.draw(head, look, dice)
    fan, texture, gain = (crop_cube(each, start, size) for each in (look.fan, look.texture, look.gain))
    positions = voxel_volume(fan[None]).centres() + torch.tensor(start)
    # Bending and scaling make each head many heads.
    bend = dice.between(0, 2.5) * dice.smooth_noise(fan.shape, 10, 3).movedim(0, -1)
    probe = positions.new_tensor(look.probe)
    image = int(dice.numbers.integers(head.image_count)) if head.image_count else None
    tissues, real_mr = head.sample(
        placement.to_head(probe + (positions - probe) * dice.between(0.85, 1.1) + bend), image
    )
    no_tumour = real_mr is not None or dice.chance(0.2)
    details = rendering.Details.draw(tissues, placement.tumour_distance(positions) + 9 * no_tumour, dice)
    if real_mr is None:
        mr = rendering.render_mr(tissues, details, dice.pick([*rendering.CONTRASTS, "t1-contrast", "flair"]), dice)
    else:
        mr = rendering.degrade_mr(real_mr, dice)
    echoes = rendering.render_echoes(tissues, details, look.beam, dice)
    us = rendering.render_ultrasound(echoes, texture, gain, positions - probe, look.beam, dice)
    return AlignedPair(mr, torch.ones_like(mr) if real_mr is None else (real_mr > 0.02).float(), us * fan, fan)


def start_of_cube_in(mask: Tensor, size: int, dice: Dice) -> np.ndarray:
    """The first voxel (i, j, k) of a cube whose middle lies well inside a mask."""
    inside = 3 * mask[::3, ::3, ::3].nonzero().flip(1).numpy()
    return (0.65 * inside[dice.numbers.integers(len(inside))] + 0.35 * inside.mean(0)).astype(int) - size // 2


def crop_cube(values: Tensor, start: np.ndarray, size: int) -> Tensor:
    """Zero where the cube leaves the array."""
    margins = np.stack([-start, start + size - values.shape[::-1]], 1)
    return torch.nn.functional.pad(values, margins.ravel().tolist())

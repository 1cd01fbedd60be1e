"""Simulating an aligned MR and ultrasound on one grid, by placing a probe on a head."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from neuralreg.brainshift.generator import voxel_volume
from neuralreg.fields.volume import transform_points
from neuralreg.research.simulation import rendering
from neuralreg.research.simulation.anatomy import Head
from neuralreg.research.simulation.random_source import RandomSource
from neuralreg.research.simulation.sweep_template import SweepTemplate


class AlignedPair(NamedTuple):
    """Two images and their masks, each [k, j, i] on 1 mm voxels."""

    mr: Tensor
    mr_mask: Tensor
    us: Tensor
    us_mask: Tensor

    def cropped(self, start: np.ndarray, size: int) -> "AlignedPair":
        return AlignedPair(*(crop_cube(each, start, size) for each in self))


@dataclass(frozen=True)
class Placement:
    """Where a template's voxels lie in a head, and the tumour beneath the probe."""

    template_to_head: np.ndarray
    tumour_centre: np.ndarray
    tumour_radii_mm: np.ndarray

    @classmethod
    def draw(cls, head: Head, template: SweepTemplate, rng: RandomSource) -> "Placement":
        """Place the `template`'s probe on the `head`, and a tumour beneath it, drawing from `rng`."""
        # Often the nearest of a few to the top of the head, so that many sweeps see the falx.
        entries = rng.numbers.choice(head.surface_mm, rng.choice([1, 1, 4]))
        entry = entries[entries[:, 2].argmax()]
        inwards = rng.rotation(25) @ (head.centre_mm - entry)
        turn = Rotation.align_vectors([inwards, rng.direction()], [template.beam, rng.direction()], [np.inf, 1])[0]
        matrix = np.eye(4)
        matrix[:3, :3] = turn.as_matrix()
        matrix[:3, 3] = entry - turn.apply(template.probe - rng.uniform(-5, 3) * template.beam)
        centre = template.probe + rng.uniform(8, 30) * template.beam + rng.uniform(0, 10) * rng.direction()
        return cls(matrix, centre, rng.uniform(7, 22) * rng.numbers.uniform(0.75, 1.3, 3))

    def to_head(self, positions: Tensor) -> Tensor:
        """Map the template's voxel `positions` [..., 3] to the head, in LPS mm."""
        return transform_points(positions.new_tensor(self.template_to_head), positions.reshape(-1, 3)).view_as(
            positions
        )

    def tumour_distance(self, positions: Tensor) -> Tensor:
        """Measure how far the template's voxel `positions` [..., 3] are from the tumour's centre, in tumour radii."""
        centre, radii_mm = (positions.new_tensor(each) for each in (self.tumour_centre, self.tumour_radii_mm))
        return ((positions - centre) / radii_mm).norm(dim=-1)


def simulate_pair(head: Head, template: SweepTemplate, size: int, rng: RandomSource) -> AlignedPair:
    """Simulate a cube of `size` voxels within the fan of a `template` placed on a `head`, drawing from `rng`."""
    start, placement = start_of_cube_in(template.fan, size, rng), Placement.draw(head, template, rng)
    fan, texture, gain = (crop_cube(each, start, size) for each in (template.fan, template.texture, template.gain))
    positions = voxel_volume(fan[None]).centres() + torch.tensor(start)
    # Bending and scaling make each head many heads.
    bend = rng.uniform(0, 2.5) * rng.smooth_noise(fan.shape, 10, 3).movedim(0, -1)
    probe = positions.new_tensor(template.probe)
    image = int(rng.numbers.integers(head.image_count)) if head.image_count else None
    tissues, real_mr = head.sample(
        placement.to_head(probe + (positions - probe) * rng.uniform(0.85, 1.1) + bend), image
    )
    no_tumour = real_mr is not None or rng.chance(0.2)
    details = rendering.TumourAndVessels.draw(tissues, placement.tumour_distance(positions) + 9 * no_tumour, rng)
    if real_mr is None:
        mr = rendering.render_mr(tissues, details, rng.choice([*rendering.CONTRASTS, "t1-contrast", "flair"]), rng)
    else:
        mr = rendering.degrade_mr(real_mr, rng)
    echoes = rendering.render_echoes(tissues, details, template.beam, rng)
    us = rendering.render_ultrasound(echoes, texture, gain, positions - probe, template.beam, rng)
    return AlignedPair(mr, torch.ones_like(mr) if real_mr is None else (real_mr > 0.02).float(), us * fan, fan)


def start_of_cube_in(mask: Tensor, size: int, rng: RandomSource) -> np.ndarray:
    """Draw from `rng` the first voxel (i, j, k) of a cube of `size` whose middle lies well inside the `mask`."""
    inside = 3 * mask[::3, ::3, ::3].nonzero().flip(1).numpy()
    return (0.65 * inside[rng.numbers.integers(len(inside))] + 0.35 * inside.mean(0)).astype(int) - size // 2


def crop_cube(values: Tensor, start: np.ndarray, size: int) -> Tensor:
    """Cut a cube of `size` voxels out of `values` from voxel `start` (i, j, k), with zeros beyond the array."""
    margins = np.stack([-start, start + size - values.shape[::-1]], 1)
    return torch.nn.functional.pad(values, margins.ravel().tolist())

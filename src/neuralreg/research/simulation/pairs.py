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
from neuralreg.research.simulation.anatomy import Head, Tissues
from neuralreg.research.simulation.random_source import RandomSource
from neuralreg.research.simulation.sweep_template import SweepAnatomy, SweepTemplate

_CURVED_PROBE_SHARE = 0.12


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


def simulate_pair(
    head: Head, template: SweepTemplate, size: int, rng: RandomSource, *, real_sweep: bool = False
) -> AlignedPair:
    """Simulate a cube of `size` voxels within the fan of a `template` placed on a `head`, drawing from `rng`.

    With `real_sweep` the ultrasound is the template's own, and the MR is drawn from the anatomy that it shows.
    """
    start, placement = start_of_cube_in(template.fan, size, rng), Placement.draw(head, template, rng)
    fan, texture, gain = (crop_cube(each, start, size) for each in (template.fan, template.texture, template.gain))
    positions = voxel_volume(fan[None]).centres() + torch.tensor(start)
    # Bending and scaling make each head many heads.
    bend = rng.uniform(0, 2.5) * rng.smooth_noise(fan.shape, 10, 3).movedim(0, -1)
    probe = positions.new_tensor(template.probe)
    from_probe = positions - probe
    image = int(rng.numbers.integers(head.image_count)) if head.image_count and not real_sweep else None
    tissues, real_mr = head.sample(placement.to_head(probe + from_probe * rng.uniform(0.85, 1.1) + bend), image)

    if real_sweep and template.anatomy:
        own = SweepAnatomy(*(crop_cube(each, start, size) for each in template.anatomy))
        tissues = _showing(own, tissues)
        details = rendering.TumourAndVessels.draw(tissues, 1.7 - rng.uniform(0.8, 1.6) * own.tumour, rng)
        us = (own.image + 0.02) ** rng.uniform(0.7, 1.3) * (rng.uniform(0, 0.06) * rng.noise(*fan.shape)).exp()
    else:
        details = rendering.TumourAndVessels.draw(
            tissues, placement.tumour_distance(positions) + 9 * rng.chance(0.2), rng
        )
        echoes = rendering.render_echoes(tissues, details, template.beam, rng)
        us = rendering.render_ultrasound(echoes, texture, gain + 0.02, from_probe, template.beam, rng)
        fan = fan * rendering.curved_fan(from_probe, template.beam, rng) if rng.chance(_CURVED_PROBE_SHARE) else fan
    us = rendering.with_artefacts(us * fan, from_probe, template.beam, rng) * fan

    if real_mr is None:
        mr = rendering.render_mr(tissues, details, rng.choice([*rendering.CONTRASTS, "t1-contrast", "flair"]), rng)
        return AlignedPair(mr, torch.ones_like(mr), us, fan)
    mr = rendering.degrade_mr(rendering.with_tumour(real_mr, details, rng), rng)
    return AlignedPair(mr, (real_mr > 0.02).float(), us, fan)


def _showing(own: SweepAnatomy, head: Tissues) -> Tissues:
    """Put a sweep's `own` sulci and white matter in place of the `head`'s tissues, wherever it shows any."""
    cleared = Tissues(*((1 - own.labelled) * each for each in head))
    return cleared._replace(
        white=cleared.white + own.labelled * own.white,
        sulcus=cleared.sulcus + own.labelled * own.sulcus,
        depth_mm=cleared.depth_mm + own.labelled * head.depth_mm.clamp(min=4),
    )


def start_of_cube_in(mask: Tensor, size: int, rng: RandomSource) -> np.ndarray:
    """Draw from `rng` the first voxel (i, j, k) of a cube of `size` whose middle lies well inside the `mask`."""
    inside = 3 * mask[::3, ::3, ::3].nonzero().flip(1).numpy()
    return (0.7 * inside[rng.numbers.integers(len(inside))] + 0.3 * inside.mean(0)).astype(int) - size // 2


def crop_cube(values: Tensor, start: np.ndarray, size: int) -> Tensor:
    """Cut a cube of `size` voxels out of `values` from voxel `start` (i, j, k), with zeros beyond the array."""
    margins = np.stack([-start, start + size - values.shape[::-1]], 1)
    return torch.nn.functional.pad(values, margins.ravel().tolist())

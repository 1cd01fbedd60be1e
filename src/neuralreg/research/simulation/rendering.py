"""Tissue maps drawn as an MR and as an ultrasound, with wide random variation. Tensors are [k, j, i]."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from neuralreg.brainshift.generator import voxel_volume
from neuralreg.research.simulation.anatomy import Tissues
from neuralreg.research.simulation.random_source import RandomSource, blur

# Ranges of brightness: white matter, cortex, fluid, tumour.
CONTRASTS = {
    "t1": ((1, 1), (0.6, 0.85), (0.1, 0.4), (0.45, 0.9)),
    "t1-contrast": ((1, 1), (0.65, 0.9), (0.15, 0.45), (0.5, 0.95)),
    "flair": ((0.6, 0.85), (1, 1), (0.05, 0.35), (1.1, 1.8)),
    "t2": ((0.55, 0.8), (1, 1), (1.7, 2.6), (1.3, 2.1)),
}
_APEX_MM = 50
"""Rays spread as if from a point this far behind the probe."""


@dataclass(frozen=True)
class TumourAndVessels:
    """The tumour and the vessels, which both modalities show but the label maps lack."""

    tumour: Tensor
    echoing_tumour: Tensor
    """The tumour as ultrasound shows it. A glioma has no sharp edge, so this differs from the MR's by a few mm."""
    tumour_texture: Tensor
    vessels: Tensor
    plexus: Tensor
    """The part of a ventricle that its choroid plexus fills."""

    @classmethod
    def draw(cls, tissues: Tissues, tumour_distance: Tensor, rng: RandomSource) -> "TumourAndVessels":
        """Draw details for these `tissues` from `rng`. `tumour_distance` is from the tumour's centre, in its radii."""
        shape = tumour_distance.shape
        outline = tumour_distance + rng.uniform(0.05, 0.25) * rng.smooth_noise(shape, rng.uniform(3, 7))[0]
        # A glioma fills its gyri, and often stops at a sulcus.
        outline = outline + rng.uniform(0, 2) * blur(tissues.sulcus, 1.5)
        echoing = outline + rng.uniform(-0.25, 0.15) + rng.uniform(0.05, 0.2) * rng.smooth_noise(shape, 9)[0]
        in_brain = torch.sigmoid(2 * tissues.depth_mm - 4)
        tumours = [torch.sigmoid((1 - each) / rng.uniform(0.02, 0.14)) * in_brain for each in (outline, echoing)]
        # Where a random surface cuts a sulcus lies a winding line.
        winding, patches = rng.smooth_noise(shape, rng.uniform(3, 6), 2)
        vessels = _layer(winding, 0, rng.uniform(0.08, 0.25)) * (1.5 * tissues.sulcus).clamp(max=1) * (patches > 0)
        plexus = torch.sigmoid(6 * (patches - rng.uniform(0.3, 2)))
        return cls(tumours[0], tumours[1], rng.smooth_noise(shape, rng.uniform(1.5, 5))[0], vessels, plexus)


def render_mr(tissues: Tissues, details: TumourAndVessels, contrast: str, rng: RandomSource) -> Tensor:
    """Draw an MR of the `tissues` and `details`, in one of the `CONTRASTS` named by `contrast`, varied by `rng`."""
    white, cortex, fluid, tumour = (rng.uniform(*each) for each in CONTRASTS[contrast])
    enhanced, shape = contrast == "t1-contrast", tissues.white.shape
    # The label maps show wide sulci; beside a tumour, and in the young, they are pressed shut.
    open_sulci, unevenness = rng.uniform(0, 1) ** 2, 2 * torch.sigmoid(rng.smooth_noise(shape, 6)[0])
    sulcal_fluid = (tissues.fluid * open_sulci + unevenness * tissues.sulcus * rng.uniform(0.05, 0.7)).clamp(max=1)
    softened = blur(tissues.white + rng.uniform(0.2, 0.7) * tissues.deep_grey, rng.uniform(0.3, 1))
    image = cortex + (white - cortex) * softened
    image = _paint(image, fluid, sulcal_fluid)
    mass = tumour * (1 + rng.uniform(0, 0.15) * details.tumour_texture) + rng.uniform(0, 0.8) * (image - cortex)
    image = _paint(image, mass, details.tumour)
    if enhanced and rng.chance(0.35):
        rim = 4 * details.tumour * (1 - details.tumour) + details.tumour * (details.tumour_texture > 0.8)
        image = image + rng.uniform(0.2, 1) * rim
    image = _paint(image, fluid + (rng.uniform(0.6, 1.4) - fluid) * details.plexus, tissues.ventricle)
    dura = rng.uniform(0.9, 1.9) if enhanced else rng.uniform(0.3, 0.9)
    image = _paint(image, dura, (tissues.falx * rng.uniform(0.5, 2)).clamp(max=1))
    image = _paint(image, rng.uniform(1.2, 2.4) if enhanced else rng.uniform(0.1, 0.7), details.vessels)

    outside, skull_mm = -tissues.depth_mm, rng.uniform(5, 10)
    marrow = rng.uniform(0, 0.8) * _layer(outside, skull_mm / 2 + 1, 1.5) * torch.sigmoid(rng.smooth_noise(shape, 5)[0])
    scalp = rng.uniform(0.5, 2) * _layer(outside, skull_mm + 3.5, 2.5)
    image = _paint(image, 0.1 + marrow + scalp, torch.sigmoid(3 * outside - 1))
    image = _paint(image, dura, _layer(outside, 0.5, 0.8) * rng.uniform(0, 1))
    return degrade_mr(image * (1 + rng.uniform(0, 0.04) * rng.smooth_noise(shape, 2)[0]), rng)


def degrade_mr(image: Tensor, rng: RandomSource) -> Tensor:
    """Add noise, blur, a bias field and gamma to an `image`, drawn from `rng`. Some get slices of up to 5 mm."""
    noisy = image + rng.uniform(0.005, 0.08) * rng.noise(*image.shape)
    across_slices = rng.direction() * (rng.uniform(0.8, 2) if rng.chance(0.15) else rng.uniform(0, 0.5))
    image = _smeared(noisy, rng.uniform(0, 0.6), across_slices) * (0.1 * rng.smooth_noise(image.shape, 20)[0]).exp()
    return (image.abs() + 1e-3) ** rng.uniform(0.75, 1.3)


def with_tumour(real_mr: Tensor, details: TumourAndVessels, rng: RandomSource) -> Tensor:
    """Add the tumour of the `details` to a `real_mr`, darker or brighter by chance, with the gyri showing through."""
    return _paint(real_mr, real_mr.sqrt() * rng.uniform(0.5, 1.8), 0.8 * details.tumour)


def render_echoes(tissues: Tissues, details: TumourAndVessels, beam: np.ndarray, rng: RandomSource) -> Tensor:
    """Find how strongly the `tissues` and `details` echo a `beam` of direction (i, j, k), varied by `rng`."""
    shape = tissues.white.shape
    tumour = torch.maximum(
        details.echoing_tumour, torch.sigmoid(10 * (blur(tissues.tumour, 3) - rng.uniform(0.3, 0.7)))
    )
    cortex = rng.uniform(0.55, 1.25)
    echoes = cortex + (1 - cortex) * tissues.white + rng.uniform(0, 0.4) * tissues.deep_grey
    echoes = _paint(echoes, rng.uniform(0.5, 1.8), tissues.fluid * rng.uniform(0, 1))
    texture = (
        rng.uniform(-0.25, 0.25) * details.tumour_texture
        + rng.uniform(0.1, 0.3) * rng.smooth_noise(shape, rng.uniform(1.5, 4))[0]
    )
    echoes = _paint(echoes, rng.uniform(1.1, 2.8) * texture.exp() * echoes ** rng.uniform(0, 1), tumour)
    echoes = _paint(echoes, rng.uniform(0.15, 0.7) + rng.uniform(1, 3.5) * details.plexus, tissues.ventricle)

    wall = blur(tissues.ventricle, 0.6)
    sheets = (
        np.exp(rng.uniform(-0.1, 1.7)) * tissues.sulcus * (1 - rng.uniform(0, 1) * tumour)
        + rng.uniform(1.5, 5) * tissues.falx
        + rng.uniform(0, 2) * 4 * wall * (1 - wall)
        + rng.uniform(0, 0.5) * 4 * tumour * (1 - tumour)
        + rng.uniform(1, 4) * _layer(tissues.depth_mm, 0, 1.2)
    )
    # A sheet is brightest where it faces the beam, and fades in and out along its length.
    sheets = sheets * _paint(torch.ones(shape), _facing(sheets, beam), rng.uniform(0.2, 0.9))
    sheets = sheets * torch.sigmoid(1.5 * rng.smooth_noise(shape, rng.uniform(2, 7))[0] + rng.uniform(0, 2)) * 1.5
    # Small vessels, calcium and reverberations echo too, and the MR shows none of them.
    winding, patches = rng.smooth_noise(shape, rng.uniform(3, 7), 2)
    strays = _layer(winding, 0, rng.uniform(0.1, 0.25)) * torch.sigmoid(4 * (patches - rng.uniform(1, 3)))
    echoes = echoes + sheets + rng.uniform(0, 1.5) * details.vessels + rng.uniform(0, 1.5) * strays
    return _paint(echoes, rng.uniform(0.2, 1), torch.sigmoid(-1.5 * tissues.depth_mm - 3))


def render_ultrasound(
    echoes: Tensor, texture: Tensor, gain: Tensor, from_probe: Tensor, beam: np.ndarray, rng: RandomSource
) -> Tensor:
    """Turn echo strengths into a scanner's image, with a `SweepTemplate`'s texture, gain and beam.

    `from_probe` is each voxel's position from the probe in mm, as [k, j, i, 3].
    """
    shape, direction = echoes.shape, torch.tensor(beam, dtype=torch.float32)
    depth = from_probe @ direction
    # The beam is wider than its pulse is long, most of all across the probe's plane, and it widens with depth.
    sideways = np.cross(beam, rng.direction())
    sideways /= np.linalg.norm(sideways)
    echoes = _smeared(echoes, rng.uniform(0, 0.5), sideways * rng.uniform(0, 0.9))
    wide = _smeared(echoes, rng.uniform(0.4, 0.9), sideways * rng.uniform(0.5, 2))
    echoes = _paint(echoes, wide, torch.sigmoid((depth - rng.uniform(10, 90)) / 10))
    # Far from the probe, and in some patches, noise drowns the anatomy.
    drowned = torch.sigmoid((depth - rng.uniform(30, 90)) / 6 + 1.5 * rng.smooth_noise(shape, 8)[0])
    echoes = _paint(echoes, 1, drowned) + rng.uniform(0, 6) * _layer(depth, rng.uniform(-1, 3), 1.5)
    # Poor contact dims whole rays.
    on_face = (from_probe - depth[..., None] * direction) / (1 + depth[..., None].clamp(min=0) / _APEX_MM)
    bands = voxel_volume(rng.smooth_noise([32] * 3, rng.uniform(1.5, 4))).sample(on_face / 2 + 16)[0]
    blotches = rng.uniform(0, 0.15) * rng.smooth_noise(shape, rng.uniform(1.2, 5))[0] + rng.uniform(0, 0.2) * bands
    grain = _smeared(rng.noise(*shape), rng.uniform(0.3, 0.9), sideways * rng.uniform(0, 1.5))
    speckle = rng.uniform(0, 1.2) * texture + blotches + (0.015 + 0.12 * rng.uniform(0, 1) ** 2) * grain / grain.std()
    return (echoes.clamp(min=0.05) ** rng.uniform(0.45, 1.05)) * speckle.exp() * gain ** rng.uniform(0.1, 0.9)


def with_artefacts(image: Tensor, from_probe: Tensor, beam: np.ndarray, rng: RandomSource) -> Tensor:
    """Put into an ultrasound `image`, by chance, a cavity with a bright wall, and a shadow along the `beam`."""
    direction, somewhere = image.new_tensor(beam), from_probe.reshape(-1, 3)
    level = float(image.sum() / (image.count_nonzero() + 1))
    if rng.chance(0.15):
        from_cavity = from_probe - somewhere[rng.numbers.integers(len(somewhere))]
        radius = from_cavity.norm(dim=-1) + 1.5 * rng.smooth_noise(image.shape, 4)[0]
        cavity_mm = rng.uniform(5, 14)
        image = _paint(image, level * rng.uniform(0.05, 0.45), torch.sigmoid(2 * (cavity_mm - radius)))
        image = image + level * rng.uniform(0.3, 2.5) * _layer(radius, cavity_mm, rng.uniform(0.8, 2.5))
    if rng.chance(0.3):
        from_blocker = from_probe - somewhere[rng.numbers.integers(len(somewhere))]
        behind = from_blocker @ direction
        aside = (from_blocker - behind[..., None] * direction).norm(dim=-1)
        shadow = torch.sigmoid(rng.uniform(3, 9) - aside) * torch.sigmoid(behind)
        image = _paint(image, level * rng.uniform(0.1, 0.4), shadow)
    return image


def curved_fan(from_probe: Tensor, beam: np.ndarray, rng: RandomSource) -> Tensor:
    """Draw the mask of the cone that a small curved probe sweeps when it is rocked."""
    radius_mm, direction = rng.uniform(6, 20), from_probe.new_tensor(beam)
    from_apex = from_probe + radius_mm * direction
    distance = from_apex.norm(dim=-1)
    within_angle = from_apex @ direction > distance * rng.uniform(0.65, 0.87)
    return (within_angle & (distance > radius_mm) & (distance < radius_mm + rng.uniform(50, 90))).float()


def _smeared(image: Tensor, sigma_mm: float, along_mm: np.ndarray) -> Tensor:
    """Blur by `sigma_mm`, and further along a vector (i, j, k) by its length. The faces wrap around."""
    k, j, i = shape = image.shape
    waves = torch.meshgrid(torch.fft.fftfreq(k), torch.fft.fftfreq(j), torch.fft.rfftfreq(i), indexing="ij")
    frequencies = torch.stack(waves[::-1], -1)
    spread = frequencies.square().sum(-1) * sigma_mm**2 + (frequencies @ image.new_tensor(along_mm)).square()
    return torch.fft.irfftn(torch.fft.rfftn(image) * torch.exp(-2 * torch.pi**2 * spread.clamp(max=1.5)), shape)


def _paint(image: Tensor, value: Tensor | float, share: Tensor | float) -> Tensor:
    return image + (value - image) * share


def _layer(distance: Tensor, middle: float, half_width: float) -> Tensor:
    return torch.exp(-((distance - middle) / half_width).square().clamp(max=20))


def _facing(sheets: Tensor, beam: np.ndarray) -> Tensor:
    gradient = torch.stack(torch.gradient(sheets)[::-1], -1)
    along = (gradient @ torch.tensor(beam, dtype=torch.float32)).square()
    return 2 * blur(along, 1.5) / (blur(gradient.square().sum(-1), 1.5) + 1e-4)

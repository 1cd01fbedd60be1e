"""Scans of no anatomy in particular: organs of random shape, tone and texture, in a body of random outline."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
import torch
from known_answers import known_warp, log_uniform, voxels_of

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.research.simulation.random_source import blur

VOXEL_MM = 2.0


def generated_case(random, is_airy):
    """`is_airy` asks for one organ full of vessels, as a lung is, with a mask."""
    shape = [int(random.uniform(0.55, 1) * length) for length in [random.uniform(75, 120)] * 3]
    grid = Grid(tuple(shape[::-1]), np.full(3, VOXEL_MM), np.zeros(3), np.eye(3))
    body = _body(shape, random)
    count = 1 if is_airy else int(random.uniform(4, 14))
    sway = random.smooth_noise(shape, 4, count) * random.uniform(0, 0.2)
    organs = (random.smooth_noise(shape, random.uniform(6, 16), count) + sway).argmax(0)
    is_rough, is_other_contrast = not is_airy and random.chance(0.2), not is_airy and random.chance(0.25)

    # Part of any texture is the scan's own, as breathing, perfusion and another day make it.
    textures, unshared = (
        _textures(shape, random),
        log_uniform(random, 0.3 if is_rough else 0.05, 1 if is_rough else 0.5),
    )
    looks = _looks(count, random, is_airy)
    images = []
    for _ in range(2):
        own = textures + unshared * random.smooth_noise(shape, random.uniform(1, 3))
        tones, strengths = looks
        values = tones[organs] + (strengths[:, organs] * own).sum(0)
        values = torch.where(body, values, 1 if is_airy else 0)
        images.append(grid.image(blur(values, 0.55).numpy()))
        if is_other_contrast:
            looks = _looks(count, random, is_airy)
    mask = grid.image(body.numpy().view(np.uint8))
    slides = not is_airy and random.chance(0.3)
    case, motion = known_warp(*images, random, mask, roughness=2.5 if is_rough else 1, slides=slides)
    deviation = log_uniform(random, 0.002, 0.03)
    case = case.with_both(lambda image: voxels_of(image) + deviation * random.noise(*shape).numpy())
    if not is_airy:
        return _with_thick_slices(case, random.choice([2, 3])) if random.chance(0.3) else case
    return replace(case, masks={"fixed_mask": resample(mask, grid, motion, fill=0, nearest=True), "moving_mask": mask})


def _with_thick_slices(case, factor):
    fixed, moving = (sitk.BinShrink(each, [1, 1, factor]) for each in (case.fixed, case.moving))
    return replace(case, fixed=fixed, moving=moving)


def _body(shape, random):
    """An uneven ball, which the scan may cut."""
    axes = [torch.linspace(-1, 1, length) / random.uniform(0.8, 1.25) for length in shape]
    radii = torch.stack(torch.meshgrid(*axes, indexing="ij")).norm(dim=0)
    return radii + random.uniform(0.03, 0.15) * random.smooth_noise(shape, 12)[0] < 0.92


def _textures(shape, random):
    """Vessels, folds and blotches: [3, k, j, i], each with a deviation near 1, and stronger in some places."""
    vessels = 0
    for width in (2.5, 4, 7):
        squares = random.smooth_noise(shape, width, 2).square().sum(0)
        vessels = vessels + (-squares * width / log_uniform(random, 0.1, 0.3)).clamp(min=-20).exp()
    folds = (3 * random.smooth_noise(shape, random.uniform(1.5, 4))[0]).tanh()
    blotches = random.smooth_noise(shape, random.uniform(1, 4))[0]
    unevenness = (random.uniform(0, 0.8) * random.smooth_noise(shape, 10, 3)).exp().clamp(max=2.5)
    return torch.stack([vessels / vessels.std(), folds, blotches]) * unevenness


def _looks(count, random, is_airy):
    """Each organ's tone (organ,), and the strength of each texture in it (3, organ)."""
    if is_airy:
        return torch.tensor([0.15]), torch.tensor([[log_uniform(random, 0.02, 0.12)], [0], [random.uniform(0, 0.02)]])
    tones = torch.tensor(random.numbers.uniform(0.3, 1, count)).float()
    has_texture = random.numbers.uniform(size=(3, count)) < random.uniform(0.2, 0.7)
    strengths = has_texture * np.exp(random.numbers.uniform(np.log(0.008), np.log(0.12), (3, count)))
    return tones, torch.tensor(strengths).float()

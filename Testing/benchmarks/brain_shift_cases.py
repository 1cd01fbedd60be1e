"""Brain-shift cases with a known answer: real pairs from harder starts, and simulated sweeps in whole heads."""

from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
import torch
from scipy.spatial.transform import Rotation

from neuralreg.brainshift.generator import voxel_volume
from neuralreg.brainshift.simulation import rendering
from neuralreg.brainshift.simulation.pairs import Placement
from neuralreg.fields.volume import Volume, transform_points
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.resampling import resample


class Case(NamedTuple):
    mr: sitk.Image
    us: sitk.Image
    mr_mask: sitk.Image | None
    us_points: np.ndarray
    mr_points: np.ndarray


def real_case(pair):
    mr, us, mask = (pair.files.get(role) for role in ("moving", "fixed", "moving_mask"))
    return Case(sitk.ReadImage(mr), sitk.ReadImage(us), mask and sitk.ReadImage(mask), *pair.landmarks["expert"])


def moved_further(case, most_mm, most_degrees, dice):
    """The MR on a larger, rotated, off-centre grid, and the sweep moved by between half and all of these limits."""
    corners = Grid.of(case.mr).corners_mm()
    extra = corners.mean(0) + dice.between(50, 80) * dice.direction()
    grid = Grid.around(np.vstack([corners, extra]), 0.8, dice.rotation(180), 15)
    mask = case.mr_mask and resample(case.mr_mask, grid, fill=0, nearest=True)
    motion, centre = np.eye(4), case.us_points.mean(0)
    turn = Rotation.from_rotvec(dice.direction() * dice.between(most_degrees / 2, most_degrees), degrees=True)
    motion[:3, :3] = turn.as_matrix()
    motion[:3, 3] = centre - turn.apply(centre) + dice.between(most_mm / 2, most_mm) * dice.direction()
    us = Grid.of(case.us).moved(motion).image(sitk.GetArrayFromImage(case.us))
    return Case(resample(case.mr, grid, fill=0), us, mask, apply_affine(motion, case.us_points), case.mr_points)


def simulated_case(head, look, dice):
    """A whole-head MR, and a sweep after a rigid shift of up to 20 mm and 8°, with a sag of 2 to 6 mm at the probe."""
    placement = Placement.draw(head, look, dice)
    head_to_look = torch.tensor(np.linalg.inv(placement.look_to_head)).float()
    centres = Volume(head.maps[:0].float(), head.grid).centres()
    tissues, _ = head.sample(centres, None)
    in_look = transform_points(head_to_look, centres.view(-1, 3)).view_as(centres)
    details = rendering.Details.draw(tissues, placement.tumour_distance(in_look), dice)
    mr = rendering.render_mr(tissues, details, dice.pick(list(rendering.CONTRASTS)), dice)

    positions = voxel_volume(look.fan[None]).centres()
    from_probe = positions - positions.new_tensor(look.probe)
    sag = positions.new_tensor(dice.between(2, 6) * dice.rotation(40) @ look.beam)
    origins = placement.to_head(positions - sag * torch.exp(-from_probe.square().sum(-1, True) / (2 * 20**2)))
    seen = Volume(torch.stack(list(vars(details).values())), head.grid).sample(origins)
    echoes = rendering.render_echoes(head.sample(origins, None)[0], rendering.Details(*seen), look.beam, dice)
    us = rendering.render_ultrasound(echoes, look.texture, look.gain, from_probe, look.beam, dice) * look.fan

    motion, middle = np.eye(4), positions[look.fan > 0].mean(0).numpy()
    motion[:3, :3] = dice.rotation(8)
    motion[:3, 3] = middle - motion[:3, :3] @ middle + dice.between(0, 20) * dice.direction()
    us_grid = voxel_volume(us[None]).grid.moved(placement.look_to_head @ motion)
    brain = (look.fan > 0) & (head.sample(origins, None)[0].depth_mm > 0)
    scored = dice.numbers.choice(int(brain.sum()), 300)
    us_points, mr_points = us_grid.points_mm(brain.numpy())[scored], origins[brain].numpy()[scored]
    return Case(head.grid.image(mr.numpy()), us_grid.image(us.numpy()), None, us_points, mr_points)


def after_resection(us, dice):
    """A later sweep made from a real one: warped by up to 7 mm, with a cavity, new gain and new noise.

    Returns it with points in its tissue, and their places in the earlier sweep.
    """
    earlier = Volume.from_image(us, torch.device("cpu"))
    centres = earlier.centres()
    middle = centres[earlier.values[0] > 0].mean(0)
    from_cavity = centres - middle - centres.new_tensor(6 * dice.direction())
    radius = from_cavity.norm(dim=-1)
    ripple = dice.smooth_noise(earlier.grid.shape, 12 / earlier.grid.spacing_mm.mean(), 3).movedim(0, -1)
    collapse = 0.3 * from_cavity * torch.exp(-radius.square() / (2 * 13**2))[..., None]
    origins = centres + collapse + 0.8 * ripple + centres.new_tensor(3 * dice.direction())
    values, fan = earlier.sample(origins)[0], earlier.holding((earlier.values > 0).float()).sample(origins)[0] > 0.99
    level = values[fan].mean()
    values = torch.where(radius < 9, 0.15 * level, values) + 2 * level * torch.exp(-(radius - 9).square().clamp(max=30))
    speckle = 0.2 * dice.smooth_noise(values.shape, 1.2)[0] + 0.15 * dice.smooth_noise(values.shape, 25)[0]
    tissue = (fan & (radius > 11)).numpy()
    scored = dice.numbers.choice(tissue.sum(), 1000)
    later = earlier.grid.image((values * speckle.exp() * fan).numpy())
    return later, centres.numpy()[tissue][scored].astype(float), origins.numpy()[tissue][scored].astype(float)

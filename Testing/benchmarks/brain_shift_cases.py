"""Brain-shift cases with a known answer: real pairs from harder starts, and simulated sweeps in whole heads."""

from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
import torch
from scipy.spatial.transform import Rotation

from neuralreg.brainshift.generator import voxel_volume
from neuralreg.fields.volume import Volume, transform_points
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.resampling import resample
from neuralreg.research.simulation import rendering
from neuralreg.research.simulation.pairs import Placement

CAVITY_MM = 9


class SweepCase(NamedTuple):
    mr: sitk.Image
    us: sitk.Image
    mr_mask: sitk.Image | None
    us_points: np.ndarray
    mr_points: np.ndarray


def real_case(pair):
    mr, us, mask = (pair.files.get(role) for role in ("moving", "fixed", "moving_mask"))
    return SweepCase(sitk.ReadImage(mr), sitk.ReadImage(us), mask and sitk.ReadImage(mask), *pair.landmarks["expert"])


def moved_further(case, most_mm, most_degrees, rng):
    """The MR on a larger, rotated, off-centre grid, and the sweep moved by between half and all of these limits."""
    corners = Grid.of(case.mr).corners_mm()
    extra = corners.mean(0) + rng.uniform(50, 80) * rng.direction()
    grid = Grid.around(np.vstack([corners, extra]), 0.8, rng.rotation(180), 15)
    mask = case.mr_mask and resample(case.mr_mask, grid, fill=0, nearest=True)
    motion, centre = np.eye(4), case.us_points.mean(0)
    turn = Rotation.from_rotvec(rng.direction() * rng.uniform(most_degrees / 2, most_degrees), degrees=True)
    motion[:3, :3] = turn.as_matrix()
    motion[:3, 3] = centre - turn.apply(centre) + rng.uniform(most_mm / 2, most_mm) * rng.direction()
    us = Grid.of(case.us).moved(motion).image(sitk.GetArrayFromImage(case.us))
    return SweepCase(resample(case.mr, grid, fill=0), us, mask, apply_affine(motion, case.us_points), case.mr_points)


def simulated_case(head, template, rng):
    """A whole-head MR, and a sweep after a rigid shift of up to 20 mm and 8°, with a sag of 2 to 6 mm at the probe."""
    placement = Placement.draw(head, template, rng)
    head_to_template = torch.tensor(np.linalg.inv(placement.template_to_head)).float()
    centres = Volume(head.maps[:0].float(), head.grid).centres()
    tissues, _ = head.sample(centres, None)
    in_template = transform_points(head_to_template, centres.view(-1, 3)).view_as(centres)
    details = rendering.TumourAndVessels.draw(tissues, placement.tumour_distance(in_template), rng)
    mr = rendering.render_mr(tissues, details, rng.choice(list(rendering.CONTRASTS)), rng)

    positions = voxel_volume(template.fan[None]).centres()
    from_probe = positions - positions.new_tensor(template.probe)
    sag = positions.new_tensor(rng.uniform(2, 6) * rng.rotation(40) @ template.beam)
    origins = placement.to_head(positions - sag * torch.exp(-from_probe.square().sum(-1, True) / (2 * 20**2)))
    seen = Volume(torch.stack(list(vars(details).values())), head.grid).sample(origins)
    echoes = rendering.render_echoes(
        head.sample(origins, None)[0], rendering.TumourAndVessels(*seen), template.beam, rng
    )
    us = (
        rendering.render_ultrasound(echoes, template.texture, template.gain, from_probe, template.beam, rng)
        * template.fan
    )

    motion, middle = np.eye(4), positions[template.fan > 0].mean(0).numpy()
    motion[:3, :3] = rng.rotation(8)
    motion[:3, 3] = middle - motion[:3, :3] @ middle + rng.uniform(0, 20) * rng.direction()
    us_grid = voxel_volume(us[None]).grid.moved(placement.template_to_head @ motion)
    brain = (template.fan > 0) & (head.sample(origins, None)[0].depth_mm > 0)
    scored = rng.numbers.choice(int(brain.sum()), 300)
    us_points, mr_points = us_grid.points_mm(brain.numpy())[scored], origins[brain].numpy()[scored]
    return SweepCase(head.grid.image(mr.numpy()), us_grid.image(us.numpy()), None, us_points, mr_points)


def sagged(us, towards=(0, 0, 1), least_mm=7):
    """A sweep whose upper part has sunk by up to 10 mm, in a bump with a deviation of 11 mm.

    Returns it with the points that moved by `least_mm` or more, and their places in the sweep as it was.
    """
    before = Volume.from_image(us, torch.device("cpu"))
    centres, fan = before.centres(), before.holding((before.values > 0).float())
    inner = fan.holding((fan.blurred(2).values > 0.95).float())
    up, points = centres.new_tensor(towards), inner.points_where_set()
    middle = points[points @ up > np.quantile((points @ up).numpy(), 0.7)].mean(0)
    origins = centres + 10 * up * torch.exp(-(centres - middle).square().sum(-1, True) / (2 * 11**2))
    hard = ((origins - centres).norm(dim=-1) >= least_mm) & (inner.sample_nearest(origins)[0] > 0)
    after = before.holding(before.sample(origins) * (fan.sample(origins) > 0.99))
    return after.image(), centres[hard][::20].double().numpy(), origins[hard][::20].double().numpy()


def after_resection(us, rng):
    """A later sweep made from a real one: warped by up to 7 mm, with a cavity, new gain and new noise.

    Returns it with points in its tissue, their places in the earlier sweep, and the cavity's centre.
    """
    earlier = Volume.from_image(us, torch.device("cpu"))
    centres = earlier.centres()
    middle = centres[earlier.values[0] > 0].mean(0)
    from_cavity = centres - middle - centres.new_tensor(6 * rng.direction())
    radius = from_cavity.norm(dim=-1)
    ripple = rng.smooth_noise(earlier.grid.shape, 12 / earlier.grid.spacing_mm.mean(), 3).movedim(0, -1)
    collapse = 0.3 * from_cavity * torch.exp(-radius.square() / (2 * 13**2))[..., None]
    origins = centres + collapse + 0.8 * ripple + centres.new_tensor(3 * rng.direction())
    values, fan = earlier.sample(origins)[0], earlier.holding((earlier.values > 0).float()).sample(origins)[0] > 0.99
    level = values[fan].mean()
    values = torch.where(radius < CAVITY_MM, 0.15 * level, values) + 2 * level * torch.exp(
        -(radius - CAVITY_MM).square().clamp(max=30)
    )
    speckle = 0.2 * rng.smooth_noise(values.shape, 1.2)[0] + 0.15 * rng.smooth_noise(values.shape, 25)[0]
    tissue = (fan & (radius > CAVITY_MM + 2)).numpy()
    scored = rng.numbers.choice(tissue.sum(), 1000)
    later = earlier.grid.image((values * speckle.exp() * fan).numpy())
    points, places = (each.numpy()[tissue][scored].astype(float) for each in (centres, origins))
    return later, points, places, (centres - from_cavity)[0, 0, 0].double().numpy()

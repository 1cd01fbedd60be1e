"""Pairs of scans whose true partners are known, and the making of such a pair by a random warp."""

from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import field_transform, map_points
from neuralreg.preparation.survey import Survey

MOTIONS = {0.3: (0.005, 0.04), 0.12: (0.001, 0.012), 0.05: (0.0003, 0.004)}
"""For each width of motion, the range of its deviation. Both are shares of the scan's extent."""


@dataclass(frozen=True)
class Case:
    fixed: sitk.Image
    moving: sitk.Image
    partners: dict
    """For each set of landmarks, the fixed and the moving points in LPS mm."""
    masks: dict = field(default_factory=dict)

    def with_moving(self, voxels):
        return replace(self, moving=Grid.of(self.moving).image(voxels.astype(np.float32)))

    def with_both(self, change):
        """`change` takes an image, and gives its new voxels."""
        fixed, moving = (Grid.of(each).image(change(each).astype(np.float32)) for each in (self.fixed, self.moving))
        return replace(self, fixed=fixed, moving=moving)

    def with_moving_points(self, change):
        return replace(self, partners={name: (own, change(other)) for name, (own, other) in self.partners.items()})

    def keeping(self, is_kept):
        """`is_kept` takes moving points."""
        kept = {name: [each[is_kept(both[1])] for each in both] for name, both in self.partners.items()}
        return replace(self, partners=kept)

    @property
    def moving_points(self):
        return np.concatenate([moving for _, moving in self.partners.values()])

    @property
    def extent_mm(self):
        return float(np.ptp(self.moving_points, axis=0).max())

    def errors_mm(self, fixed_to_moving):
        return {
            name: np.linalg.norm(map_points(fixed_to_moving, fixed) - moving, axis=1)
            for name, (fixed, moving) in self.partners.items()
        }


def voxels_of(image):
    return sitk.GetArrayFromImage(image)


def centres_mm(grid):
    """[k, j, i, 3]"""
    return grid.to_world(np.indices(grid.shape, np.float32)[::-1].transpose(1, 2, 3, 0)).astype(np.float32)


def warped(image, transform):
    return sitk.Resample(image, transform, useNearestNeighborExtrapolator=True)


def log_uniform(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def known_warp(first, second, random, body=None, roughness=1, slides=False):
    """A case whose fixed scan is `first` under a random motion, and that motion. `second` shows the same, and stays."""
    grid, survey = Grid.of(first), None if body else Survey(first)
    body = body or survey.grid.image(survey.body.view(np.uint8))
    inside_mm = Grid.of(body).points_mm(voxels_of(body) > 0)
    extent_mm = np.ptp(inside_mm, axis=0).max()
    knots = Grid.around(grid.corners_mm(), extent_mm / 64, grid.perpendicular_axes, extent_mm / 30)
    shift_mm = 0
    for width, deviations in MOTIONS.items():
        deviation = log_uniform(random, *deviations) * (roughness if width < 0.2 else 1)
        shift_mm = shift_mm + extent_mm * deviation * random.smooth_noise(knots.shape, 64 * width, 3).numpy()
    shift_mm = np.moveaxis(shift_mm, 0, -1)
    if slides:
        offsets, axis = centres_mm(knots) - inside_mm.mean(0), random.direction()
        radii = np.linalg.norm(np.cross(offsets, axis), axis=-1, keepdims=True)
        shift_mm = shift_mm + (radii < random.uniform(0.2, 0.35) * extent_mm) * axis * random.uniform(
            0, 0.07 * extent_mm
        )
    motion = field_transform(shift_mm, knots)

    is_inside = voxels_of(resample(body, grid, motion, fill=0, nearest=True)) > 0
    points = random.numbers.permutation(grid.points_mm(is_inside, 2))[:2000]
    # The scan that stays is interpolated too, so that both are as sharp.
    nudge = grid.spacing_mm * 0.3
    case = Case(warped(first, motion), warped(second, sitk.TranslationTransform(3, nudge.tolist())), {})
    case = replace(case, partners={"dense": (points, map_points(motion, points) - nudge)})
    return case.keeping(Grid.of(second).contains), motion

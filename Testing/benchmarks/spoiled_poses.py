"""Ways to make an aligned pair hard for the linear search, each with a known answer.

Each takes two prepared scans that lie aligned and a random generator, and gives the two scans spoiled.
"""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from neuralreg.geometry.grid import Grid, apply_affine

IMAGES = "intensity", "region", "valid"


def moved(scan, matrix):
    """The same voxels, carried through a 4 × 4 matrix."""
    grid = Grid.of(scan.region).moved(matrix)
    return replace(scan, **{name: grid.image(sitk.GetArrayViewFromImage(getattr(scan, name))) for name in IMAGES})


def region_points(scan):
    return Grid.of(scan.region).points_mm(sitk.GetArrayViewFromImage(scan.region) > 0, 3)


def cut(scan, *spans):
    """The box that holds these shares (from, to) of the region along L, P and S."""
    grid, points = Grid.of(scan.region), region_points(scan)
    indices, box = grid.to_index(points), [slice(None)] * 3
    for along, span in zip(grid.direction, spans, strict=True):
        axis = int(np.abs(along).argmax())
        if span:
            low, high = np.quantile(indices[:, axis], np.sort(span if along[axis] > 0 else 1 - np.array(span)))
            box[axis] = slice(round(low), max(round(high) + 1, round(low) + 5))
    return replace(scan, **{name: getattr(scan, name)[tuple(box)] for name in IMAGES})


def _span(share, random):
    low = random.uniform(0, 1 - share)
    return low, low + share


def _either_way(spoil):
    def spoiled(fixed, moving, random):
        return (spoil(fixed, random), moving) if random.random() < 0.5 else (fixed, spoil(moving, random))

    return spoiled


def _cylinder(scan, random, name):
    """As a cone-beam scan: short, narrower than the body, and blank outside."""
    scan = cut(scan, None, None, _span(0.5, random))
    grid, points = Grid.of(scan.region), region_points(scan)[:, :2]
    centre = points.mean(0) + random.uniform(-0.5, 0.5, 2) * points.std(0)
    across = grid.points_mm(np.ones(grid.shape, bool))[:, :2] - centre
    inside = (np.linalg.norm(across, axis=1) < 1.3 * points.std(0).mean()).reshape(grid.shape)
    values, region = (sitk.GetArrayViewFromImage(each) for each in (scan.intensity, scan.region))
    intensity, region = grid.image(np.where(inside, values, values.min())), grid.image(region * inside)
    return replace(scan, intensity=intensity, region=region, region_name=name or scan.region_name)


def _half_overlap(fixed, moving, random):
    lower, upper = random.permutation([(0, 0.67), (0.33, 1)])
    return cut(fixed, None, None, tuple(lower)), cut(moving, None, None, tuple(upper))


CUTS = {
    "whole": lambda fixed, moving, random: (fixed, moving),
    "slab": _either_way(lambda scan, random: cut(scan, None, None, _span(0.25, random))),
    "half": _half_overlap,
    "box": _either_way(lambda scan, random: cut(scan, *(_span(0.5, random) for _ in range(3)))),
    "cylinder": _either_way(lambda scan, random: _cylinder(scan, random, None)),
    "masked": _either_way(lambda scan, random: _cylinder(scan, random, "mask")),
}
TURNS = {
    "tilted": lambda random: Rotation.from_rotvec(random.normal(0, 7, 3), degrees=True),
    "prone": lambda random: Rotation.from_rotvec([0, 0, 180], degrees=True) * TURNS["tilted"](random),
    "any": lambda random: Rotation.from_quat(random.normal(size=4)),
}


def spoiled(fixed, moving, cut_name, turn_name, random, size=1.0, unit=1.0):
    """Two scans and the 4 × 4 map between them. The moving anatomy is `size` times as large, and both `unit` times."""
    fixed, moving = CUTS[cut_name](fixed, moving, random)
    points, pose, units = region_points(moving), np.eye(4), np.diag([unit, unit, unit, 1])
    pose[:3, :3] = size * TURNS[turn_name](random).as_matrix()
    pose[:3, 3] = random.normal(0, 3 * points.std(0).max(), 3)
    return moved(fixed, units), moved(moving, units @ pose), units @ pose @ np.linalg.inv(units)


def shared_points(fixed, moving, truth):
    """Points of the fixed region that the moving scan's region holds too."""
    points, grid = region_points(fixed), Grid.of(moving.region)
    points = points[grid.contains(apply_affine(truth, points))]
    i, j, k = np.rint(grid.to_index(apply_affine(truth, points))).astype(int).clip(0, np.array(grid.size) - 1).T
    return points[sitk.GetArrayViewFromImage(moving.region)[k, j, i] > 0]

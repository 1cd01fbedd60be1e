"""A pair of one texture, whose true transform is known, with a result that is wrong by a known bump."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neuralreg import Landmarks, Result
from neuralreg.geometry.content_hash import describe_image
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import affine_transform, chain, field_transform

AXES = Rotation.from_euler("xyz", [15, -10, 25], degrees=True).as_matrix() * [1, -1, 1]
GRID = Grid.around(np.array([[-1.0] * 3, [1.0] * 3]), (2, 2, 2.5), AXES, 46)
TRUTH = np.eye(4)
TRUTH[:3, :3], TRUTH[:3, 3] = Rotation.from_euler("z", 30, degrees=True).as_matrix(), (6, -4, 9)


def true_partners(fixed_mm):
    return apply_affine(TRUTH, np.array(fixed_mm, float))


def centres(grid):
    return grid.points_mm(np.ones(grid.shape, bool)).reshape(*grid.shape, 3)


def textured_pair():
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=GRID.shape), 1.5).astype(np.float32)
    return GRID.image(texture), GRID.moved(TRUTH).image(texture)


def wrong_result(fixed, moving, bump_mm=(0, 0, 0), engine="inr", linear=None):
    """It is wrong by `bump_mm` at the origin, where its bound says so. With `linear`, it is that matrix alone."""
    grid = Grid.around(GRID.corners_mm(), 3, AXES, 9)

    def nearness(points_mm):
        return np.exp(-(points_mm**2).sum(-1) / (2 * 12**2))

    values, inverse = nearness(centres(grid))[..., None] * bump_mm, np.zeros((*grid.shape, 3))
    for _ in range(20):
        inverse = -nearness(centres(grid) + inverse)[..., None] * bump_mm
    forth = chain(field_transform(values, grid), affine_transform(TRUTH))
    back = chain(affine_transform(np.linalg.inv(TRUTH)), field_transform(inverse, grid))
    if linear is not None:
        forth, back = affine_transform(linear), affine_transform(np.linalg.inv(linear))
    bound = GRID.image((3 + np.linalg.norm(bump_mm) * nearness(centres(GRID))).astype(np.float32))
    record = {
        **{"format_version": 1, "engine": engine, "settings": {}, "seed": 0, "device": "cpu", "versions": {}},
        "region": {"fixed": "whole", "moving": "whole"},
        "qc": {"verdict": "ok", "reasons": [], "voxel_mm": 2.0},
        "landmarks": None,
        "inputs": {"fixed": describe_image(fixed), "moving": describe_image(moving)},
    }
    warped = sitk.Resample(moving, fixed, forth)
    return Result(
        record, fixed_to_moving=forth, moving_to_fixed=back, warped=warped, uncertainty=bound / 4, error_bound=bound
    )


def guides(fixed_mm, off_mm=0.0, labels=None):
    """Keywords for guides whose moving points are `off_mm` from the truth."""
    moving_mm = true_partners(np.add(fixed_mm, off_mm))
    return {"fixed_guides": Landmarks(fixed_mm, labels), "moving_guides": Landmarks(moving_mm, labels)}


def ball(image, centre_mm, radii_mm):
    inside = np.linalg.norm((centres(Grid.of(image)) - centre_mm) / radii_mm, axis=-1) < 1
    return Grid.of(image).image(inside.astype(np.uint8))

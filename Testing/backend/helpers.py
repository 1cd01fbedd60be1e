import numpy as np
import SimpleITK as sitk
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from neuralreg import Settings
from neuralreg.cli.main import main
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import crop

QUICK = Settings(preset="fast", steps=90)
QUICK_LUNGS = Settings(preset="fast", steps=90, region="lungs")
"""A third of a whole chest's work, for tests that need a good fit but no ribs."""
BAREST = Settings(preset="fast", steps=5, prealign=False)
LUNGS_ONLY = Settings(preset="fast", steps=5, prealign=False, region="lungs")
"""For tests of what happens around a fit."""


def mapped(transform, points):
    return np.array([transform.TransformPoint(point) for point in np.asarray(points, float).tolist()])


def mean_error(transform, fixed_points, moving_points):
    return np.linalg.norm(mapped(transform, fixed_points) - moving_points, axis=1).mean()


def chest_error(result, chest):
    return mean_error(result.fixed_to_moving, chest.fixed_landmarks.points_mm, chest.moving_landmarks.points_mm)


def with_voxels(image, voxels):
    return Grid.of(image).image(voxels)


def placed_by(image, rigid):
    """The same voxels, carried through a rigid ITK transform."""
    placed = sitk.Image(image)
    placed.SetOrigin(rigid.TransformPoint(image.GetOrigin()))
    placed.SetDirection((np.reshape(rigid.GetMatrix(), (3, 3)) @ Grid.of(image).direction).ravel().tolist())
    return placed


def run_command(*arguments):
    """The exit status."""
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as ending:
        return ending.code
    raise AssertionError("the command did not exit")


def manifest(folder, *lines):
    (folder / "cases.csv").write_text("\n".join(lines), encoding="utf-8")
    return folder / "cases.csv"


@st.composite
def grids(draw):
    """Flipped, oblique and anisotropic."""
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    direction = Rotation.from_rotvec(random.normal(size=3)).as_matrix() * random.choice([-1, 1], 3)
    size = tuple(random.integers(9, 16, 3).tolist())
    return Grid(size, random.uniform(1, 4, 3), random.uniform(-200, 200, 3), direction)


def cropped_head(head):
    """The MR and the sweep of a brain phantom, cut down for tests that need no accuracy."""
    us = sitk.Crop(head.us, [18] * 3, [18] * 3)
    return crop(head.mr, Grid.of(us).corners_mm(), 8), us

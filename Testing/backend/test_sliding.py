"""A chest whose lungs slide along ribs that rest, so that the true motion jumps at the pleura."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from backend.helpers import BAREST, LUNGS_ONLY, QUICK, mapped, mean_error, placed_by
from neuralreg import Result, apply_to_image, register, register_series
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import displacement_on
from neuralreg.runtime.threads import torch_threads

GRID = Grid((64, 44, 48), np.full(3, 4.0), np.array([-126.0, -86, -94]), np.eye(3))
X, Y, Z = GRID.points_mm(np.ones(GRID.shape, bool)).T.reshape(3, *GRID.shape)
DEPTH_MM = 42 - np.hypot(np.abs(X) - 54, Y)
"""Into the lungs, which are two upright cylinders."""
SLIDE_MM = 12.0
RIBS = (DEPTH_MM < -7) & (DEPTH_MM > -17) & (np.sin(Z / 4 + Y / 20) > 0) & (np.abs(X) > 30)
MIDDLE = np.abs(Z) < 60
LUNG_POINTS, RIB_POINTS = (GRID.points_mm(each & MIDDLE, 2) for each in (DEPTH_MM > 10, RIBS))

pytestmark = pytest.mark.slow


def scan(slide_mm):
    noises = (np.random.default_rng(seed).normal(size=GRID.shape) for seed in (0, 1))
    lung, wall = (ndimage.gaussian_filter(each, 1, mode="wrap") for each in noises)
    lung = ndimage.shift(lung, (slide_mm / 4, 0, 0), mode="grid-wrap")
    body = np.where(np.hypot(X / 124, Y / 78) ** 2 - (X * Y / 9000) ** 2 / 2 < 1, 200 * wall, -1000)
    return GRID.image(np.select([DEPTH_MM > 0, RIBS], [500 * lung - 800, 500], body).astype(np.int16))


def assert_lungs_slide_and_ribs_rest(transform, slide_mm=SLIDE_MM):
    assert mean_error(transform, LUNG_POINTS, LUNG_POINTS + np.array([0, 0, slide_mm])) < 0.6
    assert mean_error(transform, RIB_POINTS, RIB_POINTS) < 0.6


@pytest.fixture(scope="module")
def result():
    with torch_threads(2):  # so that the parts are fitted side by side
        return register(scan(0), scan(SLIDE_MM), settings=QUICK)


def test_by_default_lungs_slide_and_ribs_rest(result):
    assert_lungs_slide_and_ribs_rest(result.fixed_to_moving)
    assert (result.verdict, result.record["region"]["fixed"]) == ("ok", "chest")


def test_the_seam_does_not_fold_and_can_be_inverted(result):
    field = GRID.image(displacement_on(result.fixed_to_moving, GRID))
    assert sitk.GetArrayFromImage(sitk.DisplacementFieldJacobianDeterminant(field)).min() > 0
    seam = GRID.points_mm((np.abs(DEPTH_MM) < 5) & MIDDLE, 2)
    assert mean_error(result.moving_to_fixed, mapped(result.fixed_to_moving, seam), seam) < 0.3


def test_the_bound_covers_the_body_and_the_jump_at_the_pleura(result):
    assert np.isfinite(result.error_bound_at(np.concatenate([LUNG_POINTS, RIB_POINTS]))).all()
    seam = (np.abs(DEPTH_MM) < 4) & MIDDLE
    truth_mm = (DEPTH_MM[..., None] > 0) * [0, 0, SLIDE_MM]
    errors_mm = np.linalg.norm(displacement_on(result.fixed_to_moving, GRID) - truth_mm, axis=-1)[seam]
    bounds_mm = sitk.GetArrayFromImage(result.error_bound)
    assert errors_mm.max() > 4 and np.mean(errors_mm <= bounds_mm[seam]) > 0.9
    assert np.median(bounds_mm[seam]) > 1.2 * np.median(bounds_mm[(DEPTH_MM > 15) & MIDDLE])


def test_a_dose_on_the_ribs_stays_there(result):
    dose = ndimage.gaussian_filter(50.0 * RIBS, 1)
    carried = sitk.GetArrayFromImage(apply_to_image(result, GRID.image(dose)))
    assert np.abs(carried - dose)[RIBS & MIDDLE].mean() < 1


def test_each_part_finds_its_own_pose():
    pose = sitk.Euler3DTransform((0, 0, 0), 0.1, -0.1, 0.2, (70, -40, 25))
    result = register(scan(0), placed_by(scan(SLIDE_MM), pose), settings=QUICK)
    assert_lungs_slide_and_ribs_rest(sitk.CompositeTransform([pose.GetInverse(), result.fixed_to_moving]))


def test_lungs_alone_drag_the_ribs_and_the_labels_say_so():
    ribs = GRID.image(RIBS.view(np.uint8))
    settings = replace(QUICK, region="lungs")
    result = register(scan(0), scan(SLIDE_MM), fixed_labels=ribs, moving_labels=ribs, settings=settings)
    assert result.verdict == "failed" and "labels overlap less" in result.reasons[0]


def test_a_series_hands_on_both_parts(tmp_path):
    series = register_series([scan(slide_mm) for slide_mm in (0, 4, 6)], tmp_path, settings=QUICK, report=False)
    assert_lungs_slide_and_ribs_rest(sitk.ReadTransform(tmp_path / "frame-002/transform.h5"), 6)
    assert '"started_from_frame": 1' in (tmp_path / "frame-002/result.json").read_text() and series.verdict == "ok"


def test_a_series_that_was_begun_on_the_lungs_alone_does_not_mix_in_whole_chests(tmp_path):
    frames, said = [scan(slide_mm) for slide_mm in (0, 4, 6)], []
    register_series(frames, tmp_path, settings=LUNGS_ONLY, report=False)
    stored = tmp_path / "series.json"
    stored.write_text(stored.read_text().replace('"region": "lungs"', '"region": "auto"'))  # as release 0.1.0 wrote it
    shutil.rmtree(tmp_path / "frame-002")
    register_series(frames, tmp_path, settings=BAREST, report=False, on_message=said.append)
    assert Result.of(tmp_path / "frame-002").record["region"]["fixed"] == "lungs" and "lungs alone" in said[-1]

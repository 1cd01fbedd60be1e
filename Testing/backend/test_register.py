"""Whole registrations of a phantom whose true motion is known."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

from backend.helpers import BAREST, QUICK, QUICK_LUNGS, chest_error, mapped, mean_error, placed_by, with_voxels
from neuralreg import Cancelled, InputError, Settings, register
from neuralreg.fields.contrast import ScanTensors
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import displacement_on, field_transform
from neuralreg.inr.focus import focused_points
from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg.preparation.scans import Scan

FAR = sitk.Euler3DTransform((0, 0, 0), 0.25, -0.15, 0.35, (140, -60, 300))

pytestmark = pytest.mark.slow


def test_recovers_the_true_motion(chest, chest_result):
    assert chest_result.landmark_errors.before_mm.mean() > 6
    assert chest_error(chest_result, chest) < 1
    assert chest_result.record["landmarks"]["mean_after_mm"] == pytest.approx(chest_error(chest_result, chest))
    assert (chest_result.verdict, chest_result.reasons, chest_result.record["similarity"]) == ("ok", (), "ncc")


def test_the_transform_never_folds_and_its_inverse_undoes_it(chest, chest_result):
    grid = Grid.around(Grid.of(chest.fixed).corners_mm(), 4, np.eye(3), 60)
    field = grid.image(displacement_on(chest_result.fixed_to_moving, grid))
    assert sitk.GetArrayFromImage(sitk.DisplacementFieldJacobianDeterminant(field)).min() > 0
    points = chest.fixed_landmarks.points_mm
    assert mean_error(chest_result.moving_to_fixed, mapped(chest_result.fixed_to_moving, points), points) < 0.05


def test_the_warped_image_goes_through_the_transform(chest, chest_result):
    expected = sitk.Resample(
        chest.moving, chest.fixed, chest_result.fixed_to_moving, sitk.sitkLinear, -1000, sitk.sitkFloat64
    )
    assert chest_result.warped.GetPixelID() == chest.moving.GetPixelID()
    np.testing.assert_allclose(*map(sitk.GetArrayFromImage, (chest_result.warped, expected)), atol=0.501)


def test_uncertainty_exists_only_where_it_was_estimated(chest, chest_result):
    assert np.nanmedian(chest_result.uncertainty_at(chest.fixed_landmarks.points_mm)) < 1
    assert np.isnan(chest_result.uncertainty_at([chest.fixed.GetOrigin(), (9e3, 0, 0)])).all()
    mean_mm = np.nanmean(sitk.GetArrayViewFromImage(chest_result.uncertainty))
    assert chest_result.record["qc"]["mean_uncertainty_mm"] == pytest.approx(mean_mm, rel=0.05)


def test_another_seed_gives_nearly_the_same_with_rising_progress_and_inputs_unchanged(chest, chest_result):
    points, before, reports = chest.fixed_landmarks.points_mm, sitk.Hash(chest.moving), []
    result = register(chest.fixed, chest.moving, settings=replace(QUICK, seed=1), on_progress=reports.append)
    assert 0 < mean_error(result.fixed_to_moving, points, mapped(chest_result.fixed_to_moving, points)) < 1
    fractions = [report.fraction for report in reports]
    assert np.diff(fractions).min() > -1e-9 and fractions[-1] == 1
    assert sitk.Hash(chest.moving) == before


def test_distant_oblique_images_on_different_grids(chest):
    turn = sitk.Euler3DTransform((0, 0, 0), 0.3, 0, 0.2, (-30, 20, -900))
    fixed = placed_by(sitk.DICOMOrient(chest.fixed, "ASR"), turn)
    moving = placed_by(placed_by(sitk.BinShrink(breathing_phantom(3.0).moving, [1, 1, 2]), FAR), turn)
    result = register(fixed, moving, settings=QUICK)
    targets = mapped(turn, mapped(FAR, chest.moving_landmarks.points_mm))
    assert mean_error(result.fixed_to_moving, mapped(turn, chest.fixed_landmarks.points_mm), targets) < 1.2
    assert result.record["prealigned"]


def test_prealignment_leaves_an_aligned_pair_alone(chest):
    result = register(chest.fixed, chest.fixed, settings=replace(QUICK, steps=40))
    points = chest.fixed_landmarks.points_mm
    assert not result.record["prealigned"] and mean_error(result.fixed_to_moving, points, points) < 0.2


@pytest.mark.parametrize("linear", [True, False])
def test_the_result_includes_the_initial_transform(chest, linear):
    grid = Grid.of(chest.fixed)
    sway = 4 * np.sin(grid.points_mm(np.ones(grid.shape, bool))[:, ::-1] / 70).reshape(*grid.shape, 3)
    initial = FAR if linear else sitk.CompositeTransform([FAR, field_transform(sway, grid)])
    settings = replace(QUICK_LUNGS if linear else QUICK, prealign=False)
    result = register(chest.fixed, placed_by(chest.moving, FAR), initial=initial, settings=settings)
    points, targets = chest.fixed_landmarks.points_mm, mapped(FAR, chest.moving_landmarks.points_mm)
    assert mean_error(result.fixed_to_moving, points, targets) < 1.2
    assert mean_error(result.moving_to_fixed, mapped(result.fixed_to_moving, points), points) < 0.1


def test_another_modality_needs_no_option(chest):
    hounsfield = sitk.GetArrayViewFromImage(chest.moving)
    other = (
        np.interp(hounsfield, [-1000, -950, -850, -300, 40, 400], [0, 200, 250, 60, 20, 160]).round().astype(np.uint8)
    )
    masks = {"fixed_mask": chest.fixed_mask, "moving_mask": chest.moving_mask}
    result = register(chest.fixed, with_voxels(chest.moving, other), settings=QUICK, **masks)
    assert result.record["similarity"] == "nmi" and chest_error(result, chest) < 1.5


@pytest.fixture(scope="module")
def lungs_error(chest):
    return chest_error(register(chest.fixed, chest.moving, settings=replace(QUICK_LUNGS, prealign=False)), chest)


@pytest.mark.parametrize(
    "ablation",
    [{"regulariser": "jacobian"}, {"regulariser": "bending"}, {"activation": "relu"}, {"cycle_consistent": False}],
    ids=str,
)
def test_each_of_the_papers_variants_registers(chest, lungs_error, ablation):
    settings = replace(QUICK_LUNGS, prealign=False, **ablation)
    error = chest_error(register(chest.fixed, chest.moving, settings=settings), chest)
    assert error < 2 and error != lungs_error


def test_a_pair_with_no_true_answer_is_not_ok(chest):
    mirrored = with_voxels(chest.moving, sitk.GetArrayFromImage(chest.moving)[:, :, ::-1])
    result = register(chest.fixed, mirrored, settings=QUICK)
    assert result.verdict != "ok" and result.reasons


def test_cancelling_stops_at_the_next_step(chest):
    stages = []
    with pytest.raises(Cancelled):
        register(
            chest.fixed,
            chest.moving,
            on_progress=lambda now: stages.append(now.stage),
            is_cancelled=lambda: stages.count("Fitting") == 3,
        )
    assert stages[-4:] == ["Pre-aligning", "Fitting", "Fitting", "Fitting"]


def test_impossible_requests_are_refused(chest):
    with pytest.raises(InputError, match="do not overlap"):
        register(
            chest.fixed,
            placed_by(chest.moving, sitk.Euler3DTransform((0, 0, 0), 0, 0, 0, (0, 0, 900))),
            settings=BAREST,
        )
    with pytest.raises(InputError, match="only one side"):
        register(chest.fixed, chest.moving, fixed_landmarks=chest.fixed_landmarks)
    with pytest.raises(InputError, match="flattens"):
        register(chest.fixed, chest.moving, initial=sitk.ScaleTransform(3, (1, 1, 0)))
    with pytest.raises(InputError, match="device: cuda:99 does not work"):
        register(chest.fixed, chest.moving, settings=Settings(device="cuda:99"))


@pytest.mark.parametrize(
    "bad", [{"preset": "best"}, {"seed": -1}, {"steps": 2.5}, {"device": "tpu"}, {"prealign": "no"}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=f"^{next(iter(bad))}: "):
        Settings(**bad)


def test_the_package_and_its_command_import_nothing_heavy():
    heavy = "torch", "scipy", "nibabel", "pydicom", "h5py", "jinja2", "PIL", "vtk", "distributed"
    code = f"import sys, neuralreg.cli.main; print(*sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_timings_give_cpu_seconds_beside_the_clock_s(chest_result):
    timings = chest_result.record["timings_s"]
    assert 0 < timings["fitting_cpu"] < timings["total_cpu"] and 0 < timings["fitting"] < timings["total"]


def test_points_are_drawn_where_the_scans_differ():
    grid = Grid((40, 40, 40), np.full(3, 2.0), np.zeros(3), np.eye(3))
    still = gaussian_filter(np.random.default_rng(0).normal(size=grid.shape), 1)
    changed = still.copy()
    changed[5:15, 5:15, 5:15] *= -1
    everywhere = grid.image(np.ones(grid.shape, np.uint8))
    first, second = (
        ScanTensors.of(Scan(grid.image(each), everywhere, everywhere, ""), "cpu") for each in (still, changed)
    )
    for moving, lowest, highest in (first, 0.12, 0.13), (second, 0.55, 0.66):
        for points in focused_points((first, moving), 2.0, 0.6):
            assert lowest < (points < 40).all(1).float().mean() < highest

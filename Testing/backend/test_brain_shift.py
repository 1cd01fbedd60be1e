"""Whole corrections of a generated head, with the shipped weights."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from backend.helpers import mapped, mean_error, placed_by, run_command, with_voxels
from benchmarks.brain_shift_cases import sagged
from benchmarks.pair_list import read_pairs
from neuralreg import BrainShiftSettings, InputError, Result, correct_brain_shift, load_result
from neuralreg.brainshift.weights import SHIPPED
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import displacement_on, far_field_matrix
from neuralreg.phantoms.brain import brain_shift_phantom
from neuralreg.quality.maps import values_at
from neuralreg.workflows import later_sweep

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def head():
    return brain_shift_phantom(shift_mm=10)


@pytest.fixture(scope="module")
def corrected(head):
    return correct_brain_shift(head.mr, head.us, structures={"tumour": head.tumour_mask})


def error_of(result, head):
    return mean_error(result.fixed_to_moving, head.us_landmarks.points_mm, head.mr_landmarks.points_mm)


def noise_in_a_part_of(us):
    part = sitk.Crop(us, [18] * 3, [18] * 3)
    fan = sitk.GetArrayViewFromImage(part) > 0
    return with_voxels(part, fan * np.random.default_rng(0).uniform(1, 200, fan.shape))


def test_recovers_the_shift_and_says_which_way(head, corrected):
    assert error_of(corrected, head) < 1 and corrected.verdict == "ok" and corrected.left_out is None
    found = np.array(corrected.record["qc"]["shift_lps_mm"])
    assert found @ head.shift_mm > 0.95 * np.linalg.norm(found) * np.linalg.norm(head.shift_mm)
    assert corrected.record["qc"]["structures"][0]["outside_share"] < 0.2


def test_rigid_only_is_a_plain_rotation_and_less_accurate(head, corrected):
    rigid = correct_brain_shift(head.mr, head.us, settings=BrainShiftSettings(rigid_only=True))
    matrix = np.reshape(rigid.fixed_to_moving.GetMatrix(), (3, 3))
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(3), atol=1e-6)
    assert error_of(corrected, head) < error_of(rigid, head) < 2


def test_the_rest_of_the_head_moves_rigidly_and_never_folds(head, corrected):
    grid = Grid.around(Grid.of(head.mr).corners_mm(), 2, np.eye(3), 0)
    field = grid.image(displacement_on(corrected.fixed_to_moving, grid))
    determinants = sitk.GetArrayFromImage(sitk.DisplacementFieldJacobianDeterminant(field))
    assert determinants.min() > 0.5
    np.testing.assert_allclose(determinants[1:8, 1:-1, 1:-1], 1, atol=1e-3)
    assert np.linalg.det(far_field_matrix(corrected.fixed_to_moving)) == pytest.approx(1)


def test_the_grid_of_the_mr_and_the_storage_of_the_sweep_do_not_matter(head, corrected):
    turn = np.reshape(sitk.Euler3DTransform((0, 0, 0), 0.5, -0.8, 2).GetMatrix(), (3, 3))
    mr = resample(head.mr, Grid.around(Grid.of(head.mr).corners_mm() + np.array([20, 0, 0]), 1.1, turn, 0), fill=0)
    voxels = sitk.GetArrayFromImage(head.us) / 255
    us = sitk.DICOMOrient(with_voxels(head.us, np.where(voxels > 0, voxels, np.nan)), "IRA")
    points = head.us_landmarks.points_mm
    assert (
        mean_error(correct_brain_shift(mr, us).fixed_to_moving, points, mapped(corrected.fixed_to_moving, points)) < 0.5
    )


def test_a_distant_mr_needs_an_initial_transform(head):
    away = sitk.Euler3DTransform((0, 0, 0), 0.4, 0, 1, (400, 0, 90))
    with pytest.raises(InputError, match="far apart"):
        correct_brain_shift(placed_by(head.mr, away), head.us)
    result = correct_brain_shift(placed_by(head.mr, away), head.us, initial=away)
    assert (
        mean_error(result.fixed_to_moving, head.us_landmarks.points_mm, mapped(away, head.mr_landmarks.points_mm)) < 1
    )


def test_a_sweep_of_noise_is_not_ok(head):
    assert correct_brain_shift(head.mr, noise_in_a_part_of(head.us)).verdict != "ok"


def test_a_local_sag_is_followed_and_raises_the_bound_there(head, corrected):
    us, points, origins = sagged(head.us, head.us.GetDirection()[0::3])
    result = correct_brain_shift(head.mr, us)
    errors = np.linalg.norm(mapped(result.fixed_to_moving, points) - head.us_to_mr(origins), axis=1)
    assert errors.mean() < 2 and np.mean(errors < result.error_bound_at(points)) > 0.85
    assert result.error_bound_at(points).mean() > 1.15 * corrected.error_bound_at(origins).mean()


def test_a_cavity_and_a_shadow_are_found_left_out_and_shown(head, corrected, tmp_path):
    grid, voxels = Grid.of(head.us), sitk.GetArrayFromImage(head.us)
    centre, in_shadow = grid.to_world(np.array([[36, 50, 32], [66, 36, 60]]))
    radius = np.linalg.norm(grid.points_mm(np.ones(grid.shape, bool)) - centre, axis=1).reshape(grid.shape)
    voxels[radius < 9], voxels[radius < 7.5] = 190, 10
    voxels[40:, 28:44, 58:74] = np.minimum(voxels[40:, 28:44, 58:74], 8)
    correct_brain_shift(head.mr, grid.image(voxels)).save(tmp_path)

    result = load_result(tmp_path, grid.image(voxels), head.mr)
    assert values_at(result.left_out, np.array([centre, in_shadow])).tolist() == [1, 2]
    assert result.record["qc"]["left_out_ml"] == pytest.approx({"cavity": 1.8, "shadow": 2.5}, rel=0.35)
    assert error_of(result, head) < 1.3
    assert result.error_bound_at(centre)[0] > 1.3 * corrected.error_bound_at(centre)[0]
    assert min(np.linalg.norm(each["position_mm"] - centre) for each in result.record["qc"]["uncertain_regions"]) < 10
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert '<path class="left-out" d="M' in page and "Left out of the sweep" in page


def test_a_second_contrast_is_used_though_the_head_has_moved_and_another_place_is_refused(head, tmp_path):
    t1 = sitk.GetArrayFromImage(head.mr)
    t2 = with_voxels(head.mr, np.where(t1 > 60, 600 - t1, t1).astype(np.int16))
    moved = placed_by(t2, sitk.Euler3DTransform((30, -18, 27), 0.03, 0, 0, (2, -1, 1)))
    files = [tmp_path / f"{name}.nrrd" for name in ("t1", "us", "t2")]
    for image, file in zip((head.mr, head.us, moved), files, strict=True):
        sitk.WriteImage(image, file)
    assert run_command("brainshift", *files[:2], "--more-mr", files[2], "-o", tmp_path / "out") == 0
    result = Result.of(tmp_path / "out")
    assert error_of(result, head) < 1 and "more_mr_1" in result.record["inputs"]
    with pytest.raises(InputError, match=r"further MR 1: .* does not match the first"):
        correct_brain_shift(
            head.mr, head.us, more_mr=placed_by(t2, sitk.Euler3DTransform((0, 0, 0), 0, 0, 0, (-20, 25, 0)))
        )


@pytest.mark.parametrize(("factor", "spacing"), [(10, "6 × 6 × 6"), (0.1, "0.06 × 0.06 × 0.06")])
def test_a_wrong_voxel_size_is_named(head, factor, spacing):
    us = sitk.Image(head.us)
    us.SetSpacing([factor * each for each in us.GetSpacing()])
    with pytest.raises(InputError, match=f"check its voxel size, which is stored as {spacing} mm"):
        correct_brain_shift(head.mr, us)


def test_swapped_images_are_caught(head):
    for mr in (head.mr, sitk.Resample(head.mr, head.us)):
        with pytest.raises(InputError, match="MR was given first"):
            correct_brain_shift(head.us, mr)


def test_a_later_sweep_builds_on_the_earlier_result(head, corrected, tmp_path):
    later = brain_shift_phantom(seed=1, shift_mm=13)
    corrected.save(tmp_path, report=False)
    result = correct_brain_shift(head.mr, later.us, earlier_us=head.us, earlier_result=tmp_path)
    assert error_of(result, later) < 1.5 < error_of(corrected, later)
    assert result.record["qc"]["mean_error_bound_mm"] > corrected.record["qc"]["mean_error_bound_mm"]
    with pytest.raises(InputError, match="another earlier sweep"):
        correct_brain_shift(head.mr, later.us, earlier_us=later.us, earlier_result=corrected)


def test_a_later_sweep_is_tried_again_only_for_a_failure_of_its_own(head, corrected, monkeypatch):
    monkeypatch.setattr(later_sweep, "_RECIPE", replace(later_sweep._RECIPE, searched_steps=60))
    failed = corrected.with_parts(record={**corrected.record, "qc": {**corrected.record["qc"], "verdict": "failed"}})
    result = correct_brain_shift(head.mr, head.us, earlier_us=head.us, earlier_result=failed)
    assert result.verdict == "failed" and not result.record["retried"]
    np.testing.assert_allclose(result.record["qc"]["shift_lps_mm"], corrected.record["qc"]["shift_lps_mm"], atol=0.3)

    noise = noise_in_a_part_of(head.us)
    result = correct_brain_shift(head.mr, noise, earlier_us=head.us, earlier_result=corrected)
    assert result.verdict == "failed" and result.record["retried"]


def test_the_command_measures_a_tag_file_without_being_steered_by_it(head, corrected, tmp_path):
    rows = np.hstack([head.mr_landmarks.points_mm, head.us_landmarks.points_mm]) * np.tile([-1, -1, 1], 2)
    points = "\n".join(" ".join(map(str, row)) + ' ""' for row in rows.tolist())
    (tmp_path / "points.tag").write_text(f"MNI Tag Point File\nVolumes = 2;\nPoints =\n{points};\n")
    files = tmp_path / "mr.nrrd", tmp_path / "us.nrrd"
    sitk.WriteImage(head.mr, files[0])
    sitk.WriteImage(head.us, files[1])
    assert run_command("brainshift", *files, "--landmarks", tmp_path / "points.tag", "-o", tmp_path / "out") == 0
    record = json.loads((tmp_path / "out/result.json").read_text())
    assert record["landmarks"]["mean_after_mm"] == pytest.approx(error_of(corrected, head), abs=0.01)


def test_bad_weights_are_refused_and_never_unpickled(head, tmp_path):
    with np.load(SHIPPED) as shipped:
        np.savez(tmp_path / "newer.npz", **{**shipped, "format_version": 99})
    np.savez(tmp_path / "pickled.npz", format_version=1, payload=np.array([{}]))
    np.savez(tmp_path / "other.npz", format_version=1, layer=np.zeros(3))
    for name, message in (("newer", "format version 99"), ("pickled", "not an .npz file"), ("other", "do not fit")):
        with pytest.raises(InputError, match=message):
            correct_brain_shift(head.mr, head.us, weights=tmp_path / f"{name}.npz")
    assert SHIPPED.stat().st_size < 10e6


def test_a_real_pair(real_data):
    pair = read_pairs(real_data)["resect24-flair"]
    result = correct_brain_shift(pair.files["moving"], pair.files["fixed"])
    assert pair.errors_mm(result.fixed_to_moving)["expert"].mean() < 1.3

"""The rigid and affine models through Python, the command line, a series and a cohort, against known poses."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

from backend.heads import HEAD_VOXEL_MM, head_points, head_scan, pose
from backend.helpers import mapped, mean_error, placed_by, run_command, with_voxels
from neuralreg import Cancelled, InputError, Settings, load_result, register, register_series, run_batch
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import affine_transform, far_field_matrix, is_rigid

RIGID = Settings(model="rigid")
POSE = pose((10, -25, 15), (20, -30, 12))


def error_voxels(result, truth):
    return mean_error(result.fixed_to_moving, head_points(), mapped(truth, head_points())) / HEAD_VOXEL_MM


def test_the_command_delivers_a_plain_rigid_transform_for_two_contrasts(tmp_path):
    sitk.WriteImage(head_scan(), tmp_path / "t1.nrrd")
    sitk.WriteImage(placed_by(head_scan("t2"), POSE), tmp_path / "t2.nrrd")
    assert (
        run_command("register", tmp_path / "t1.nrrd", tmp_path / "t2.nrrd", "-o", tmp_path / "out", "--model", "rigid")
        == 0
    )

    result = load_result(tmp_path / "out", tmp_path / "t1.nrrd", tmp_path / "t2.nrrd")
    there, back = (sitk.ReadTransform(tmp_path / "out" / name) for name in ("transform.h5", "inverse.h5"))
    assert there.GetName() == back.GetName() == "AffineTransform" and is_rigid(far_field_matrix(there))
    assert mapped(back, mapped(there, head_points())) == pytest.approx(head_points(), abs=1e-6)
    assert (result.verdict, result.record["similarity"]) == ("ok", "nmi")
    assert error_voxels(result, POSE) < 0.15
    assert 0.5 < result.record["qc"]["mean_error_bound_mm"] / HEAD_VOXEL_MM < 1.5
    assert "Motion that a linear map cannot follow" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_only_the_affine_model_follows_a_stretch():
    stretch = np.diag([1.2, 0.9, 1.05, 1])
    moving = Grid.of(head_scan()).moved(stretch).image(sitk.GetArrayFromImage(head_scan(seed=1)))
    affine = register(head_scan(), moving, settings=Settings(model="affine", different_subjects=True))
    rigid = register(head_scan(), moving, settings=Settings(model="rigid"))
    assert affine.verdict == "ok" and error_voxels(affine, affine_transform(stretch)) < 0.15
    assert rigid.verdict != "ok" and is_rigid(far_field_matrix(rigid.fixed_to_moving))


def test_the_bound_holds_the_breath_that_a_rigid_map_leaves_out(chest):
    result = register(chest.fixed, chest.moving, settings=RIGID)
    points = chest.fixed_landmarks.points_mm
    errors_mm = np.linalg.norm(mapped(result.fixed_to_moving, points) - chest.moving_landmarks.points_mm, axis=1)
    assert result.verdict == "review" and "the rigid model cannot follow" in " ".join(result.reasons)
    assert result.record["region"]["fixed"] == "chest"
    assert np.mean(errors_mm < result.error_bound_at(points)) > 0.9

    body = Grid.of(chest.fixed).points_mm(np.isfinite(sitk.GetArrayViewFromImage(result.error_bound)), 4)
    true_mm = np.linalg.norm(mapped(result.fixed_to_moving, body) - chest.fixed_to_moving(body), axis=1)
    assert np.corrcoef(true_mm, result.error_bound_at(body))[0, 1] > 0.3


def test_a_mirrored_head_and_other_anatomy_are_never_ok(chest):
    mirrored = register(
        head_scan(), with_voxels(head_scan(), sitk.GetArrayFromImage(head_scan(seed=1))[..., ::-1]), settings=RIGID
    )
    assert mirrored.verdict != "ok" and "mirrored" in " ".join(mirrored.reasons)
    assert register(head_scan(), chest.moving, settings=RIGID).verdict == "failed"


def test_a_head_that_fits_in_two_poses_is_not_ok():
    voxels = sitk.GetArrayFromImage(head_scan())
    twofold = with_voxels(head_scan(), voxels + voxels[:, ::-1, ::-1])
    assert register(twofold, twofold, settings=RIGID).reasons == ("Another position fits almost as well.",)


def test_of_a_deformable_start_the_rigid_part_is_used_and_noted():
    warp = sitk.BSplineTransformInitializer(head_scan(), [2, 2, 2])
    warp.SetParameters(np.random.default_rng(0).normal(0, 4, warp.GetNumberOfParameters()).tolist())
    far = pose((170, 0, 40), (300, 0, 0))
    moving, settings = placed_by(head_scan(seed=1), far), Settings(model="rigid", prealign=False)
    result = register(head_scan(), moving, initial=sitk.CompositeTransform([far, warp]), settings=settings)
    assert error_voxels(result, far) < 0.15 and is_rigid(far_field_matrix(result.fixed_to_moving))
    assert result.record["notes"] == ["Initial transform: only its rigid part was used."]


def test_what_a_linear_model_cannot_do_is_refused():
    with pytest.raises(InputError, match="paper is a deformable fit"):
        Settings(model="affine", preset="paper")
    with pytest.raises(InputError, match="mirrors the image"):
        register(head_scan(), head_scan(), initial=affine_transform(np.diag([-1.0, 1, 1, 1])), settings=RIGID)
    with pytest.raises(InputError, match="do not overlap"):
        far = placed_by(head_scan(), pose((0, 0, 0), (900, 0, 0)))
        register(head_scan(), far, settings=Settings(model="rigid", prealign=False))


def test_a_rigid_series_resumes_but_not_under_another_model(tmp_path):
    poses = [pose((3 * n, 0, 0), (0, 2 * n, 0)) for n in range(3)]
    frames, done = [placed_by(head_scan(seed=n), each) for n, each in enumerate(poses)], []
    inputs = {"settings": RIGID, "report": False}
    with pytest.raises(Cancelled):
        register_series(frames, tmp_path, workers=1, on_frame=done.append, is_cancelled=lambda: bool(done), **inputs)
    with pytest.raises(InputError, match="differs in model"):
        register_series(frames, tmp_path, report=False)
    register_series(frames, tmp_path, workers=2, **inputs)
    for number, truth in enumerate(poses):
        result = load_result(tmp_path / f"frame-{number:03}", frames[0], frames[number])
        assert result.verdict == "ok" and result.fixed_to_moving.IsLinear() and error_voxels(result, truth) < 0.15


def test_a_manifest_s_model_column_overrides_the_cohort_s(tmp_path):
    sitk.WriteImage(head_scan(), tmp_path / "a.nrrd")
    (tmp_path / "cases.csv").write_text("id,fixed,moving,model\none,a.nrrd,a.nrrd,Rigid\ntwo,a.nrrd,a.nrrd,\n")
    run_batch(tmp_path / "cases.csv", tmp_path / "out", model="affine", on_message=lambda line: None)
    records = [json.loads((tmp_path / "out" / name / "result.json").read_text()) for name in ("one", "two")]
    assert [(each["settings"]["model"], each["qc"]["verdict"]) for each in records] == [
        ("rigid", "ok"),
        ("affine", "ok"),
    ]

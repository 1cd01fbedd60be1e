"""The command line, the result folder, and carrying data through a result."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from backend.helpers import mapped, mean_error, run_command
from neuralreg import InputError, Landmarks, apply_to_image, apply_to_points
from neuralreg.geometry.grid import Grid
from neuralreg.io.landmarks import load_landmarks, write_landmarks
from neuralreg.results import folder as result_folder


@pytest.fixture(scope="module")
def files(tmp_path_factory, chest, chest_result):
    folder = tmp_path_factory.mktemp("Jane Doe ü")
    for name in ("fixed", "moving", "fixed_mask", "moving_mask"):
        image = sitk.Image(getattr(chest, name))
        image.SetMetaData("ITK_FileNotes", "Jane Doe, born 1960")
        sitk.WriteImage(image, folder / f"{name}.nii.gz")
    write_landmarks(chest.fixed_landmarks, folder / "fixed.csv")
    write_landmarks(chest.moving_landmarks, folder / "moving.csv")
    chest_result.save(folder / "result")
    return folder


def register_command(files, output, *options):
    images = files / "fixed.nii.gz", files / "moving.nii.gz"
    return run_command("register", *images, "-o", output, "--preset", "fast", *options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.slow
def test_register_writes_what_simpleitk_can_check(files, chest, tmp_path):
    landmarks = "--fixed-landmarks", files / "fixed.csv", "--moving-landmarks", files / "moving.csv"
    options = "--fixed-mask", files / "fixed_mask.nii.gz", "--seed", 3, "--label", "Case <7>"
    assert register_command(files, tmp_path, *options, *landmarks) == 0
    text = (tmp_path / "result.json").read_text()
    record, points = json.loads(text), (chest.fixed_landmarks.points_mm, chest.moving_landmarks.points_mm)
    error = mean_error(sitk.ReadTransform(tmp_path / "transform.h5"), *points)
    assert error < 1 and mean_error(sitk.ReadTransform(tmp_path / "inverse.h5"), *points[::-1]) < 1
    assert record["landmarks"]["mean_after_mm"] == pytest.approx(error, abs=1e-3)
    rows = list(csv.DictReader((tmp_path / "landmarks.csv").read_text().splitlines()))
    assert np.mean([float(row["after_mm"]) for row in rows]) == pytest.approx(error, abs=1e-3)
    assert (record["seed"], record["region"]) == (3, {"fixed": "mask", "moving": "lungs"})
    assert record["case_label"] == "Case <7>" and "Case &lt;7&gt;" in (tmp_path / "report.html").read_text()
    assert not any(b"Jane Doe" in data or b".nii.gz" in data for data in contents(tmp_path).values())
    for name in ("warped.nrrd", "uncertainty.nrrd", "error_bound.nrrd"):
        assert Grid.of(sitk.ReadImage(tmp_path / name)).matches(Grid.of(chest.fixed))


@pytest.mark.slow
def test_a_failed_result_is_written_and_exits_with_3(files, chest, tmp_path, capsys):
    write_landmarks(Landmarks(chest.moving_landmarks.points_mm + 15), tmp_path / "far.csv")
    landmarks = "--fixed-landmarks", files / "fixed.csv", "--moving-landmarks", tmp_path / "far.csv"
    assert register_command(files, tmp_path / "out", "--steps", 5, "--region", "lungs", *landmarks) == 3
    assert "Verdict: failed" in capsys.readouterr().out
    assert run_command("apply", tmp_path / "out", files / "moving.csv", "-o", tmp_path / "carried.csv") == 3


@pytest.mark.parametrize("option", ["--fixed-mask", "--initial", "--moving-exclude"])
def test_a_bad_input_exits_with_2_and_leaves_nothing(files, tmp_path, capsys, option):
    assert register_command(files, tmp_path / "out", option, files / "fixed.csv") == 2
    assert capsys.readouterr().err.count("\n") == 1 and not list(tmp_path.iterdir())


def test_a_result_is_replaced_only_when_told_and_never_an_input(files, capsys):
    assert register_command(files, files / "result") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert register_command(files, files / "result", "--overwrite", "--initial", files / "result/transform.h5") == 2
    assert "would replace the input" in capsys.readouterr().err


@pytest.mark.parametrize("failing_rename", [1, 5, 9, 16, 17])
@pytest.mark.slow
def test_an_interrupt_leaves_the_earlier_result(chest_result, tmp_path, monkeypatch, failing_rename):
    own_files = [name for name in result_folder.FILES if name != result_folder.LEFT_OUT]  # which only a sweep has
    for name in (*own_files, "notes"):
        (tmp_path / name).write_text(name)
    before, rename, calls = contents(tmp_path), Path.rename, []

    def interrupted(source, target):
        calls.append(source)
        if len(calls) == failing_rename:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    if failing_rename <= 2 * len(own_files):
        with pytest.raises(KeyboardInterrupt):
            chest_result.save(tmp_path, overwrite=True)
        assert contents(tmp_path) == before
    else:
        chest_result.save(tmp_path, overwrite=True)
        assert [name for name, data in contents(tmp_path).items() if data == before[name]] == ["notes"]


def test_a_newer_format_is_refused(chest, tmp_path):
    (tmp_path / "result.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="format version 99"):
        apply_to_image(tmp_path, chest.moving)


def test_apply_reproduces_the_warped_image(files, chest_result, tmp_path):
    command = "apply", files / "result", files / "moving.nii.gz", "-o", tmp_path / "out.nrrd"
    assert run_command(*command) == 0
    assert sitk.Hash(sitk.ReadImage(tmp_path / "out.nrrd")) == sitk.Hash(chest_result.warped)
    assert run_command(*command) == 2


@pytest.mark.parametrize(("source", "target"), [("moving", "fixed"), ("fixed", "moving")])
def test_points_and_labels_arrive_on_the_other_side(files, chest, tmp_path, source, target):
    for name, output in ((f"{source}.csv", "out.mrk.json"), (f"{source}_mask.nii.gz", "out.nrrd")):
        assert run_command("apply", files / "result", files / name, "--to", target, "-o", tmp_path / output) == 0
    carried, expected = load_landmarks(tmp_path / "out.mrk.json", "points"), getattr(chest, f"{target}_landmarks")
    assert carried.labels == expected.labels
    assert np.linalg.norm(carried.points_mm - expected.points_mm, axis=1).mean() < 1
    truth, start = (sitk.GetArrayFromImage(getattr(chest, f"{side}_mask")) for side in (target, source))
    assert np.sum(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "out.nrrd")) != truth) < 0.7 * np.sum(start != truth)


def test_a_dose_stays_real_and_is_filled_with_zero_on_a_chosen_grid(chest, chest_result):
    dose_grid = Grid.around(chest.moving_landmarks.points_mm, 6, np.eye(3), 20)
    ramp = 30 + dose_grid.points_mm(np.ones(dose_grid.shape, bool))[:, 2].reshape(dose_grid.shape) / 17
    target = Grid.around(Grid.of(chest.fixed).corners_mm(), 7, np.eye(3), 0)
    carried = apply_to_image(chest_result, dose_grid.image(ramp), grid=target.image(np.zeros(target.shape, np.uint8)))
    assert Grid.of(carried).matches(target) and carried.GetPixelID() == sitk.sitkFloat64 and carried[0, 0, 0] == 0
    point = chest.fixed_landmarks.points_mm[:1]
    expected = 30 + mapped(chest_result.fixed_to_moving, point)[0, 2] / 17
    assert carried.EvaluateAtPhysicalPoint(point[0].tolist()) == pytest.approx(expected, abs=0.01)


def test_an_unplaced_point_stays_unplaced(chest_result):
    assert apply_to_points(chest_result, Landmarks([[0, 0, 0], [np.nan] * 3])).placed.tolist() == [True, False]


@pytest.mark.slow
def test_demo_prints_the_true_error(capsys):
    assert run_command("demo", "--preset", "fast") == 0
    before, after = map(float, re.search(r"([\d.]+) mm before, ([\d.]+) mm after", capsys.readouterr().out).groups())
    assert before > 6 and after < 0.8

"""What release 0.1.0 stored opens whole, through the documented functions and commands alone."""

import csv
import dataclasses
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import neuralreg
from backend.helpers import mean_error, run_command

STEP_MM = np.array([1.0, -0.5, 1.5])
FRAMES = [f"inputs/frame{index}.nrrd" for index in range(3)]
SERIES = "series", *FRAMES, "-o", "series", "--points", "inputs/points0.csv", "--labels", "inputs/labels0.nrrd"
SERIES += "--preset", "fast", "--steps", 60, "--no-prealign", "--region", "whole"
HEAD = "inputs/us.nrrd", "inputs/mr.nrrd"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("specimens")
    with tarfile.open(Path(__file__).parents[1] / "specimens/format-1/folders.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(unpacked, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(unpacked, tmp_path / "copy"))


def points(path):
    with Path(path).open() as file:
        return np.array([[float(row[axis]) for axis in "lps"] for row in csv.DictReader(file)])


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def stored_work():
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in Path().glob("*/[!.]*/*")}


def add_a_setting(monkeypatch, value):
    """Give both kinds of settings a field that the release did not have. Its default is 3."""
    (field,) = dataclasses.fields(dataclasses.make_dataclass("Later", [("later", int, 3)]))
    field.init = False
    for settings in (neuralreg.Settings, neuralreg.BrainShiftSettings):
        monkeypatch.setitem(settings.__dataclass_fields__, "later", field)
        monkeypatch.setattr(settings, "later", value, raising=False)
        assert dataclasses.asdict(settings())["later"] == value


@pytest.mark.parametrize(
    ("folder", "images", "lists", "error_mm"),
    [
        ("pair", FRAMES[:2], ("points0", "points1"), 0.0884),
        ("cohort/block", FRAMES[:2], ("points0", "points1"), 0.0884),
        ("brain-shift", HEAD, ("us", "mr"), 0.9080),
    ],
)
def test_a_result_is_read_applied_reported_and_saved_again(folder, images, lists, error_mm):
    result = neuralreg.load_result(folder, *images)
    fixed, moving = (points(f"inputs/{name}.csv") for name in lists)
    assert (result.verdict, result.reasons) == ("ok", ())
    assert mean_error(result.fixed_to_moving, fixed, moving) == pytest.approx(error_mm, abs=1e-3)
    assert mean_error(result.moving_to_fixed, moving, fixed) == pytest.approx(error_mm, abs=0.1)
    assert result.landmark_errors.after_mm.mean() == pytest.approx(error_mm, abs=1e-3)
    with Path(folder, "landmarks.csv").open() as file:
        stored = np.array([[row["uncertainty_mm"], row["error_bound_mm"]] for row in csv.DictReader(file)], float)
    np.testing.assert_allclose(np.c_[result.uncertainty_at(fixed), result.error_bound_at(fixed)], stored, atol=1e-3)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(result.warped), voxels(f"{folder}/warped.nrrd"))

    assert run_command("apply", folder, f"inputs/{lists[0]}.csv", "--to", "moving", "-o", "carried.csv") == 0
    assert np.linalg.norm(points("carried.csv") - moving, axis=1).mean() == pytest.approx(error_mm, abs=1e-3)
    assert run_command("apply", folder, images[1], "--content", "image", "-o", "carried.nrrd") == 0
    inner = np.s_[2:-2, 2:-2, 2:-2]
    np.testing.assert_allclose(voxels("carried.nrrd")[inner], voxels(f"{folder}/warped.nrrd")[inner], atol=1)

    result.save("again")
    assert f"{error_mm:.2f}" in Path("again/report.html").read_text(encoding="utf-8")
    before, after = (json.loads(Path(each, "result.json").read_text()) for each in (folder, "again"))
    assert after.pop("files").keys() == before.pop("files").keys() and after == before


def test_overwrite_knows_the_files_of_a_stored_result():
    result = neuralreg.load_result("pair", *FRAMES[:2])
    result.save("brain-shift", overwrite=True, report=False)
    assert not Path("brain-shift/report.html").exists()
    assert neuralreg.load_result("brain-shift", *FRAMES[:2]).record == result.record


@pytest.mark.slow
def test_a_later_sweep_builds_on_a_stored_correction():
    sweep = sitk.ReadImage(HEAD[0])
    sweep.SetOrigin(np.add(sweep.GetOrigin(), STEP_MM).tolist())
    later = neuralreg.correct_brain_shift(HEAD[1], sweep, earlier_us=HEAD[0], earlier_result="brain-shift")
    assert mean_error(later.fixed_to_moving, points("inputs/us.csv") + STEP_MM, points("inputs/mr.csv")) < 1.2


@pytest.mark.slow
def test_stored_weights_correct_a_shift():
    result = neuralreg.correct_brain_shift(HEAD[1], HEAD[0], weights="weights.npz")
    assert not result.record["weights"]["shipped"]
    assert mean_error(result.fixed_to_moving, points("inputs/us.csv"), points("inputs/mr.csv")) < 1.2


def test_a_series_is_read_and_goes_on_from_its_stored_networks():
    truth = points("inputs/points0.csv") + np.arange(3)[:, None, None] * STEP_MM
    series = neuralreg.load_series("series")
    assert (series.verdict, series.reference, series.tracks.labels) == ("ok", 0, tuple("abcde"))
    np.testing.assert_allclose(series.tracks.points_mm, truth, atol=0.5)
    for frame, image in zip(series.frames, FRAMES, strict=True):
        assert neuralreg.load_result(frame.folder, FRAMES[0], image).verdict == "ok"
        assert np.mean(voxels(frame.folder / "labels.nrrd") == voxels(f"inputs/labels{frame.index}.nrrd")) > 0.97
    shutil.rmtree("series/frame-002")
    assert run_command(*SERIES) == 0
    assert json.loads(Path("series/frame-002/result.json").read_text())["started_from_frame"] == 1
    np.testing.assert_allclose(neuralreg.load_series("series").tracks.points_mm, truth, atol=0.5)


@pytest.mark.parametrize("with_later_setting", [False, True])
def test_a_second_run_redoes_no_finished_work(monkeypatch, with_later_setting):
    if with_later_setting:
        add_a_setting(monkeypatch, 3)
    before = stored_work()
    assert run_command(*SERIES) == 0
    cases = neuralreg.run_batch("inputs/cases.csv", "cohort", overwrite=True)
    assert {case.id: case.verdict or case.status for case in cases} == {
        "block": "ok",
        "head": "ok",
        "refused": "refused",
    }
    assert stored_work() == before and len(before) > 40
    assert neuralreg.load_result("cohort/head", *HEAD).fixed_to_moving.IsLinear()


def test_a_later_setting_that_is_not_at_its_default_is_a_change(monkeypatch, capsys):
    add_a_setting(monkeypatch, 4)
    assert run_command(*SERIES) == 2 and "differs in later;" in capsys.readouterr().err
    cases = neuralreg.run_batch("inputs/cases.csv", "cohort", workers=1)  # the setting exists only in this process
    assert sum(case.message.startswith("later changed") for case in cases) == 2


def test_a_stored_refusal_stays_in_the_summary_without_its_path():
    assert "/study" in Path("cohort/summary.csv").read_text()
    assert run_command("batch", "inputs/cases.csv", "-o", "cohort", "--summary-only") == 2
    table = Path("cohort/summary.csv").read_text(encoding="utf-8")
    assert "refused,refused" in table and table.count(",done,ok,") == 2 and "/study" not in table

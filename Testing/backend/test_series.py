"""`register_series` and its command, on a chest that slides by a known step in each frame."""

import csv
import errno
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.helpers import LUNGS_ONLY, QUICK_LUNGS, mapped, run_command, with_voxels
from neuralreg import Cancelled, InputError, Landmarks, load_result, load_series, register_series
from neuralreg.io.landmarks import load_landmarks, write_landmarks
from neuralreg.workflows.series.frame_fitting import WarmStartChain
from neuralreg.workflows.series.reference import Reference
from neuralreg.workflows.series.tracks import Tracks

REFERENCE, NOISE, BLANK = 1, 3, 4
STRETCHES = (-0.03, 0, 0.03, None, None, 0.06)

pytestmark = pytest.mark.slow


def stretch(points, amount):
    """The true map from the reference."""
    return points * [1, 1 - amount / 2, 1 + amount]


@pytest.fixture(scope="module")
def frames(chest):
    def stretched(amount):
        backwards = sitk.ScaleTransform(3, (1 / stretch(np.ones(3), amount)).tolist())
        return sitk.Resample(chest.fixed, backwards, sitk.sitkBSpline, useNearestNeighborExtrapolator=True)

    images = [None if amount is None else stretched(amount) for amount in STRETCHES]
    voxels = sitk.GetArrayFromImage(chest.fixed)
    in_lungs = sitk.GetArrayFromImage(chest.fixed_mask) > 0
    voxels[in_lungs] = np.random.default_rng(0).permutation(voxels[in_lungs])
    images[NOISE], images[BLANK] = with_voxels(chest.fixed, voxels), chest.fixed * 0
    return images


@pytest.fixture(scope="module")
def inputs(chest):
    labels = ["=1+1", "<b>", *chest.fixed_landmarks.labels[2:], "far corner"]
    points = Landmarks([*chest.fixed_landmarks.points_mm, chest.fixed.GetOrigin()], labels)
    return {"reference": REFERENCE, "points": points, "labels": chest.fixed_mask * 7, "settings": QUICK_LUNGS}


@pytest.fixture(scope="module")
def series(tmp_path_factory, frames, inputs):
    return register_series(frames, tmp_path_factory.mktemp("series"), **inputs)


@pytest.fixture
def no_fit(frames, monkeypatch):
    """For tests of the folder: every frame is found to rest."""
    at_rest = Reference.load(frames[REFERENCE], {}, None, None, None).identity_outcome()
    monkeypatch.setattr(WarmStartChain, "fit", lambda *_: at_rest)


def started_from(frame):
    return json.loads((frame.folder / "result.json").read_text())["started_from_frame"]


def test_points_and_labels_follow_the_true_motion(series, frames, inputs):
    points = inputs["points"].points_mm[:-1]
    for frame, amount in zip(series.frames, STRETCHES, strict=True):
        if amount is None:
            continue
        carried = series.tracks.points_mm[frame.index, :-1]
        assert frame.verdict == "ok"
        assert np.linalg.norm(carried - stretch(points, amount), axis=1).mean() < 0.7
        np.testing.assert_allclose(
            carried, mapped(sitk.ReadTransform(frame.folder / "transform.h5"), points), atol=1e-6
        )
        np.testing.assert_allclose(load_landmarks(frame.folder / "points.csv", "").points_mm[:-1], carried, atol=1e-3)
    backwards = sitk.ScaleTransform(3, (1 / stretch(np.ones(3), STRETCHES[-1])).tolist())
    truth = sitk.GetArrayFromImage(sitk.Resample(inputs["labels"], backwards, sitk.sitkNearestNeighbor))
    carried, unmoved = map(sitk.GetArrayFromImage, (sitk.ReadImage(frame.folder / "labels.nrrd"), inputs["labels"]))
    assert np.sum(carried != truth) < 0.5 * np.sum(unmoved != truth)
    assert load_result(frame.folder, frames[REFERENCE], frames[-1]).verdict == "ok"


def test_bad_frames_are_flagged_and_passed_over(series):
    assert series.frames[NOISE].verdict != "ok" and series.frames[NOISE].reasons
    assert (series.frames[BLANK].verdict, series.frames[BLANK].folder) == ("failed", None)
    assert np.isnan(series.tracks.points_mm[BLANK]).all()
    assert series.verdict == "failed"
    assert [started_from(series.frames[index]) for index in (0, 2, NOISE, 5)] == [None, None, None, 2]


def test_a_frame_far_from_its_neighbour_is_fitted_from_nothing(frames, tmp_path):
    slid = sitk.Image(frames[2])
    slid.SetOrigin(np.add(slid.GetOrigin(), [0, 0, 8]).tolist())
    found = register_series(
        [frames[1], frames[2], slid], tmp_path, settings=replace(LUNGS_ONLY, steps=60), report=False
    )
    assert (found.verdict, started_from(found.frames[2])) == ("ok", None)


def test_the_table_has_no_uncertainty_where_nothing_was_estimated(series):
    with (series.folder / "tracks.csv").open(newline="") as file:
        first, *_, corner = (row for row in csv.DictReader(file) if row["frame"] == "2")
    assert first["label"] == "'=1+1" and 0 < float(first["uncertainty_mm"]) < float(first["error_bound_mm"])
    assert corner["uncertainty_mm"] == corner["error_bound_mm"] == ""
    assert [float(first[axis]) for axis in "lps"] == pytest.approx(series.tracks.points_mm[2, 0], abs=1e-3)


def test_a_cancelled_series_keeps_its_frames_and_goes_on_to_the_same_result(series, frames, inputs, tmp_path):
    frames, inputs = [frames[n] for n in (1, 2, 5)], {**inputs, "reference": 0}
    finished, folder = [], tmp_path / "cut"
    with pytest.raises(Cancelled):
        register_series(frames, folder, **inputs, on_frame=finished.append, is_cancelled=lambda: len(finished) > 1)
    assert [frame.verdict == "pending" for frame in load_series(folder).frames] == [False, False, True]
    written_at = (folder / "frame-001/transform.h5").stat().st_mtime_ns
    resumed = register_series(frames, folder, **inputs, report=False)
    assert (folder / "frame-001/transform.h5").stat().st_mtime_ns == written_at
    assert started_from(resumed.frames[2]) == 1
    np.testing.assert_array_equal(resumed.tracks.points_mm, series.tracks.points_mm[[1, 2, 5]])


@pytest.mark.usefixtures("no_fit")
def test_an_error_in_a_callback_is_not_taken_for_a_bad_frame(frames, tmp_path):
    def on_frame(frame):
        raise InputError("the caller's own")

    with pytest.raises(InputError, match="the caller's own"):
        register_series(frames[1:3], tmp_path, settings=LUNGS_ONLY, report=False, on_frame=on_frame)
    assert [frame.verdict for frame in load_series(tmp_path).frames] == ["ok", "pending"]


@pytest.mark.usefixtures("no_fit")
def test_a_frame_that_cannot_be_saved_stops_the_series(frames, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("no space left")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="no space left"):
        register_series(frames[:3], tmp_path, settings=LUNGS_ONLY, report=False)
    assert [path.name for path in tmp_path.glob("frame-*")] == []


def test_small_maps_hold_the_same_values(frames, inputs, tmp_path):
    found = []
    for full_size in True, False:
        folder = tmp_path / str(full_size)
        register_series(frames[1:3], folder, settings=LUNGS_ONLY, full_size_maps=full_size)
        found.append(load_result(folder / "frame-001", *frames[1:3]))
    assert found[0].error_bound.GetSize() == frames[1].GetSize() != found[1].error_bound.GetSize()
    full, small = (result.error_bound_at(inputs["points"].points_mm) for result in found)
    assert np.isfinite(full).any()
    np.testing.assert_array_equal(full, small)


@pytest.mark.usefixtures("no_fit")
def test_a_folder_with_another_series_is_refused_unless_overwritten(series, frames, inputs, tmp_path):
    folder = shutil.copytree(series.folder, tmp_path / "copy")
    (folder / "frame-005/notes.txt").write_text("mine")
    with pytest.raises(InputError, match="differs in seed"):
        register_series(frames, folder, **{**inputs, "settings": replace(QUICK_LUNGS, seed=1)})
    with pytest.raises(InputError, match="differs in frame 5"):
        register_series([*frames[:5], frames[0]], folder, **inputs)
    with pytest.raises(InputError, match="would replace the input"):
        register_series([frames[1], folder / "frame-002/warped.nrrd"], folder, overwrite=True)
    assert load_series(folder).frames[5].verdict == "ok"
    assert len(register_series(frames[:2], folder, settings=LUNGS_ONLY, overwrite=True, report=False).frames) == 2
    assert [path.name for path in sorted(folder.glob("frame-00[2-5]/*"))] == ["notes.txt"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": 6}, "from 0 to 5"),
        ({"reference": BLANK}, "constant"),
        ({"seeds": 2}, "give points too"),
        ({"points": Landmarks([[900, 0, 0]])}, "none lies in the reference"),
        ({"points": Landmarks([[np.nan] * 3])}, "none has been placed"),
    ],
)
def test_refusals_write_nothing(frames, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        register_series(frames, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_points_that_fit_only_as_ras_are_refused(chest, tmp_path):
    behind = sitk.Image(chest.fixed)
    behind.SetOrigin(np.add(behind.GetOrigin(), [0, 80, 0]).tolist())
    points = Landmarks(np.add(chest.fixed_landmarks.points_mm, [0, 80, 0]) * [-1, -1, 1])
    with pytest.raises(InputError, match="RAS and LPS are mixed up"):
        register_series([behind, behind], tmp_path, points=points)


@pytest.mark.parametrize("name", ["frame-001/labels.nrrd", "frame-000/IM0001", "index.html", "tracks.csv"])
def test_not_even_overwrite_touches_what_no_series_wrote(frames, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="not ours to replace"):
        register_series(frames[:2], tmp_path, overwrite=True)
    assert sorted(tmp_path.rglob("*")) == before and (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["transform.h5", "labels.nrrd", "points.csv", "networks.npz"])
def test_a_frame_with_a_cut_file_is_never_ok(series, frames, inputs, tmp_path, name):
    path = shutil.copytree(series.folder, tmp_path / "copy") / "frame-005" / name
    path.write_bytes(cut := path.read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{name} is damaged.*delete frame-005"):
        register_series(frames, tmp_path / "copy", **inputs)
    with pytest.raises(InputError, match=f"{name} is damaged"):
        load_series(tmp_path / "copy")
    assert path.read_bytes() == cut


@pytest.mark.usefixtures("no_fit")
def test_overwrite_keeps_files_that_the_old_series_did_not_write(frames, inputs, tmp_path):
    options = {"settings": LUNGS_ONLY, "report": False, "overwrite": True}
    register_series(frames[1:3], tmp_path, **options)
    mine = [tmp_path / name for name in ("tracks.csv", "frame-001/labels.nrrd", "frame-001/landmarks.csv")]
    for path in mine:
        path.write_text("mine")
    register_series(frames[1:3], tmp_path, **options)
    for name, message in (("points", "tracks.csv"), ("labels", "labels.nrrd")):
        with pytest.raises(InputError, match=f"{message} is not ours"):
            register_series(frames[1:3], tmp_path, **options, **{name: inputs[name]})
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match=r"index\.html is not ours"):
        register_series(frames[1:3], tmp_path, **options)
    assert [path.read_text() for path in mine] == ["mine"] * 3 and load_series(tmp_path).frames[1].folder


@pytest.mark.usefixtures("no_fit")
def test_a_file_system_without_locks_still_takes_a_series(frames, tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_locks)
    assert register_series(frames[1:3], tmp_path, settings=LUNGS_ONLY, report=False).frames[1].folder


@pytest.mark.usefixtures("no_fit")
def test_a_second_run_cannot_enter_a_folder_in_use(frames, tmp_path):
    def second_run(_):
        with pytest.raises(InputError, match="another run is writing"):
            register_series([frames[5], frames[0]], tmp_path, settings=LUNGS_ONLY, overwrite=True)

    found = register_series(frames[:2], tmp_path, settings=LUNGS_ONLY, report=False, on_frame=second_run)
    assert load_result(found.frames[1].folder, *frames[:2]).verdict == found.verdict


def test_a_repaired_frame_is_redone_alone(frames, chest, tmp_path):
    box = chest.fixed_mask[20:25, 20:25, 25:30] * 0 + 1
    options = {"reference": np.int64(0), "seeds": np.int32(1), "labels": box, "settings": LUNGS_ONLY}
    register_series([frames[1], frames[NOISE]], tmp_path, **options)
    with pytest.raises(InputError, match="delete frame-001 from it"):
        register_series(frames[1:3], tmp_path, **options)
    shutil.rmtree(tmp_path / "frame-001")
    (left_by_a_kill := tmp_path / "frame-001/.partial-1/earlier").mkdir(parents=True)
    assert register_series(frames[1:3], tmp_path, **options, report=False).verdict == "review"
    page = (tmp_path / "index.html").read_text()
    assert "FAILED" not in page and "frame-000/report.html" in page and "frame-001/report.html" not in page
    assert not left_by_a_kill.parent.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "upgrade"),
        ({"reference": -1}, "damaged"),
        ({"seeds": 1.5}, "damaged"),
        ({"seeds": 2}, "does not match"),
        ({"point_labels": ["only"]}, "does not match"),
    ],
)
def test_a_newer_or_edited_record_is_refused(series, tmp_path, change, message):
    record = json.loads((series.folder / "series.json").read_text())
    shutil.copytree(series.frames[REFERENCE].folder, tmp_path / series.frames[REFERENCE].folder.name)
    (tmp_path / "series.json").write_text(json.dumps(record | change))
    with pytest.raises(InputError, match=message):
        load_series(tmp_path)


def test_the_command_takes_a_4d_file_and_several_seeds(frames, chest, tmp_path, capsys):
    sitk.WriteImage(sitk.JoinSeries([frames[1], frames[2], frames[BLANK]]), tmp_path / "Jane Doe.nii")
    write_landmarks(chest.fixed_landmarks, tmp_path / "points.csv")
    options = "--points", tmp_path / "points.csv", "--seeds", 3, "--preset", "fast", "--steps", 60, "--no-prealign"
    options += "--region", "lungs"
    assert run_command("series", tmp_path / "Jane Doe.nii", "-o", tmp_path / "out", *options) == 3
    assert "Discrepancy between seeds" in capsys.readouterr().out
    tracks = load_series(tmp_path / "out").tracks
    assert 0 < tracks.discrepancy_mm[1].mean() < 0.5 and not tracks.discrepancy_mm[0].any()
    assert not any(b"Jane Doe" in path.read_bytes() for path in (tmp_path / "out").rglob("*.*"))


def test_labels_outside_the_registered_region_ask_for_review(frames, chest, tmp_path):
    wall = sitk.BinaryErode(chest.fixed > -100, [1, 1, 1]) & (chest.fixed_mask == 0)
    found = register_series(frames[1:3], tmp_path, labels=wall * 2, settings=LUNGS_ONLY, report=False)
    assert any("of label 2 lies outside" in reason for reason in found.frames[1].reasons)


def test_labels_are_checked_on_frames_of_a_clinical_size():
    frame = sitk.GaussianSource(sitk.sitkInt16, [512, 512, 1], [90.0] * 3, [256.0] * 3, 500)
    frame, labels = sitk.Expand(frame, [1, 1, 150], sitk.sitkNearestNeighbor), sitk.Image([9] * 3, sitk.sitkUInt8) + 1
    assert Reference.load(frame, {}, None, None, labels).labels is not None


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.floats(0.1, 5), st.floats(6, 1000))
def test_one_wild_seed_moves_neither_the_consensus_nor_the_discrepancy(spread, wild):
    offsets = np.array([-spread, -spread, 0, spread, wild])
    points = np.zeros((5, 2, 4, 3))
    points[:, 1, :, 0] = 10 + offsets[:, None]
    uncertainty = np.broadcast_to(1 + 2 * np.abs(offsets)[:, None, None], (5, 2, 4))
    tracks = Tracks(("a-1", "a-2", "b-1", "b-2"), 0, points, uncertainty, uncertainty[0])
    np.testing.assert_allclose(tracks.consensus_mm[1], [[10, 0, 0]] * 4)
    np.testing.assert_allclose(tracks.discrepancy_mm, [[0] * 4, [spread] * 4], atol=1e-9)
    assert tracks.uncertainty_against_discrepancy().shape == (10, 2)
    assert tracks.uncertainty_correlation == pytest.approx(1)

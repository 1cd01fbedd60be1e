"""A carried structure's volume, excursion and union, on frames whose true motion stands in for the fit."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from backend.dicom_files import square, write_structure_set
from backend.reports import words
from neuralreg import InputError, load_series, register_series
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.structures import Mask, Structure
from neuralreg.io.volumes.segmentation import segmentation_of
from neuralreg.quality.verdict import Check, Verdict
from neuralreg.workflows.series.frame_fitting import WarmStartChain
from neuralreg.workflows.series.reference import Reference

GRID = Grid((22, 20, 24), np.full(3, 6.0), np.array([63.0, -57, -69]), np.diag([-1.0, 1, 1]))
POINTS_MM = GRID.points_mm(np.ones(GRID.shape, bool)).reshape(*GRID.shape, 3)
CENTRES_MM = {3: np.array([9.0, 3, -15]), 8: np.array([9.0, 3, 15])}
BALLS = np.uint8(sum(label * (np.linalg.norm(POINTS_MM - at, axis=-1) < 13) for label, at in CENTRES_MM.items()))
SHIFTS_MM = np.array([[0, 0, 0], [1, -2, 8], [-1.5, 2, 20], [0, 0, -4]])
STRETCHES = np.array([1, 1.04, 1.1, 0.95])

pytestmark = pytest.mark.slow


def motion(frame):
    return sitk.AffineTransform(np.diag([1, 1, STRETCHES[frame]]).ravel(), SHIFTS_MM[frame])


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Registers into `tmp_path`. The frames with the given numbers fail."""
    rests, identity_outcome = [], Reference.identity_outcome
    monkeypatch.setattr(Reference, "identity_outcome", lambda self: rests.append(identity_outcome(self)) or rests[-1])
    image = GRID.image(np.random.default_rng(0).uniform(0, 99, GRID.shape).astype(np.float32))

    def register(*failing, labels=None, **options):
        def fit(chain, frame, pair, report):
            checks = [Check(Verdict.FAILED, "It is odd.")] * (frame in failing)
            return replace(
                rests[0], fixed_to_moving=motion(frame), moving_to_fixed=motion(frame).GetInverse(), checks=checks
            )

        monkeypatch.setattr(WarmStartChain, "fit", fit)
        return register_series([image] * 4, tmp_path, labels=labels or GRID.image(BALLS), **options)

    return register


def label_maps(series):
    return np.array([sitk.GetArrayFromImage(sitk.ReadImage(frame.folder / "labels.nrrd")) for frame in series.frames])


def test_volumes_excursions_and_unions_are_the_true_ones(run, tmp_path):
    series = run()
    carried, itv = label_maps(series), sitk.ReadImage(tmp_path / "itv.seg.nrrd")
    with (tmp_path / "structures.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    text = words((tmp_path / "index.html").read_text(encoding="utf-8"))
    assert Grid.of(itv).matches(GRID) and itv.GetNumberOfComponentsPerPixel() == 2, "the two unions overlap"
    for number, (found, (label, centre_mm)) in enumerate(zip(series.structures, CENTRES_MM.items(), strict=True)):
        volumes_ml = 0.216 * np.sum(carried[0] == label) * STRETCHES
        moved_mm = SHIFTS_MM + np.outer(STRETCHES - 1, [0, 0, centre_mm[2]])
        np.testing.assert_allclose(found.volume_ml, volumes_ml, rtol=1e-6)
        np.testing.assert_allclose(found.displacement_mm, moved_mm, atol=1e-6)
        np.testing.assert_allclose(0.216 * np.sum(carried == label, (1, 2, 3)), volumes_ml, rtol=0.035)
        table = [list(map(float, list(row.values())[3:7])) for row in rows if row["label"] == str(label)]
        np.testing.assert_allclose(table, np.column_stack([volumes_ml, moved_mm]), atol=1e-3)

        union = (carried == label).any(0)
        assert np.array_equal(sitk.GetArrayFromImage(itv)[..., number] == label, union)
        assert itv.GetMetaData(f"Segment{number}_Name") == f"ITV of label {label}"
        assert f"2.5 mm 4.0 mm {np.ptp(moved_mm[:, 2]):.1f} mm {0.216 * union.sum():.1f} ml" in text
    assert "at its farthest, in frame 2" in text and "too small" not in text
    np.testing.assert_array_equal(load_series(tmp_path).structures[1].figures, series.structures[1].figures)


def named_outputs(folder):
    itv = sitk.ReadImage(folder / "itv.seg.nrrd")
    with (folder / "structures.csv").open(newline="", encoding="utf-8") as file:
        in_table = {int(row["label"]): row["name"] for row in csv.DictReader(file)}
    assert in_table == {each.label: each.name for each in load_series(folder).structures}
    page = words((folder / "index.html").read_text(encoding="utf-8"))
    for number, name in enumerate(in_table.values()):
        assert itv.GetMetaData(f"Segment{number}_Name") == f"ITV of {name}" and name in page
    return in_table


@pytest.mark.parametrize(
    ("picked", "names"), [("#GTV", {11: "GTV"}), ("", {10: "PTV without GTV", 11: "GTV"})], ids=["one", "overlapping"]
)
def test_dicom_structures_keep_their_names(run, tmp_path, tmp_path_factory, picked, names):
    drawn = {name: [square(half, z) for z in (-3, 3, 9)] for name, half in (("PTV", 25), ("GTV", 13))}
    run(labels=f"{write_structure_set(tmp_path_factory.mktemp('plan') / 'RS.dcm', drawn)}{picked}")
    assert named_outputs(tmp_path) == names


def test_segments_keep_their_names_and_a_finished_series_gains_them(run, tmp_path):
    run(report=False)
    segments = [Structure("Lésion", (0, 0, 0), Mask.cropped(label == BALLS, GRID), label) for label in CENTRES_MM]
    run(1, 2, 3, labels=segmentation_of(segments, GRID))  # these would fail if they were fitted again
    assert named_outputs(tmp_path) == {3: "Lésion (3)", 8: "Lésion (8)"}


def test_a_failed_frame_is_left_out_and_the_union_says_so(run, tmp_path):
    series = run(2)
    itv, found = sitk.ReadImage(tmp_path / "itv.seg.nrrd"), series.structures[0]
    assert np.isnan(found.figures[2]).all() and found.excursion_mm[:2] == pytest.approx([1, 2])
    assert itv.GetMetaData("Segment0_Name") == "INCOMPLETE (3 of 4 frames) ITV of label 3"
    assert np.sum(sitk.GetArrayFromImage(itv) == 3) == (label_maps(series)[[0, 1, 3]] == 3).any(0).sum()
    assert "may be too small" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_an_older_folder_gains_the_files_but_a_users_own_is_never_replaced(run, tmp_path):
    run(report=False)
    for name in ("itv.seg.nrrd", "structures.csv"):
        written = (tmp_path / name).read_bytes()
        (tmp_path / name).write_text("drawn by hand")
        with pytest.raises(InputError, match=f"{name} is not ours"):
            run(overwrite=True)
        (tmp_path / name).unlink()
        run(report=False)
        assert (tmp_path / name).read_bytes() == written

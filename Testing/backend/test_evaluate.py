"""`neuralreg evaluate`, on generated folders that are laid out as the public data sets are."""

import csv

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.io import netcdf_file

from backend.helpers import cropped_head, mapped, run_command
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import RAS_TO_LPS
from neuralreg.io.volumes import dirlab
from neuralreg.phantoms.brain import brain_shift_phantom
from neuralreg.research.evaluation import published
from neuralreg.research.evaluation.tables import FILES, earlier_files


def table(path):
    with path.open(encoding="utf-8") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


def placed(folder, name):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return folder / name


@pytest.mark.slow
def test_dirlab(chest, tmp_path, monkeypatch, capsys):
    grid = Grid.of(chest.fixed)
    side, slices = max(grid.size[:2]), grid.size[2]
    monkeypatch.setattr(dirlab, "SLICE_MM", 5.0)
    for case in (1, 6):
        monkeypatch.setitem(dirlab.GEOMETRIES, case, (side, slices, 5.0))
    voxels_of = {}
    for phase, image, points in (
        ("T00", chest.fixed, chest.fixed_landmarks),
        ("T50", chest.moving, chest.moving_landmarks),
    ):
        stored = sitk.GetArrayFromImage(image)[::-1] + 1024
        stored = np.pad(stored, [(0, 0), (0, side - grid.size[1]), (0, side - grid.size[0])]).astype("<i2")
        stored.tofile(placed(tmp_path, f"set/deep/Case6Pack/Images/case6_{phase}-ssm.IMG"))
        stored[1:].tofile(placed(tmp_path, f"set/Case1Pack/Images/case1_{phase}_s.img"))
        voxels_of[phase] = np.rint(grid.to_index(points.points_mm)) * (1, 1, -1) + (1, 1, slices)
        for name in (f"Case1_300_{phase}_xyz.txt", f"case6_dirLab300_{phase}_xyz.txt", f"._Case6_300_{phase}_xyz.txt"):
            np.savetxt(placed(tmp_path, f"set/extremePhases/{name}"), voxels_of[phase], "%d", "\t")

    command = "evaluate", "dirlab", tmp_path / "set", "-o", tmp_path / "out", "--preset", "fast", "--steps", 90
    assert run_command(*command, "--seeds", 2) == 2
    printed, rows = capsys.readouterr(), table(tmp_path / "out/evaluation.csv")
    assert (
        "Case 1 was left out" in printed.out and "Only 1 of the paper's 10" in printed.out and "seed 1" in printed.err
    )
    assert list(rows) == ["6", "All"]

    fixed_mm, moving_mm = ((voxels_of[phase] - 1) * (5, 5, -5) for phase in ("T00", "T50"))
    predicted = mapped(sitk.ReadTransform(tmp_path / "out/case-06/transform.h5"), fixed_mm)
    reverse = mapped(sitk.ReadTransform(tmp_path / "out/case-06/inverse.h5"), moving_mm)
    for column, difference, tolerance in (
        ("Before (mm)", fixed_mm - moving_mm, 0.001),
        ("Unsnapped (mm)", predicted - moving_mm, 0.1),  # the table averages a second seed in
        ("Snapped (mm)", 5 * np.rint(predicted / 5) - moving_mm, 0.3),
        ("Reverse (mm)", reverse - fixed_mm, 0.1),
    ):
        assert float(rows["6"][column]) == pytest.approx(np.linalg.norm(difference, axis=1).mean(), abs=tolerance)
    # Landmarks that are rounded to 5 mm voxels leave more than 2 mm, which is a failure.
    assert 2 < float(rows["6"]["Unsnapped (mm)"]) < 4 and float(rows["6"]["Failures (%)"]) == 100
    assert table(tmp_path / "out/methods.csv")["Published: CorrField"]["Mean (mm)"] == "1.120"
    assert 'href="case-06/report.html"' in (tmp_path / "out/evaluation.html").read_text(encoding="utf-8")
    page = (tmp_path / "out/evaluation.html").read_text(encoding="utf-8")
    assert "does not hold case 1" in page and "Case1Pack" not in page and "Case1Pack" in printed.err
    assert earlier_files(tmp_path / "out") == FILES
    assert run_command(*command) == 2 and "--overwrite" in capsys.readouterr().err


def write_minc1(image, path):
    grid = Grid.of(image)
    cosines = grid.direction * RAS_TO_LPS[:, None]
    starts = np.linalg.solve(cosines, grid.origin_mm * RAS_TO_LPS)
    with netcdf_file(path, "w") as dataset:
        for n, name in reversed(list(enumerate(("xspace", "yspace", "zspace")))):
            dataset.createDimension(name, grid.size[n])
            axis = dataset.createVariable(name, "i", ())
            axis.step, axis.start, axis.direction_cosines = grid.spacing_mm[n], starts[n], cosines[:, n]
        dataset.createVariable("image", "f", ("zspace", "yspace", "xspace"))[:] = sitk.GetArrayFromImage(image)


@pytest.fixture(scope="module")
def brain():
    return brain_shift_phantom()


@pytest.mark.parametrize(
    ("data_set", "names", "write", "expected"),
    [
        (
            "resect",
            ("Case3/MRI/Case3-FLAIR.nii.gz", "Case3/US/Case3-US-before.nii.gz", "Case3/Case3-MRI-beforeUS.tag"),
            sitk.WriteImage,
            {"Published (before)": "9.630", "Published (L2)": "0.966", "Seen": "yes"},
        ),
        (
            "bite",
            ("03/03_mr_tal.mnc", "03/03b_us_tal.mnc", "03/03_all.tag"),
            write_minc1,
            {"Published (before)": "8.910", "Published (after)": "1.510"},
        ),
    ],
)
@pytest.mark.slow
def test_brain_shift_sets(brain, tmp_path, data_set, names, write, expected):
    mr_mm, us_mm = brain.mr_landmarks.points_mm, brain.us_landmarks.points_mm
    mr, us, tag = (placed(tmp_path / "set", name) for name in names)
    for image, path in zip(cropped_head(brain), (mr, us), strict=True):
        write(image, path)
    header = "MNI Tag Point File\nVolumes = 2;\nPoints ="
    np.savetxt(tag, np.hstack([mr_mm * RAS_TO_LPS, us_mm * RAS_TO_LPS]), header=header, footer=";", comments="")
    assert run_command("evaluate", data_set, tmp_path / "set", "-o", tmp_path / "out") == 0
    rows = table(tmp_path / "out/evaluation.csv")
    after_mm = np.linalg.norm(mapped(sitk.ReadTransform(tmp_path / "out/case-03/transform.h5"), us_mm) - mr_mm, axis=1)
    assert list(rows) == ["3", "Mean"] and expected.items() <= rows["3"].items()
    assert float(rows["3"]["After (mm)"]) == pytest.approx(after_mm.mean(), abs=0.002)
    assert "Brain shift" in (tmp_path / "out/case-03/report.html").read_text(encoding="utf-8")


def test_a_wrong_or_doubtful_folder_is_refused(tmp_path, capsys):
    command = "evaluate", "bite", tmp_path, "-o", tmp_path / "out"
    assert run_command(*command) == 2 and "NN_mr_tal.mnc" in capsys.readouterr().err
    for name in ("01_mr_tal.mnc", "01a_us_tal.mnc", "01b_us_tal.mnc", "02_mr_tal.mnc"):
        (tmp_path / name).write_text(name)
    assert run_command(*command) == 2 and not (tmp_path / "out").exists()
    first, second, _ = capsys.readouterr().err.splitlines()
    assert "01b_us_tal.mnc differ" in first and "no file named like NNa_us_tal.mnc" in second


def test_the_quoted_cases_give_the_papers_means():
    assert np.mean(list(published.RESECT.values()), 0) == pytest.approx([5.4240, 0.9823, 0.7551], abs=0.002)
    assert np.mean(list(published.BITE.values()), 0) == pytest.approx([4.18, 1.35], abs=0.01)

"""Summed doses and their uncertainty, against doses whose answers are known."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

from backend import clinic as known
from backend.clinic import FIXED, LINEAR, centres, true_map, validated
from backend.helpers import run_command
from neuralreg import DoseTerm, InputError, accumulate_dose
from neuralreg.geometry.grid import Grid

WIDE = Grid((38, 38, 38), np.full(3, 4.0), LINEAR[:3, 3] - 74, np.eye(3))
SLOPE = np.array([0.1, -0.23, 0.07])
STEEPNESS = np.linalg.norm(SLOPE)


def ramp(points):
    return 45 + points @ SLOPE


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def test_a_sum_with_its_uncertainty_as_rt_doses(clinic, tmp_path, capsys):
    bound = np.where(centres(FIXED)[..., 0] < 30, 2, np.nan).astype(np.float32)
    clinic.result.with_parts(error_bound=FIXED.image(bound)).save(tmp_path / "second", compress=False, report=False)
    first = known.store_dose(tmp_path / "1.dcm", WIDE, ramp(centres(WIDE)), clinic.moving_tags)
    second = known.store_dose(tmp_path / "2.dcm", WIDE, 100 - ramp(centres(WIDE)), clinic.moving_tags, plan="1.2.4")
    planned = known.store_dose(tmp_path / "3.dcm", FIXED, np.full(FIXED.shape, 5), clinic.fixed_tags)
    inputs = clinic.folder / "result", first, tmp_path / "second", second, "--weights", "2,0.5"
    outputs = "-o", tmp_path / "sum.dcm", "--uncertainty", tmp_path / "doubt.dcm"
    fixed = "--fixed-dose", planned, "--fixed-weight", 3, "--fixed-dicom", clinic.folder / "fixed"
    assert run_command("accumulate", *inputs, *outputs, *fixed) == 0
    assert "Dose 2: 0.5 × " in capsys.readouterr().out
    total, doubt = validated(tmp_path / "sum.dcm"), validated(tmp_path / "doubt.dcm")
    assert (total.DoseSummationType, total.DoseType, doubt.DoseType) == ("MULTI_PLAN", "PHYSICAL", "ERROR")
    wanted = 1.5 * ramp(true_map(centres(FIXED))) + 50 + 15
    np.testing.assert_allclose(total.pixel_array * float(total.DoseGridScaling), wanted, atol=0.01)
    # The two slopes do not cancel, because each result has an error of its own.
    wanted = np.where(np.isnan(bound), wanted, 2.5 * 2 * STEEPNESS)
    np.testing.assert_allclose(doubt.pixel_array * float(doubt.DoseGridScaling), wanted, atol=0.01)


def test_the_uncertainty_covers_every_error_within_the_bound(clinic):
    """Also on a plateau and at a peak, where the slope says nothing."""
    grid = Grid((30, 30, 30), np.full(3, 2.0), LINEAR[:3, 3] - 30, np.eye(3))
    dose = grid.image(np.clip(60 - 3 * np.linalg.norm(centres(grid) - LINEAR[:3, 3], axis=-1), 0, 42))
    result = clinic.result.with_parts(error_bound=clinic.result.error_bound * 2)
    summed = accumulate_dose([DoseTerm(dose, result)], grid=clinic.result.warped[12:36, 10:30, 8:22])
    here, worst = sitk.GetArrayFromImage(summed.dose), 0
    for step in np.random.default_rng(0).normal(size=(80, 3)):
        error = sitk.TranslationTransform(3, (4 * step / np.linalg.norm(step)).tolist())
        there = sitk.Resample(dose, summed.dose, sitk.CompositeTransform([error, result.fixed_to_moving]))
        worst = np.maximum(worst, np.abs(sitk.GetArrayFromImage(there) - here))
    found = sitk.GetArrayFromImage(summed.uncertainty)
    assert (found > worst - 1).all() and found.max() == pytest.approx(4 * 3, rel=0.02)
    assert found.sum() == pytest.approx(worst.sum(), rel=0.06)


def test_the_frames_of_a_series(clinic, tmp_path, capsys):
    images = [sitk.Cast(clinic.result.warped, sitk.sitkInt16)] * 2
    for index, shift_mm in enumerate([0, 10]):
        matrix = np.eye(4)
        matrix[:3, 3] = 30, shift_mm, 20
        result = known.known_result(*images, known.linear(matrix), bound_mm=index * 3.0)
        result.save(tmp_path / f"frame-00{index}", compress=False, report=False)
    frames = [{"label": label, "problem": None} for label in "01"]
    record = {"format_version": 1, "reference": 0, "frames": frames, "point_labels": [], "seeds": 1, "settings": {}}
    (tmp_path / "series.json").write_text(json.dumps(record))
    sitk.WriteImage(WIDE.image(ramp(centres(WIDE))), dose := tmp_path / "dose.nrrd")
    outputs = "-o", tmp_path / "sum.nrrd", "--uncertainty", tmp_path / "doubt.nrrd"
    for doses, weights, message in [(1, (), "needs --weights"), (3, ("--weights", "1"), "got 3 for 2 frames")]:
        assert run_command("accumulate", tmp_path, *[dose] * doses, *weights, *outputs) == 2
        assert message in capsys.readouterr().err
    assert run_command("accumulate", tmp_path, dose, "--weights", "0.75,0.25", *outputs) == 0
    np.testing.assert_allclose(voxels(tmp_path / "sum.nrrd"), ramp(centres(FIXED) + np.array([30, 2.5, 20])), atol=1e-3)
    np.testing.assert_allclose(voxels(tmp_path / "doubt.nrrd"), 0.25 * 3 * STEEPNESS, atol=1e-3)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"DoseUnits": "RELATIVE"}, "relative dose"),
        ({"DoseType": "EFFECTIVE"}, "all PHYSICAL or all EFFECTIVE"),
        ({"PatientID": "B2"}, "--different-patients"),
    ],
)
def test_doses_that_do_not_add_up(clinic, tmp_path, tags, message):
    first = known.store_dose(tmp_path / "1.dcm", FIXED, ramp(centres(FIXED)), clinic.fixed_tags)
    second = known.store_dose(tmp_path / "2.dcm", WIDE, ramp(centres(WIDE)), clinic.moving_tags | tags)
    with pytest.raises(InputError, match=message):
        accumulate_dose([DoseTerm(first), DoseTerm(second, clinic.result)], tmp_path / "sum.nrrd")
    assert not (tmp_path / "sum.nrrd").exists()


def test_terms_that_do_not_add_up(clinic, tmp_path):
    dose = known.store_dose(tmp_path / "RD.dcm", WIDE, ramp(centres(WIDE)), clinic.moving_tags)
    elsewhere = known.known_result(clinic.result.warped + 1, clinic.result.warped, known.linear())
    for term, message in [
        (DoseTerm(dose, elsewhere), "not that of the first result"),
        (DoseTerm(dose, clinic.result, float("nan")), "numbers of 0 or more"),
        (DoseTerm(clinic.result.warped, clinic.result), "give a dose"),
        (DoseTerm(dose), "give it with its result"),
    ]:
        with pytest.raises(InputError, match=message):
            accumulate_dose([term, DoseTerm(dose, clinic.result)], identity=clinic.identity)

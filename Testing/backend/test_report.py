"""The report, read as text."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.reports import layer, report_of, with_qc, words
from neuralreg import Landmarks
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import pair_landmarks
from neuralreg.quality.record import describe_landmarks
from neuralreg.quality.review import Review
from neuralreg.quality.wording import describe_direction, describe_position, describe_shift, measurement_rows


def test_the_report_is_whole_and_needs_nothing_else(chest_result, tmp_path):
    page = report_of(with_qc(chest_result, verdict="failed", reasons=["It folds."]), tmp_path)
    text = words(page)
    assert "Anywhere: the registration failed" in text and "Moved The moving image: the whole chest" in text
    assert "Automatic verdict: FAILED. Do not use this result. It folds." in text and "Not reviewed" in text
    assert f"Landmark error after {chest_result.landmark_errors.after_mm.mean():.2f} ±" in text
    for phrase in ("research software", "not an error bar", "Seed 0", "Device cpu", "preset: fast", "torch: 2"):
        assert phrase in text
    heights = [float(y) for y in re.findall(r" ([\d.]+)h\.1", re.search(r'd="([^"]*h\.1)"', page)[1])[1:]]
    assert np.corrcoef(heights, chest_result.landmark_errors.after_mm)[0, 1] < -0.99
    assert not re.search(r'<script|<link|src=|url\((?!#)|href="(?!#|data:)', page)


def test_where_not_lists_the_places_and_the_structures_that_lie_outside(chest_result, tmp_path):
    def where_not(**qc):
        page = report_of(with_qc(chest_result, verdict="ok", **qc), tmp_path)
        return words(re.search('<ul id="where-not">.*?</ul>', page, re.DOTALL)[0]), page

    text, page = where_not(uncertain_regions=[])
    assert text.startswith("No single place") and "Doubtful places" not in page
    place = {"position_mm": [12, -30, 45], "error_bound_mm": 9.04, "volume_ml": 3}
    structure = dict.fromkeys(("volume_ml", "volume_change", "mean_error_bound_mm", "max_error_bound_mm"), 1)
    structures = [{**structure, "name": name, "outside_share": share} for name, share in (("GTV", 0), ("<Cord>", 0.4))]
    text, page = where_not(uncertain_regions=[place], structures=structures)
    assert text.startswith("Place 1 : 3.00 ml, with a bound of up to 9.0 mm. <Cord> : 40% lies outside")
    assert "GTV" not in text and "<Cord>" not in page and "not outlined" in page


@pytest.mark.parametrize(("settings", "word"), [({}, "Deformable"), ({"rigid_only": True}, "Rigid")])
def test_the_first_screen_says_how_it_was_registered_and_gives_dice(chest_result, tmp_path, settings, word):
    distances = {"surface_distance_before_mm": 3, "surface_distance_after_mm": None}
    labels = [{"label": n, "dice_before": n / 10, "dice_after": n / 5, **distances} for n in (4, 2)]
    result = with_qc(chest_result.with_parts(record={**chest_result.record, "settings": settings}), labels=labels)
    text = words(report_of(result, tmp_path))
    assert f"How {word}" in text and "Mean Dice 0.30 before, 0.60 after" in text
    assert re.search("2 0.20 0.40 3.0 mm not measured [a-z ]+ 4 0.40 0.80", text)


def test_landmarks_that_got_worse_are_pointed_out(chest_result, tmp_path):
    errors = replace(
        chest_result.landmark_errors, mapped_mm=chest_result.landmark_errors.moving_mm + np.array([30, 0, 0])
    )
    text = words(report_of(chest_result.with_parts(landmark_errors=errors), tmp_path))
    assert "Landmark error after 30.00 ± 0.00 mm" in text and "further apart than before" in text
    assert "further apart" not in report_of(chest_result, tmp_path)


def test_what_was_not_measured_says_so(chest_result, tmp_path):
    result = chest_result.with_parts(landmark_errors=None, record={**chest_result.record, "landmarks": None})
    text = words(report_of(result, tmp_path))
    assert "Landmark error after not measured" in text and "surface distance) not measured" in text
    assert "passed" not in text


def test_measurements_that_are_not_finite_are_saved_as_not_measured(chest_result, tmp_path):
    broken = {name: np.float32("nan") for name, value in chest_result.record["qc"].items() if isinstance(value, float)}
    regions = [{"position_mm": [0, 0, 0], "error_bound_mm": np.inf, "volume_ml": np.nan}]
    errors = replace(chest_result.landmark_errors, mapped_mm=chest_result.landmark_errors.mapped_mm * np.nan)
    with_qc(chest_result.with_parts(landmark_errors=errors), **broken, uncertain_regions=regions).save(tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["qc"]["mean_uncertainty_mm"] is None
    text = words((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "Tissue folded onto itself not measured" in text and not re.search(r"\b(nan|inf|None)\b", text)


@pytest.mark.parametrize(("stale", "headline"), [(False, "Accepted by"), (True, "Stale review.")])
def test_what_users_type_stays_text(chest_result, tmp_path, stale, headline):
    typed = '</title><img src=x onerror="alert(1)"> {{ 7 * 7 }} & 李'
    review = Review("accepted", typed, typed, "2030-01-02T03:04:05", stale)
    page = report_of(with_qc(chest_result, reasons=[typed]), tmp_path, case_label=typed, review=review)
    assert "<img src=x" not in page and words(page).count(typed) == 5
    assert headline in words(page) and ("Accepted" in words(page)) != stale


def with_labelled_landmarks(chest, result, labels):
    """Two placed pairs, and a third that was never placed."""
    points = np.vstack([chest.fixed_landmarks.points_mm[:2], [np.nan] * 3])
    named, grid = Landmarks(points, labels), Grid.of(chest.fixed)
    pairs = pair_landmarks(named, named, grid, grid)
    errors = pairs.errors(result.fixed_to_moving)
    record = {**result.record, "landmarks": describe_landmarks(pairs, errors)}
    return result.with_parts(landmark_errors=errors, record=record)


@pytest.mark.parametrize(
    ("labels", "shown"),
    [
        (["Carina", "O'Doe points-2", "O'Doe points-3"], ["Carina", "…-2", "…-3"]),
        (["Doe left-1", "Doe right-1", "Doe right-2"], ["…-1", "…(2)-1", "…(2)-2"]),
    ],
)
def test_list_names_are_left_out_of_labels_that_stay_distinct(chest, chest_result, tmp_path, labels, shown):
    result = with_labelled_landmarks(chest, chest_result, labels)
    text = words(report_of(result, tmp_path))
    assert "Doe " not in text + json.dumps(result.record) and all(label in text for label in shown)


def test_a_result_is_read_and_reported_without_torch(chest, chest_result, tmp_path):
    chest_result.save(tmp_path / "result", report=False)
    assert not (tmp_path / "result/report.html").exists()
    for name in ("fixed", "moving"):
        sitk.WriteImage(getattr(chest, name), tmp_path / f"{name}.nrrd")
    script = "import sys; sys.modules['torch'] = None; import neuralreg, neuralreg.cli.main; "
    script += "neuralreg.load_result('result', 'fixed.nrrd', 'moving.nrrd').write_report('again.html')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert layer((tmp_path / "again.html").read_text(encoding="utf-8"), "overview", "after").std() > 20


@pytest.mark.parametrize(
    ("lps", "expected"),
    [
        ((3, 0.2, 0), "to the patient's left"),
        ((-2, 0, -3), "inferior and to the patient's right"),
        ((2, -3, 2.5), "anterior, superior and to the patient's left"),
        ((0, 1e-3, 0), "posterior"),
        ((0, 0, 0), "in no clear direction"),
        ((np.nan, 1, 0), "in no clear direction"),
    ],
)
def test_directions_are_anatomical(lps, expected):
    assert describe_direction(lps) == expected


def test_positions_are_anatomical_and_a_turn_has_no_direction():
    assert describe_position((12.2, -30, 45)) == "L 12, A 30, S 45 mm"
    turn = describe_shift({"mean_shift_mm": 5, "max_shift_mm": 9, "shift_lps_mm": [1, 0, 0]})
    assert turn.endswith(", in no clear direction") and "directed" not in turn


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.data())
def test_any_measurement_may_be_missing(chest_result, data):
    qc = dict(chest_result.record["qc"])
    for name in data.draw(st.sets(st.sampled_from([name for name in qc if isinstance(qc[name], float)]))):
        qc[name] = data.draw(st.sampled_from([None, np.nan, np.inf]))
    record = {**chest_result.record, "qc": qc, "engine": data.draw(st.sampled_from(["inr", "brainshift"]))}
    assert not any(re.search("nan|inf|None", value) for _, value in measurement_rows(record))


def test_a_small_fold_is_not_rounded_away(chest_result):
    rows = dict(measurement_rows(with_qc(chest_result, folded_share=2e-5).record))
    assert rows["Tissue folded onto itself"] == "0.002%"

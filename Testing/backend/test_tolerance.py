"""The verdict for each place and structure, on error bounds that are drawn by hand."""

import csv
import json
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk
import typer

from backend.helpers import QUICK, mapped, run_command
from backend.mending_cases import GRID, TRUTH, centres, guides, textured_pair
from backend.reports import report_of, words
from neuralreg import BrainShiftSettings, InputError, Settings, register
from neuralreg.cli.terminal import print_outcome
from neuralreg.engines import INR
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import affine_transform
from neuralreg.inputs import SIDES
from neuralreg.quality.checks import landmark_checks
from neuralreg.quality.outcome import Outcome
from neuralreg.quality.places import find_places
from neuralreg.quality.verdict import Check, Concern, Verdict, judge
from neuralreg.report.scales import scales_for
from neuralreg.runtime.progress import Reporter
from neuralreg.workflows.case import load_case
from neuralreg.workflows.conclusion import conclude
from neuralreg.workflows.timings import Timings

FIXED, MOVING = textured_pair()
AT = np.array([-22.0, 24, 0])  # to the patient's right, and at the back
MISMATCH = Check(Verdict.REVIEW, "Structures do not line up.", Concern.TWO_PEOPLE)


@pytest.fixture(autouse=True)
def _small_places(monkeypatch):
    monkeypatch.setattr("neuralreg.quality.thresholds.PLACE_SHARE", 0.0002)


def within(centre_mm, radius_mm):
    return np.linalg.norm(centres(GRID) - centre_mm, axis=-1) < radius_mm


def on_moving(inside):
    return Grid.of(MOVING).image(inside.astype(np.uint8))


def judged(bound_mm, checks=(), matrix=TRUTH, given=None, resolution_mm=2.0, **settings):
    """The result of an engine that found the `matrix`, with this bound."""
    case, _ = load_case({"fixed": FIXED, "moving": MOVING, **(given or {})}, dict(zip(SIDES, SIDES, strict=True)))
    bound = GRID.image(np.broadcast_to(bound_mm, GRID.shape).astype(np.float32))
    transforms = affine_transform(matrix), affine_transform(np.linalg.inv(matrix))
    measurements = {"voxel_mm": resolution_mm, "resolution_mm": resolution_mm}
    details = {"engine": INR.name, "region": dict.fromkeys(SIDES, "whole")}
    outcome = Outcome(*transforms, bound / 4, bound, 3.0, measurements, list(checks), details)
    return conclude(case, outcome, Settings(**settings), Timings(), Reporter())


def test_places_are_separate_worst_first_and_neither_specks_nor_sheets():
    sheet, speck = np.zeros(GRID.shape, bool), within((0, -30, 0), 3)
    sheet[-1] = True
    bound = 2.0 + 6 * within(-AT, 12) + 10 * within(AT, 14) + 50 * (sheet | speck)
    places = find_places(bound, np.ones(GRID.shape, bool), GRID, 5, least_share=0.0002, least_thickness=0.05)
    assert [each.error_bound_mm for each in places] == [12, 8]
    np.testing.assert_allclose([each.position_mm for each in places], [AT, -AT], atol=3)
    np.testing.assert_allclose([each.volume_ml for each in places], 4.19e-3 * np.array([14, 12]) ** 3, rtol=0.1)


@pytest.mark.parametrize(
    ("bound_mm", "radius_mm", "is_place"), [(7, 20, False), (20, 20, True), (20, 9, False), (2000, 9, False)]
)
def test_a_place_counts_by_the_errors_that_it_is_expected_to_hold(bound_mm, radius_mm, is_place):
    """However wide its bound, a place holds no more errors than points."""
    bound, least_share = np.where(within(AT, radius_mm), bound_mm, 2.0), within(AT, 12).mean()
    assert len(find_places(bound, np.ones(GRID.shape, bool), GRID, 5, least_share, 0.05)) == is_place


def test_a_place_asks_for_review_and_is_said_in_plain_words(tmp_path, capsys):
    structures = {"<GTV>": on_moving(within(AT, 9)), "Cord": on_moving(within(-AT, 9))}
    labels = within(-AT, 9) * 7 + within(AT, 9) * 2
    given = {"structures": structures, "fixed_labels": GRID.image(labels.astype(np.uint8))}
    result = judged(2 + 7.0 * within(AT, 16), given={**given, "moving_labels": on_moving(labels)})
    assert result.verdict == "review" and result.reasons[0].endswith("tolerance of 5 mm in 100% of <GTV>.")
    place = "ml towards the patient's right and the back, touching <GTV> and label 2, with a bound of up to 9.0 mm"
    assert place in result.reasons[1]
    print_outcome(result)
    terminal, page = capsys.readouterr().out, report_of(result, tmp_path)
    for name in ("<GTV>", "Label 2"):
        assert f"{name}: volume change +0%, 95% error bound 9.0 mm on average, over the tolerance in 100%" in terminal
    for name in ("Cord", "Label 7"):
        assert f"{name}: volume change +0%, 95% error bound 2.0 mm on average, within the tolerance." in terminal
    assert place in words(page) and '<figure id="place1">' in page and "<GTV>" not in page


def test_a_small_structure_over_the_tolerance_is_enough():
    result = judged(2 + 7.0 * within(AT, 4), given={"structures": {"node": on_moving(within(AT, 4))}})
    assert result.verdict == "review" and not result.record["qc"]["uncertain_regions"]


def test_the_tolerance_is_the_user_s_and_by_default_follows_the_scan():
    bound = 2 + 7.0 * within(AT, 16)
    for result, tolerance_mm, verdict in (
        (judged(2.0), 5, "ok"),
        (judged(bound, tolerance=10), 10, "ok"),
        (judged(2.0, tolerance=1.5), 1.5, "review"),
        (judged(bound / 20, resolution_mm=0.1), 0.25, "review"),
    ):
        qc = result.record["qc"]
        assert (qc["tolerance_mm"], result.verdict) == (tolerance_mm, verdict)
        assert len(qc["uncertain_regions"]) == (verdict == "review")
    assert "up to 0.45 mm" in result.reasons[0]
    assert [each.top_mm for each in (*scales_for(2, 5), *scales_for(0.1, 0.25))] == [4, 8, 0.5, 0.5]


def test_landmarks_beyond_a_strict_tolerance_ask_for_review_but_do_not_fail():
    errors = SimpleNamespace(before_mm=np.full(9, 9.0), after_mm=np.full(9, 2.5))
    assert [judge(landmark_checks(errors, 3, each))[0] for each in (1, 3)] == ["review", "ok"]


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, "3", True])
def test_a_tolerance_that_is_no_length_is_refused(value):
    for settings in (Settings, BrainShiftSettings):
        with pytest.raises(InputError, match="tolerance: got"):
            settings(tolerance=value)


@pytest.mark.parametrize("check", [MISMATCH, Check(Verdict.FAILED, "It folds.", Concern.PART)])
def test_the_bound_of_a_run_in_doubt_is_nowhere_shown_as_small(check, tmp_path, capsys):
    result = judged(1.7, [check], given={"structures": {"GTV": on_moving(within(AT, 9))}})
    result.save(tmp_path)
    qc = json.loads((tmp_path / "result.json").read_text())["qc"]
    assert sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "error_bound.nrrd")).min() > 10
    assert qc["mean_error_bound_mm"] > 10 and qc["structures"][0]["within_tolerance"] is None
    with suppress(typer.Exit):
        print_outcome(result)
    for text in (capsys.readouterr().out, words((tmp_path / "report.html").read_text(encoding="utf-8"))):
        assert "unknown, since the run as a whole may be wrong" in text and "1.7 mm" not in text


def test_a_doubt_about_a_part_leaves_the_bound_alone():
    mild, severe = (judged(1.5, [replace(MISMATCH, concern=each)]) for each in (Concern.PART, Concern.TWO_PEOPLE))
    assert mild.reasons == ("Structures do not line up.",) and mild.error_bound_at(AT) == 1.5
    assert severe.error_bound_at(AT) > 10


@pytest.mark.parametrize("looks", [{"checks": [MISMATCH]}, {"matrix": TRUTH @ np.diag([1.3, 1, 1, 1])}])
def test_two_people_ask_for_review_unless_they_are_meant(looks):
    mix_up, meant = judged(6.0, **looks), judged(6.0, **looks, different_subjects=True)
    assert mix_up.verdict == "review" and any("--different-subjects" in each for each in mix_up.reasons)
    assert meant.verdict == "ok" and meant.record["qc"]["tolerance_mm"] > mix_up.record["qc"]["tolerance_mm"]
    assert meant.error_bound_at(AT) == mix_up.error_bound_at(AT)


def test_two_people_who_are_meant_do_not_excuse_a_wrong_result():
    for check in (replace(MISMATCH, verdict=Verdict.FAILED), replace(MISMATCH, concern=Concern.WHOLE)):
        assert judged(2.0, [check], different_subjects=True).verdict == check.verdict


def test_a_refinement_keeps_the_tolerance_and_raises_the_bound_only_once():
    earlier = judged(2.0, [MISMATCH], tolerance=7)
    refined = register(FIXED, MOVING, refine=earlier, **guides([AT]))
    assert refined.record["qc"]["tolerance_mm"] == 7 and refined.verdict == "review"
    assert refined.error_bound_at(-AT) == pytest.approx(earlier.error_bound_at(-AT), abs=0.2)
    meant = Settings(different_subjects=True, tolerance=30)
    assert register(FIXED, MOVING, refine=earlier, settings=meant, **guides([AT])).verdict == "ok"


@pytest.mark.slow
def test_a_manifest_states_both_and_the_transform_stays_the_same(chest, chest_result, tmp_path):
    for side in SIDES:
        sitk.WriteImage(getattr(chest, side), tmp_path / f"{side}.nrrd")
    with (tmp_path / "cases.csv").open("w", newline="") as file:
        header = ["id", *SIDES, "preset", "steps", "tolerance", "different_subjects"]
        csv.writer(file).writerows([header, ["a", "fixed.nrrd", "moving.nrrd", QUICK.preset, QUICK.steps, 0.5, "yes"]])
    assert run_command("batch", tmp_path / "cases.csv", "-o", tmp_path / "out") == 0
    record = json.loads((tmp_path / "out/a/result.json").read_text())
    assert record["settings"]["different_subjects"] and record["qc"]["tolerance_mm"] == 0.5
    assert record["qc"]["verdict"] == "review" and "over most of the registered region" in record["qc"]["reasons"][-1]
    points, transform = chest.fixed_landmarks.points_mm, sitk.ReadTransform(tmp_path / "out/a/transform.h5")
    np.testing.assert_allclose(mapped(transform, points), mapped(chest_result.fixed_to_moving, points), atol=1e-4)

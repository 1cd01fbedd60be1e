from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk

from backend.helpers import LUNGS_ONLY, QUICK, mapped, placed_by, with_voxels
from neuralreg import InputError, Landmarks, register
from neuralreg.geometry.grid import Grid
from neuralreg.quality.anatomy import carry_structure, compare_labels
from neuralreg.quality.checks import label_checks, landmark_checks
from neuralreg.quality.judging import bound_within
from neuralreg.quality.maps import values_at
from neuralreg.quality.verdict import Threshold, judge

GRID = Grid((40, 40, 30), np.array([1.0, 1, 2]), np.zeros(3), np.eye(3))


def ball(centre_mm, radius_mm, grid=GRID):
    distances = np.linalg.norm(grid.points_mm(np.ones(grid.shape, bool)) - centre_mm, axis=1)
    return (distances < radius_mm).reshape(grid.shape)


def test_the_worst_check_decides_and_comes_first():
    high, low = Threshold(0.5, 1, "high"), Threshold(0.7, 0.3, "low")
    checks = [high.check(0.6), high.check(0.1), low.check(0.2)]
    assert judge(checks) == ("failed", ("low", "high"))
    assert judge(checks[1:2]) == ("ok", ())
    assert high.check(np.nan).verdict == "failed"


def test_landmarks_that_end_worse_than_they_began_are_never_ok():
    def verdict(before_mm, after_mm):
        errors = SimpleNamespace(before_mm=np.array(before_mm), after_mm=np.array(after_mm))
        return judge(landmark_checks(errors, limit_mm=2))[0]

    assert verdict([0.5] * 9, [1.5] * 9) == "review"
    assert verdict([9] * 8 + [0.5] * 2, [0.5] * 8 + [6] * 2) == "review"  # the ribs, among the lungs' points
    assert verdict([1.1] * 9, [1.3] * 9) == verdict([0] * 9, [0.2] * 9) == verdict([9] * 9, [1.5] * 9) == "ok"


def test_labels_that_end_worse_than_they_began_are_never_ok():
    def judged(*dice):
        return judge(
            label_checks([{"label": n, "dice_before": a, "dice_after": b} for n, (a, b) in enumerate(dice, 1)])
        )

    assert judged((0.96, 0.29))[0] == "failed" and judged((0.96, 0.94), (0.2, 0.5))[0] == "ok"
    assert judged((0.3, 0.99), (0.96, 0.4)) == (
        "review",
        ("Label 2 overlaps less than it did: Dice 0.96 fell to 0.40.",),
    )


def test_dice_matches_simpleitk_and_a_known_shift_is_undone():
    fixed, moving = (GRID.image(3 * ball(centre, 10).astype(np.uint8)) for centre in ((18, 20, 30), (22, 20, 30)))
    overlap = sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(fixed, moving)
    (row,) = compare_labels(fixed[8:29], moving, sitk.TranslationTransform(3, (4, 0, 0)), GRID)
    assert row["dice_before"] == pytest.approx(overlap.GetDiceCoefficient())
    assert 1 < row["surface_distance_before_mm"] < 2.5
    assert (row["label"], row["dice_after"], row["surface_distance_after_mm"]) == (3, 1, 0)


def test_a_label_s_volume_change_is_that_of_the_moving_label():
    fixed, moving = (GRID.image(ball((20, 20, 30), radius).view(np.uint8)) for radius in (4, 15))
    growth = sitk.Similarity3DTransform(1.25, (0, 0, 0, 1), (0, 0, 0), (20, 20, 30))
    assert compare_labels(fixed, moving, growth, GRID)[0]["volume_change"] == pytest.approx(0.8**3 - 1)


def test_a_structure_s_volume_change_and_share_outside():
    growth = sitk.Similarity3DTransform(1.1, (0, 0, 0, 1), (0, 0, 0), (19.5, 20, 30))
    bound = np.full(GRID.shape, 2.0)
    bound[:, :, 20:] = np.nan
    found, points_mm = carry_structure("ball", GRID.image(ball((19.5, 20, 30), 9).view(np.uint8)), growth)
    found |= bound_within(values_at(GRID.image(bound), points_mm), 5, False)
    assert found["volume_change"] == pytest.approx(1.1**3 - 1)
    assert found["outside_share"] == pytest.approx(0.5, abs=0.03) and found["mean_error_bound_mm"] == 2


def test_the_bound_covers_the_true_error(chest, chest_result):
    errors = chest_result.landmark_errors
    bounds_mm = chest_result.error_bound_at(errors.fixed_mm)
    assert np.mean(errors.after_mm <= bounds_mm) > 0.9
    assert np.median(bounds_mm) < np.median(errors.before_mm)  # or it would cover doing nothing, too


@pytest.mark.slow
def test_a_lesion_in_one_image_raises_the_bound_and_is_listed(chest, chest_result, monkeypatch):
    monkeypatch.setattr("neuralreg.quality.thresholds.CHEST_PLACE_SHARE", 1e-6)
    grid, lungs = Grid.of(chest.fixed), sitk.GetArrayFromImage(chest.fixed_mask) > 0
    depth = sitk.GetArrayFromImage(sitk.SignedMaurerDistanceMap(chest.fixed_mask, True))
    centre = grid.points_mm(depth == depth.max())[0]
    voxels = np.where(ball(centre, 22, grid) & lungs, 30, sitk.GetArrayFromImage(chest.fixed)).astype(np.int16)
    result = register(grid.image(voxels), chest.moving, settings=replace(QUICK, tolerance=5.8))
    assert result.error_bound_at(centre)[0] > 1.3 * chest_result.error_bound_at(centre)[0]
    assert min(np.linalg.norm(each["position_mm"] - centre) for each in result.record["qc"]["uncertain_regions"]) < 22


@pytest.mark.slow
def test_what_is_only_measured_changes_the_verdict_but_not_the_transform(chest, chest_result):
    outside_body = with_voxels(chest.moving, (sitk.GetArrayViewFromImage(chest.moving) < -970).view(np.uint8))
    result = register(
        chest.fixed,
        chest.moving,
        fixed_landmarks=chest.fixed_landmarks,
        moving_landmarks=Landmarks(chest.moving_landmarks.points_mm + 9, chest.moving_landmarks.labels),
        fixed_labels=chest.fixed_mask,
        moving_labels=chest.moving_mask,
        structures={"the air": outside_body},
        settings=QUICK,
    )
    points = chest.fixed_landmarks.points_mm
    assert np.array_equal(mapped(result.fixed_to_moving, points), mapped(chest_result.fixed_to_moving, points))
    assert result.verdict == "failed" and not result.record["retried"]
    assert "landmarks" in result.reasons[0] and "the air lies outside" in result.reasons[1]
    assert result.record["qc"]["labels"][0]["dice_after"] > result.record["qc"]["labels"][0]["dice_before"]
    with pytest.raises(InputError, match="fixed labels: it is no label map"):
        register(chest.fixed, chest.moving, fixed_labels=chest.fixed, moving_labels=chest.moving_mask)


@pytest.mark.slow
def test_a_chest_ct_against_an_mr_asks_for_a_look_at_the_lungs(chest):
    mr = np.interp(sitk.GetArrayViewFromImage(chest.moving), [-1000, -700, -100, 40, 200], [5, 40, 600, 250, 20])
    result = register(chest.fixed, with_voxels(chest.moving, mr), settings=QUICK)
    assert result.verdict != "ok" and any("lungs" in reason for reason in result.reasons)


@pytest.mark.slow
def test_an_unfinished_fit_is_never_ok(chest):
    result = register(chest.fixed, chest.moving, settings=LUNGS_ONLY)
    assert "5 steps are too few for the fit to settle." in result.reasons


@pytest.mark.slow
def test_a_fit_that_went_nowhere_is_caught_by_the_images_and_not_by_its_step_count(chest, monkeypatch):
    monkeypatch.setattr("neuralreg.fields.optimisers.Adam.step", lambda *_: None)
    moving = placed_by(chest.moving, sitk.Euler3DTransform((0, 0, 0), 0, 0, 0, (9, -9, 9)))
    result = register(chest.fixed, moving, settings=replace(LUNGS_ONLY, steps=60))
    assert result.verdict != "ok" and all("do not line up" in reason for reason in result.reasons)


@pytest.mark.slow
def test_a_failed_fit_is_tried_again(chest):
    upside_down, stages = with_voxels(chest.moving, sitk.GetArrayFromImage(chest.moving)[::-1, ::-1]), []
    settings = replace(LUNGS_ONLY, steps=30)
    result = register(chest.fixed, upside_down, settings=settings, on_progress=lambda now: stages.append(now.stage))
    assert result.verdict == "failed" and result.record["retried"] and stages.count("Trying again") == 1

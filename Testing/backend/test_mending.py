import json
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from backend.helpers import BAREST, mapped, mean_error, placed_by, run_command
from backend.mending_cases import GRID, TRUTH, ball, centres, guides, textured_pair, true_partners, wrong_result
from neuralreg import InputError, Landmarks, Settings, correct_brain_shift, register, run_batch
from neuralreg.geometry.grid import apply_affine
from neuralreg.geometry.landmarks import LandmarkPairs
from neuralreg.geometry.transforms import far_field_matrix, parts_of
from neuralreg.mending.guides import start_from

NEAR_MM = np.random.default_rng(0).uniform(-8, 8, (60, 3))
FAR_MM = GRID.to_world(np.array([[3.0, 3, 3], [45, 45, 36]]))


@pytest.fixture(scope="module")
def pair():
    return textured_pair()


@pytest.fixture(scope="module")
def good(pair):
    return wrong_result(*pair)


@pytest.fixture(scope="module")
def wrong(pair):
    return wrong_result(*pair, (8, 0, 4))


def least_jacobian(result):
    """By ITK's own filter, on the field's grid without its direction, which that filter ignores."""
    field = next(each for each in parts_of(result.fixed_to_moving) if not each.IsLinear()).Downcast()
    field = field.GetDisplacementField()
    along_axes = sitk.GetImageFromArray(sitk.GetArrayFromImage(field) @ np.reshape(field.GetDirection(), (3, 3)), True)
    along_axes.SetSpacing(field.GetSpacing())
    return sitk.GetArrayFromImage(sitk.DisplacementFieldJacobianDeterminant(along_axes)).min()


def findings(result):
    return {each["label"]: each["finding"] for each in result.record["guides"]["points"]}


def test_a_guide_mends_its_place_and_the_images_decide_the_detail(pair, wrong):
    before = mapped(wrong.fixed_to_moving, NEAR_MM)
    result = register(*pair, refine=wrong, **guides([[0, 0, 0]], (0, 1, 0)))
    forth = result.fixed_to_moving
    assert mean_error(forth, [[0, 0, 0]], true_partners([[0, 0, 0]])) < 0.6, "the click was 1 mm off"
    assert mean_error(forth, NEAR_MM, true_partners(NEAR_MM)) < 1 < 6 < np.abs(before - true_partners(NEAR_MM)).max()
    assert np.allclose(mapped(forth, FAR_MM), mapped(wrong.fixed_to_moving, FAR_MM), atol=1e-4)
    assert np.array_equal(mapped(wrong.fixed_to_moving, NEAR_MM), before), "the earlier result is not changed"
    assert mean_error(result.moving_to_fixed, mapped(forth, NEAR_MM), NEAR_MM) < 0.1
    middle = (slice(3, -3),) * 3
    whole = sitk.GetArrayFromImage(sitk.Resample(pair[1], pair[0], forth))
    assert np.allclose(sitk.GetArrayFromImage(result.warped)[middle], whole[middle], atol=1e-4)
    assert result.error_bound_at([0, 0, 0]) < wrong.error_bound_at([0, 0, 0]) / 2
    assert np.allclose(result.error_bound_at(FAR_MM), wrong.error_bound_at(FAR_MM), atol=0.02)
    assert (result.verdict, findings(result)) == ("ok", {"1": None})

    again = register(*pair, refine=result, **guides([[0, 0, 0]], (0, 1, 0)))
    assert again.error_bound_at([4, 4, 4]) > 0.97 * result.error_bound_at([4, 4, 4]), "a guide counts once"
    assert again.record["guides"]["mendings"] == 2


def test_a_guide_that_contradicts_the_images_stays_named(pair, good, tmp_path):
    given = guides([[0, 0, 0], [30, 0, 0]], [(0, 9, 0), (0, 0, 0)], ["<b>wrong", "right"])
    result = register(*pair, refine=good, **given)
    assert findings(result) == {"<b>wrong": "contradicts", "right": None}
    assert result.verdict == "review" and "'<b>wrong'" in result.reasons[0]
    assert result.error_bound_at([0, 0, 0]) > 8, "the bound covers what the guide did"
    for later in (given, guides([[-30, 0, 0]])):
        assert register(*pair, refine=result, **later).reasons == result.reasons
    result.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Mended by hand with 2 guide points" in page and "contradicts the images" in page and "<b>wrong" not in page


def test_a_guide_that_is_a_few_voxels_wrong_is_named_too(pair, good):
    assert findings(register(*pair, refine=good, **guides([[0, 0, 0]], (0, 4.5, 0)))) == {"1": "contradicts"}


def test_imprecise_guides_leave_a_right_linear_result_as_it_is(pair):
    clicked = guides([[0, 0, 0], [30, 0, 0], [0, 30, 0]], [(0, 0, 1), (0, 1, 0), (0, 0, -1)])
    result = register(*pair, refine=wrong_result(*pair, linear=TRUTH), **clicked)
    assert mean_error(result.fixed_to_moving, FAR_MM, true_partners(FAR_MM)) < 0.01


def test_guides_that_cross_are_named_and_not_followed(pair, good):
    result = register(*pair, refine=good, **guides([[0, 0, 0], [6, 0, 0]], [(12, 0, 0), (0, 0, 0)], "ab"))
    assert findings(result) == {"a": "folds", "b": None} and "would fold tissue" in result.reasons[0]
    assert mean_error(result.fixed_to_moving, NEAR_MM, true_partners(NEAR_MM)) < 0.1


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1))
def test_any_guides_leave_no_fold_and_none_is_missed_in_silence(pair, good, seed):
    random = np.random.default_rng(seed)
    given = guides(random.uniform(-25, 25, (6, 3)), random.normal(0, 6, (6, 3)))
    result = register(*pair, refine=good, **given)
    misses_mm = mapped(result.fixed_to_moving, given["fixed_guides"].points_mm) - given["moving_guides"].points_mm
    assert least_jacobian(result) > 0
    assert all(
        np.linalg.norm(miss) < 3 or named for miss, named in zip(misses_mm, findings(result).values(), strict=True)
    )


def test_a_point_that_guides_is_never_a_landmark(pair, wrong):
    fixed_mm = np.array([[0.0, 0, 1], [20, 0, 0], [0, 20, 0]])
    lists = {
        "fixed_landmarks": Landmarks(fixed_mm, "abc"),
        "moving_landmarks": Landmarks(true_partners(fixed_mm), "abc"),
    }
    result = register(*pair, refine=wrong, **guides([[0, 0, 0]]), **lists)
    assert (
        result.landmark_errors.labels == ("b", "c")
        and "guided the result: 'a'" in result.record["landmarks"]["notes"][0]
    )
    unmeasured = register(*pair, refine=wrong, **guides([[0, 0, 0]]))
    assert np.array_equal(mapped(result.fixed_to_moving, NEAR_MM), mapped(unmeasured.fixed_to_moving, NEAR_MM))
    later = register(*pair, refine=result, **guides(fixed_mm[1:]), **lists)
    assert later.landmark_errors is None and "Every landmark is also a guide" in later.record["notes"][0]


@pytest.mark.parametrize(("centre_mm", "radii_mm"), [((2, 0, 0), 11), ((0, 3, 0), (24, 20, 17)), ((18, 0, 0), 14)])
def test_a_guide_structure_is_brought_onto_its_partner(pair, good, centre_mm, radii_mm):
    fixed, moving = ball(pair[0], centre_mm, radii_mm), ball(pair[1], true_partners([0, 0, 0]), 15)
    result = register(*pair, refine=good, fixed_guide_structures=fixed, moving_guide_structures=moving)
    overlap = sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(fixed, sitk.Resample(moving, fixed, result.fixed_to_moving, sitk.sitkNearestNeighbor))
    [row] = result.record["guides"]["structures"]
    assert row["dice_before"] < 0.65 and overlap.GetDiceCoefficient() > 0.9 and least_jacobian(result) > 0
    assert row["dice_after"] == pytest.approx(overlap.GetDiceCoefficient(), abs=0.005)


@pytest.mark.parametrize("side", ["fixed", "moving"])
def test_a_rigid_structure_keeps_its_distances(pair, wrong, side):
    fixed = ball(pair[0], (10, 0, 0), 11)
    mask = fixed if side == "fixed" else sitk.Resample(fixed, pair[1], wrong.moving_to_fixed, sitk.sitkNearestNeighbor)
    result = register(*pair, refine=wrong, **{f"{side}_rigid": mask})
    inside_mm = NEAR_MM * 0.6 + (10, 0, 0)
    before, after = (
        np.abs(pdist(mapped(each.fixed_to_moving, inside_mm)) - pdist(inside_mm)).max() for each in (wrong, result)
    )
    assert after < 0.05 < 2 < before and least_jacobian(result) > 0
    assert not any("rigid" in reason for reason in result.reasons)


def test_a_rigid_brain_shift_result_stays_rigid(pair):
    off = TRUTH.copy()
    off[:3, 3] += 3
    base, given = wrong_result(*pair, engine="brainshift", linear=off), guides(4 * NEAR_MM[:5])
    result = correct_brain_shift(
        *pair[::-1], refine=base, us_guides=given["fixed_guides"], mr_guides=given["moving_guides"]
    )
    assert result.fixed_to_moving.IsLinear()
    assert np.allclose(pdist(mapped(result.fixed_to_moving, NEAR_MM)), pdist(NEAR_MM))
    assert mean_error(result.fixed_to_moving, NEAR_MM, true_partners(NEAR_MM)) < 0.7
    with pytest.raises(InputError, match="the result is linear"):
        correct_brain_shift(*pair[::-1], refine=base, us_rigid=ball(pair[0], 0, 9))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1))
def test_three_guides_give_a_start_only_where_one_is_needed(seed):
    random, motion = np.random.default_rng(seed), np.eye(4)
    motion[:3, :3], motion[:3, 3] = Rotation.random(random_state=seed).as_matrix(), random.normal(0, 300, 3)
    fixed_mm = 50 * np.eye(3) + random.normal(0, 5, (3, 3))
    start = start_from(LandmarkPairs(tuple("abc"), fixed_mm, apply_affine(motion, fixed_mm), "order"), None, 30)
    assert np.allclose(far_field_matrix(start), motion, atol=1e-4)
    assert start_from(LandmarkPairs(tuple("abc"), fixed_mm, fixed_mm + 10, "order"), None, 30) is None


def test_a_prone_scan_is_registered_from_three_guides(chest):
    prone = sitk.Euler3DTransform((0, 0, 0), 0, 0, np.pi, (0, 0, 40))
    fixed_mm, moving_mm = chest.fixed_landmarks.points_mm, mapped(prone, chest.moving_landmarks.points_mm)
    three = [fixed_mm[:, 0].argmin(), fixed_mm[:, 0].argmax(), fixed_mm[:, 2].argmax()]
    lists = {"fixed_guides": Landmarks(fixed_mm[three]), "moving_guides": Landmarks(moving_mm[three])}
    result = register(chest.fixed, placed_by(chest.moving, prone), settings=BAREST, **lists)
    assert result.record["guides"]["gave_start"] and mean_error(result.fixed_to_moving, fixed_mm, moving_mm) < 10
    assert "too few" in " ".join(result.reasons), "the fit's own doubts stay"


def test_requests_that_make_no_sense_are_refused(pair, good):
    one, two = guides([[0, 0, 0]]), ball(pair[1], true_partners([0, 0, 0]), 9) * 2
    for images, inputs, message in (
        (pair, {}, "nothing to go by"),
        (pair, {"fixed_guides": one["fixed_guides"]}, "guides: only one side"),
        (pair, {**one, "moving_guides": Landmarks(NEAR_MM[:2])}, "fixed and moving guides: the lists have 1 and 2"),
        (pair, guides(centres(GRID)[20, :15, :15].reshape(-1, 3)), "give 200 at most"),
        ((pair[0] + 1, pair[1]), one, "another fixed image"),
        (pair, {**one, "initial": good.fixed_to_moving, "settings": Settings(preset="fast")}, "initial, preset would"),
        (
            pair,
            {"fixed_guide_structures": ball(pair[0], 0, 9), "moving_guide_structures": two},
            "only one image has 1, 2",
        ),
    ):
        with pytest.raises(InputError, match=message):
            register(*images, refine=good, **inputs)
    with pytest.raises(InputError, match="not one of `brainshift`"):
        correct_brain_shift(*pair[::-1], refine=good)


def test_the_command_and_a_manifest_go_on_from_a_folder(pair, wrong, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wrong.save("first", report=False)
    for side, image, point_mm in zip(("fixed", "moving"), pair, ([0, 0, 0], TRUTH[:3, 3]), strict=True):
        sitk.WriteImage(image, f"{side}.nrrd")
        (tmp_path / f"{side}.csv").write_text("label,l,p,s\nspot," + ",".join(map(str, point_mm)))
    options = ["fixed.nrrd", "moving.nrrd", "--refine=first", "--fixed-guides=fixed.csv", "--moving-guides=moving.csv"]
    program = "import sys\nfrom neuralreg.cli.main import main\ntry: main()\nfinally: print('torch' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", program, "register", *options, "-o", "second"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "Mended by hand with 1 guide point." in done.stdout, done.stderr
    assert done.stdout.endswith("False\n"), "Slicer mends in its own process, without torch"
    assert run_command("register", *options, "-o", "first", "--overwrite") == 2, "the earlier result is an input"
    rows = "id,fixed,moving,refine,fixed_guides,moving_guides\na,fixed.nrrd,moving.nrrd,first,fixed.csv,moving.csv\n"
    (tmp_path / "cases.csv").write_text(rows)
    run_batch("cases.csv", "cohort")
    for folder in ("second", "cohort/a"):
        assert mean_error(sitk.ReadTransform(f"{folder}/transform.h5"), [[0, 0, 0]], TRUTH[:3, 3]) < 0.6
        assert json.loads((tmp_path / folder / "result.json").read_text())["guides"]["points"][0]["label"] == "spot"

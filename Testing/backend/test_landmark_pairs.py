"""Landmarks, their pairing and their errors."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import RAS_TO_LPS, Landmarks, pair_landmarks

OFF_CENTRE = Grid((200, 200, 200), np.ones(3), np.zeros(3), np.eye(3))
CENTRED = Grid((400, 400, 200), np.ones(3), np.array([-200.0, -200.0, 0.0]), np.eye(3))
POINTS = np.random.default_rng(0).uniform(20, 180, (6, 3))
SHIFT = np.array([3.0, 0.0, 4.0])


def pair(fixed, moving, grid=OFF_CENTRE):
    return pair_landmarks(fixed, moving, grid, grid)


def changed(row, point):
    points = POINTS.copy()
    points[row] = point
    return points


def test_landmarks_number_themselves_and_own_their_points():
    points = POINTS[:3].copy()
    landmarks = Landmarks(points, ["", " apex\u00a0left ", "e\u0301"])
    points[:] = 0
    assert landmarks.labels == ("1", "apex left", "é")
    np.testing.assert_array_equal(landmarks.points_mm, POINTS[:3])
    assert Landmarks(POINTS[:2]).labels == ("1", "2")


@pytest.mark.parametrize(
    ("points", "labels", "cause"),
    [
        ([], None, "no points"),
        ([[1, 2]], None, r"shape \(1, 2\)"),
        ([[1, 2, 3], [1, 2]], None, "not a table of numbers"),
        ([[1, 2, 3]], ["a", "b"], "1 points but 2 labels"),
        ([[1, 2, np.nan]], ["a"], "'a' is missing"),
        ([[1, 2, np.inf]], ["a"], "'a' is missing or beyond"),
    ],
)
def test_invalid_landmarks_are_refused(points, labels, cause):
    with pytest.raises(InputError, match=cause):
        Landmarks(points, labels)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(order=st.permutations(range(6)), labels=st.sampled_from(["abcdef", "ABCDEF"]))
def test_the_same_labels_pair_in_any_order(order, labels):
    pairs = pair(Landmarks(POINTS, "abcdef"), Landmarks(POINTS[order] + SHIFT, [labels[row] for row in order]))
    assert (pairs.paired_by, pairs.labels, pairs.notes) == ("label", tuple("abcdef"), ())
    np.testing.assert_array_equal(pairs.moving_mm, POINTS + SHIFT)


def test_letter_case_counts_when_it_tells_points_apart():
    pairs = pair(Landmarks(POINTS[:2], "aA"), Landmarks(POINTS[1::-1], "Aa"))
    np.testing.assert_array_equal(pairs.moving_mm, POINTS[:2])


@pytest.mark.parametrize(("fixed", "moving"), [("abcdef", "uvwxyz"), ("aabcde", "aabcde")])
def test_other_labels_pair_by_order(fixed, moving):
    pairs = pair(Landmarks(POINTS, fixed), Landmarks(POINTS + SHIFT, moving))
    assert (pairs.paired_by, pairs.notes) == ("order", ())
    np.testing.assert_array_equal(pairs.moving_mm, POINTS + SHIFT)


@pytest.mark.parametrize(
    ("fixed", "moving", "cause"),
    [
        ("abcdef", "bacdex", "in one list only: 'f', 'x'"),
        ("abcdef", "ABCDEx", "in one list only: 'f', 'x'"),
        ("123456", "012345", "in one list only: '6', '0'"),
        ("aabcde", "abacde", "repeated: 'a'"),
    ],
)
def test_labels_that_match_only_in_part_are_refused(fixed, moving, cause):
    with pytest.raises(InputError, match=rf"match only in part \({cause}\)"):
        pair(Landmarks(POINTS, fixed), Landmarks(POINTS, moving))


def test_unequal_counts_name_the_odd_point():
    with pytest.raises(InputError, match=r"6 and 5 points \(in one list only: 'c'\)"):
        pair(Landmarks(POINTS, "abcdef"), Landmarks(POINTS[:5], "abdef"))


def test_an_unplaced_point_drops_its_pair_and_shifts_no_other():
    pairs = pair(Landmarks(changed(1, np.nan), "abcdef"), Landmarks(changed(4, np.nan) + SHIFT, "uvwxyz"))
    assert pairs.labels == tuple("acdf")
    np.testing.assert_allclose(pairs.moving_mm, pairs.fixed_mm + SHIFT)
    assert [note.split("not placed in the ")[1] for note in pairs.notes] == [
        "fixed landmarks: 'b'.",
        "moving landmarks: 'y'.",
    ]
    with pytest.raises(InputError, match="no point is placed in both"):
        pair(Landmarks(POINTS * np.nan), Landmarks(POINTS))


def test_a_stray_point_is_noted_and_kept():
    pairs = pair(Landmarks(POINTS), Landmarks(changed(2, (-5, -5, 50))))
    assert pairs.notes == ("Outside the moving image, but still measured: '3'.",)
    assert len(pairs.labels) == 6


def test_points_of_another_image_are_refused():
    with pytest.raises(InputError, match=r"^MR landmarks: every point lies outside the MR image"):
        pair_landmarks(Landmarks(POINTS), Landmarks(POINTS + 900), OFF_CENTRE, OFF_CENTRE, names=("ultrasound", "MR"))


@pytest.mark.parametrize(
    ("fixed_flip", "moving_flip", "grid"),
    [(RAS_TO_LPS, RAS_TO_LPS, OFF_CENTRE), (1, RAS_TO_LPS, OFF_CENTRE), (RAS_TO_LPS, 1, CENTRED)],
)
def test_ras_taken_for_lps_is_refused(fixed_flip, moving_flip, grid):
    with pytest.raises(InputError, match=r"x and y negated.*RAS and LPS"):
        pair(Landmarks(POINTS * fixed_flip), Landmarks((POINTS + SHIFT) * moving_flip), grid)


def test_images_far_apart_are_no_mix_up():
    # The shift carries the points' centre to where negating x and y would.
    moved = POINTS - 2 * POINTS.mean(0) * (1, 1, 0)
    assert pair(Landmarks(POINTS), Landmarks(moved), CENTRED).paired_by == "label"


def test_the_error_is_measured_at_the_mapped_fixed_point():
    pairs = pair(Landmarks(POINTS), Landmarks(POINTS + SHIFT))
    errors = pairs.errors(sitk.TranslationTransform(3, (3.0, 0.0, 3.0)))
    np.testing.assert_allclose(errors.before_mm, 5)
    np.testing.assert_allclose(errors.after_mm, 1)
    np.testing.assert_allclose(errors.mapped_mm - errors.fixed_mm, [(3, 0, 3)] * 6, atol=1e-12)
    assert errors.labels == pairs.labels

"""The peristalsis phantom's stated motion is the motion in its pictures."""

import numpy as np
import pytest
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.phantoms.bowel import LUMEN, MESENTERY
from neuralreg.phantoms.peristalsis import peristalsis_phantom

TIMES = (0, 1, 5, 15)


@pytest.fixture(scope="module")
def phantom():
    return peristalsis_phantom(TIMES, spacing_mm=2.0)


def sampled(image, points):
    image = sitk.Cast(image, sitk.sitkFloat32)
    return np.array([image.EvaluateAtPhysicalPoint(point) for point in points.tolist()])


def around_the_loops(phantom, count, spread_mm):
    rng = np.random.default_rng(0)
    return rng.choice(phantom.true_points_mm[0], count) + rng.uniform(-1, 1, (count, 3)) * spread_mm


@pytest.mark.slow
def test_it_is_a_thin_coronal_slab_with_labelled_loops(phantom):
    first = phantom.frames[0]
    np.testing.assert_allclose(np.multiply(first.GetSize(), first.GetSpacing()), (400, 400, 35))
    assert first.GetDirection()[2::3] == (0, 1, 0)
    assert phantom.true_points_mm.shape == (len(TIMES), len(phantom.centrelines), 3)
    np.testing.assert_array_equal(phantom.centrelines.points_mm, phantom.true_points_mm[0])
    assert [int(label[4:].split("-")[0]) - 1 for label in phantom.centrelines.labels] == phantom.segments.tolist()
    assert phantom.segments.max() >= 4


def test_the_markers_stay_in_the_lumen_and_drift_away(phantom):
    for frame, points in zip(phantom.frames, phantom.true_points_mm, strict=True):
        assert sampled(frame, points).min() > MESENTERY
        assert np.median(sampled(frame, points)) > 0.9 * LUMEN
    moved = np.linalg.norm(phantom.true_points_mm - phantom.true_points_mm[0], axis=2).mean(axis=1)
    assert 0.5 < moved[1] < moved[2] < moved[3] and 4 < moved[3] < 8
    np.testing.assert_allclose(
        phantom.motion.carry(phantom.true_points_mm[0], 0, 15), phantom.true_points_mm[3], 0, 1e-3
    )


@pytest.mark.parametrize("frame", [1, 3])
@pytest.mark.slow
def test_the_pictures_match_best_under_the_stated_motion(phantom, frame):
    points = around_the_loops(phantom, 2000, (16, 5, 16))
    before, carried = sampled(phantom.frames[0], points), phantom.motion.carry(points, 0, TIMES[frame])

    def mismatch(moved):
        return np.std(sampled(phantom.frames[frame], moved) - before)

    assert mismatch(carried) < 0.5 * mismatch(points)
    for nudge in 0.4 * np.vstack([np.eye(3), -np.eye(3)]):
        assert mismatch(carried) < mismatch(carried + nudge)
    for share in 0.85, 1.15:
        assert mismatch(carried) < mismatch(points + share * (carried - points))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_the_loops_contract_strongly_but_nothing_folds(seed):
    phantom = peristalsis_phantom([0], spacing_mm=5, seed=seed)
    points = around_the_loops(phantom, 1200, (20, 10, 20))
    for time_s in 3, 100:
        base, *stepped = (phantom.motion.carry(points + step, 0, time_s) for step in [0, *0.1 * np.eye(3)])
        volume_ratio = np.linalg.det(np.stack([(each - base) / 0.1 for each in stepped], axis=-1))
        assert 0.1 < volume_ratio.min() < 0.6 and 1.7 < volume_ratio.max() < 10


def test_each_frame_has_its_own_noise_and_a_seed_repeats(phantom):
    coarse, again = (peristalsis_phantom([0, 0], spacing_mm=5) for _ in range(2))
    first, second = map(sitk.GetArrayFromImage, coarse.frames)
    assert 20 < np.std(first - second) < 40
    assert sitk.Hash(coarse.frames[1]) == sitk.Hash(again.frames[1])
    np.testing.assert_array_equal(coarse.true_points_mm[0], phantom.true_points_mm[0])


@pytest.mark.parametrize("arguments", [{"spacing_mm": 0.1}, {"times_s": []}, {"times_s": [0, np.nan]}])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError, match=r"^phantom"):
        peristalsis_phantom(**arguments)

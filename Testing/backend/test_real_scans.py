"""One pair of each kind, with default settings. The benchmarks run them all."""

import numpy as np
import pytest
import SimpleITK as sitk

from benchmarks.pair_list import read_pairs
from neuralreg import register, register_series
from neuralreg.io.landmarks import load_landmarks

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("name", "limit_mm"), [("dirlab05", 1.33), ("followup", 1.5), ("liver18b", 2.5)])
def test_landmark_error(real_data, name, limit_mm):
    pair = read_pairs(real_data)[name]
    result = register(**pair.files)
    assert pair.errors_mm(result.fixed_to_moving)["expert"].mean() < limit_mm
    assert result.record["qc"]["folded_share"] == 0


@pytest.mark.parametrize("name", ["dirlab04", "dirlab10"])
def test_with_no_options_lungs_ribs_and_spine_line_up(real_data, name):
    pair = read_pairs(real_data)[name]
    result = register(pair.files["fixed"], pair.files["moving"])
    assert pair.errors_mm(result.fixed_to_moving)["dense"].mean() < 0.51
    assert pair.bone_dice(result.fixed_to_moving) > pair.bone_dice(sitk.Transform()) - 0.02
    assert (result.verdict, result.record["qc"]["folded_share"]) == ("ok", 0)


def test_points_are_carried_from_inhalation_to_exhalation(real_data, tmp_path):
    folder = real_data / "lung" / "series"
    phases, points = sorted(folder.glob("phase[0345]0.nii.gz")), folder / "phase00-expert.csv"
    series = register_series(phases, tmp_path, points=points, report=False)
    errors = np.linalg.norm(
        series.tracks.points_mm[-1] - load_landmarks(folder / "phase50-expert.csv", "").points_mm, axis=1
    )
    assert series.verdict == "ok" and errors.mean() < 1.6


def test_a_thick_walled_heart_is_followed_in_a_still_chest(real_data, tmp_path):
    folder = real_data / "heart" / "081"
    register_series([folder / "ED.nii.gz", folder / "ES.nii.gz"], tmp_path, labels=folder / "ED-labels.nii.gz")
    carried, truth = (
        sitk.GetArrayFromImage(sitk.ReadImage(path))
        for path in (tmp_path / "frame-001/labels.nrrd", folder / "ES-labels.nii.gz")
    )
    dice = [2 * np.sum((carried == n) & (truth == n)) / (np.sum(carried == n) + np.sum(truth == n)) for n in (1, 2, 3)]
    assert np.mean(dice) > 0.77

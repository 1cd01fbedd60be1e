"""The linear stage of a deformable fit, on a generated head under hard starts."""

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from backend.heads import HEAD_VOXEL_MM, head_points, head_scan, pose
from neuralreg import Settings
from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.linear import freedom
from neuralreg.fields.linear.information import mutual_information
from neuralreg.fields.linear.search import LinearSearch
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import far_field_matrix
from neuralreg.inr.start import linear_starts
from neuralreg.preparation.profiles import GENERAL
from neuralreg.preparation.scans import Scale, Source
from neuralreg.runtime.progress import Reporter
from neuralreg.workflows.pair import prepare
from neuralreg.workflows.timings import Timings

WHOLE, SLAB, BOX = np.s_[:, :, :], np.s_[:, :, 24:35], np.s_[6:28, 20:44, 14:36]
LOWER, UPPER = np.s_[:, :, :27], np.s_[:, :, 16:]


def scans_of(fixed, moving):
    [part] = prepare((Source("fixed", fixed), Source("moving", moving)), Settings(), Timings()).parts
    return tuple(ScanTensors.of(scan, torch.device("cpu")) for scan in (part.fixed, part.moving)), Scale.of(
        part.fixed, part.moving
    )


def carried(image, matrix):
    return Grid.of(image).moved(matrix).image(sitk.GetArrayFromImage(image))


@pytest.mark.parametrize(
    ("fixed_box", "moving_box", "degrees", "size", "unit"),
    [
        pytest.param(WHOLE, WHOLE, (100, -50, 140), 1, 0.05, id="any turn, tiny"),
        pytest.param(WHOLE, WHOLE, (5, 10, -5), 1.4, 25, id="unequal sizes, huge"),
        pytest.param(SLAB, WHOLE, (5, 0, 175), 1, 1, id="prone slab"),
        pytest.param(WHOLE, BOX, (8, -6, 4), 1, 1, id="small inside large"),
        pytest.param(LOWER, UPPER, (-6, 4, 8), 1, 1, id="half overlap"),
    ],
)
def test_the_search_finds_a_far_pose_between_two_contrasts(fixed_box, moving_box, degrees, size, unit):
    units = np.diag([unit, unit, unit, 1])
    truth = far_field_matrix(pose(degrees, (250, -400, 120))) @ np.diag([size, size, size, 1])
    fixed, moving = carried(head_scan()[fixed_box], units), carried(head_scan("t2")[moving_box], units @ truth)
    scans, scale = scans_of(fixed, moving)
    given, found = LinearSearch(*scans, scale, torch.Generator().manual_seed(0)).candidates(freedom.AFFINE, Reporter())
    best = linear_starts(given, found, scans, scale, GENERAL, Reporter())[0]
    misses_mm = apply_affine(best.matrix @ units, head_points()) - apply_affine(units @ truth, head_points())
    assert np.linalg.norm(misses_mm, axis=1).mean() < 0.5 * HEAD_VOXEL_MM * unit * size
    assert best.changes == (freedom.RIGID if size == 1 else freedom.AFFINE)


def test_steps_never_leave_a_map_worse_than_it_was():
    scans, scale = scans_of(head_scan(), head_scan("t2"))
    coarse = LinearSearch(*scans, scale, torch.Generator().manual_seed(0))._levels[0]
    turns = np.random.default_rng(0).normal(0, 20, (30, 3))
    starts = torch.tensor(np.array([np.eye(4), *(far_field_matrix(pose(each, each)) for each in turns)]))
    maps, scores = coarse.improved(starts, freedom.RIGID, 6)
    assert coarse.scores(maps).numpy() == pytest.approx(scores.numpy(), abs=1e-3)
    assert (scores >= coarse.scores(starts) - 1e-6).all() and scores.mean() > 1.5 * coarse.scores(starts).mean()


def test_mutual_information_pulls_each_value_towards_what_the_other_scan_implies():
    random = np.random.default_rng(0)
    other, noise = random.uniform(-1, 1, 20_000), random.normal(0, 0.1, 20_000)
    own, others = (
        torch.tensor(other**2 - 0.5 + noise).float(),
        torch.tensor(np.stack([other, random.permutation(other)])).float(),
    )
    found = mutual_information(own, others, torch.ones_like(others), 40)
    assert found.share[0] > 0.15 and found.share[1] < 0.005
    assert np.corrcoef(found.slopes[0], -noise)[0, 1] > 0.6  # a normal distribution's slope is linear in the noise

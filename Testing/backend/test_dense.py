"""The wide search, the detail and the witness, on textures under analytic motions."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.dense.agreement import Witness
from neuralreg.fields.dense.detail import Described, Manner, balanced, with_detail
from neuralreg.fields.dense.search import searched
from neuralreg.fields.displacement import corners_of_cells_with
from neuralreg.fields.volume import Volume
from neuralreg.geometry.grid import Grid
from neuralreg.preparation.scans import Scan
from neuralreg.runtime.progress import Reporter

GRID = Grid((48, 48, 48), np.ones(3), np.zeros(3), np.eye(3))
TEXTURE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=GRID.shape), 1.5, mode="wrap")
Z, Y, X = np.indices(GRID.shape)
INNER = torch.tensor(np.random.default_rng(1).uniform(14, 34, (200, 3))).float()


def scan(voxels):
    everywhere = GRID.image(np.ones(GRID.shape, np.uint8))
    return ScanTensors.of(Scan(GRID.image(voxels), everywhere, everywhere, ""), "cpu")


def seen_through(along_x_mm):
    return scan(ndimage.map_coordinates(TEXTURE, [Z, Y, X + along_x_mm], order=3, mode="wrap"))


def field(along_x_mm):
    return Volume(torch.tensor(np.stack([along_x_mm + 0 * X, 0 * X, 0 * X])).float(), GRID)


def miss_mm(found, along_x_mm):
    return float((found.sample(INNER) - field(along_x_mm).sample(INNER)).norm(dim=0).mean())


@pytest.mark.parametrize("contrast", [np.positive, np.negative])
def test_the_search_finds_a_shift_of_several_cells_in_any_contrast(contrast):
    assert miss_mm(searched(seen_through(6), scan(contrast(TEXTURE)), 3), 6) < 0.5


@pytest.mark.parametrize("manner", [Manner(), Manner(rate=1.5, slowing=0.5, directedness=0.9)])
def test_detail_follows_a_ripple(manner):
    ripple = 1.2 * np.sin(Y / 4)
    own, other = (Described.of(each, 1, np.eye(3), manner) for each in (seen_through(ripple), scan(TEXTURE)))
    assert miss_mm(field(0), ripple) > 0.6
    assert miss_mm(with_detail(field(0), own, other, 10, Reporter()), ripple) < 0.15


def test_tones_count_for_less_under_shading():
    def weight(voxels):
        own, other = (Described.of(scan(each), 1, np.eye(3), Manner()) for each in (TEXTURE + noise, voxels))
        return float(balanced(own, other, field(0))[0].features.values[1].std() / own.features.values[1].std())

    noise = 0.3 * TEXTURE.std() * np.random.default_rng(0).normal(size=TEXTURE.shape)
    assert weight(TEXTURE) > 0.8 and weight(TEXTURE + TEXTURE.std() * np.sin(Y / 5)) < 0.5


def test_the_witness_asks_only_for_motion_that_is_there():
    witness, moving = Witness.of(seen_through(3), 1), scan(TEXTURE)
    assert (witness.demand_for(moving, field(3))[0], witness.demand_for(seen_through(3), field(1))[0]) == (1, 0)


def test_the_witness_prefers_stillness_beside_a_sliding_part():
    witness = Witness.of(seen_through(np.where(Y < 24, 5, 0)), 1)
    shares = witness.preference(scan(TEXTURE), field(0), field(5))[0].sample(INNER)[0]
    assert shares[INNER[:, 1] < 20].mean() < 0.05 and shares[INNER[:, 1] > 28].mean() > 0.95


@pytest.mark.parametrize(("speck_mm", "marked"), [(0, [0, 1]), (47, [8, 9])])
def test_a_speck_beyond_a_lattice_marks_the_nearest_cell(speck_mm, marked):
    region = Volume.from_array((speck_mm == X) & (Y == 25) & (Z == 25), GRID, "cpu")
    corners = corners_of_cells_with(region, Grid((10, 10, 10), np.ones(3), np.full(3, 20.0), np.eye(3)))
    assert corners.values[0, 5, 5].nonzero()[:, 0].tolist() == marked

"""The search for a local shift, on random features whose true displacement is known."""

import itertools

import pytest
import torch
from torch.nn.functional import normalize, pad

from neuralreg.brainshift import local_search
from neuralreg.brainshift.generator import voxel_volume
from neuralreg.brainshift.local_prior import LocalPrior
from neuralreg.research.simulation.random_source import RandomSource

CPU = torch.device("cpu")


def test_the_blocks_give_each_cell_its_own_window():
    us, mr = RandomSource(0).noise(3, 11, 9, 10), RandomSource(1).noise(3, 23, 21, 22)
    inside = RandomSource(2).noise(6, 5, 5) > 0
    found = local_search._window_products(us, mr, inside)
    us, mr = pad(us, [0, 1] * 3), pad(mr, [0, 1] * 3)
    for (row, cell), offset in itertools.product(enumerate(2 * inside.nonzero()), [(0, 0, 0), (12, 3, 7)]):
        (k, j, i), (z, y, x) = cell, cell + torch.tensor(offset)
        expected = (us[:, k : k + 2, j : j + 2, i : i + 2] * mr[:, z : z + 2, y : y + 2, x : x + 2]).sum() / 8
        assert float(found[row, *offset]) == pytest.approx(float(expected), abs=1e-5)


@pytest.mark.parametrize("move_mm", [(0.0, 0.0, 0.0), (7.0, -5.0, 3.0)])
def test_a_part_is_moved_only_if_the_features_demand_it(move_mm):
    mr = voxel_volume(normalize(RandomSource(0).smooth_noise([36] * 3, 1.2, 16), dim=0), 2)
    points = voxel_volume(torch.zeros(1, 24, 24, 24), 2).centres()
    bump = torch.exp(-(points - torch.tensor([20.0, 27, 22])).square().sum(-1, True) / (2 * 13**2))
    truth = bump * torch.tensor(move_mm)
    noise = normalize(RandomSource(1).smooth_noise([24] * 3, 1.2, 16), dim=0)
    us = 0.4 * mr.sample(points + truth + local_search.REACH_MM) + 0.4 * noise

    prior = LocalPrior((12, 12, 12), CPU)
    found = prior.field(local_search.search_shift(us[None], mr.values[None], prior).coefficients)
    errors = (found[0].movedim(0, -1) - truth[::2, ::2, ::2]).norm(dim=-1)
    assert errors[bump[::2, ::2, ::2, 0] > 0.7].mean() < (1.5 if any(move_mm) else 0.3) and errors.mean() < 0.7

"""The search for a local shift and its restraint, on generated evidence whose true displacement is known."""

import itertools

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from torch.nn.functional import normalize, pad

from neuralreg.brainshift import local_search
from neuralreg.brainshift.generator import voxel_volume
from neuralreg.brainshift.restraint import restrained
from neuralreg.brainshift.shift_model import Shift, ShiftModel
from neuralreg.research.simulation.random_source import RandomSource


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
def test_a_move_gains_much_only_if_the_features_demand_it(move_mm):
    mr = voxel_volume(normalize(RandomSource(0).smooth_noise([36] * 3, 1.2, 16), dim=0), 2)
    points = voxel_volume(torch.zeros(1, 24, 24, 24), 2).centres()
    bump = torch.exp(-(points - torch.tensor([20.0, 27, 22])).square().sum(-1, True) / (2 * 13**2))
    truth = bump * torch.tensor(move_mm)
    noise = normalize(RandomSource(1).smooth_noise([24] * 3, 1.2, 16), dim=0)
    us = 0.4 * mr.sample(points + truth + local_search.REACH_MM) + 0.4 * noise

    model = ShiftModel(torch.ones(12, 12, 12, dtype=torch.bool))
    shifts, costs = local_search.search_shift(us[None], mr.values[None], model)
    assert (costs[0] - costs.min() > 30) == any(move_mm)
    found = model.field(shifts)[costs.argmin() if any(move_mm) else 0]
    errors = (found.movedim(0, -1) - truth[::2, ::2, ::2]).norm(dim=-1)
    assert errors[bump[::2, ::2, ::2, 0] > 0.7].mean() < (1 if any(move_mm) else 0.3) and errors.mean() < 0.5


def test_a_move_slides_and_widens_to_where_the_evidence_puts_it():
    model = ShiftModel(torch.ones(14, 12, 13, dtype=torch.bool))
    places = voxel_volume(torch.zeros(1, 14, 12, 13), 4).centres().view(-1, 3)
    bump = torch.exp(-(places - torch.tensor([18.0, 25, 31])).square().sum(1, True) / (2 * 9**2))
    truth = bump * torch.tensor([2.0, -6, 4]) + torch.tensor([1.0, 0, -0.5])
    shift = Shift(model.still().broad, torch.tensor([[0, -3, 3, 23, 21, 27, 0.0]]))
    precision = model.precision(torch.eye(3).expand(len(places), 3, 3))
    for _ in range(8):
        shift = model.improved(shift, precision, truth - model.displacements(shift))
    assert (model.displacements(shift) - truth).norm(dim=2).max() < 0.3


def test_the_walls_of_a_cavity_can_fall_in():
    offsets = voxel_volume(torch.zeros(1, 13, 13, 13), 4).centres() - 24
    radius = offsets.norm(dim=-1)
    cavity, inside = (radius < 9).float(), radius > 11
    truth = (0.3 * offsets * torch.exp(-radius.square() / (2 * 11**2))[..., None])[inside]

    def error_at_wall(model):
        precision = model.precision(0.02 * torch.eye(3).expand(len(truth), 3, 3))
        found = model.displacements(model.improved(model.still(), precision, 0.02 * truth[None]))[0]
        return (found - truth).norm(dim=1)[radius[inside] < 14].mean()

    assert error_at_wall(ShiftModel(inside, cavity)) < 0.7 < 1.4 < error_at_wall(ShiftModel(inside))


@pytest.mark.parametrize(("scale", "least", "most"), [(0.45, 0.25, 0.45), (2.0, 0.999, 1.001)])
def test_only_a_small_correction_is_held_back_and_the_pose_stays_rigid(scale, least, most):
    def pose(turn, shift_mm):
        return np.block([[Rotation.from_rotvec(turn).as_matrix(), np.reshape(shift_mm, (3, 1))], [np.eye(4)[3]]])

    initial, shift = pose([0.5, -1, 2], [80, -30, 10]), voxel_volume(torch.full((3, 9, 9, 9), 0.2 * scale), 4)
    rigid, points = initial @ pose([0, 0, 0.03 * scale], [2 * scale, 0, scale]), shift.centres().view(-1, 3)

    def correction_mm(rigid, shift):
        motion = np.linalg.inv(initial) @ rigid
        return shift.displace(points).numpy() @ motion[:3, :3].T + motion[:3, 3] - points.numpy()

    held = restrained(rigid, shift, initial, points)
    before, after = correction_mm(rigid, shift), correction_mm(*held)
    share = (before * after).sum() / np.square(before).sum()
    assert least < share < most
    np.testing.assert_allclose(after, share * before, atol=0.01)
    np.testing.assert_allclose(held[0][:3, :3] @ held[0][:3, :3].T, np.eye(3), atol=1e-9)

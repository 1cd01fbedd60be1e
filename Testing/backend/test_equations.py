"""The paper's equations, against autograd and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.func import jacfwd, vmap

from neuralreg import Settings
from neuralreg.fields.optimisers import Adam, EigenbasisAdam
from neuralreg.fields.similarity import normalised_cross_correlation, normalised_mutual_information
from neuralreg.fields.volume import Volume
from neuralreg.geometry.grid import Grid
from neuralreg.inr import losses, paper
from neuralreg.inr.consensus import TAYLOR_RANGE, consensus, consensus_on
from neuralreg.inr.recipes import Recipe, recipe_for
from neuralreg.inr.siren import siren
from neuralreg.settings import Activation

HALF_AXES = torch.tensor([[90.0, 20, 0], [-10, 60, 5], [0, 0, 120]])
POINTS = 40 * torch.randn(2, 32, 3, generator=torch.Generator().manual_seed(1))


def random_networks(activation=Activation.SINE, strength=0.01):
    generator = torch.Generator().manual_seed(0)
    networks = paper.NETWORK_TYPES[activation].initial(Recipe(width=16, depth=3), torch.ones(3), HALF_AXES, generator)
    last = strength * torch.randn(networks.layers[-1].shape, generator=generator)
    return replace(networks, layers=[layer.detach() for layer in (*networks.layers[:-1], last)])


def at_one_point(networks, index):
    """The network in plain torch."""

    def displacement(point):
        values = (point - networks.centre_mm) @ networks.mm_to_input
        for layer in networks.layers:
            sums = values @ layer[index, :-1] + layer[index, -1]
            values = (32 * sums).sin() if networks.ACTIVATION is Activation.SINE else sums.relu()
        return sums @ networks.output_to_mm

    return displacement


@pytest.mark.parametrize(("points", "tolerance"), [(5, 1e-5), (2000, 5e-3)], ids=["exact", "by polynomials"])
def test_the_hand_written_passes_match_plain_torch(points, tolerance):
    generator = torch.Generator().manual_seed(2)
    layers = [layer.requires_grad_() for layer in random_networks().layers]
    inputs, weights = (torch.randn(2, points, 3, generator=generator).requires_grad_() for _ in range(2))
    values = inputs
    for layer in layers:
        expected = values @ layer[:, :-1] + layer[:, -1:]
        values = (32 * expected).sin()
    found = siren(inputs, layers)
    with torch.no_grad():
        assert torch.equal(siren(inputs, layers), found) and (found - expected).norm() < 1e-4 * expected.norm()
    gradients = (torch.autograd.grad(each, [inputs, *layers], weights) for each in (found, expected))
    for own, plain in zip(*gradients, strict=True):
        assert (own - plain).norm() < tolerance * plain.norm()


@pytest.mark.parametrize("activation", Activation)
@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.slow
def test_carried_jacobian_matches_autograd(activation, index):
    networks = random_networks(activation)
    expected = vmap(jacfwd(at_one_point(networks, index)))(POINTS[index])
    gradient = networks.gradient(POINTS, 20).first[index]
    torch.testing.assert_close(gradient.mT, expected[:20], atol=1e-6, rtol=1e-3)
    torch.testing.assert_close(losses.jacobian_determinant(gradient), torch.det(expected[:20] + torch.eye(3)))


def test_bending_energy_matches_autograd_hessian():
    networks = random_networks()
    displacement = at_one_point(networks, 1)
    unit_points = (POINTS[1] - 1) @ HALF_AXES.inverse()
    hessian = vmap(jacfwd(jacfwd(lambda unit: displacement(unit @ HALF_AXES + 1) @ networks.mm_to_input)))(unit_points)
    expected = hessian.square().sum((1, 2, 3))
    torch.testing.assert_close(paper.bending_energy(networks, POINTS)[1], expected, rtol=1e-3, atol=0)


def test_only_the_symmetric_penalty_treats_growth_and_shrinkage_alike():
    determinants = torch.tensor([0.25, 1, 4])
    assert paper.jacobian_penalty(determinants).tolist() == [0.75, 0, 3]
    for penalty in (paper.capped_jacobian_penalty, losses.symmetric_jacobian_penalty):
        assert penalty(determinants).tolist() == [2.25, 0, 2.25]


def test_a_fold_costs_the_cap_or_is_pushed_back():
    folded = torch.tensor([-2.0, 0, 0.01], requires_grad=True)
    assert paper.capped_jacobian_penalty(folded).tolist() == [10, 10, 10]
    losses.symmetric_jacobian_penalty(folded).sum().backward()
    torch.testing.assert_close(folded.grad, torch.full((3,), -99.0))


def test_cycle_error_goes_through_the_other_network():
    networks = random_networks()
    there = POINTS + networks.displacement(POINTS)
    for index in (0, 1):
        back = there[index] + vmap(at_one_point(networks, 1 - index))(there[index])
        expected = (back - POINTS[index]).square().mean(1)
        torch.testing.assert_close(losses.cycle_error(networks, POINTS, there)[index], expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("direction", [0, 1])
def test_consensus_nears_the_exact_midpoint_with_each_order(direction):
    networks, points = random_networks(strength=0.01), POINTS[0]
    own = points + vmap(at_one_point(networks, direction))(points)
    inverse = own
    for _ in range(100):
        inverse = points - vmap(at_one_point(networks, 1 - direction))(inverse)
    results = [consensus(networks, points, direction, order) for order in (0, 1, 2)]
    misses = [(points + each.displacement_mm - (own + inverse) / 2).norm(dim=1).mean() for each in results]
    assert misses[0] > 20 * misses[1] > 100 * misses[2]
    torch.testing.assert_close(results[2].uncertainty_mm, (own - inverse).norm(dim=1), rtol=0.01, atol=0.01)


@pytest.mark.parametrize(("stride", "tolerance_mm"), [(1, 1e-4), (2, 0.02)])
def test_consensus_on_a_grid_is_that_at_its_points(stride, tolerance_mm):
    inside = np.zeros((12, 13, 14), bool)
    inside[3:8, 2:11, 5:10] = True
    where = Volume.from_array(inside, Grid((14, 13, 12), np.full(3, 0.5), np.ones(3), np.eye(3)), "cpu")
    networks = random_networks()
    expected = consensus(networks, where.points_where_set())
    found = consensus_on(networks, where, 2, stride).values[:, inside]
    assert expected.correction_mm.norm(dim=1).mean() > 0.2
    torch.testing.assert_close(found[:3].T, expected.displacement_mm, atol=tolerance_mm, rtol=0)
    torch.testing.assert_close(found[3], expected.uncertainty_mm, atol=5 * tolerance_mm, rtol=0)


def test_a_folded_backward_map_gives_high_uncertainty_and_no_wild_point():
    networks, points = random_networks(strength=1), POINTS[0]
    own = networks.only(0).displacement(points[None])
    folded = losses.jacobian_determinant(networks.only(1).gradient(points + own, 32).first)[0] <= 0
    displacement, uncertainty, _ = consensus(networks, points)
    assert folded.any()
    assert uncertainty.isfinite().all() and (uncertainty[folded] >= TAYLOR_RANGE * networks.half_width_mm).all()
    assert (displacement - own[0]).norm(dim=1).max() <= TAYLOR_RANGE * networks.half_width_mm / 2 + 1e-3


def test_correlation_matches_numpy_and_ignores_weightless_samples():
    first, second = POINTS[0].flatten(), POINTS.sum(0).flatten()
    found = normalised_cross_correlation(first, second, (torch.arange(96) < 50).float())
    assert found == pytest.approx(np.corrcoef(first[:50], second[:50])[0, 1], abs=1e-5)


def test_mutual_information_of_known_distributions():
    first, other = torch.randint(2, (2, 20_000), generator=torch.Generator().manual_seed(0)) * 3 - 1.5
    weights = torch.ones(20_000)
    # Two equally likely values, each spread over three bins as 1/6, 2/3, 1/6.
    window_entropy = np.log(6) / 3 + 2 * np.log(1.5) / 3
    expected = np.log(2) / (np.log(2) + window_entropy)
    assert normalised_mutual_information(first, -first, weights) == pytest.approx(expected, abs=1e-3)
    assert normalised_mutual_information(first, other, weights) == pytest.approx(0, abs=1e-3)


def test_adam_matches_torch():
    ours, theirs = (POINTS.clone().requires_grad_() for _ in range(2))
    optimiser, reference = Adam([ours], (0.9, 0.999)), torch.optim.Adam([theirs], 0.1)
    for _ in range(20):
        optimiser.descend(ours.sin().sum(), 0.1)
        reference.zero_grad()
        theirs.sin().sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


def test_the_eigenbasis_speeds_up_a_problem_with_correlated_features():
    generator = torch.Generator().manual_seed(0)
    features = torch.randn(1, 200, 1, generator=generator) + 0.05 * torch.randn(1, 200, 8, generator=generator)
    targets = features @ torch.randn(1, 8, 3, generator=generator)

    def remaining_loss(kind):
        weights = torch.zeros(1, 8, 3, requires_grad=True)
        optimiser = kind([weights], (0.8, 0.95))
        for step in range(100):
            optimiser.descend((features @ weights - targets).square().mean(), 0.1 * (1 - step / 100))
        return (features @ weights - targets).square().mean()

    assert remaining_loss(EigenbasisAdam) < remaining_loss(Adam) / 10


def test_paper_preset_has_the_published_settings():
    recipe = recipe_for(Settings(preset="paper"))
    assert (recipe.depth, recipe.width, recipe.steps, recipe.points) == (3, 256, 2500, 10_000)
    assert (recipe.learning_rate, recipe.jacobian_weight, recipe.cycle_weight) == (1e-4, 0.05, 1e-3)

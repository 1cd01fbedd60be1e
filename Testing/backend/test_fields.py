"""Tensor volumes and delivered transforms, against SimpleITK."""

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from hypothesis import given, settings
from scipy.ndimage import gaussian_filter
from torch.nn.functional import grid_sample

from backend.helpers import grids, mapped, mean_error
from neuralreg.fields import blurring, interpolation
from neuralreg.fields.deformation import Deformation
from neuralreg.fields.displacement import jacobian_determinants
from neuralreg.fields.volume import Volume
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import displacement_on
from neuralreg.mending.field import Field
from neuralreg.runtime.progress import Reporter

quick = settings(max_examples=12, deadline=None, derandomize=True, database=None)
CPU = torch.device("cpu")
LINEAR = np.array([[0.9, -0.3, 0, 12], [0.3, 1, 0.1, -40], [0, 0, 1.1, 5], [0, 0, 0, 1]])
CUBE = Grid((30, 30, 30), np.full(3, 2.0), np.full(3, -29.0), np.eye(3))


def inner_points(grid):
    return grid.to_world(np.random.default_rng(0).uniform(0, np.array(grid.size) - 1, (50, 3)))


def field_of(function, grid):
    centres = Volume(torch.zeros(1, *grid.shape), grid).centres()
    return Volume(function(centres).permute(3, 0, 1, 2).contiguous(), grid)


def completed(field, linear=LINEAR):
    return Deformation.complete(linear, field, torch.ones(1, *field.grid.shape, dtype=torch.bool), Reporter())


def itk_determinants(transform):
    """On an upright grid, since ITK's filter ignores an image's direction."""
    grid = Grid.around(CUBE.corners_mm(), 1.3, np.eye(3), 40)
    return sitk.GetArrayFromImage(
        sitk.DisplacementFieldJacobianDeterminant(grid.image(displacement_on(transform, grid)))
    )


@quick
@given(grids())
def test_sampling_matches_simpleitk(grid):
    voxels = np.random.default_rng(0).normal(size=grid.shape)
    image, points = grid.image(voxels), inner_points(grid)
    expected = [image.EvaluateAtPhysicalPoint(point) for point in points.tolist()]
    found = Volume.from_array(voxels, grid, CPU).sample(torch.tensor(points).float())[0]
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 5, 6, 7), (3, 5, 6, 7), (2, 1, 6, 7), (1, 5, 1, 1)])
def test_interpolation_and_its_slope_match_torch_within_and_beyond_the_grid(shape):
    generator, size = torch.Generator().manual_seed(0), torch.tensor(shape[:0:-1])
    values = torch.randn(shape, generator=generator)
    indices = ((size + 3) * torch.rand(500, 3, generator=generator) - 2).requires_grad_()
    positions = ((2 * indices + 1) / size - 1)[None, None, None]
    expected = grid_sample(values[None], positions, "bilinear", "border", False)[0, :, 0, 0]
    found = interpolation.trilinear(values, indices.T)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    inner = ((indices > 0) & (indices < size - 1)).all(1)
    slopes = (torch.autograd.grad(each.square().sum(), indices)[0][inner] for each in (found, expected))
    torch.testing.assert_close(*slopes, atol=1e-3, rtol=0)
    expected = grid_sample(values[None], positions, "nearest", "zeros", False)[0, :, 0, 0]
    torch.testing.assert_close(interpolation.nearest(values, indices.detach().T), expected)


@pytest.mark.parametrize("decimate", [False, True])
def test_a_large_blur_matches_scipy(decimate):
    voxels = np.random.default_rng(0).normal(size=(70, 85, 100))
    grid = Grid((100, 85, 70), np.array([1.0, 2, 3]), np.zeros(3), np.eye(3))
    blurred = Volume.from_array(voxels, grid, CPU).blurred(2.1, decimate=decimate)
    sums, weights = (gaussian_filter(each, (0.7, 1.05, 2.1), mode="constant") for each in (voxels, voxels * 0 + 1))
    np.testing.assert_allclose(blurred.values[0], (sums / weights)[..., :: 1 + decimate], atol=2e-4)


@pytest.mark.parametrize("shape", [(1, 90, 80, 70), (20, 50, 45, 20), (3, 9, 1, 7), (2, 2, 500, 500)])
@pytest.mark.parametrize(("sigmas", "strides"), [((1, 0.8, 0.3), (1, 1, 1)), ((0, 1.5, 3), (1, 2, 3))])
def test_every_way_of_blurring_matches_scipy(shape, sigmas, strides):
    voxels = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    sums, weights = (gaussian_filter(each, (0, *sigmas[::-1]), mode="constant") for each in (voxels, voxels * 0 + 1))
    i, j, k = strides
    found = blurring.blurred(torch.from_numpy(voxels), sigmas, strides)
    np.testing.assert_allclose(found, (sums / weights)[:, ::k, ::j, ::i], atol=1e-3)


@quick
@given(grids())
def test_a_decimated_blur_leaves_a_ramp_in_place(grid):
    grid = grid.padded(np.full(3, 14))
    blurred = field_of(lambda points: points, grid).blurred(3.0, decimate=True)
    centre = torch.tensor(grid.corners_mm().mean(0)).float()
    torch.testing.assert_close(blurred.sample(centre[None])[:, 0], centre, atol=0.02, rtol=0)


@quick
@given(grids())
def test_determinant_of_a_linear_field(grid):
    field = field_of(lambda points: points @ torch.tensor(LINEAR[:3, :3] - np.eye(3)).float().T, grid)
    for far in (False, True):
        np.testing.assert_allclose(jacobian_determinants(field, from_far_corner=far), np.linalg.det(LINEAR), atol=1e-3)


@quick
@given(grids())
def test_the_saved_transform_is_the_analytic_map_and_inverts(tmp_path_factory, grid):
    deformation = completed(field_of(lambda points: 3 * torch.sin(points.roll(1, -1) / 25), grid))
    path = tmp_path_factory.mktemp("transform") / "transform.h5"
    sitk.WriteTransform(deformation.fixed_to_moving(), path)
    points = inner_points(grid)
    expected = (points + 3 * np.sin(np.roll(points, 1, 1) / 25)) @ LINEAR[:3, :3].T + LINEAR[:3, 3]
    np.testing.assert_allclose(mapped(sitk.ReadTransform(path), points), expected, atol=0.05)
    assert mean_error(deformation.moving_to_fixed(), expected, points) < 0.05


def test_large_motion_reaches_the_edge_then_fades_without_folding():
    deformation = completed(field_of(lambda points: torch.tensor([14.0, -9, 0]).expand_as(points), CUBE), np.eye(4))
    transform = deformation.fixed_to_moving()
    np.testing.assert_allclose(mapped(transform, CUBE.corners_mm()) - CUBE.corners_mm(), [[14, -9, 0]] * 8, atol=1e-4)
    for field in (deformation.field, *deformation.inverse_fields):
        for axis in (1, 2, 3):
            assert field.values.movedim(axis, 0)[[0, -1]].abs().max() < 0.03
    assert itk_determinants(transform).min() > 0.3


def test_a_fold_is_removed_and_the_rest_is_kept():
    field = field_of(lambda points: -2 * points * torch.exp(-points.square().sum(-1, True) / 40), CUBE)
    assert jacobian_determinants(field).min() < -0.2
    deformation = completed(field)
    assert itk_determinants(deformation.fixed_to_moving()).min() > 0
    near, far = deformation.repair_mm.sample(torch.tensor([[3.0, 0, 0], [27, 27, 27]]))[0]
    assert near > 1 and far < 0.01


def test_a_rough_field_is_inverted_to_a_tenth_of_a_millimetre_also_once_mended():
    grid = Grid((24, 24, 24), np.full(3, 4.0), np.full(3, -46.0), np.eye(3))
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(3, *grid.shape)), (0, 1, 1, 1))
    deformation = completed(Volume(torch.tensor(1.1 * noise / noise.std() + 5).float(), grid))
    points, inverse = inner_points(grid), deformation.moving_to_fixed()
    assert len(deformation.inverse_fields) == 2
    assert mean_error(inverse, mapped(deformation.fixed_to_moving(), points), points) < 0.1

    mended = Field.of(deformation.fixed_to_moving())
    distances_mm = np.linalg.norm(deformation.field.centres().numpy(), axis=-1)
    mended.values[...] += 4 * np.cos(np.pi / 2 * (distances_mm / 60).clip(0, 1))[..., None] ** 2
    inverse = mended.moving_to_fixed(inverse, distances_mm < 60)
    assert mean_error(inverse, mapped(mended.fixed_to_moving(), points), points) < 0.1


def test_strong_stretching_is_inverted():
    deformation = completed(
        field_of(lambda points: 1.5 * points * torch.exp(-points.square().sum(-1, True) / 200), CUBE)
    )
    points = inner_points(CUBE) / 3
    returned = mapped(deformation.fixed_to_moving(), mapped(deformation.moving_to_fixed(), points + LINEAR[:3, 3]))
    assert np.linalg.norm(returned - points - LINEAR[:3, 3], axis=1).mean() == pytest.approx(0, abs=0.1)

"""The quick ways onto a large grid, against ITK's own resampler."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from backend.helpers import grids
from neuralreg.geometry import plane_by_plane
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.plane_by_plane import resample_if_parallel
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import chain, field_transform

FILL = 7
TYPES = st.sampled_from(["u1", "i2", "u2", "i4", "f4", "f8"])
EXAMPLES = settings(max_examples=60, deadline=None, derandomize=True)


@pytest.fixture(autouse=True, scope="module")
def several_slabs_and_blocks_of_rows():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plane_by_plane, "_SLAB_VOXELS", 500)
        patch.setattr(plane_by_plane, "_CACHED_VOXELS", 50)
        yield


def noise_on(grid, dtype, random):
    return grid.image(random.uniform(-250 * (dtype[0] != "u"), 250, grid.shape).astype(dtype))


def parallel_to(grid, random):
    """Perhaps flipped, and ending now inside the grid and now beyond it."""
    direction = grid.direction * random.choice([-1, 1], 3)
    return Grid.around(grid.corners_mm(), random.uniform(1, 5, 3), direction, random.uniform(-3, 3))


def turn_about(grid, random):
    return sitk.Euler3DTransform(grid.corners_mm().mean(0), *random.normal(0, 0.3, 3), random.normal(size=3))


def assert_as_itk(found, image, grid, transform, nearest):
    like = grid.image(np.zeros(grid.shape))
    interpolator = sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear
    wanted = sitk.GetArrayFromImage(sitk.Resample(image, like, transform, interpolator, FILL, sitk.sitkFloat64))
    voxels = sitk.GetArrayFromImage(found)
    assert found.GetPixelID() == image.GetPixelID()
    assert Grid.of(found).matches(grid)
    tolerance = 0 if nearest else 1e-3 + 0.5 * (voxels.dtype.kind != "f")
    np.testing.assert_allclose(voxels, wanted, rtol=0, atol=tolerance)


@EXAMPLES
@given(grids(), TYPES, st.booleans(), st.booleans(), st.integers(0, 999))
def test_a_field_between_linear_maps(grid, dtype, nearest, inverse, seed):
    random = np.random.default_rng(seed)
    nodes, oblique = parallel_to(grid, random), Rotation.from_rotvec(random.normal(size=3)).as_matrix()
    field = field_transform(random.normal(0, 2, (*nodes.shape, 3)), nodes)
    shift = sitk.TranslationTransform(3, random.normal(size=3))
    transform = chain(shift, field) if inverse else chain(field, turn_about(grid, random), shift)
    image = noise_on(Grid.around(grid.corners_mm(), random.uniform(1, 4, 3), oblique, -3), dtype, random)
    assert_as_itk(resample_if_parallel(image, grid, transform, FILL, nearest), image, grid, transform, nearest)


@EXAMPLES
@given(grids(), TYPES, st.integers(0, 999))
def test_nearest_voxels_between_parallel_grids(grid, dtype, seed):
    random = np.random.default_rng(seed)
    image = noise_on(parallel_to(grid, random), dtype, random)
    shift = sitk.TranslationTransform(3, random.normal(0, 4, 3))
    assert_as_itk(resample_if_parallel(image, grid, shift, FILL, True), image, grid, shift, True)


@pytest.mark.parametrize("depth", [1, 5])
@pytest.mark.parametrize("nearest", [False, True])
def test_ties_and_single_slices_fall_as_in_itk(depth, nearest):
    coarse = Grid((6, 5, depth), np.full(3, 2.0), np.zeros(3), np.eye(3))
    fine = Grid((16, 15, 14), np.ones(3), np.full(3, -2.0), np.eye(3))
    image = noise_on(coarse, "f4", np.random.default_rng(0))
    step = field_transform(np.ones((*coarse.shape, 3)), coarse)
    for transform in [step, sitk.Transform()][: 1 + nearest]:
        assert_as_itk(resample_if_parallel(image, fine, transform, FILL, nearest), image, fine, transform, nearest)


@pytest.mark.parametrize("case", ["parallel", "turned field", "two fields", "spline", "NaN"])
@pytest.mark.slow
def test_a_large_grid_gets_the_same_answer_whichever_way_serves(case):
    random = np.random.default_rng(0)
    grid = Grid((128, 128, 65), np.full(3, 0.25), np.zeros(3), np.eye(3))
    nodes = parallel_to(grid, random)
    image, field = noise_on(nodes, "f4", random), field_transform(random.normal(size=(*nodes.shape, 3)), nodes)
    spline = sitk.BSplineTransformInitializer(image, [1, 1, 1], 1)
    spline.SetParameters(random.normal(size=spline.GetNumberOfParameters()))
    if case == "NaN":
        image[0, 1, 1] = np.nan
    others = {
        "turned field": chain(turn_about(grid, random), field),
        "two fields": chain(field, field),
        "spline": spline,
    }
    transform = others.get(case, field)
    assert_as_itk(resample(image, grid, transform, fill=FILL), image, grid, transform, False)

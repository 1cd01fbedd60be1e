"""What is carried through a result arrives unspoilt, or is refused."""

import csv
import itertools
import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage, spatial

from backend.helpers import mapped, run_command
from neuralreg import InputError, Landmarks, apply_to_image, apply_to_points
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import chain
from neuralreg.io.landmarks import load_landmarks, write_landmarks
from neuralreg.preparation.warping import Content, content_of
from neuralreg.quality.anatomy import compare_labels, label_values

pytestmark = pytest.mark.filterwarnings("ignore:.*(outside the region|land on no voxel)")

SHAPE = (24, 24, 24)
K, J, I = np.indices(SHAPE)  # noqa: E741
RADIUS = np.sqrt((K - 11.5) ** 2 + (J - 11.5) ** 2 + (I - 11.5) ** 2)
DOSE_CGY = 5000 * np.exp(-((RADIUS / 14) ** 2))


def cells(count):
    seeds = np.random.default_rng(0).uniform(0, 24, (count, 3))
    return 1 + spatial.KDTree(seeds).query(np.stack([K, J, I], -1))[1]


def blocks(width):
    return 1 + I // width + 24 // width * (J // width + 24 // width * (K // width))


def single_voxels(step):
    voxels = np.zeros(SHAPE, np.uint8)
    voxels[8::step, 8::step, 8::step][:2, :3, :4] = np.arange(1, 25).reshape(2, 3, 4)
    return voxels


ATLASES = {
    "400 cells": cells(400).astype(np.uint16),
    "400 cells as floats": cells(400).astype(np.float32),
    "huge numbers": cells(40) * 10**9,
    "half negative": (cells(300) - 150).astype(np.int16),
    "a label of -1": np.select([RADIUS < 5, RADIUS < 9], [-1, 3]).astype(np.int8),
    "a background of -1": np.where(RADIUS < 11, cells(60), -1).astype(np.int16),
    "blocks in order": blocks(3).astype(np.int32),
    "tiny blocks in order": blocks(2).astype(np.float64),
    "single voxels": single_voxels(3),
    "single voxels that touch": single_voxels(1),
}


def in_chest(chest, voxels, spacing_mm=6.0):
    centre = chest.moving_landmarks.points_mm.mean(0)
    return Grid(SHAPE, np.full(3, spacing_mm), centre - 11.5 * spacing_mm, np.eye(3)).image(voxels)


def assert_carried(found, labels, chest, result):
    """Each voxel has the label of one of the eight around it, and most on a border that of the nearest."""

    def nearest(offset_mm):
        transform = chain(result.fixed_to_moving, sitk.TranslationTransform(3, offset_mm))
        return sitk.GetArrayFromImage(sitk.Resample(labels, chest.fixed, transform, sitk.sitkNearestNeighbor)).ravel()

    half_mm = labels.GetSpacing()[0] / 2
    found, around = found.ravel(), np.array(list(map(nearest, itertools.product((-half_mm, half_mm), repeat=3))))
    assert found.dtype == around.dtype and (around == found).any(0).all()
    assert np.sum(found != nearest((0, 0, 0))) < 0.35 * np.sum((around != around[0]).any(0))


@pytest.fixture(scope="module")
def left_only(chest_result):
    """A result that estimated nothing at x < 0, and 1.5 mm everywhere else."""
    grid = Grid.of(chest_result.error_bound)
    x = grid.points_mm(np.ones(grid.shape, bool))[:, 0].reshape(grid.shape)
    return chest_result.with_parts(error_bound=grid.image(np.where(x < 0, np.nan, 1.5).astype(np.float32)))


@pytest.fixture(scope="module")
def folder(left_only, tmp_path_factory):
    path = tmp_path_factory.mktemp("result")
    left_only.save(path, report=False)
    return path


@pytest.mark.parametrize("name", ATLASES)
@pytest.mark.slow
def test_an_atlas_is_never_blended(chest, chest_result, name):
    atlas = in_chest(chest, ATLASES[name])
    assert_carried(sitk.GetArrayFromImage(apply_to_image(chest_result, atlas)), atlas, chest, chest_result)
    assert label_values(atlas, "labels") == [value for value in np.unique(ATLASES[name]) if value]


@pytest.mark.parametrize("name", ["400 cells as floats", "huge numbers", "a label of -1", "single voxels"])
def test_dice_and_surface_distance_of_an_atlas(name):
    grid, first = Grid(SHAPE, np.array([1.0, 2, 3]), np.zeros(3), np.eye(3)), ATLASES[name]
    second = np.roll(first, 1, axis=2)
    rows = compare_labels(grid.image(first), grid.image(second), sitk.TranslationTransform(3, (900, 0, 0)), grid)
    assert [row["label"] for row in rows] == [value for value in np.unique(first) if value]
    for row in rows[:12]:
        one, other = first == row["label"], second == row["label"]
        assert row["dice_before"] == pytest.approx(2 * np.sum(one & other) / (one.sum() + other.sum()))
        one, other = (mask & ~ndimage.binary_erosion(mask) for mask in (one, other))
        distances = [ndimage.distance_transform_edt(~a, (3, 2, 1))[b] for a, b in ((one, other), (other, one))]
        assert row["surface_distance_before_mm"] == pytest.approx(np.concatenate(distances).mean())
        assert (row["dice_after"], row["surface_distance_after_mm"]) == (0, None)


def test_a_scan_is_no_label_map(chest):
    with pytest.raises(InputError, match=r"^fixed labels: it is no label map"):
        label_values(chest.fixed, "fixed labels")


@pytest.mark.parametrize(
    "voxels",
    [blocks(1), np.random.default_rng(0).integers(0, 500, SHAPE), (I + J + K) // 3],
    ids=["a label for each voxel", "random labels", "a staircase"],
)
def test_what_could_be_labels_or_an_image_needs_its_content(chest, chest_result, voxels):
    image = in_chest(chest, 3 * voxels if voxels.min() == 0 else voxels)
    with pytest.raises(InputError, match="give --content"):
        apply_to_image(chest_result, image)
    assert apply_to_image(chest_result, image, content="dose").GetPixelID() == sitk.sitkFloat32


@pytest.mark.parametrize(
    ("voxels", "content"),
    [
        (np.select([RADIUS < 5, RADIUS < 10], [700, 0], -1000), Content.IMAGE),
        (DOSE_CGY / 1000 - 4, Content.IMAGE),
        (np.random.default_rng(0).poisson(DOSE_CGY / 50), Content.DOSE),
        (np.rint(DOSE_CGY.clip(1000, 4000) - 1000), Content.DOSE),
        (DOSE_CGY * 1e-7, Content.DOSE),
    ],
    ids=["a CT phantom", "a standardised MR", "PET counts", "a dose with plateaus", "a diffusion map"],
)
def test_images_pass_unasked(chest, voxels, content):
    assert content_of(in_chest(chest, voxels)) is content


@pytest.mark.parametrize(
    "dose", [DOSE_CGY.astype(np.uint16), DOSE_CGY.astype(np.int32), np.where(I + J + K, DOSE_CGY / 100, -0.001)]
)
def test_a_dose_is_zero_outside_its_grid(chest, chest_result, dose):
    image = in_chest(chest, dose, 3.0)
    wanted = sitk.Resample(image, chest.fixed, chest_result.fixed_to_moving, sitk.sitkLinear, 0, sitk.sitkFloat64)
    carried = apply_to_image(chest_result, image)
    assert carried[0, 0, 0] == 0
    np.testing.assert_allclose(sitk.GetArrayFromImage(carried), sitk.GetArrayFromImage(wanted), atol=0.501)


@pytest.mark.parametrize("voxels", [(RADIUS < 6).astype(np.uint8), DOSE_CGY, DOSE_CGY - 3000])
def test_what_misses_the_image_is_refused(chest, folder, tmp_path, capsys, voxels):
    image = in_chest(chest, voxels)
    image.SetOrigin((2000, 0, 0))
    sitk.WriteImage(image, tmp_path / "far.nrrd")
    assert run_command("apply", folder, tmp_path / "far.nrrd", "-o", tmp_path / "out.nrrd") == 2
    assert "far.nrrd: all of it lands outside the fixed image" in capsys.readouterr().err
    assert not (tmp_path / "out.nrrd").exists()


def test_points_that_miss_the_image_and_labels_between_its_voxels_are_refused(chest, chest_result):
    with pytest.raises(InputError, match="all lie outside the moving image"):
        apply_to_points(chest_result, Landmarks([[2000, 0, 0]]))
    with pytest.raises(InputError, match="finer --grid"):
        apply_to_image(chest_result, in_chest(chest, single_voxels(1), 0.01))
    with pytest.warns(UserWarning, match="land on no voxel of the new grid"):
        apply_to_image(chest_result, in_chest(chest, single_voxels(1), 3.0))


@pytest.mark.parametrize("to", ["fixed", "moving"])
def test_the_share_outside_the_region_is_told(chest, left_only, folder, tmp_path, capsys, to):
    with pytest.warns(UserWarning, match=r"^[45]\d% of the image lies outside"):
        apply_to_image(left_only, chest.moving, to=to)
    sitk.WriteImage(chest.moving_mask, tmp_path / "lungs.nrrd")
    assert run_command("apply", folder, tmp_path / "lungs.nrrd", "--to", to, "-o", tmp_path / "out.nrrd") == 0
    assert "% of the label map lies outside" in capsys.readouterr().err


@pytest.mark.filterwarnings("error")
def test_the_air_around_a_registered_body_raises_no_alarm(chest, chest_result):
    body = ndimage.binary_fill_holes(sitk.GetArrayFromImage(chest.fixed) > -400, axes=(1, 2))
    bound = Grid.of(chest.fixed).image(np.where(body, 1.0, np.nan))
    assert apply_to_image(chest_result.with_parts(error_bound=bound), chest.moving)[0, 0, 0] < -900


@pytest.mark.parametrize("to", ["fixed", "moving"])
def test_points_get_their_bound(chest, left_only, folder, tmp_path, capsys, to):
    x = chest.fixed_landmarks.points_mm[:, 0]
    fixed_mm = chest.fixed_landmarks.points_mm[[x.argmin(), x.argmax()]]
    points = Landmarks(fixed_mm if to == "moving" else mapped(left_only.fixed_to_moving, fixed_mm))
    np.testing.assert_array_equal(apply_to_points(left_only, points, to=to).error_bound_mm, [np.nan, 1.5])
    write_landmarks(points, tmp_path / "in.csv")
    for name in "out.csv", "out.fcsv", "out.mrk.json":
        assert run_command("apply", folder, tmp_path / "in.csv", "--to", to, "-o", tmp_path / name) == 0
        assert "50% of the point list lies outside" in capsys.readouterr().err
        assert load_landmarks(tmp_path / name, "points").placed.all()
    assert [row["error_bound_mm"] for row in csv.DictReader((tmp_path / "out.csv").read_text().split())] == ["", "1.5"]
    assert "95% error bound: 1.50 mm" in (tmp_path / "out.fcsv").read_text()
    outside, _ = json.loads((tmp_path / "out.mrk.json").read_text())["markups"][0]["controlPoints"]
    assert outside["description"] == "Outside the registered region"

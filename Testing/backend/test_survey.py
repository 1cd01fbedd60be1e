"""The body, the lungs and the kind of scan, whatever the image's size, noise and range of values."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from backend.helpers import with_voxels
from backend.test_regions import dice
from neuralreg.geometry.grid import Grid
from neuralreg.preparation import morphology
from neuralreg.preparation.intensities import Intensities
from neuralreg.preparation.survey import Survey
from neuralreg.preparation.warping import Content, warp_image

K, J, I = np.mgrid[-1:1:40j, -1:1:56j, -1:1:56j]  # noqa: E741
RADIUS = np.sqrt(K**2 + J**2 + I**2)
HEAD = RADIUS < 0.8
TEXTURE = np.sin(9 * K) * np.sin(11 * J) * np.sin(8 * I)


def surveyed(voxels):
    return Survey(sitk.GetImageFromArray(voxels.astype(np.float32)))


def noise(shape, deviation):
    return np.random.default_rng(0).normal(0, deviation, shape)


def scaled_to_one(voxels):
    return ((voxels - voxels.min()) / np.ptp(voxels)).astype(np.float32)


@pytest.fixture(scope="module")
def plain(chest):
    return Survey(chest.fixed)


@pytest.mark.parametrize("factor", [0.05, 25])
def test_size_does_not_matter(chest, plain, factor):
    image = sitk.Image(chest.fixed)
    image.SetSpacing(np.multiply(image.GetSpacing(), factor).tolist())
    survey = Survey(image)
    assert survey.is_chest_ct and np.array_equal(
        [survey.body, survey.aerated, survey.solid], [plain.body, plain.aerated, plain.solid]
    )


@pytest.mark.parametrize(
    "store",
    [
        lambda hu: (hu + noise(hu.shape, 150)).astype(np.int16),
        lambda hu: (hu + noise(hu.shape, 150) + 1024).clip(0).astype(np.uint16),
        lambda hu: hu.clip(-950, -150),
        scaled_to_one,
        lambda hu: np.rint(255 * scaled_to_one(hu.clip(-1350, 250))).astype(np.uint8),
    ],
    ids=["noisy", "noisy HU + 1024", "lung window", "0-1", "0-255"],
)
def test_a_chest_stays_one(chest, plain, store):
    survey = Survey(with_voxels(chest.fixed, store(sitk.GetArrayFromImage(chest.fixed))))
    assert survey.is_chest_ct and survey.valid is None
    assert dice(survey.body, plain.body) > 0.98 and dice(survey.aerated, plain.aerated) > 0.95


def test_a_rescaled_chest_gets_its_units_back(chest, plain):
    survey = Survey(with_voxels(chest.fixed, scaled_to_one(sitk.GetArrayFromImage(chest.fixed))))
    assert np.abs(survey.values - plain.values)[plain.values < 200].max() < 40


def test_padding_is_told_from_noise(chest):
    voxels = sitk.GetArrayFromImage(chest.fixed) + noise(Grid.of(chest.fixed).shape, 150)
    voxels[:, :3] = -2048
    assert np.array_equal(surveyed(voxels).valid, voxels != -2048)


@pytest.mark.parametrize("step", [1, -1], ids=["tops", "bases"])
def test_the_ends_of_lungs_make_no_chest(plain, step):
    voxels, lungs = plain.values[::step], plain.aerated[::step]
    slices = np.flatnonzero(lungs.any((1, 2)))
    end = voxels[slices[len(slices) // 2] : slices[-1] + 2]
    rest = np.repeat(np.where(plain.body[len(voxels) // 2], 40, -1000)[None], 4 * len(end) // 3, 0)
    survey = surveyed(np.concatenate([end, rest])[::step])
    assert survey.aerated.sum() > 0.08 * survey.body.sum() and not survey.is_chest_ct


@pytest.mark.parametrize(("air_hu", "bone_hu"), [(-1000, 40), (-850, 900)], ids=["CT", "cone beam"])
def test_sinuses_make_no_chest(air_hu, bone_hu):
    survey = surveyed(np.select([RADIUS < 0.42, RADIUS < 0.52, HEAD], [air_hu, bone_hu, 40], -1000))
    assert survey.intensities.is_ct and not survey.is_chest_ct and dice(survey.body, HEAD) > 0.99


@pytest.mark.parametrize(
    "store",
    [lambda hu: hu, lambda hu: hu.clip(-125, 275), lambda hu: scaled_to_one(hu.clip(-125, 275)), scaled_to_one],
    ids=["HU", "clipped", "clipped, 0-1", "0-1"],
)
def test_fat_is_body_and_a_couch_is_not(store):
    across = np.hypot(J, I)
    couch = (np.abs(J - 0.72) < 0.02) | (np.abs(J - 0.95) < 0.02)
    foam = (J > 0.72) & (J < 0.95)
    tissues = [across < 0.15, across < 0.5, across < 0.7, couch, foam]
    body = surveyed(store(np.select(tissues, [-1000, 50 + 60 * TEXTURE, -100, 200, -900], -1000))).body
    assert body[across < 0.7].all() and not body[across > 0.78].any()


def test_a_cone_beam_s_shaded_side_is_body():
    assert dice(surveyed(np.where(HEAD, 450 * J - 250, -1000)).body, HEAD) > 0.99


@pytest.mark.parametrize(("rim_hu", "is_lung"), [(-560, False), (-800, True)], ids=["shading", "lung cut open"])
def test_a_dark_rim_that_touches_enclosed_air_is_lung_only_if_as_dark(rim_hu, is_lung):
    body, gas = np.hypot(J, I) < 0.85, (np.hypot(J, I) < 0.15) & (abs(K) < 0.6)
    rim = body & ((J < -0.45) | ((J < 0) & (abs(I) < 0.15) & (abs(K - 0.45) < 0.15)))
    lungs = surveyed(np.select([gas, rim, body], [-800, rim_hu, 40], -1000)).aerated
    assert lungs[gas].mean() > 0.5 and (lungs[rim].mean() > 0.5) == is_lung


@pytest.mark.parametrize("fill", [0, -9, 0.7, 9])
def test_a_constant_fill_is_background_wherever_it_lies(fill):
    image = sitk.GetImageFromArray(np.where(HEAD, TEXTURE / TEXTURE[HEAD].std(), fill).astype(np.float32))
    assert dice(Survey(image).body, HEAD) > 0.99
    far_away = sitk.TranslationTransform(3, (500, 0, 0))
    assert (
        sitk.GetArrayFromImage(warp_image(image, Grid.of(image), far_away, Content.IMAGE)) == np.float32(fill)
    ).all()


def test_the_dark_side_of_a_bias_field_is_body():
    signal = HEAD * (100 + 30 * TEXTURE) * np.exp(2.4 * I)
    assert dice(surveyed(np.hypot(signal + noise(HEAD.shape, 2), 2)).body, HEAD) > 0.98


def test_a_crop_of_tissue_is_taken_whole():
    assert surveyed(100 + 80 * TEXTURE).body.all()


@pytest.mark.parametrize("level", [1, 255, 950, 1050])
def test_an_mr_is_no_ct(level):
    even_brain = HEAD * (1 + 0.1 * TEXTURE)
    fat_around_muscle = np.select([RADIUS < 0.5, HEAD], [0.3, 1]) * (1 + 0.15 * TEXTURE)
    assert not surveyed(level * even_brain).intensities.is_ct
    assert not surveyed(level * fat_around_muscle).intensities.is_ct


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    arrays(np.float32, array_shapes(min_dims=3, max_dims=3), elements=st.sampled_from([-3024, -1000, 0, 40, np.nan]))
)
def test_any_small_image_can_be_surveyed(voxels):
    survey = surveyed(voxels)
    assert survey.body.shape == voxels.shape and np.isfinite(survey.intensities.background) and not survey.is_chest_ct


@settings(max_examples=30, derandomize=True, deadline=None)
@given(arrays(bool, array_shapes(min_dims=3, max_dims=3)))
def test_growing_and_shrinking_agree_with_scipy(mask):
    assert np.array_equal(morphology.dilated(mask), ndimage.binary_dilation(mask))
    assert np.array_equal(morphology.eroded(mask), ndimage.binary_erosion(mask, border_value=1))
    assert np.array_equal(morphology.cored(mask), ndimage.binary_erosion(mask))


def test_real_scans_are_told_apart(real_data):
    assert not any(Survey(sitk.ReadImage(real_data / f"wide/headneck-ct/{n}.nii.gz")).is_chest_ct for n in (17, 20))
    assert not Intensities.of(sitk.ReadImage(real_data / "wide/sarcoma/15/t1.nii.gz")).is_ct

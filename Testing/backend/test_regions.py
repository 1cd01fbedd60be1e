import numpy as np
import pytest
import SimpleITK as sitk

from backend.helpers import with_voxels
from neuralreg import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample_mask
from neuralreg.preparation.intensities import Intensities
from neuralreg.preparation.parts import prepare_pair
from neuralreg.preparation.scans import Source
from neuralreg.preparation.survey import Survey
from neuralreg.settings import Region


def found_parts(image, region=Region.AUTO, as_published=False, **masks):
    sources = Source("fixed", image, **masks), Source("moving", image)
    return prepare_pair(sources, (Survey(image), Survey(image)), region, 4_000_000, as_published=as_published).parts


def found_region(image, *choices, **masks):
    """The names and the fixed region of the innermost part."""
    part = found_parts(image, *choices, **masks)[-1]
    return [part.fixed.region_name, part.moving.region_name], resample_mask(part.fixed.region, Grid.of(image))


def dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())


def padded_with(voxels, value):
    voxels = voxels.astype(np.float32 if np.isnan(value) else np.int16)
    voxels[:, :2] = value
    return voxels


def like_an_mr(hounsfield):
    """Fat is brighter than muscle, and bone is dark."""
    return np.interp(hounsfield, [-1000, -700, -100, 40, 400], [0, 10, 200, 110, 60]).astype(np.float32)


@pytest.fixture
def lungs(chest):
    return sitk.GetArrayFromImage(chest.fixed_mask) > 0


@pytest.mark.parametrize(
    "store",
    [
        lambda hu: hu,
        lambda hu: (hu + 1024).clip(0).astype(np.uint16),
        lambda hu: padded_with(hu, -3024),
        lambda hu: padded_with(hu + 1024, -2000),
        lambda hu: padded_with(hu, np.nan),
    ],
    ids=["HU", "HU + 1024", "padded", "HU + 1024, padded", "NaN"],
)
@pytest.mark.slow
def test_lungs_are_found_however_a_ct_is_stored(chest, lungs, store):
    image = with_voxels(chest.fixed, store(sitk.GetArrayFromImage(chest.fixed)))
    names, region = found_region(image)
    intensities = Intensities.of(image)
    assert names == ["lungs", "lungs"] and dice(region, lungs) > 0.88
    assert intensities.background - intensities.water == -1000


def test_a_tumour_on_the_chest_wall_belongs_to_the_lung(chest, lungs):
    grid, voxels = Grid.of(chest.fixed), sitk.GetArrayFromImage(chest.fixed)
    points = grid.points_mm(lungs)
    level = points[np.abs(points[:, 2] - np.median(points[:, 2])) < 3]
    tumour = np.zeros_like(lungs)
    tumour[lungs] = np.linalg.norm(points - level[level[:, 0].argmin()], axis=1) < 24
    voxels[tumour] = 40
    assert found_region(grid.image(voxels))[1][tumour].mean() > 0.95


def test_a_chest_is_two_parts_that_leave_no_gap(chest):
    voxels, grid = sitk.GetArrayFromImage(chest.fixed), Grid.of(chest.fixed)
    body, lungs = (resample_mask(part.fixed.region, grid) for part in found_parts(chest.fixed))
    assert (body | lungs)[(voxels > -200) | resample_mask(chest.fixed_mask, grid)].mean() > 0.995
    assert body[voxels > 300].mean() > 0.98 and body[lungs].mean() < 0.4 and not body[:, 0, 0].any()


def test_the_edge_of_padding_is_not_taken_for_the_body_s(chest):
    body = found_parts(sitk.ConstantPad(chest.fixed, [0, 0, 6], [0, 0, 6], -1000))[0].fixed.intensity
    assert Grid.of(chest.fixed).contains(Grid.of(body).corners_mm()).all()
    assert body.GetDepth() == chest.fixed.GetDepth()


def test_lungs_slide_within_a_mask_too_but_not_when_left_out(chest):
    grid = Grid.of(chest.fixed)
    mask = np.ones(grid.shape, np.uint8)
    mask[-15:] = 0
    parts = found_parts(chest.fixed, mask=grid.image(mask * (sitk.GetArrayViewFromImage(chest.fixed) > -950)))
    assert len(parts) == 2 and not any(resample_mask(part.fixed.region, grid)[-15:].any() for part in parts)
    assert found_region(chest.fixed, exclude=chest.fixed_mask)[0] == ["body", "body"]


def test_the_paper_s_preset_and_the_choice_of_lungs_fit_them_alone(chest):
    for parts in found_parts(chest.fixed, as_published=True), found_parts(chest.fixed, Region.LUNGS):
        assert [part.fixed.region_name for part in parts] == ["lungs"]


def test_other_scans_get_their_body(chest):
    voxels = sitk.GetArrayFromImage(chest.fixed)
    names, region = found_region(with_voxels(chest.fixed, like_an_mr(voxels)))
    assert names == ["body", "body"]
    assert region[voxels > -200].mean() > 0.99 and not region[:, 0, 0].any()


def test_the_user_can_choose_and_leave_out(chest, lungs):
    assert found_region(chest.fixed, Region.WHOLE)[1].all()
    names, region = found_region(chest.fixed, Region.BODY, exclude=chest.fixed_mask)
    assert names == ["body", "body"] and region.any() and not region[lungs].any()


def test_a_single_mask_decides_the_other_image_s_region(chest, lungs):
    soft_tissue = (sitk.GetArrayViewFromImage(chest.fixed) > -100) & ~lungs
    assert found_region(chest.fixed, mask=chest.fixed_mask)[0] == ["mask", "lungs"]
    assert found_region(chest.fixed, mask=with_voxels(chest.fixed, soft_tissue.view(np.uint8)))[0] == ["mask", "body"]


def test_a_mask_may_lie_on_another_grid(chest, lungs):
    assert np.array_equal(found_region(chest.fixed, mask=sitk.DICOMOrient(chest.fixed_mask, "IRA"))[1], lungs)


def test_impossible_regions_are_refused(chest):
    far_mask = sitk.Image(chest.fixed_mask)
    far_mask.SetOrigin((5000, 0, 0))
    with pytest.raises(InputError, match="fixed mask: it lies outside"):
        found_region(chest.fixed, mask=far_mask)
    with pytest.raises(InputError, match=r"holds 0 voxels.*its masks"):
        found_region(chest.fixed, mask=chest.fixed_mask, exclude=chest.fixed_mask)
    with pytest.raises(InputError, match=r"holds 343 voxels.*a larger or finer image"):
        found_region(chest.fixed[20:27, 20:27, 25:32], Region.WHOLE)
    with pytest.raises(InputError, match="only in CT"):
        found_region(sitk.Abs(chest.fixed) / 9, Region.LUNGS)


@pytest.mark.parametrize("region", [Region.AUTO, Region.BODY])
def test_lungs_that_only_one_image_shows_as_a_ct_does_are_noted(chest, region):
    mr = with_voxels(chest.moving, like_an_mr(sitk.GetArrayFromImage(chest.moving)))
    for moving, unmatched in (chest.moving, False), (mr, True):
        sources = Source("fixed", chest.fixed), Source("moving", moving)
        pair = prepare_pair(sources, [Survey(each.image) for each in sources], region, 10**6, as_published=False)
        assert pair.has_unmatched_lungs == unmatched

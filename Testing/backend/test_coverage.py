"""The share of carried data that lies where nothing was estimated."""

import numpy as np
import pytest
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.preparation.warping import Content
from neuralreg.quality.coverage import bounds_at, image_coverage, point_coverage

GRID = Grid((40, 40, 20), np.full(3, 5.0), np.zeros(3), np.eye(3))
BODY = np.s_[:, 10:30, 10:30]
HALF_OF_THE_BODY = np.s_[:, 10:30, 10:20]


def filled(region, inside, outside, dtype=np.float32):
    voxels = np.full(GRID.shape, outside, dtype)
    voxels[region] = inside
    return GRID.image(voxels)


@pytest.mark.parametrize(
    ("content", "inside", "outside"),
    [(Content.IMAGE, 40, -1000), (Content.IMAGE, 300, 4), (Content.DOSE, 50, 2), (Content.LABELS, -1, 0)],
)
def test_only_the_content_counts_and_not_the_space_around_it(content, inside, outside):
    image = filled(BODY, inside, outside)
    assert image_coverage(image, content, filled(BODY, 2, np.nan)).sentence("it") == ""
    half = image_coverage(image, content, filled(HALF_OF_THE_BODY, 2, np.nan))
    assert half.outside_share == pytest.approx(0.5, abs=0.02)
    assert f"{half.outside_share:.0%} of the scan lies outside" in half.sentence("the scan")
    shifted = image_coverage(image, content, filled(BODY, 2, np.nan), sitk.TranslationTransform(3, (25, 0, 0)))
    assert shifted.outside_share == pytest.approx(0.25, abs=0.02)
    assert image_coverage(filled(BODY, 0, 0), content, filled(BODY, 2, np.nan)).outside_share == 0


def test_a_small_label_outside_is_named():
    labels = filled(BODY, 1, 0, np.uint16)
    labels[0, 0, 0] = 700
    sentence = image_coverage(labels, Content.LABELS, filled(BODY, 2, np.nan)).sentence("the labels")
    assert sentence.startswith("Under 1% of the labels") and sentence.endswith("mostly outside: 700.")


def test_one_point_outside_is_reported_and_an_unplaced_one_is_not():
    points = np.array([[100.0, 100, 50]] * 49 + [[0, 0, 0], [np.nan] * 3])
    np.testing.assert_array_equal(bounds_at(points, filled(BODY, 2, np.nan))[-3:], [2, np.nan, np.nan])
    assert point_coverage(points, filled(BODY, 2, np.nan)).sentence("the points").startswith("2% of the points")

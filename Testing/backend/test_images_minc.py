"""A MINC file lands where its NIfTI twin does."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.io import netcdf_file
from scipy.spatial.transform import Rotation

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.images import load_image

SAMPLES = Path(__file__).parents[3] / "shared" / "data" / "formats" / "minc"
VALUES = np.random.default_rng(0).uniform(-50, 300, (5, 6, 7))
COSINES = Rotation.from_rotvec([0.2, -0.3, 0.1]).as_matrix()
STEPS, STARTS = np.array([-1.0, 2.0, 3.0]), np.array([10.0, -20.0, 30.0])
STORED_ORDER = ("zspace", "yspace", "xspace")


def write_minc1(path, order=STORED_ORDER, code="h", signed=True, spacing="regular__"):
    """`VALUES`, indexed [z, y, x], as integers with a real range for each stored slice."""
    values = VALUES.transpose([STORED_ORDER.index(name) for name in order])
    low, high = values.min(axis=(1, 2)), values.max(axis=(1, 2))
    limits = np.iinfo(code if signed else code.upper())
    stored = limits.min + (values - low[:, None, None]) / (high - low)[:, None, None] * (limits.max - limits.min)
    with netcdf_file(path, "w") as dataset:
        for name, length in zip(order, values.shape, strict=True):
            dataset.createDimension(name, length)
            axis, n = dataset.createVariable(name, "i", ()), "xyz".index(name[0])
            axis.step, axis.start, axis.direction_cosines, axis.spacing = STEPS[n], STARTS[n], COSINES[:, n], spacing
        image = dataset.createVariable("image", code, order)
        image[:] = stored.round().astype(limits.dtype).view(code)
        image.signtype = "signed__" if signed else "unsigned"
        dataset.createVariable("image-min", "d", order[:1])[:] = low
        dataset.createVariable("image-max", "d", order[:1])[:] = high
    return path


@pytest.mark.parametrize("order", list(itertools.permutations(STORED_ORDER)))
@pytest.mark.parametrize(("code", "signed"), [("b", False), ("h", True), ("h", False)])
def test_minc1_in_any_axis_order_and_type(tmp_path, order, code, signed):
    image = load_image(write_minc1(tmp_path / "a.mnc", order, code, signed), "image")
    np.testing.assert_allclose(sitk.GetArrayFromImage(image), VALUES, atol=0.7 if code == "b" else 0.01)
    ras = COSINES @ (STARTS + STEPS * (6, 2, 3))
    np.testing.assert_allclose(image.TransformIndexToPhysicalPoint((6, 2, 3)), ras * (-1, -1, 1))


def test_minc2_is_turned_from_ras_to_lps(tmp_path):
    path = tmp_path / "a.mnc"
    written = Grid((7, 6, 5), np.array([1.0, 2.0, 3.0]), np.array([11.125, 22.375, 33.625]), np.eye(3))
    sitk.WriteImage(written.image(VALUES.astype(np.float32)), str(path))
    # ITK may be built to convert as it writes, so take the RAS start from the file's own bytes.
    stored_sign = 1 if np.float64(11.125).tobytes() in path.read_bytes() else -1
    expected = written.corners_mm() * (-stored_sign, -stored_sign, 1)
    np.testing.assert_allclose(Grid.of(load_image(path, "image")).corners_mm(), expected)


@pytest.mark.filterwarnings("error")
def test_bad_minc1_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="unevenly spaced"):
        load_image(write_minc1(tmp_path / "a.mnc", spacing="irregular"), "image")
    content = write_minc1(tmp_path / "a.mnc").read_bytes()
    for length in range(4, len(content) - 16, 37):
        (tmp_path / "cut.mnc").write_bytes(content[:length])
        with pytest.raises(InputError, match=r"cut short|no MINC image"):
            load_image(tmp_path / "cut.mnc", "image")


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the third-party format samples are not beside the checkout")
@pytest.mark.parametrize(
    ("name", "origin_mm", "mean"), [("minc1.mnc", (20, 20, -10), 0.606028), ("minc2.mnc", (98, 134, -72), 31.212795)]
)
def test_real_files_read_as_in_nibabel(name, origin_mm, mean):
    image = load_image(SAMPLES / name, "image")
    assert (image.GetOrigin(), image.GetDirection()[::4]) == (origin_mm, (-1, -1, 1))
    assert sitk.GetArrayFromImage(image).mean() == pytest.approx(mean, rel=1e-5)

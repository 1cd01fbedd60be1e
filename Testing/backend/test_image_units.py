"""A file in another unit of length is placed in mm."""

import h5py
import numpy as np
import pytest
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.frames import find_frames
from neuralreg.io.images import load_image

GRID = Grid((4, 3, 2), np.array([1.0, 2.0, 3.0]), np.array([5.0, -6.0, 7.0]), np.eye(3))
VOXELS = np.arange(24, dtype=np.float32).reshape(GRID.shape)
SPACE = "space: LPS\nspace origin: (5,-6,7)\nspace directions: (1,0,0) (0,2,0) (0,0,3)"


def write_nrrd(path, fields, frames=1):
    size = "dimension: 3\nsizes: 4 3 2" if frames == 1 else f"dimension: 4\nsizes: 4 3 2 {frames}"
    header = f"NRRD0004\ntype: float\nendian: little\nencoding: raw\n{size}\n{fields}\n\n"
    path.write_bytes(header.encode() + VOXELS.tobytes() * frames)
    return path


def assert_scaled(image, unit_mm):
    np.testing.assert_allclose(Grid.of(image).corners_mm(), GRID.corners_mm() * unit_mm)


@pytest.mark.parametrize(
    ("unit", "unit_mm"), [("um", 1e-3), ("µm", 1e-3), ("Microns", 1e-3), ("cm", 10), ("m", 1000), ("mm", 1), ("", 1)]
)
def test_nrrd_images_and_sequences(tmp_path, unit, unit_mm):
    units = f'"{unit}" "{unit}" "{unit}"'
    assert_scaled(load_image(write_nrrd(tmp_path / "a.nrrd", f"{SPACE}\nspace units: {units}"), "image"), unit_mm)
    by_axis = load_image(write_nrrd(tmp_path / "b.nrrd", f"spacings: 1 2 3\nunits: {units}"), "image")
    np.testing.assert_allclose(by_axis.GetSpacing(), GRID.spacing_mm * unit_mm)
    sequence = f'{SPACE} none\nkinds: domain domain domain list\nspace units: {units}\nunits: "" "" "" "s"'
    for frame in find_frames(write_nrrd(tmp_path / "c.seq.nrrd", sequence, 2)).frames * 2:
        assert_scaled(frame.load(), unit_mm)


@pytest.mark.parametrize(("units", "cause"), [('"ms" "ms" "ms"', "'ms', is unknown"), ('"um" "um" "mm"', "different")])
def test_unclear_units_are_refused(tmp_path, units, cause):
    with pytest.raises(InputError, match=cause):
        load_image(write_nrrd(tmp_path / "a.nrrd", f"{SPACE}\nspace units: {units}"), "image")


def test_metaimage_images_and_series(tmp_path):
    for name, image in ("a.mha", GRID.image(VOXELS)), ("b.mha", sitk.JoinSeries([GRID.image(VOXELS)] * 2)):
        sitk.WriteImage(image, path := tmp_path / name)
        path.write_bytes(path.read_bytes().replace(b"DimSize", b"DistanceUnits = cm\nDimSize"))
    assert_scaled(load_image(tmp_path / "a.mha", "image"), 10)
    assert_scaled(find_frames(tmp_path / "b.mha").frames[1].load(), 10)


@pytest.mark.parametrize("steps", [(1, 2, 3), (-1, 2, -3)])
def test_minc2_in_centimetres_with_steps_of_either_sign(tmp_path, steps):
    sitk.WriteImage(GRID.image(VOXELS), tmp_path / "a.mnc")
    with h5py.File(tmp_path / "a.mnc", "r+") as file:
        assert file["minc-2.0/image/0/image"][1, 2, 0] == VOXELS[1, 2, 0]
        for name, step, start, cosines in zip("xyz", steps, (10, 20, 30), np.eye(3), strict=True):
            stated = {
                "step": float(step),
                "start": float(start),
                "direction_cosines": cosines,
                "units": np.bytes_("cm"),
            }
            file[f"minc-2.0/dimensions/{name}space"].attrs.update(stated)
    image = load_image(tmp_path / "a.mnc", "image")
    lps_mm = np.add(np.multiply(steps, (0, 2, 1)), (10, 20, 30)) * (-10.0, -10, 10)
    assert image[image.TransformPhysicalPointToIndex(lps_mm.tolist())] == VOXELS[1, 2, 0]

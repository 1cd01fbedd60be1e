"""Valid files in forms that ITK or a strict reader would stumble over."""

import bz2
import gzip

import numpy as np
import pytest
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.frames import find_frames
from neuralreg.io.images import load_image
from neuralreg.workflows.cohort.cases import parse_case

FRAMES = np.arange(360, dtype="<i2").reshape(3, 4, 5, 6)
SPACE = "space: left-posterior-superior\nspace directions: "
AXES = "(1,0,0) (0,2,0) (0,0,3)"


def write_nrrd(path, fields, data):
    path.write_bytes(f"NRRD0004\ntype: short\nendian: little\n{fields}\n\n".encode() + data)
    return path


@pytest.mark.parametrize(("encoding", "pack"), [("raw", bytes), ("gzip", gzip.compress)])
@pytest.mark.parametrize(
    "fields",
    [
        f"sizes: 6 5 4 3\n{SPACE}{AXES} none\nkinds: space space space time",
        f"sizes: 6 5 4 3\n{SPACE}{AXES} none",
        f"sizes: 3 6 5 4\n{SPACE}none {AXES}\nkinds: time domain domain domain",
        "sizes: 3 6 5 4\nspacings: 0.5 1 2 3\nkinds: time space space space",
    ],
)
def test_a_nrrd_with_a_plain_time_axis(tmp_path, fields, encoding, pack):
    stored = np.moveaxis(FRAMES, 0, -1) if "sizes: 3" in fields else FRAMES
    path = write_nrrd(tmp_path / "a b.nrrd", f"dimension: 4\n{fields}\nencoding: {encoding}", pack(stored.tobytes()))
    images = [each.load() for each in find_frames(path).frames]
    np.testing.assert_array_equal(list(map(sitk.GetArrayFromImage, images)), FRAMES)
    assert images[0].GetSpacing() == (1, 2, 3)
    with pytest.raises(InputError, match="holds 3 volumes"):
        load_image(path, "image")


def test_a_header_without_a_final_newline(tmp_path):
    (tmp_path / "a.raw").write_bytes(FRAMES[0].tobytes())
    (tmp_path / "a.mhd").write_text("NDims = 3\nDimSize = 6 5 4\nElementType = MET_SHORT\nElementDataFile = a.raw")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(load_image(tmp_path / "a.mhd", "image")), FRAMES[0])


def test_a_packing_that_is_not_read_is_no_damage(tmp_path):
    write_nrrd(tmp_path / "a.nrrd", "dimension: 3\nsizes: 6 5 4\nencoding: bzip2", bz2.compress(FRAMES[0].tobytes()))
    (tmp_path / "a.mnc").write_bytes(gzip.compress(b"CDF\1"))
    for name, cause in ("a.nrrd", "bzip2 compression is not read"), ("a.mnc", "packed with gzip"):
        with pytest.raises(InputError, match=cause):
            load_image(tmp_path / name, "image")


def test_a_spreadsheets_scientific_numbers_in_a_manifest(tmp_path):
    def steps(cell):
        return parse_case({"id": "a", "fixed": ".", "moving": ".", "steps": cell}, tmp_path, {}).settings.steps

    assert [steps(cell) for cell in ("3.00E+02", "3,00E+02", "3e2", "1.25E+03")] == [300, 300, 300, 1250]
    with pytest.raises(InputError, match="steps"):
        steps("3.005E+02")

"""Each DICOM slice ends up where its own header puts it, or the series is refused."""

import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.dicom import objects
from neuralreg.io.images import load_image
from neuralreg.preparation.warping import Content, content_of

SAMPLE = Path(__file__).parents[3] / "shared" / "data" / "formats" / "dicom-ct"
CT_CLASS = "1.2.840.10008.5.1.4.1.1.2"
EVEN = [(10, 20, 30 + 2.5 * k) for k in range(5)]
PLANE = np.arange(24, dtype=np.int16).reshape(4, 6)


def element(tag, kind, value):
    """One data element in explicit little endian."""
    if isinstance(value, tuple):
        value = "\\".join(f"{number:g}" for number in value)
    data = struct.pack("<H", value) if kind == "US" else value if isinstance(value, bytes) else str(value).encode()
    data += (b"\0" if kind == "UI" else b" ") * (len(data) % 2)
    length = struct.pack("<2xI" if kind == "OW" else "<H", len(data))
    return struct.pack("<2H", tag >> 16, tag & 0xFFFF) + kind.encode() + length + data


def write_series(folder, positions=EVEN, *, number=1, offset=0, orientation=(1, 0, 0, 0, 1, 0), extra=None):
    """Slice k holds PLANE + 100 k + offset − 1024 HU. File names are in no useful order."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for k, position in enumerate(positions):
        fields = {
            0x00080016: ("UI", CT_CLASS),
            0x00080018: ("UI", f"1.2.{number}.{offset}.{k}"),
            0x00080060: ("CS", "CT"),
            0x0008103E: ("LO", f"Chest {number}"),
            0x0020000E: ("UI", f"1.2.{number}"),
            0x00200011: ("IS", number),
            0x00200032: ("DS", tuple(position)),
            0x00200037: ("DS", orientation),
            0x00280002: ("US", 1),
            0x00280004: ("CS", "MONOCHROME2"),
            0x00280010: ("US", 4),
            0x00280011: ("US", 6),
            0x00280030: ("DS", (0.5, 0.75)),
            0x00280100: ("US", 16),
            0x00280101: ("US", 12),
            0x00280102: ("US", 11),
            0x00280103: ("US", 0),
            0x00281052: ("DS", -1024),
            0x00281053: ("DS", 1),
            0x7FE00010: ("OW", (PLANE + 100 * k + offset).astype("<i2").tobytes()),
        } | (extra or {})
        meta = element(0x00020002, "UI", fields[0x00080016][1]) + element(0x00020010, "UI", "1.2.840.10008.1.2.1")
        body = b"".join(element(tag, *fields[tag]) for tag in sorted(fields) if fields[tag])
        paths.append(folder / f"IM{zlib.crc32(body):08X}")
        paths[-1].write_bytes(
            bytes(128) + b"DICM" + element(0x00020000, "UL", struct.pack("<I", len(meta))) + meta + body
        )
    return paths


def assert_slices_at(image, positions, offset=0):
    for k, position in enumerate(positions):
        index = image.TransformPhysicalPointToContinuousIndex([float(value) for value in position])
        np.testing.assert_allclose(index, (0, 0, round(index[2])), atol=0.05)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(image)[round(index[2])], PLANE + 100 * k + offset - 1024)


@pytest.mark.parametrize(
    "positions",
    [EVEN, EVEN[::-1], [(0, 0.8 * k, 2 * k) for k in range(5)], [(0, 0, round(0.625 * k, 2)) for k in range(5)]],
    ids=["upwards", "downwards", "tilted gantry", "rounded positions"],
)
def test_slices_land_at_their_own_positions(tmp_path, capfd, positions):
    # ITK's series reader mirrors a volume whose stated slice spacing is negative.
    write_series(tmp_path / "study" / "series", positions, extra={0x00180088: ("DS", -2.5)})
    (tmp_path / "notes.txt").write_text("not an image")
    image = load_image(tmp_path, "image")
    assert_slices_at(image, positions)
    assert image.GetPixelID() == sitk.sitkInt16
    assert capfd.readouterr().err == ""


def test_rows_and_columns_of_a_sagittal_series(tmp_path):
    positions = [(3 * k, 0, 0) for k in range(4)]
    write_series(tmp_path, positions, orientation=(0, 1, 0, 0, 0, -1))
    image = load_image(tmp_path, "image")
    assert_slices_at(image, positions)
    assert image[image.TransformPhysicalPointToIndex((0, 5 * 0.75, -3 * 0.5))] == PLANE[3, 5] - 1024


def test_each_slice_keeps_its_own_rescaling(tmp_path):
    write_series(tmp_path, EVEN[:1])
    write_series(tmp_path, EVEN[1:2], extra={0x00281053: ("DS", 0.25)})
    np.testing.assert_array_equal(sitk.GetArrayFromImage(load_image(tmp_path, "image")) + 1024, [PLANE, PLANE / 4])


def test_scouts_screenshots_and_copies_are_passed_over(tmp_path):
    shutil.copy(write_series(tmp_path)[2], tmp_path / "copy")
    write_series(tmp_path, EVEN[:2], orientation=(0, 1, 0, 0, 0, -1), extra={0x00080008: ("CS", "LOCALIZER")})
    write_series(tmp_path, EVEN[:2], number=999, extra={0x00200032: None})
    assert_slices_at(load_image(tmp_path, "image"), EVEN)


def test_several_series_are_listed_and_one_can_be_picked(tmp_path):
    write_series(tmp_path, number=2)
    write_series(tmp_path, EVEN[:3], number=3, offset=7)
    with pytest.raises(InputError, match=r"^fixed image .*2 series; pick one with --fixed-series: ") as refusal:
        load_image(tmp_path, "fixed image", series_option="--fixed-series")
    assert "'2' (CT, Chest 2, 5 slices)" in str(refusal.value)
    assert "'3' (CT, Chest 3, 3 slices)" in str(refusal.value)
    for name in "3", "chest 3", "1.2.3":
        assert_slices_at(load_image(tmp_path, "image", series=name), EVEN[:3], offset=7)
    with pytest.raises(InputError, match=r"no series is called '4'.*Chest 2"):
        load_image(tmp_path, "image", series="4")


def test_phases_within_one_series_can_be_picked(tmp_path):
    for phase in 1, 2:
        write_series(tmp_path, offset=phase, extra={0x00200100: ("IS", phase)})
    with pytest.raises(InputError, match=r"'1/2' \(CT, Chest 1, temporal position 2, 5 slices\)"):
        load_image(tmp_path, "image")
    assert_slices_at(load_image(tmp_path, "image", series="1/2"), EVEN, offset=2)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([{"positions": EVEN[:2] + EVEN[3:]}], "slice is missing: .* 5 mm apart, others 2.5 mm"),
        ([{"positions": [(0, 0, 0), (4, 0, 2), (0, 0, 4)]}], "shifted sideways"),
        ([{}, {"offset": 1}], "mixes phases"),
        ([{}, {"positions": [(10, 20, 42.5)], "orientation": (0, 1, 0, 1, 0, 0)}], "differ in size or orientation"),
        ([{"positions": EVEN[:1]}], "single slice"),
        ([{"extra": {0x00200032: None}}], "states no position"),
        ([{"extra": {0x00280008: ("IS", 2), 0x00280010: ("US", 2)}}], "multi-frame"),
        ([{}, {"positions": [(10, 20, 42.5)], "extra": {0x7FE00010: ("OW", bytes(8))}}], "cut short"),
        ([{"positions": [(0, 0, z) for z in (0, 2, 4, 25, 27)]}], "slice is missing"),
        ([], "holds no DICOM images"),
    ],
)
def test_a_series_that_would_be_misplaced_is_refused(tmp_path, parts, cause):
    for part in parts:
        write_series(tmp_path, **part)
    with pytest.raises(InputError, match=cause):
        load_image(tmp_path, "image")


@pytest.mark.parametrize("length", [-10, 300, 140, 0])
def test_a_cut_end_slice_is_refused(tmp_path, length):
    *_, cut = [path.rename(path.with_suffix(".dcm")) for path in write_series(tmp_path)]
    cut.write_bytes(cut.read_bytes()[:length])
    with pytest.raises(InputError, match=f"{cut.name}: the file is cut short"):
        load_image(tmp_path, "image")


def test_an_object_of_another_class_beside_the_slices_is_no_damage(tmp_path):
    write_series(tmp_path)
    no_image = dict.fromkeys([0x7FE00010, 0x00280010, 0x00280011])
    write_series(tmp_path, EVEN[:1], number=5, extra={0x00080016: ("UI", CT_CLASS + "00.4"), **no_image})
    assert_slices_at(load_image(tmp_path, "image"), EVEN)


def test_one_file_and_too_many_files_are_refused(tmp_path, monkeypatch):
    first = write_series(tmp_path)[0]
    with pytest.raises(InputError, match="give the folder"):
        load_image(first, "image")
    with pytest.raises(InputError, match="not DICOM"):
        load_image(sitk.Image(2, 2, 2, sitk.sitkUInt8), "image", series="1")
    monkeypatch.setattr(objects, "MAX_FILES", 4)
    with pytest.raises(InputError, match="more than 4 files"):
        load_image(tmp_path, "image")


@pytest.mark.skipif(not SAMPLE.is_dir(), reason="the third-party format samples are not beside the checkout")
def test_a_real_series_agrees_with_each_of_its_slices():
    image = load_image(SAMPLE, "image")
    assert image.GetSize() == (100, 100, 47)
    for path in SAMPLE.iterdir():
        alone = sitk.ReadImage(str(path))
        k = image.TransformPhysicalPointToIndex(alone.GetOrigin())[2]
        np.testing.assert_array_equal(sitk.GetArrayViewFromImage(image)[k], sitk.GetArrayViewFromImage(alone)[0])


DOSE = {
    0x00080016: ("UI", "1.2.840.10008.5.1.4.1.1.481.2"),
    0x00080060: ("CS", "RTDOSE"),
    0x00281052: None,
    0x00281053: None,
    0x3004000E: ("DS", 0.125),
}
STORED_DOSE = np.stack([PLANE + 100 * k for k in range(3)])


def write_dose_frames(folder, offsets):
    frames = {0x00280008: ("IS", 3), 0x3004000C: ("DS", offsets), 0x7FE00010: ("OW", STORED_DOSE.tobytes())}
    write_series(folder, EVEN[:1], extra=DOSE | frames)


@pytest.mark.parametrize("offsets", [None, (0, 2.5, 5), (30, 32.5, 35), (0, -2.5, -5)])
def test_a_dose_is_read_in_gray_by_plane_or_from_one_file(tmp_path, offsets):
    if offsets:
        write_dose_frames(tmp_path, offsets)
    else:
        write_series(tmp_path, EVEN[:3], extra=DOSE)
    image = load_image(tmp_path, "dose")
    for k, z in enumerate([30, 27.5, 25] if offsets and offsets[1] < 0 else [30, 32.5, 35]):
        assert image.EvaluateAtPhysicalPoint((10.75, 20.5, z)) == STORED_DOSE[k, 1, 1] * 0.125
    assert content_of(image) is Content.DOSE


def test_a_dose_without_its_scale_is_refused(tmp_path):
    write_series(tmp_path / "unscaled", extra=DOSE | {0x3004000E: None})
    with pytest.raises(InputError, match="states no dose scaling"):
        load_image(tmp_path / "unscaled", "dose")

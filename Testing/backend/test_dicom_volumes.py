"""Doses, enhanced files, and series that are uneven, dynamic, or hold more than a magnitude."""

import json

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from scipy.spatial.transform import Rotation

from backend.dicom_files import AXIAL, item, save, write_frames
from backend.test_frames_dicom import assert_frames, write, write_plane_by_plane
from backend.test_images_dicom import CT_CLASS, EVEN, PLANE, assert_slices_at, write_series
from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.dicom.dose import read_dose
from neuralreg.io.frames import find_frames
from neuralreg.io.images import load_image
from neuralreg.io.notes import notes_of

TURN = Rotation.from_euler("xyz", (160, 20, -35), degrees=True).as_matrix()
GRID = Grid((36, 34, 3), np.array([0.8, 1.1, 2.5]), np.array([3.0, -8, 40]), TURN)
VOXELS = np.random.default_rng(0).integers(0, 4000, GRID.shape).astype(np.uint16)
FEET_FIRST = (-1, 0, 0, 0, 1, 0)
INSTANCE_NUMBER, CONTENT_TIME = 0x00200013, 0x00080033


def write_dose(path, offsets=(0, 2, 4), orientation=AXIAL, **values):
    stored = np.array([PLANE.astype(int) + 70_000 * k for k in range(len(offsets))], np.uint32)
    stated = {"Modality": "RTDOSE", "DoseUnits": "GY", "DoseGridScaling": 1e-4, "GridFrameOffsetVector": offsets}
    place = {"ImagePositionPatient": (0, 0, 30), "ImageOrientationPatient": orientation, "PixelSpacing": (2, 2)}
    return save(path, uid.RTDoseStorage, stored, **stated | place | values)


@pytest.mark.parametrize(
    ("offsets", "orientation", "planes_z"),
    [
        ((0, 2, 5, 11), AXIAL, (30, 32, 35, 41)),
        ((30, 27, 25), AXIAL, (30, 27, 25)),
        ((0, 2, 4), FEET_FIRST, (30, 28, 26)),
        ((0, -2, -4), FEET_FIRST, (30, 32, 34)),
        ((30, 32, 34), FEET_FIRST, (30, 32, 34)),
    ],
)
def test_each_plane_of_a_dose_keeps_its_place_and_its_gray(tmp_path, offsets, orientation, planes_z):
    dose = load_image(write_dose(tmp_path / "RD", offsets, orientation), "dose")
    assert [dose.EvaluateAtPhysicalPoint((0, 0, z)) for z in planes_z] == pytest.approx(7 * np.arange(len(offsets)))
    assert dose.EvaluateAtPhysicalPoint((0, 0, np.mean(planes_z[1:3]))) == pytest.approx(10.5)
    assert len(notes_of(dose)) == (np.ptp(np.diff(offsets)) > 0)


def test_a_relative_dose_says_so(tmp_path):
    assert "not in Gy" in notes_of(read_dose(write_dose(tmp_path / "RD", DoseUnits="RELATIVE")))[0]


def test_a_planning_export_needs_no_series_and_its_beams_stay_apart(tmp_path):
    write_series(tmp_path)
    write_dose(tmp_path / "RD1", SeriesNumber=7)
    write_dose(tmp_path / "RD2", SeriesNumber=7, ImagePositionPatient=(0, 0, 31))
    save(tmp_path / "RD3", uid.RTDoseStorage, Modality="RTDOSE", DVHSequence=[item(DVHType="CUMULATIVE")])
    (tmp_path / "log.txt").write_text(f"Exported as {CT_CLASS}\n" * 20)
    assert_slices_at(load_image(tmp_path, "image"), EVEN)
    with pytest.raises(InputError, match=r"'7/1' \(RTDOSE, RD1, 3 slices\), '7/2'"):
        read_dose(tmp_path)
    assert read_dose(tmp_path, "7/2").GetOrigin() == (0, 0, 31)
    with pytest.raises(InputError, match="holds no image: it is RT Dose"):
        read_dose(tmp_path / "RD3")


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLosslessSV1,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
    ],
)
def test_enhanced_frames_have_their_own_place_and_rescaling(tmp_path, syntax):
    order = [2, 0, 1]
    groups = [
        {"k": k, "PixelValueTransformationSequence": {"RescaleSlope": 0.5 + k, "RescaleIntercept": -k}} for k in order
    ]
    path = write_frames(tmp_path / "CT", uid.EnhancedCTImageStorage, GRID, VOXELS[order], groups, syntax=syntax)
    for source in path, tmp_path:
        image = load_image(source, "image")
        assert Grid.of(image).matches(GRID)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(image), [VOXELS[k] * (0.5 + k) - k for k in range(3)])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cut short"):
        load_image(path, "image")


def test_an_enhanced_file_with_times_magnitudes_and_phases(tmp_path):
    cases = [(time, part, k) for k in range(3) for time in (2, 1) for part in ("PHASE", "MAGNITUDE")]
    groups = [
        {
            "k": k,
            "FrameContentSequence": {"TemporalPositionIndex": time},
            "MRImageFrameTypeSequence": {"ComplexImageComponent": part},
        }
        for time, part, k in cases
    ]
    frames = [VOXELS[k] + time + 10 * (part == "PHASE") for time, part, k in cases]
    path = write_frames(
        tmp_path / "MR", uid.EnhancedMRImageStorage, GRID, frames, groups, Modality="MR", SeriesNumber=5
    )
    found = find_frames(path)
    np.testing.assert_array_equal(
        [sitk.GetArrayFromImage(each.load()) for each in found.frames], [VOXELS + 1, VOXELS + 2]
    )
    assert "phase image" in found.left_out[0]
    np.testing.assert_array_equal(sitk.GetArrayFromImage(load_image(path, "image", series="5/2/phase")), VOXELS + 12)


@pytest.mark.parametrize(
    "marks",
    [
        [{0x00080008: ("CS", f"ORIGINAL\\PRIMARY\\{each}\\ND")} for each in "MP"],
        [{0x00080070: ("LO", "GE MEDICAL SYSTEMS"), 0x0043102F: ("US", each)} for each in (0, 1)],
    ],
    ids=["image type", "GE"],
)
def test_the_magnitude_is_taken_unless_the_phase_is_picked(tmp_path, marks):
    for offset, extra in enumerate(marks):
        write(tmp_path, 4, offset, modality="MR", extra=extra)
    assert_slices_at(image := load_image(tmp_path, "image"), EVEN)
    assert "magnitude was taken" in notes_of(image)[0]
    assert_slices_at(load_image(tmp_path, "image", series="4/phase"), EVEN, offset=1)


@pytest.mark.parametrize(
    ("extra", "labels"),
    [
        (lambda k, n: {INSTANCE_NUMBER: ("IS", 5 * n + k)}, ["0", "1", "2"]),
        (lambda k, n: {INSTANCE_NUMBER: ("IS", 3 * k + n)}, ["0", "1", "2"]),
        (lambda k, n: {INSTANCE_NUMBER: ("IS", k), CONTENT_TIME: ("TM", f"1200{n}{k}")}, ["0 s", "10 s", "20 s"]),
    ],
    ids=["by volume", "by slice", "content time"],
)
def test_dynamic_mr_without_a_tag_for_its_volumes(tmp_path, extra, labels):
    paths = write_plane_by_plane(tmp_path, lambda k: 4, lambda k, n: {"modality": "MR", "extra": extra(k, n)})
    assert_frames(find_frames(tmp_path), labels)
    assert_slices_at(load_image(tmp_path, "image", series="4/3"), EVEN, offset=2)
    paths[4].unlink()
    with pytest.raises(InputError, match="no phase or time sorts them"):
        find_frames(tmp_path)


@pytest.mark.parametrize("depths", [(0, 2, 4, 8, 12, 16), (0, 2, 4, 6.5, 9), (0, 2, 6, 8)])
@pytest.mark.parametrize("tilt", [0, 0.25])
def test_uneven_slices_are_resampled_where_they_lie(tmp_path, depths, tilt):
    for number, z in enumerate(depths):
        write_series(tmp_path, [(0, tilt * z, z)], offset=int(100 * z), extra={INSTANCE_NUMBER: ("IS", number)})
    image = load_image(tmp_path, "image")
    grid = Grid.of(image)
    _, y, z = grid.to_world(np.outer(range(grid.size[2]), (0, 0, 1))).T
    np.testing.assert_allclose([y[-1], z[-1], z[0]], [tilt * depths[-1], depths[-1], 0], atol=1e-9)
    np.testing.assert_allclose(sitk.GetArrayFromImage(image)[:, 0, 0], 100 * z - 1024, atol=0.5)
    assert "unevenly spaced, 2 to" in notes_of(image)[0]


def test_slices_without_a_preamble(tmp_path):
    for path in write_series(tmp_path):
        dataset = pydicom.dcmread(path)
        dataset.preamble, dataset.file_meta = None, pydicom.FileMetaDataset()
        pydicom.dcmwrite(path, dataset, implicit_vr=True, little_endian=True)
    assert_slices_at(load_image(tmp_path, "image"), EVEN)


def test_what_is_valid_but_not_read_is_named_and_not_called_damaged(tmp_path):
    mosaics = [write(tmp_path / "m", 4, n, EVEN[:1], image_type="ORIGINAL\\PRIMARY\\M\\MOSAIC")[0] for n in (0, 1)]
    for source in mosaics[0], tmp_path / "m":
        with pytest.raises(InputError, match=r"Siemens mosaic.*dcm2niix"):
            load_image(source, "image")
    with pytest.raises(InputError, match="Siemens mosaic"):
        find_frames(tmp_path / "m")
    video = pydicom.dcmread(write_dose(tmp_path / "video"))
    video.file_meta.TransferSyntaxUID, video.PixelData = uid.MPEG2MPML, pydicom.encaps.encapsulate([b"00"])
    video["PixelData"].is_undefined_length = True
    video.save_as(tmp_path / "video")
    with pytest.raises(InputError, match=r"its encoding, MPEG2 .* is not read"):
        load_image(tmp_path / "video", "image")


@pytest.mark.parametrize("name", ["rtdose", "rtdose-by-plane", "enhanced-mr", "dynamic-mr"])
def test_real_files_give_their_known_values(real_data, name):
    source = real_data / "formats" / name
    expected = json.loads((source.parent / "expected.json").read_text())[name]
    images = (
        [each.load() for each in find_frames(source).frames] if expected["volumes"] > 1 else [load_image(source, name)]
    )
    assert [sitk.GetArrayViewFromImage(each).mean() for each in images] == pytest.approx(
        expected["mean_of_each_volume"], abs=1e-4
    )
    grid, voxels = Grid.of(images[0]), sitk.GetArrayFromImage(images[0])
    centroid = np.average(grid.points_mm(np.ones(grid.shape, bool)), 0, voxels.ravel())
    np.testing.assert_allclose(centroid, expected["centroid_of_first_lps_mm"], atol=0.01)

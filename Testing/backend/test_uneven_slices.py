"""Structures that were drawn on unevenly spaced slices keep their true volume."""

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid

from backend.dicom_files import in_plane, item, save, square, write_frames, write_structure_set
from neuralreg.geometry.grid import Grid
from neuralreg.io.dicom.structures import read_structures
from neuralreg.io.images import load_image
from neuralreg.io.masks import load_mask

PLANE = Grid((16, 16, 2), np.ones(3), np.array([-7.5, -7.5, 0]), np.eye(3))
DEPTHS = np.r_[0:30:5, 30:45:2.5, 45:80:5]
AREA_MM2 = 100
# The slices on which a square rod is drawn, and its length: each slice reaches half way to the scan's next.
RODS = {
    "two thick slices at an end": ([30, 32.5, 35, 37.5, 40, 42.5, 45, 50, 55], 57.5 - 27.5),
    "one thick slice at each end": ([25, 30, 32.5, 35, 37.5, 40, 42.5, 45, 50], 52.5 - 22.5),
    "thick slices alone": ([10, 15], 10),
    "one slice at the change": ([30], 3.75),
    "two parts": ([5, 10, 35, 37.5], 15),
}


def write_uneven_scan(folder):
    for k, z in enumerate(DEPTHS):
        pixels = np.arange(256, dtype=np.int16).reshape(16, 16)
        position = (-7.5, -7.5, z)
        save(folder / f"CT{k}", uid.CTImageStorage, pixels, ImagePositionPatient=position, **in_plane(PLANE))
    return folder


def write_contours(path, depths, **others):
    return write_structure_set(path, {"Rod": [square(5, z) for z in depths], **others})


def write_segmentation(path, depths):
    frames = np.zeros((len(depths), 16, 16), bool)
    frames[:, 3:13, 3:13] = True
    segments = [item(SegmentNumber=1, SegmentLabel="Rod")]
    return write_frames(
        path, uid.SegmentationStorage, PLANE, frames, [{"k": z} for z in depths], SegmentSequence=segments
    )


@pytest.mark.parametrize("write", [write_contours, write_segmentation])
@pytest.mark.parametrize(("depths", "length_mm"), RODS.values(), ids=RODS)
def test_with_the_scan_beside_the_file_or_given(tmp_path, write, depths, length_mm):
    scan = load_image(write_uneven_scan(tmp_path / "scan"), "scan")
    for grid in None, Grid.of(scan):
        (rod,) = read_structures(write(tmp_path / "scan" / "drawn", depths), grid=grid).structures
        assert rod.region.volume_mm3 == pytest.approx(AREA_MM2 * length_mm)
    mask = load_mask(write(tmp_path / "elsewhere" / "drawn", depths), "mask", scan=scan)
    planes = sitk.GetArrayFromImage(mask).sum((1, 2)) / AREA_MM2
    assert set(planes) == {0, 1}
    assert planes.sum() * 2.5 == pytest.approx(length_mm, abs=1.25)


@pytest.mark.parametrize(("depths", "length_mm"), RODS.values(), ids=RODS)
def test_without_the_scan_the_outline_of_the_body_shows_its_slices(tmp_path, depths, length_mm):
    path = write_contours(tmp_path / "drawn", depths, Body=[square(7, z) for z in DEPTHS])
    assert read_structures(path).structures[0].region.volume_mm3 == pytest.approx(AREA_MM2 * length_mm)


def test_a_gap_too_narrow_to_hide_a_slice_is_a_change_of_spacing(tmp_path):
    (rod,) = read_structures(write_contours(tmp_path / "drawn", [0, 2, 4, 6, 8, 11, 14])).structures
    assert rod.region.volume_mm3 == pytest.approx(AREA_MM2 * 16.5)

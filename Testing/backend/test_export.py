"""Other programs get from an export the same map of points that the result holds."""

import subprocess
import sys

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from pydicom import uid
from scipy import ndimage

from backend import clinic as known
from backend.clinic import FIXED, LINEAR, centres, plastimatch, true_map, validated
from backend.helpers import grids, mapped, run_command
from neuralreg import DicomIdentity, InputError, displacement_field, export, jacobian_determinant
from neuralreg.geometry.grid import Grid
from neuralreg.io.images import load_image
from neuralreg.io.transforms.files import load_transform

POINTS = np.random.default_rng(0).uniform(-35, 35, (200, 3))


@pytest.mark.parametrize("name", ["field.nii.gz", "field.nrrd"])
def test_plastimatch_warps_through_the_field_as_the_result_does(clinic, tmp_path, name):
    assert run_command("export", clinic.folder / "result", "--field", tmp_path / name) == 0
    moving = known.MOVING.image(known.anatomy(centres(known.MOVING)).astype(np.float32))
    sitk.WriteImage(moving, tmp_path / "moving.mha")
    files = "--input", tmp_path / "moving.mha", "--xf", tmp_path / name, "--output-img", tmp_path / "warped.mha"
    plastimatch("warp", *files, "--default-value", -1000)
    warped = sitk.ReadImage(tmp_path / "warped.mha")
    assert Grid.of(warped).matches(FIXED)
    errors = sitk.GetArrayFromImage(warped) - known.anatomy(true_map(centres(FIXED)))
    assert np.abs(errors[3:-3, 3:-3, 3:-3]).max() < 12  # of 1150 HU, from linear interpolation


def test_the_other_direction_undoes_the_transform(clinic, tmp_path):
    options = "--field", tmp_path / "back.nrrd", "--direction", "moving-to-fixed"
    assert run_command("export", clinic.folder / "result", *options) == 0
    field = sitk.ReadImage(tmp_path / "back.nrrd", sitk.sitkVectorFloat64)
    assert Grid.of(field).matches(known.MOVING)
    np.testing.assert_allclose(mapped(sitk.DisplacementFieldTransform(field), true_map(POINTS)), POINTS, atol=0.05)


@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(grids())
def test_field_and_jacobian_hold_on_flipped_and_oblique_grids(clinic, grid):
    grid = Grid(
        grid.size, grid.spacing_mm, grid.origin_mm / 20 - grid.to_world(np.full(3, 6)) + grid.origin_mm, grid.direction
    )
    like, x = grid.image(np.zeros(grid.shape, np.uint8)), centres(grid)
    vectors = sitk.GetArrayFromImage(displacement_field(clinic.result, grid=like))
    np.testing.assert_allclose(x + vectors, true_map(x), atol=0.02)
    wanted = np.linalg.det(np.stack([(true_map(x + step) - true_map(x)) * 1e5 for step in np.eye(3) / 1e5], -1))
    found = sitk.GetArrayFromImage(jacobian_determinant(clinic.result, grid=like))
    np.testing.assert_allclose(found, wanted, atol=0.004)


def test_the_jacobian_includes_the_linear_part(clinic, tmp_path):
    forward, backward = known.linear(np.diag([2, 1, 0.25, 1]) @ LINEAR)
    result = clinic.result.with_parts(fixed_to_moving=forward, moving_to_fixed=backward)
    export(result, jacobian=tmp_path / "jacobian.nii", direction="moving-to-fixed")
    np.testing.assert_allclose(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "jacobian.nii")), 2, atol=1e-4)


@pytest.mark.parametrize("direction", ["fixed-to-moving", "moving-to-fixed"])
def test_a_deformable_registration_follows_the_standards_formula(clinic, tmp_path, direction):
    scans = "--fixed-dicom", clinic.folder / "fixed", "--moving-dicom", clinic.folder / "moving"
    options = "--dicom-registration", tmp_path / "REG.dcm", "--direction", direction
    assert run_command("export", clinic.folder / "result", *options, *scans) == 0
    order = 1 if direction == "fixed-to-moving" else -1
    (registered, source), (start, end) = (
        (clinic.fixed_tags, clinic.moving_tags)[::order],
        (POINTS, true_map(POINTS))[::order],
    )
    found = validated(tmp_path / "REG.dcm")
    assert found.SOPClassUID == uid.DeformableSpatialRegistrationStorage
    assert all(found.get(key) == registered[key] for key in ("FrameOfReferenceUID", "StudyInstanceUID"))
    (moved,) = (each for each in found.DeformableRegistrationSequence if "DeformableRegistrationGridSequence" in each)
    assert moved.SourceFrameOfReferenceUID == source["FrameOfReferenceUID"]
    (grid,) = moved.DeformableRegistrationGridSequence
    row, column = np.reshape(grid.ImageOrientationPatient, (2, 3)).astype(float)
    indices = (start - np.array(grid.ImagePositionPatient)) @ np.column_stack([row, column, np.cross(row, column)])
    indices = (indices / np.array(grid.GridResolution)).T[::-1]
    vectors = np.frombuffer(grid.VectorGridData, "<f4").reshape(*grid.GridDimensions[::-1], 3)
    shifts = [ndimage.map_coordinates(vectors[..., axis], indices, order=1) for axis in range(3)]
    np.testing.assert_allclose(start + np.transpose(shifts), end, atol=0.05)
    between = [load_image(clinic.folder / side, side) for side in ("fixed", "moving")[::order]]
    np.testing.assert_allclose(mapped(load_transform(tmp_path / "REG.dcm", "initial", between), start), end, atol=0.05)


@pytest.mark.parametrize(("scale", "kind"), [(1, "RIGID"), (1.1, "AFFINE")])
def test_a_linear_result_is_a_spatial_registration_from_moving_to_fixed(clinic, tmp_path, scale, kind):
    forward, backward = known.linear(LINEAR @ np.diag([scale, 1, 1, 1]))
    result = clinic.result.with_parts(fixed_to_moving=forward, moving_to_fixed=backward)
    assert export(result, dicom_registration=tmp_path / "REG.dcm", identity=clinic.identity) == []
    found = validated(tmp_path / "REG.dcm")
    assert found.SOPClassUID == uid.SpatialRegistrationStorage
    by_frame = {each.FrameOfReferenceUID: each.MatrixRegistrationSequence[0] for each in found.RegistrationSequence}
    (stored,) = by_frame[clinic.moving_tags["FrameOfReferenceUID"]].MatrixSequence
    matrix = np.reshape(stored.FrameOfReferenceTransformationMatrix, (4, 4)).astype(float)
    np.testing.assert_allclose(mapped(forward, POINTS) @ matrix[:3, :3].T + matrix[:3, 3], POINTS, atol=1e-6)
    assert stored.FrameOfReferenceTransformationMatrixType == kind

    sitk.WriteTransform(forward, tmp_path / "linear.tfm")
    scans = "--fixed-rcs", clinic.folder / "fixed", "--moving-rcs", clinic.folder / "moving"
    plastimatch("xf-convert", "--input", tmp_path / "linear.tfm", "--output-dicom", tmp_path / "theirs", *scans)
    (theirs,) = map(pydicom.dcmread, (tmp_path / "theirs").iterdir())
    (wanted,) = theirs.RegistrationSequence[1].MatrixRegistrationSequence[0].MatrixSequence
    np.testing.assert_allclose(matrix.ravel(), np.array(wanted.FrameOfReferenceTransformationMatrix, float), atol=1e-4)


def test_nothing_is_written_if_any_part_is_refused(clinic, tmp_path):
    field, registration = tmp_path / "field.nrrd", tmp_path / "REG.dcm"
    swapped = DicomIdentity(clinic.folder / "moving", clinic.folder / "fixed")
    for options, message in [
        ({"dicom_registration": registration, "identity": DicomIdentity(clinic.folder / "fixed")}, "--moving-dicom"),
        ({"dicom_registration": registration, "identity": swapped}, "swap the two"),
        ({"jacobian": field}, "named twice"),
        ({"jacobian": tmp_path / "jacobian.png"}, "format is unknown"),
        ({"jacobian": clinic.folder / "result" / "warped.nrrd", "overwrite": True}, "would replace the input"),
    ]:
        with pytest.raises(InputError, match=message):
            export(clinic.folder / "result", field=field, **options)
    assert not list(tmp_path.iterdir())
    assert run_command("export", clinic.folder / "result") == 2


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_no_room_for_a_transform_is_a_plain_error(clinic, tmp_path):
    script = (
        "import resource, sys, neuralreg\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))\n"
        "try: neuralreg.Result.of(sys.argv[1]).save(sys.argv[2], report=False)\n"
        "except OSError as error: print(error)"
    )
    command = [sys.executable, "-c", script, clinic.folder / "result", tmp_path / "copy"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert finished.stdout == "could not write transform.h5; check that the disk has room\n"
    assert not list(tmp_path.iterdir())

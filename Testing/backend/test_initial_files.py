"""DICOM registrations and ITK splines as initial transforms."""

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid
from scipy.interpolate import RBFInterpolator
from scipy.spatial.transform import Rotation

from backend.dicom_files import item, save
from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import map_points
from neuralreg.io.notes import FRAME_OF_REFERENCE, INSTANCE
from neuralreg.io.transforms import inversion
from neuralreg.io.transforms.files import load_transform

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.uniform(-15, 15, (20, 3))
BOX = Grid((9, 9, 9), np.full(3, 5.0), np.full(3, -20.0), np.eye(3))


def rigid(seed):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.random(None, seed).as_matrix(), (5, -9, 3 * seed)])
    return matrix


def matrices(*each):
    return [item(FrameOfReferenceTransformationMatrix=matrix) for matrix in each]


def scan(frame="", instance=""):
    image = BOX.image(np.zeros(BOX.shape))
    image.SetMetaData(FRAME_OF_REFERENCE, frame)
    image.SetMetaData(INSTANCE, instance)
    return image


def mapped(path, *between, points=POINTS, notes=0):
    said = []
    transform = load_transform(path, "initial", between, said.append)
    assert len(said) == notes
    return map_points(transform, points)


def write_rigid(path, *frames):
    items = [
        item(
            FrameOfReferenceUID=frame,
            ReferencedImageSequence=[item(ReferencedSOPInstanceUID=f"9.{number}")],
            MatrixRegistrationSequence=[item(MatrixSequence=matrices(*steps))],
        )
        for number, (frame, steps) in enumerate(frames)
    ]
    return save(path, uid.SpatialRegistrationStorage, FrameOfReferenceUID="1.1", RegistrationSequence=items)


@pytest.mark.parametrize("own_item", [[], [("1.1", [np.eye(4)])]])
def test_the_frames_of_reference_say_which_way_a_matrix_runs(tmp_path, own_item):
    path = write_rigid(tmp_path / "REG.dcm", ("1.2", [rigid(1), rigid(2)]), *own_item)
    registered = apply_affine(rigid(2), apply_affine(rigid(1), POINTS))
    for between in (scan("1.2"), scan("1.1")), (scan("1.2"), scan()), (scan(), scan("1.1")):
        np.testing.assert_allclose(mapped(path, *between), registered, atol=1e-3)
        np.testing.assert_allclose(mapped(path, *between[::-1], points=registered), POINTS, atol=1e-3)
    np.testing.assert_allclose(mapped(path, scan(), scan(), points=registered, notes=1), POINTS, atol=1e-3)
    for frames, cause in (
        (("1.1", "1.7"), "does not mention the moving image"),
        (("1.2", "1.2"), "both images lie in one"),
    ):
        with pytest.raises(InputError, match=cause):
            mapped(path, *map(scan, frames))


def test_three_scans_and_two_scans_in_one_frame(tmp_path):
    path = write_rigid(tmp_path / "three", ("1.2", [rigid(1)]), ("1.3", [rigid(2)]))
    expected = apply_affine(np.linalg.inv(rigid(2)) @ rigid(1), POINTS)
    np.testing.assert_allclose(mapped(path, scan("1.2"), scan("1.3")), expected, atol=1e-3)
    with pytest.raises(InputError, match="ties 3 scans"):
        mapped(path, scan(), scan())
    path = write_rigid(tmp_path / "same", ("1.1", [np.eye(4)]), ("1.1", [rigid(1)]))
    between = scan("1.1", "9.1"), scan("1.1", "9.0")
    np.testing.assert_allclose(mapped(path, *between), apply_affine(rigid(1), POINTS), atol=1e-3)


def test_a_deformation_between_two_matrices_in_both_directions(tmp_path):
    def offset(points):
        return 3 * np.sin(points[..., ::-1] / 15) + (40, 0, 0)

    turn = rigid(3)[:3, :3]
    grid = Grid((31, 27, 25), np.array([2.0, 2.25, 2.5]), turn @ np.full(3, -30.0), turn)
    vectors = offset(grid.points_mm(np.ones(grid.shape, bool))).astype("<f4")
    vectors[:40] = np.nan
    stored = item(
        ImagePositionPatient=grid.origin_mm,
        ImageOrientationPatient=turn.T[:2],
        GridDimensions=grid.size,
        GridResolution=grid.spacing_mm,
        VectorGridData=vectors.tobytes(),
    )
    source = item(
        SourceFrameOfReferenceUID="1.2",
        PreDeformationMatrixRegistrationSequence=matrices(rigid(1)),
        PostDeformationMatrixRegistrationSequence=matrices(rigid(2)),
        DeformableRegistrationGridSequence=[stored],
    )
    stated = {"FrameOfReferenceUID": "1.1", "DeformableRegistrationSequence": [source]}
    path = save(tmp_path / "REG", uid.DeformableSpatialRegistrationStorage, **stated)
    expected = apply_affine(rigid(2), apply_affine(rigid(1), POINTS) + offset(POINTS))
    np.testing.assert_allclose(mapped(path, scan("1.1"), scan("1.2")), expected, atol=0.03)
    np.testing.assert_allclose(mapped(path, scan("1.2"), scan("1.1"), points=expected), POINTS, atol=0.06)


def write_parts(path, *parts):
    lines = ["#Insight Transform File V1.0"]
    for name, parameters, fixed in parts:
        numbers = (" ".join(map(str, np.ravel(each).tolist())) for each in (parameters, fixed))
        lines.append("Transform: {}_double_3_3\nParameters: {}\nFixedParameters: {}".format(name, *numbers))
    path.write_text("\n".join(lines))
    return path


def test_an_old_b_spline_is_added_to_its_bulk_transform(tmp_path):
    spline = sitk.BSplineTransformInitializer(scan(), (2, 3, 2))
    spline.SetParameters(RANDOM.normal(0, 3, spline.GetNumberOfParameters()))
    bulk = "AffineTransform", [*rigid(1)[:3, :3].ravel(), *rigid(1)[:3, 3]], (0, 0, 0)
    old = "BSplineDeformableTransform", spline.GetParameters(), spline.GetFixedParameters()
    expected = apply_affine(rigid(1), POINTS) + map_points(spline, POINTS) - POINTS
    np.testing.assert_allclose(mapped(write_parts(tmp_path / "a.tfm", old, bulk)), expected, atol=1e-6)
    with pytest.raises(InputError, match="type, 'ElasticBodySplineKernelTransform_double_3_3', is not read"):
        mapped(write_parts(tmp_path / "b.tfm", ("ElasticBodySplineKernelTransform", POINTS, POINTS)))


@pytest.mark.parametrize("prefix", ["", "Inverse"])
def test_a_thin_plate_spline_within_a_composite(tmp_path, monkeypatch, prefix):
    monkeypatch.setattr(inversion, "_MOST_VOXELS", 100_000)
    sources = np.vstack([BOX.corners_mm(), POINTS[:2]])
    targets = 1.1 * sources + np.sin(sources / 4) + (2, 0, -1)
    parts = ("CompositeTransform", [], []), ("TranslationTransform", (1, 2, 3), [])
    path = write_parts(tmp_path / "a.tfm", *parts, (f"{prefix}ThinPlateSplineKernelTransform", sources, targets))
    ends = [POINTS, RBFInterpolator(sources, targets, kernel="linear", degree=1)(POINTS)][:: -1 if prefix else 1]
    np.testing.assert_allclose(mapped(path, scan(), scan(), points=ends[0]), ends[1] + (1, 2, 3), atol=0.15)


def test_slicers_own_thin_plate_file_moves_its_first_landmark(real_data):
    path = real_data / "formats" / "transforms" / "thin-plate.h5"
    source, target = np.array([-1.804, -97.320, -10.714]), np.array([-3.441, -89.136, -10.714])
    around = Grid(BOX.size, np.ones(3), source - 4, np.eye(3)).image(np.zeros(BOX.shape))
    np.testing.assert_allclose(mapped(path, around, around, points=source[None]), [target], atol=0.1)

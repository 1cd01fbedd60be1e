"""A transform from another program maps points as that program means it to, or is refused."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.transforms.files import load_transform

FLIP = np.array([-1, -1, 1])
INDEX_TO_RAS = nibabel.affines.from_matvec(Rotation.from_rotvec([0.1, 0.2, 0.3]).as_matrix() * [2, 3, 4], [5, 6, 7])
POSITIONS_RAS = nibabel.affines.apply_affine(INDEX_TO_RAS, np.moveaxis(np.indices((4, 5, 6)), 0, -1))
SHIFTS_RAS = np.random.default_rng(0).normal(0, 3, POSITIONS_RAS.shape)
TURN = "Transform_Type = Linear;\nLinear_Transform =\n 0 -1 0 0\n 1 0 0 0\n 0 0 1 0;\n"
SHIFT = "Transform_Type = Linear;\nLinear_Transform =\n 1 0 0 1\n 0 1 0 2\n 0 0 1 3;\n"


def write_nifti_field(path, vectors, code=1007, name="", kind=0, unit="mm", qform=None):
    image = nibabel.Nifti1Image(vectors[:, :, :, None].astype(np.float32), INDEX_TO_RAS)
    image.header["intent_code"], image.header["intent_name"], image.header["intent_p1"] = code, name, kind
    image.header.set_xyzt_units(unit)
    if qform is not None:
        image.set_qform(qform, 1, update_affine=False)
    nibabel.save(image, path)
    return path


@pytest.mark.parametrize(
    ("vectors", "marks"),
    [
        (SHIFTS_RAS * FLIP, {}),
        (SHIFTS_RAS, {"code": 1006}),
        (SHIFTS_RAS, {"name": "NREG_TRANS", "kind": 1}),
        (POSITIONS_RAS + SHIFTS_RAS, {"name": "NREG_TRANS", "kind": 0}),
    ],
    ids=["ITK", "NIfTI's own", "NiftyReg displacements", "NiftyReg positions"],
)
def test_a_nifti_field_in_each_convention(tmp_path, vectors, marks):
    transform = load_transform(write_nifti_field(tmp_path / "a.nii.gz", vectors, **marks), "initial")
    found = transform.TransformPoint((POSITIONS_RAS[1, 2, 3] * FLIP).tolist())
    np.testing.assert_allclose(found, (POSITIONS_RAS + SHIFTS_RAS)[1, 2, 3] * FLIP, atol=1e-4)


@pytest.mark.parametrize(
    ("marks", "cause"),
    [
        *(({"name": "NREG_TRANS", "kind": kind}, "spline grid or velocity field") for kind in range(2, 7)),
        ({"name": "NREG_TRANS", "qform": np.diag([2, 3, 4, 1])}, "place this file differently"),
        ({"name": "Mapping"}, "SPM"),
        ({"code": 2006}, "FSL"),
        ({"unit": "micron"}, "not in mm"),
    ],
)
def test_other_nifti_fields_are_refused(tmp_path, marks, cause):
    with pytest.raises(InputError, match=rf"^initial .*a\.nii: .*{cause}"):
        load_transform(write_nifti_field(tmp_path / "a.nii", SHIFTS_RAS, **marks), "initial")


@pytest.mark.parametrize(
    ("suffix", "old", "new", "cause"),
    [
        (".nrrd", b"left-posterior", b"right-anterior", "its space is right-anterior"),
        (".nrrd", b"encoding:", b"measurement frame: (-1,0,0) (0,-1,0) (0,0,1)\nencoding:", "measurement frame"),
        (".nrrd", b"encoding:", b'space units: "cm" "cm" "cm"\nencoding:', "not in mm"),
        (".mha", b"DimSize", b"DistanceUnits = um\nDimSize", "not in mm"),
    ],
)
def test_an_itk_field_is_read_unless_its_vectors_are_in_doubt(tmp_path, suffix, old, new, cause):
    path, grid = tmp_path / f"a{suffix}", Grid((6, 5, 4), np.ones(3), np.zeros(3), np.eye(3))
    sitk.WriteImage(grid.image(SHIFTS_RAS), path)
    np.testing.assert_allclose(load_transform(path, "initial").TransformPoint((0, 0, 0)), SHIFTS_RAS[0, 0, 0])
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=cause):
        load_transform(path, "initial")


@pytest.mark.parametrize(
    ("parts", "mapped_ras"),
    [
        (SHIFT, (11, 22, 33)),
        (TURN + SHIFT, (-19, 12, 33)),
        (SHIFT + "% a comment\n" + TURN, (-22, 11, 33)),
        (SHIFT.replace("Linear;", "Linear;\nInvert_Flag = True;"), (9, 18, 27)),
    ],
)
def test_an_xfm_is_in_ras_and_its_parts_apply_in_order(tmp_path, parts, mapped_ras):
    (tmp_path / "a.XFM").write_text(f"MNI Transform File\n%made by a test\n\n{parts}")
    np.testing.assert_allclose(load_transform(tmp_path / "a.XFM", "").TransformPoint((-10, -20, 30)), mapped_ras * FLIP)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xfm", f"MNI Transform File\n{SHIFT}Transform_Type = Grid_Transform;", "'Grid_Transform'"),
        ("a.xfm", f"MNI Transform File\n{SHIFT[:-5]}", "cut short"),
        ("a.xfm", f"MNI Transform File\n{SHIFT.replace(' 3;', ';')}", "3 rows of 4"),
        ("a.xfm", "1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n", "not an MNI transform"),
        ("a.tfm", "Transform: TranslationTransform_double_3_3\nParameters: 1 2 3\n" * 2, "2 separate transforms"),
    ],
)
def test_a_file_that_would_be_read_in_part_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        load_transform(tmp_path / name, "initial")


def test_a_bare_matrix_is_refused():
    with pytest.raises(InputError, match="initial: a ndarray does not say its space"):
        load_transform(np.eye(4), "initial")

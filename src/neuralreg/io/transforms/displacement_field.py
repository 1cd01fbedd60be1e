"""Displacement fields stored as images. Programs differ in what the three channels mean."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import RAS_TO_LPS
from neuralreg.geometry.transforms import field_transform
from neuralreg.io.images import load_volume
from neuralreg.io.volumes.metaimage import metaimage_unit_mm
from neuralreg.io.volumes.nifti import nifti_header, nifti_unit_mm
from neuralreg.io.volumes.nrrd import nrrd_unit_mm, read_fields
from neuralreg.io.volumes.ras import grid_from_ras

FIELD_SUFFIXES = (".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd")
_REMEDY = "save it as an ITK displacement field, with LPS vectors in mm"
_RAS_DISPLACEMENTS, _PLAIN_VECTORS = 1006, 1007  # NIfTI's intent codes
_NIFTYREG_POSITIONS, _NIFTYREG_DISPLACEMENTS = 0, 1


def read_field(path: Path) -> sitk.Transform:
    """The field at `path`, whose name ends with one of `FIELD_SUFFIXES`, as a transform in LPS mm."""
    name = path.name.lower()
    if name.endswith((".nii", ".nii.gz")):
        return _nifti_field(path)
    if name.endswith((".mha", ".mhd")):
        return field_transform(*_vectors(path, metaimage_unit_mm(path)))
    vectors, grid = _vectors(path, nrrd_unit_mm(path))
    fields, _ = read_fields(path)
    # ITK turns the grid into LPS but not the vectors, and writers disagree on whether it should.
    if (space := fields.get("space", "")).lower() not in ("", "lps", "left-posterior-superior"):
        raise InputError(f"its space is {space}, so its vectors may or may not be in LPS; {_REMEDY}")
    frame = fields.get("measurement frame", "").translate(str.maketrans("(),", "   ")).split()
    if frame and not np.allclose(np.array(frame, float), np.eye(3).ravel()):
        raise InputError(f"its vectors have a measurement frame of their own; {_REMEDY}")
    return field_transform(vectors, grid)


def _nifti_field(path: Path) -> sitk.Transform:
    header = nifti_header(path)
    code, name = int(header["intent_code"]), header["intent_name"].item().partition(b"\0")[0]
    if code not in (_RAS_DISPLACEMENTS, _PLAIN_VECTORS) or name == b"Mapping":
        raise InputError(f"it is not marked as a displacement field (FSL's and SPM's warps are not read); {_REMEDY}")
    vectors, grid = _vectors(path, nifti_unit_mm(header))
    if name != b"NREG_TRANS":
        return field_transform(vectors * RAS_TO_LPS if code == _RAS_DISPLACEMENTS else vectors, grid)

    if header["intent_p1"] not in (_NIFTYREG_POSITIONS, _NIFTYREG_DISPLACEMENTS):
        raise InputError("it is a NiftyReg spline grid or velocity field; convert it with `reg_transform -disp`")
    sform = header.get_sform()
    if header["sform_code"] > 0:
        agrees = grid_from_ras(grid.size, sform[:3, :3], sform[:3, 3]).matches(grid)
    else:
        agrees = header["qform_code"] > 0
    if not agrees:
        raise InputError("NiftyReg and ITK place this file differently; give its images an equal sform and qform")
    vectors = vectors * RAS_TO_LPS
    if header["intent_p1"] == _NIFTYREG_POSITIONS:
        vectors -= grid.points_mm(np.ones(grid.shape, bool)).reshape(vectors.shape)
    return field_transform(vectors, grid)


def _vectors(path: Path, unit_mm: float) -> tuple[np.ndarray, Grid]:
    """The stored [k, j, i, 3] array, and its grid."""
    if unit_mm != 1:
        raise InputError(f"its grid is not in mm, and it does not say whether its vectors are; {_REMEDY}")
    image = load_volume(path, None, "")
    if image.GetNumberOfComponentsPerPixel() != 3:
        raise InputError("it is an image, with no vector at each voxel; give a .h5, .tfm or displacement field file")
    vectors = sitk.GetArrayFromImage(image)
    if not np.isfinite(vectors).all():
        raise InputError("some of its vectors are not numbers; save it again")
    return vectors, Grid.of(image)

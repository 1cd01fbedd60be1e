"""NIfTI-1 files, placed as ITK, and so Slicer, places them. A header that ITK would misread is refused.

ITK's own reader reports no error for a cut file, turns NaN into 0, and takes the voxels of `a.nii.gz` from an `a.nii`
beside it. Slicer has neither nibabel nor isal, so they are imported only when a file is read.
"""

import gzip
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.volumes.ras import grid_from_ras
from neuralreg.io.volumes.stored_volumes import StoredVolume, VoxelFile, numbered_volumes, read_array
from neuralreg.io.volumes.voxel_limits import MAX_SERIES_VALUES, check_size, count_frames

if TYPE_CHECKING:
    from nibabel.nifti1 import Nifti1Header

_HEADER_BYTES = 348
_MAX_EXTRA_BYTES = 2**28
_REAL_OR_COLOUR_TYPES = (2, 4, 8, 16, 64, 128, 256, 512, 768, 1024, 1280, 2304)
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_SECONDS_PER_UNIT = {8: 1.0, 16: 1e-3, 24: 1e-6}
_SCANNER_SPACE = 1
# None, time series, and the plain vector as which ITK writes any image of several channels.
_INTENTS_OF_FRAMES = (0, 2001, 1007)


def read_nifti(path: Path) -> sitk.Image:
    """The one volume at `path`, in LPS mm. A fifth axis becomes its channels."""
    header = nifti_header(path)
    size, (dtype, colours) = _size(header), _voxel_type(header)
    channels = size.pop() if len(size) == 5 and not colours else 1
    check_size(size, channels * math.prod(colours))
    grid = _grid(header)
    with _opened(path) as stream:
        stream.seek(_offset(header))
        voxels = read_array(stream, (channels, *grid.shape, *colours), dtype)
        stream.read(1)  # gzip compares its checksum only on reaching the end
    return grid.image(_scaled(np.moveaxis(voxels, 0, -1) if channels > 1 else voxels[0], header))


def nifti_volumes(path: Path) -> list[StoredVolume]:
    """The volumes at `path` along the fourth axis, or along the fifth if they can be nothing but frames."""
    header = nifti_header(path)
    size, (dtype, colours) = _size(header), _voxel_type(header)
    count = count_frames(size, math.prod(colours), MAX_SERIES_VALUES)
    along_time, grid = size[3] == count, _grid(header)
    if not along_time and (count == 3 or header["intent_code"] not in _INTENTS_OF_FRAMES):
        raise InputError(f"its {count} channels may be a vector's components; if they are frames, put them on axis 4")
    # Writers that know no time step leave it at 1 and still name a unit.
    step = float(header["pixdim"][4])
    step_s = step * _SECONDS_PER_UNIT.get(int(header["xyzt_units"]) & 56, 0) if along_time and step != 1 else 0
    with _opened(path) as stream:
        gzip_start = 0 if isinstance(stream, gzip.GzipFile) else None
    voxels = VoxelFile(path, (count, *grid.shape, *colours), dtype, _offset(header), gzip_start)
    labels = [f"{index * step_s:g} s" if 0 < step_s < math.inf else "" for index in range(count)]
    return numbered_volumes(lambda index: grid.image(_scaled(voxels.read(index), header)), labels)


def nifti_header(path: Path) -> "Nifti1Header":
    """The header at `path` as it is stored, without the repairs that nibabel would make."""
    from nibabel.nifti1 import Nifti1Header

    with _opened(path) as stream:
        header = Nifti1Header(read_array(stream, (_HEADER_BYTES,), np.dtype("u1")).tobytes(), check=False)
    if header["magic"] != b"n+1":
        raise InputError("it is not a NIfTI-1 file; save it as NIfTI-1 or NRRD")
    if not (1 <= header["dim"][0] <= 7 and 0 <= header["vox_offset"] <= _MAX_EXTRA_BYTES):
        raise InputError(DAMAGED)
    if (code := header["datatype"]) not in _REAL_OR_COLOUR_TYPES:
        raise InputError(f"its voxels (NIfTI type {code}) are not plain real numbers; save it as a scalar volume")
    return header


def nifti_unit_mm(header: "Nifti1Header") -> float:
    """The length in mm of the unit in which a `header` places its voxels."""
    return _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)


def is_sheared(direction: np.ndarray) -> bool:
    """Whether the columns of a 3 × 3 `direction` matrix are not at right angles."""
    return not np.allclose(direction.T @ direction, np.eye(3), 0, 1e-3)


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    from isal import igzip, isal_zlib  # the standard library's gzip is slower than ITK's

    with path.open("rb") as file:
        try:
            yield igzip.IGzipFile(fileobj=file) if file.peek().startswith(b"\x1f\x8b") else file
        except (EOFError, isal_zlib.error, igzip.BadGzipFile) as error:
            raise InputError(DAMAGED) from error


def _size(header: "Nifti1Header") -> list[int]:
    return header["dim"][1 : header["dim"][0] + 1].tolist()


def _offset(header: "Nifti1Header") -> int:
    return max(header.get_data_offset(), header.single_vox_offset)


def _voxel_type(header: "Nifti1Header") -> tuple[np.dtype, tuple[int, ...]]:
    """The type of one value, and the shape of one voxel: (3,) for RGB, (4,) for RGBA, and otherwise ()."""
    dtype = header.get_data_dtype()
    return (np.dtype("u1"), (len(dtype.names),)) if dtype.names else (dtype, ())


def _grid(header: "Nifti1Header") -> Grid:
    """Place the voxels as ITK does: by the sform if it is in scanner space or there is no qform, else by the qform."""
    from nibabel.quaternions import quat2mat

    voxel_size, unit_mm = header["pixdim"][1:4].astype(float), nifti_unit_mm(header)
    has_qform = header["qform_code"] > 0
    if header["sform_code"] == _SCANNER_SPACE or (header["sform_code"] > 0 and not has_qform):
        steps, origin = header.get_sform()[:3, :3], header.get_sform()[:3, 3]
    elif has_qform:
        vector = np.array([header[f"quatern_{part}"] for part in "bcd"], float)
        # The format takes a remainder below 1e-7 as a half turn.
        remainder = 1 - vector @ vector
        rotation = quat2mat([math.sqrt(remainder) if remainder >= 1e-7 else 0.0, *vector])
        handedness = [1, 1, -1 if header["pixdim"][0] < 0 else 1]
        steps = (rotation * np.abs(voxel_size) * handedness).astype(np.float32).astype(float)
        origin = np.array([header[f"qoffset_{axis}"] for axis in "xyz"], float)
    else:
        steps, origin = np.diag(voxel_size * [-1, -1, 1]), np.zeros(3)
    grid = grid_from_ras(_size(header)[:3], steps * unit_mm, origin * unit_mm)
    if not np.allclose(grid.spacing_mm, np.abs(voxel_size) * unit_mm, 1e-3, 0):
        raise InputError(
            f"its header gives two voxel sizes, {np.abs(voxel_size).round(4).tolist()} in pixdim and "
            f"{(grid.spacing_mm / unit_mm).round(4).tolist()} in the sform; correct the wrong one"
        )
    if has_qform and is_sheared(grid.direction):
        raise InputError(
            "its sform is sheared and its qform is not, so programs place it differently; "
            "resample it to a rectangular grid, or give the original DICOM folder"
        )
    # ITK's spacing is pixdim. Where that differs only by rounding, the same digits are used.
    as_in_itk = replace(grid, spacing_mm=np.abs(voxel_size) * unit_mm)
    return as_in_itk if as_in_itk.matches(grid) else grid


def _scaled(voxels: np.ndarray, header: "Nifti1Header") -> np.ndarray:
    """Apply the header's slope and intercept, in place and in single precision where that suffices, to save memory."""
    slope, intercept = float(header["scl_slope"]), float(header["scl_inter"])
    is_valid = math.isfinite(slope) and math.isfinite(intercept) and slope != 0
    if is_valid and (slope, intercept) != (1, 0) and not header.get_data_dtype().names:
        voxels = voxels.astype(np.promote_types(voxels.dtype, np.float32), copy=False)
        voxels *= slope
        voxels += intercept
    return voxels

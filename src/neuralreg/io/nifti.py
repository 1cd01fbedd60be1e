"""NIfTI-1 files.

ITK's reader reports no error for a cut file, turns NaN into 0, and takes the voxels of `a.nii.gz` from an `a.nii`
beside it. So its voxels are used only when the file's checksum confirms them. Voxels are placed as ITK, and so
Slicer, places them; a header that ITK would misread is refused.
"""

import gzip
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.ras import grid_from_ras
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.stored_volumes import StoredVolume, VoxelFile, numbered_volumes, read_array
from neuralreg.io.voxel_limits import MAX_SERIES_VALUES, check_size, count_frames

_HEADER_BYTES = 348
_MAX_EXTRA_BYTES = 2**28
_SCALAR_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_COLOUR_CHANNELS = {128: 3, 2304: 4}
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_SECONDS_PER_UNIT = {8: 1.0, 16: 1e-3, 24: 1e-6}
_SCANNER_SPACE = 1
# None, time series, and the plain vector as which ITK writes any image of several channels.
_INTENTS_OF_FRAMES = (0, 2001, 1007)


@dataclass(frozen=True)
class _Header:
    grid: Grid
    shape: tuple[int, ...]
    """As stored."""
    channels_apart: bool
    dtype: np.dtype
    offset: int
    slope: float
    intercept: float
    itk_reads_it_verbatim: bool


def read_nifti(path: Path) -> sitk.Image:
    with _opened(path) as stream:
        start = stream.read(_HEADER_BYTES)
        header = _parse_header(start)
        start += stream.read(header.offset - _HEADER_BYTES)
        if isinstance(stream, gzip.GzipFile) and (image := _read_confirmed_with_itk(path, header, start)) is not None:
            return image
        voxels = read_array(stream, header.shape, header.dtype)
        stream.read(1)  # gzip compares its checksum only on reaching the end
        return _image(voxels, header)


def nifti_volumes(path: Path) -> list[StoredVolume]:
    """The volumes along the fourth axis, or along the fifth if they can be nothing but frames."""
    with _opened(path) as stream:
        raw = stream.read(_HEADER_BYTES)
        gzip_start = 0 if isinstance(stream, gzip.GzipFile) else None
    header, order = _parse_header(raw, max_rank=3), _byte_order(raw)
    rank, *dims = struct.unpack_from(order + "8h", raw, 40)
    (intent,) = struct.unpack_from(order + "h", raw, 68)
    (step,) = struct.unpack_from(order + "f", raw, 92)
    count = count_frames(dims[:rank], math.prod(header.shape[3:]), MAX_SERIES_VALUES)
    along_time = dims[3] == count
    if not along_time and (count == 3 or intent not in _INTENTS_OF_FRAMES):
        raise InputError(f"its {count} channels may be a vector's components; if they are frames, put them on axis 4")
    # Writers that know no time step leave it at 1 and still name a unit.
    step_s = step * _SECONDS_PER_UNIT.get(raw[123] & 56, 0) if along_time and step != 1 else 0
    voxels = VoxelFile(path, (count, *header.shape), header.dtype, header.offset, gzip_start)
    labels = [f"{index * step_s:g} s" if 0 < step_s < math.inf else "" for index in range(count)]
    return numbered_volumes(lambda index: _image(voxels.read(index), header), labels)


def is_sheared(direction: np.ndarray, tolerance: float = 1e-3) -> bool:
    return not np.allclose(direction.T @ direction, np.eye(3), 0, tolerance)


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    with path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek().startswith(b"\x1f\x8b") else file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(DAMAGED) from error


def _byte_order(raw: bytes) -> str:
    return "<" if raw[:4] == struct.pack("<i", _HEADER_BYTES) else ">"


def _parse_header(raw: bytes, max_rank: int = 7) -> _Header:
    """With a `max_rank` of 3, it describes any one volume of a series."""
    if len(raw) < _HEADER_BYTES:
        raise InputError(DAMAGED)
    if raw[344:347] != b"n+1":
        raise InputError("it is not a NIfTI-1 file; save it as NIfTI-1 or NRRD")
    order = _byte_order(raw)
    rank, *dims = struct.unpack_from(order + "8h", raw, 40)
    (datatype,) = struct.unpack_from(order + "h", raw, 70)
    *pixdim, offset, slope, intercept = struct.unpack_from(order + "11f", raw, 76)
    qform_code, sform_code, *placement = struct.unpack_from(order + "2h18f", raw, 252)
    if not (1 <= rank <= 7 and 0 <= offset <= _MAX_EXTRA_BYTES):
        raise InputError(DAMAGED)
    if datatype not in _SCALAR_TYPES | _COLOUR_CHANNELS:
        raise InputError(f"its voxels (NIfTI type {datatype}) are not plain real numbers; save it as a scalar volume")
    rank, channels = min(rank, max_rank), _COLOUR_CHANNELS.get(datatype, 1)
    # Colour voxels keep their channels together; a fifth axis holds them one volume after another.
    channels_apart = rank == 5 and channels == 1 and dims[4] > 1
    if channels_apart:
        rank, channels = 4, dims[4]
    check_size(dims[:rank], channels)

    voxel_size, sform = np.array(pixdim[1:4]), np.reshape(placement[6:], (3, 4))
    unit_mm = _MM_PER_UNIT.get(raw[123] & 7, 1.0)
    uses_sform = sform_code == _SCANNER_SPACE or (sform_code > 0 and qform_code <= 0)
    if uses_sform:
        steps, origin = sform[:, :3], sform[:, 3]
    elif qform_code > 0:
        handedness = np.array([1, 1, -1 if pixdim[0] < 0 else 1])
        steps, origin = _rotation(*placement[:3]) * np.abs(voxel_size) * handedness, np.array(placement[3:6])
    else:
        steps, origin = np.diag(voxel_size * [-1, -1, 1]), np.zeros(3)
    grid = grid_from_ras(dims[:3], steps * unit_mm, origin * unit_mm)
    if not np.allclose(grid.spacing_mm, np.abs(voxel_size) * unit_mm, 1e-3, 0):
        raise InputError(
            f"its header gives two voxel sizes, {np.abs(voxel_size).round(4).tolist()} in pixdim and "
            f"{(grid.spacing_mm / unit_mm).round(4).tolist()} in the sform; correct the wrong one"
        )
    if qform_code > 0 and is_sheared(grid.direction):
        raise InputError(
            "its sform is sheared and its qform is not, so programs place it differently; "
            "resample it to a rectangular grid, or give the original DICOM folder"
        )

    if not (math.isfinite(slope) and math.isfinite(intercept)) or slope == 0 or datatype in _COLOUR_CHANNELS:
        slope, intercept = 1.0, 0.0
    dtype = np.dtype(order + _SCALAR_TYPES.get(datatype, "u1"))
    verbatim = dtype.isnative and (slope, intercept) == (1, 0) and not is_sheared(grid.direction, 1e-5)
    shape = grid.shape if channels == 1 else (channels, *grid.shape) if channels_apart else (*grid.shape, channels)
    return _Header(grid, shape, channels_apart, dtype, max(int(offset), _HEADER_BYTES + 4), slope, intercept, verbatim)


def _rotation(b: float, c: float, d: float) -> np.ndarray:
    """The matrix of a unit quaternion's vector part. The format takes a remainder below 1e-7 as a half turn."""
    remainder = 1 - (b * b + c * c + d * d)
    a = math.sqrt(remainder) if remainder >= 1e-7 else 0.0
    cross = np.array([[0, -d, c], [d, 0, -b], [-c, b, 0]])
    return np.eye(3) + 2 * (a * cross + cross @ cross) / (a * a + b * b + c * c + d * d)


def _read_confirmed_with_itk(path: Path, header: _Header, before_voxels: bytes) -> sitk.Image | None:
    """Python takes half as long again as ITK to inflate a file. None unless gzip's trailer confirms what it read."""
    with path.open("rb") as file:
        file.seek(-8, 2)
        checksum, length = struct.unpack("<2I", file.read())
    expected_length = (header.offset + math.prod(header.shape) * header.dtype.itemsize) % 2**32
    if not (header.itk_reads_it_verbatim and length == expected_length and path.name.endswith(".nii.gz")):
        return None
    try:
        image = sitk.ReadImage(str(path), imageIO="NiftiImageIO")
    except RuntimeError:
        return None
    voxels = sitk.GetArrayViewFromImage(image)
    confirmed = voxels.shape == header.shape and zlib.crc32(voxels, zlib.crc32(before_voxels)) == checksum
    return image if confirmed and Grid.of(image).matches(header.grid) else None


def _image(voxels: np.ndarray, header: _Header) -> sitk.Image:
    if (header.slope, header.intercept) != (1, 0):
        voxels = voxels.astype(np.promote_types(voxels.dtype, np.float32), copy=False)
        voxels *= header.slope
        voxels += header.intercept
    return header.grid.image(np.moveaxis(voxels, 0, -1) if header.channels_apart else voxels)

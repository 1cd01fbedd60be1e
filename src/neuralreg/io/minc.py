"""MINC 1 (netCDF) and MINC 2 (HDF5) files. Both come out with index axes in x, y, z order, placed in LPS."""

import functools
import struct
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import RAS_TO_LPS
from neuralreg.io.itk_reader import read_volume
from neuralreg.io.ras import grid_from_ras
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.voxel_limits import check_size

_AXES = ("xspace", "yspace", "zspace")
_LENGTH_OFFSET_BY_HDF5_VERSION = {0: 40, 1: 44, 2: 28, 3: 28}


def read_minc(path: Path) -> sitk.Image:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"CDF"):
        return _read_minc1(path)
    if start.startswith(b"\x89HDF") and len(start) == 64:
        return _read_minc2(path, start)
    raise InputError(f"it is neither MINC 1 nor MINC 2, or {DAMAGED}")


def _read_minc2(path: Path, superblock: bytes) -> sitk.Image:
    # HDF5 would notice a cut file too, but only after printing a page of diagnostics.
    length_offset = _LENGTH_OFFSET_BY_HDF5_VERSION.get(superblock[8])
    if length_offset and path.stat().st_size < struct.unpack_from("<Q", superblock, length_offset)[0]:
        raise InputError(DAMAGED)
    image = read_volume(path, "MINCImageIO")
    if _itk_leaves_minc_in_ras():
        flip = np.append(RAS_TO_LPS, np.ones(image.GetDimension() - 3))
        image.SetOrigin((flip * image.GetOrigin()).tolist())
        image.SetDirection((np.repeat(flip, len(flip)) * image.GetDirection()).tolist())
    return image


@functools.cache
def _itk_leaves_minc_in_ras() -> bool:
    """Whether ITK converts MINC to LPS is an option of its build, so see what it writes for a known origin."""
    marker_mm = 1234.5678
    probe = sitk.Image([2, 2, 2], sitk.sitkUInt8)
    probe.SetOrigin((marker_mm, 0, 0))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "probe.mnc")
        sitk.WriteImage(probe, str(path))
        return struct.pack("d", marker_mm) in path.read_bytes()


def _read_minc1(path: Path) -> sitk.Image:
    from scipy.io import netcdf_file

    # Mapping the file leaves the voxels unread until their number has been checked.
    with path.open("rb") as file:
        try:
            dataset = netcdf_file(file, mmap=True)
            try:
                return _minc1_image(dataset.variables)
            except InputError as error:
                # Without its traceback, which would keep the mapping open.
                refusal = InputError(str(error))
            finally:
                dataset.close()
        except (ValueError, TypeError, LookupError, OverflowError, MemoryError):
            refusal = InputError(DAMAGED)
    raise refusal


def _minc1_image(variables: dict[str, Any]) -> sitk.Image:
    if "image" not in variables:
        raise InputError("it is a netCDF file that holds no MINC image; give a MINC volume")
    stored = variables["image"]
    lengths = dict(zip(stored.dimensions, stored.shape, strict=True))
    size = [lengths.pop(axis, 1) for axis in _AXES]
    channels = lengths.pop("vector_dimension", 1)
    check_size([*size, *lengths.values()], channels)
    grid = _minc1_grid(size, variables)
    spatial = [stored.dimensions.index(axis) for axis in reversed(_AXES)]
    values = np.moveaxis(_real_values(stored, variables), spatial, range(3))
    return grid.image(values.reshape(grid.shape if channels == 1 else (*grid.shape, channels)))


def _minc1_grid(size: list[int], variables: dict[str, Any]) -> Grid:
    """Each axis has a direction, and a start and a step measured along it."""
    axes = [variables.get(name) for name in _AXES]
    if any(getattr(axis, "spacing", b"").startswith(b"irregular") for axis in axes):
        raise InputError("its slices are unevenly spaced; resample it to a regular grid")
    cosines = np.transpose([getattr(axis, "direction_cosines", np.eye(3)[n]) for n, axis in enumerate(axes)])
    cosines = cosines / np.linalg.norm(cosines, axis=0)
    steps = np.array([getattr(axis, "step", 1.0) for axis in axes])
    starts = np.array([getattr(axis, "start", 0.0) for axis in axes])
    return grid_from_ras(size, cosines * steps, cosines @ starts)


def _real_values(stored: Any, variables: dict[str, Any]) -> np.ndarray:
    """Stored integers map from their valid range to a real range that may differ from slice to slice."""
    dtype = stored.data.dtype.newbyteorder("=")
    if dtype.kind == "f":
        return stored.data.astype(dtype)
    unsigned = getattr(stored, "signtype", b"unsigned" if dtype.itemsize == 1 else b"signed").startswith(b"unsigned")
    values = stored.data.astype(f"u{dtype.itemsize}" if unsigned else dtype)
    if "image-min" not in variables or "image-max" not in variables:
        return values
    limits = np.iinfo(values.dtype)
    stated_range = getattr(stored, "valid_min", limits.min), getattr(stored, "valid_max", limits.max)
    valid_min, valid_max = sorted(map(float, getattr(stored, "valid_range", stated_range)))
    real_min, real_max = (
        np.expand_dims(bound.data.astype(float), tuple(range(bound.data.ndim, values.ndim)))
        for bound in (variables["image-min"], variables["image-max"])
    )
    if np.all(real_min == valid_min) and np.all(real_max == valid_max):
        return values
    slope = (real_max - real_min) / ((valid_max - valid_min) or 1)
    return (values.astype(np.float32) - valid_min) * slope.astype(np.float32) + real_min.astype(np.float32)

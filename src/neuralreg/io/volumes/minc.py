"""MINC 1 (netCDF) and MINC 2 (HDF5) files. Both come out with index axes in x, y, z order, placed in LPS.

nibabel rounds their values differently, and a saved result recognises its images by their exact values.
"""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.volumes.itk_reader import read_volume
from neuralreg.io.volumes.ras import grid_from_ras
from neuralreg.io.volumes.units import mm_per_unit
from neuralreg.io.volumes.voxel_limits import check_size

_AXES = ("xspace", "yspace", "zspace")


def read_minc(path: Path) -> sitk.Image:
    with path.open("rb") as file:
        start = file.read(4)
    if start.startswith(b"\x1f\x8b"):
        raise InputError("it is packed with gzip; unpack it first")
    if start == b"CDF\5":
        raise InputError("it is 64-bit netCDF, which is not read; convert it with `mincconvert -2`")
    if start.startswith(b"CDF"):
        return _read_minc1(path)
    if start == b"\x89HDF":
        return _read_minc2(path)
    raise InputError(f"it is neither MINC 1 nor MINC 2, or {DAMAGED}")


def _read_minc2(path: Path) -> sitk.Image:
    """Take the voxels from ITK but the axes from the file, since only some ITK builds turn RAS into LPS."""
    import h5py  # Slicer does not have it

    try:
        with path.open("rb") as stream, h5py.File(stream) as file:
            stated = file["minc-2.0/dimensions"]
            axes = [SimpleNamespace(**stated[name].attrs) if name in stated else None for name in _AXES]
    except (OSError, KeyError) as error:
        raise InputError(DAMAGED) from error
    image = read_volume(path, "MINCImageIO")
    for axis, length in zip(axes, image.GetSize(), strict=False):
        if axis and (step := float(getattr(axis, "step", 1.0))) < 0:  # ITK reverses such an axis
            axis.start, axis.step = float(getattr(axis, "start", 0.0)) + (length - 1) * step, -step
    # `read_volume` has made sure that any further axis has length 1.
    voxels = sitk.GetArrayViewFromImage(image)[(0,) * (image.GetDimension() - 3)]
    return _grid(list(image.GetSize()[:3]), axes).image(voxels)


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
    grid = _grid(size, [variables.get(name) for name in _AXES])
    spatial = [stored.dimensions.index(axis) for axis in reversed(_AXES)]
    values = np.moveaxis(_real_values(stored, variables), spatial, range(3))
    return grid.image(values.reshape(grid.shape if channels == 1 else (*grid.shape, channels)))


def _grid(size: list[int], axes: list[Any]) -> Grid:
    """Build the grid from MINC's axes, each of which has a direction, and a start and a step along it."""
    if any(_text(axis, "spacing").startswith("irregular") for axis in axes):
        raise InputError("its slices are unevenly spaced; resample it to a regular grid")
    cosines = np.transpose([getattr(axis, "direction_cosines", np.eye(3)[n]) for n, axis in enumerate(axes)])
    cosines = cosines / np.linalg.norm(cosines, axis=0)
    steps = np.array([float(getattr(axis, "step", 1.0)) for axis in axes])  # some writers store them as text
    starts = np.array([float(getattr(axis, "start", 0.0)) for axis in axes])
    unit_mm = mm_per_unit(_text(axis, "units") for axis in axes)
    return grid_from_ras(size, cosines * steps * unit_mm, cosines @ starts * unit_mm)


def _text(axis: Any, name: str) -> str:
    value = getattr(axis, name, "")
    return value.decode(errors="replace") if isinstance(value, bytes) else value if isinstance(value, str) else ""


def _real_values(stored: Any, variables: dict[str, Any]) -> np.ndarray:
    """Rescale stored integers from their valid range to the real range, which may differ from slice to slice."""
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

"""ITK transform files."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.refusals import naming_input

TransformSource: TypeAlias = sitk.Transform | str | os.PathLike[str]
_FIELD_SUFFIXES = (".nrrd", ".nii", ".nii.gz", ".mha", ".mhd")
_HEADER_BYTES = 2**17
_HDF5_IN_USE = threading.Lock()
"""ITK builds that library without thread safety."""


def load_transform(source: TransformSource, role: str) -> sitk.Transform:
    """A 3D transform from an ITK or Slicer transform file, or from a displacement field stored as an image."""
    with naming_input(role, source):
        transform = source if isinstance(source, sitk.Transform) else _read(Path(source))
        if transform.GetDimension() != 3:
            raise InputError(f"it has {transform.GetDimension()} dimensions; give a 3D transform")
        if not np.isfinite(transform.TransformPoint((0.0, 0.0, 0.0))).all():
            raise InputError("it holds values that are not numbers; save it again")
        return transform


def parts_of(transform: sitk.Transform) -> Iterator[sitk.Transform]:
    composite = sitk.CompositeTransform(transform)
    composite.FlattenTransform()
    return (composite.GetNthTransform(number) for number in range(composite.GetNumberOfTransforms()))


def write_transform(transform: sitk.Transform, path: Path) -> None:
    # HDF5 meets a full disk with pages of diagnostics and a crash at exit, so the room is tried first.
    path.write_bytes(bytes(_HEADER_BYTES + 8 * sum(part.GetNumberOfParameters() for part in parts_of(transform))))
    path.unlink()
    try:
        with _HDF5_IN_USE:
            sitk.WriteTransform(transform, path)
    except RuntimeError as error:
        raise OSError(f"could not write {path.name}; check that the disk has room") from error


def _read(path: Path) -> sitk.Transform:
    path.stat()  # a missing file gets its own message
    try:
        if path.name.lower().endswith(_FIELD_SUFFIXES):
            field = sitk.ReadImage(path)
            return sitk.DisplacementFieldTransform(sitk.Cast(field, sitk.sitkVectorFloat64))
        return sitk.ReadTransform(path)
    except RuntimeError:
        raise InputError("ITK cannot read it as a transform; give a .h5, .tfm or displacement field file") from None

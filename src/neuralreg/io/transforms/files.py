"""Transforms from and to files."""

import os
import re
import threading
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.transforms import parts_of
from neuralreg.io.refusals import naming_input
from neuralreg.io.text import read_text
from neuralreg.io.transforms.displacement_field import FIELD_SUFFIXES, read_field
from neuralreg.io.transforms.mni_xfm import parse_xfm

TransformSource: TypeAlias = sitk.Transform | str | os.PathLike[str]
_HEADER_BYTES = 2**19
_HDF5_IN_USE = threading.Lock()
"""Only one thread may use HDF5 at a time, because ITK builds it without thread safety."""


def load_transform(source: TransformSource, role: str) -> sitk.Transform:
    """Read a SimpleITK transform, an ITK file, an MNI `.xfm` or a field into LPS mm. `role` starts each error."""
    with naming_input(role, source):
        if not isinstance(source, sitk.Transform | str | os.PathLike):
            raise InputError(f"a {type(source).__name__} does not say its space; give a SimpleITK transform or a path")
        transform = source if isinstance(source, sitk.Transform) else _read(Path(source))
        if transform.GetDimension() != 3:
            raise InputError(f"it has {transform.GetDimension()} dimensions; give a 3D transform")
        if not np.isfinite(transform.TransformPoint((0.0, 0.0, 0.0))).all():
            raise InputError("it holds values that are not numbers; save it again")
        return transform


def write_transform(transform: sitk.Transform, path: Path) -> None:
    """Write in the format that the suffix names, or raise `OSError`."""
    try:
        # HDF5 meets a full disk with pages of diagnostics and a crash at exit, so the room is tried first.
        path.write_bytes(bytes(_HEADER_BYTES + 8 * sum(part.GetNumberOfParameters() for part in parts_of(transform))))
        path.unlink()
        with _HDF5_IN_USE:
            sitk.WriteTransform(transform, path)
    except (OSError, RuntimeError) as error:
        raise OSError(f"could not write {path.name}; check that the disk has room") from error


def _read(path: Path) -> sitk.Transform:
    path.stat()  # a missing file gets its own message
    if path.name.lower().endswith(FIELD_SUFFIXES):
        return read_field(path)
    if path.suffix.lower() == ".xfm":
        return parse_xfm(read_text(path))
    if path.suffix.lower() in (".tfm", ".txt"):
        kinds = re.findall(rb"^\s*Transform\s*:\s*(\w+)", path.read_bytes(), re.MULTILINE)
        if len(kinds) > 1 and not kinds[0].startswith(b"Composite"):  # SimpleITK would keep only the first
            raise InputError(f"it lists {len(kinds)} separate transforms; save them as one composite transform")
    try:
        with _HDF5_IN_USE:
            return sitk.ReadTransform(path)
    except RuntimeError:
        raise InputError("ITK cannot read it as a transform; give a .h5, .tfm or displacement field file") from None

"""Transforms from and to files."""

import os
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import parts_of
from neuralreg.io.images import is_dicom_source
from neuralreg.io.refusals import naming_input
from neuralreg.io.text import read_text
from neuralreg.io.transforms.dicom_registration import read_registration
from neuralreg.io.transforms.displacement_field import FIELD_SUFFIXES, read_field
from neuralreg.io.transforms.mni_xfm import parse_xfm
from neuralreg.io.transforms.splines import read_splines

type TransformSource = sitk.Transform | str | os.PathLike[str]
_HEADER_BYTES = 2**19
_HDF5_IN_USE = threading.Lock()
"""Only one thread may use HDF5 at a time, because ITK builds it without thread safety."""


def load_transform(
    source: TransformSource,
    role: str,
    between: Sequence[sitk.Image] = (),
    note: Callable[[str], None] = warnings.warn,
) -> sitk.Transform:
    """Read a transform from fixed to moving points, in LPS mm.

    Args:
        source: A SimpleITK transform, an ITK file, an MNI `.xfm`, a displacement field or a DICOM registration.
        role: What it is, such as "initial transform". It starts each `InputError`.
        between: The fixed and the moving image. They show which way a DICOM registration runs, and where a
            thin-plate spline is needed.
        note: Gets a sentence if something had to be assumed.
    """
    with naming_input(role, source):
        if not isinstance(source, sitk.Transform | str | os.PathLike):
            raise InputError(f"a {type(source).__name__} does not say its space; give a SimpleITK transform or a path")
        transform = source if isinstance(source, sitk.Transform) else _read(Path(source), between, note)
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


def _read(path: Path, between: Sequence[sitk.Image], note: Callable[[str], None]) -> sitk.Transform:
    path.stat()  # a missing file gets its own message
    if path.name.lower().endswith(FIELD_SUFFIXES):
        return read_field(path)
    if path.suffix.lower() == ".xfm":
        return parse_xfm(read_text(path))
    if path.suffix.lower() != ".mat" and is_dicom_source(path):
        return read_registration(path, between, note)
    text = path.read_bytes() if path.suffix.lower() in (".tfm", ".txt") else b""
    kinds = re.findall(rb"^\s*Transform\s*:\s*(\w+)", text, re.MULTILINE)
    if len(kinds) < 2 or kinds[0].startswith(b"Composite"):  # of any other list, SimpleITK would keep only the first
        with suppress(RuntimeError), _HDF5_IN_USE:
            return sitk.ReadTransform(path)
    return read_splines(path, Grid.of(between[0]).corners_mm() if between else None)

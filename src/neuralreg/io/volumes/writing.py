"""Writing an image file, whole or not at all."""

import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.atomic import atomic_write
from neuralreg.io.refusals import naming_input
from neuralreg.io.volumes.nifti import is_sheared

# Only formats of one file, since two files cannot be replaced in one step.
WRITABLE_SUFFIXES = (".nrrd", ".nii", ".nii.gz", ".mha")


def check_image_path(path: str | os.PathLike[str]) -> str:
    """The suffix under which `write_image` would write `path`. Call it before long work, to refuse a bad name."""
    with naming_input("output image", path):
        for suffix in WRITABLE_SUFFIXES:
            if Path(path).name.lower().endswith(suffix):
                return suffix
        raise InputError(f"its format is unknown; end the name with one of {', '.join(WRITABLE_SUFFIXES)}")


def write_image(image: sitk.Image, path: str | os.PathLike[str], *, compress: bool = False) -> None:
    """Write an image in the format that its suffix names. NIfTI ignores `compress` and follows its suffix.

    Raises `InputError` for a format that cannot hold the image, and `OSError` when the disk will not take it.
    """
    suffix = check_image_path(path)
    is_nifti = suffix.startswith(".nii")
    if is_nifti and is_sheared(np.reshape(image.GetDirection(), (image.GetDimension(), -1))[:3, :3]):
        raise InputError(f"output image {path}: NIfTI would misplace this sheared grid; end the name with .nrrd")
    with atomic_write(path) as scratch:
        # ITK knows its suffixes only in lower case.
        written = scratch.with_name(f"image{suffix}")
        try:
            sitk.WriteImage(image, str(written), compress, 1 if compress else -1)
            whole = _has_room_to_grow(written)
        except RuntimeError:
            whole = False
        if not whole:
            raise OSError(f"{path} could not be written; check the free space and the folder's permissions")
        written.replace(scratch)


def _has_room_to_grow(path: Path) -> bool:
    """Test for a full disk by appending one byte, because ITK's NRRD and NIfTI writers can miss it."""
    length = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(b"\0")
    except OSError:
        return False
    os.truncate(path, length)
    return True

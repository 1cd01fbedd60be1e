"""MNI transform files, `.xfm`. ITK takes their RAS for LPS, and SimpleITK keeps only one of their parts."""

import re

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import RAS_TO_LPS
from neuralreg.geometry.transforms import affine_transform
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.text import quoted

_LINEAR_PART = re.compile(r"Linear\s*;\s*(?:Invert_Flag\s*=\s*(True|False)\s*;\s*)?Linear_Transform\s*=([^;]*);\s*")


def parse_xfm(text: str) -> sitk.Transform:
    """The linear parts in a file's `text`, applied from first to last, as one transform in LPS mm."""
    title, *parts = re.split(r"Transform_Type\s*=\s*", re.sub(r"[%#].*", "", text))
    if title.strip() != "MNI Transform File" or not parts:
        raise InputError("it is not an MNI transform file; give a .h5, .tfm or displacement field file")
    matrix = np.eye(4)
    for part in parts:
        if (kind := part.partition(";")[0].strip()) != "Linear":
            raise InputError(f"it has a part of type {quoted(kind)}; give a linear .xfm, or an ITK displacement field")
        if not (found := _LINEAR_PART.fullmatch(part)):
            raise InputError(DAMAGED)
        try:
            step = np.vstack([np.array(found[2].split(), float).reshape(3, 4), [0, 0, 0, 1]])
            matrix = (np.linalg.inv(step) if found[1] == "True" else step) @ matrix
        except ValueError:
            raise InputError(f"its matrix {quoted(found[2].strip())} is invalid; give 3 rows of 4 numbers") from None
    flip = np.diag([*RAS_TO_LPS, 1])
    return affine_transform(flip @ matrix @ flip)

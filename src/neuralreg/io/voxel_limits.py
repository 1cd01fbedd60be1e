"""What can be refused from an image's header, before any voxel is read."""

import math
from collections.abc import Sequence

from neuralreg.errors import InputError

MAX_VALUES = 2**30
"""Voxels times channels: twice a 512 × 512 × 2000 CT."""


def check_size(size: Sequence[int], channels: int = 1) -> None:
    """Accept one 3D volume within the limit. Further axes must have length 1."""
    described = " × ".join(map(str, size))
    if len(size) < 3 or min(size[:3]) < 2:
        raise InputError(f"it is a single slice ({described} voxels); give a 3D volume")
    if math.prod(size[3:]) != 1:
        raise InputError(f"it holds {math.prod(size[3:])} volumes ({described} voxels); save the one you need alone")
    if math.prod(size) * channels > MAX_VALUES:
        each = f" of {channels} channels" if channels > 1 else ""
        raise InputError(f"{described} voxels{each} pass the limit of {MAX_VALUES:,} values; crop or downsample it")

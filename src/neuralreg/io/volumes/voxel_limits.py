"""What can be refused from an image's header, before any voxel is read."""

import math
from collections.abc import Sequence

from neuralreg.errors import InputError

MAX_VALUES = 2**30
"""The most voxels times channels in one volume: twice a 512 × 512 × 2000 CT."""
MAX_FRAMES = 1000
MAX_SERIES_VALUES = 2**32
"""The most values in a file that is read a frame at a time: a hundred frames of 512 × 512 × 160."""

SERIES_HINT = "or, if these are frames, give it alone to `neuralreg series`"


def check_size(size: Sequence[int], channels: int = 1) -> None:
    """Refuse anything but one 3D volume within the limit."""
    described = " × ".join(map(str, size))
    if len(size) < 3 or min(size[:3]) < 2:
        raise InputError(f"it is a single slice ({described} voxels); give a 3D volume")
    if math.prod(size[3:]) != 1:
        volumes = f"{math.prod(size[3:])} volumes ({described} voxels)"
        raise InputError(f"it holds {volumes}; save the one you need as a file of its own, {SERIES_HINT}")
    if math.prod(size) * channels > MAX_VALUES:
        each = f" of {channels} channels" if channels > 1 else ""
        raise InputError(f"{described} voxels{each} pass the limit of {MAX_VALUES:,} values; crop or downsample it")


def check_frame_count(count: int) -> None:
    if not 2 <= count <= MAX_FRAMES:
        remedy = "as one 4D file, one DICOM folder or a list of 3D images"
        raise InputError(f"it holds {count:,} volume{'s' * (count != 1)}; give 2 to {MAX_FRAMES:,} frames, {remedy}")


def count_frames(size: Sequence[int], channels: int, max_values: int = MAX_VALUES) -> int:
    """Count the 3D volumes in an image, which must lie along one further axis and hold `max_values` at most."""
    check_size(size[:3], channels)
    described, count = " × ".join(map(str, size)), math.prod(size[3:])
    if count != max(size[3:], default=1):
        raise InputError(f"it is unclear which axis of its {described} voxels is time; save it with four axes")
    check_frame_count(count)
    if math.prod(size) * channels > max_values:
        raise InputError(f"{described} voxels pass the limit of {max_values:,} values; give one file for each frame")
    return count

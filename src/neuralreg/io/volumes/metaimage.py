"""MetaImage files."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.volumes.itk_reader import read_header, read_voxels
from neuralreg.io.volumes.units import in_mm, mm_per_unit
from neuralreg.io.volumes.voxel_limits import check_size

_MAX_HEADER_BYTES = 2**24


def read_metaimage(path: Path, check: Callable[[Sequence[int], int], object] = check_size) -> sitk.Image:
    """The image at `path`, in LPS mm. `check` is shown its size and number of channels before any voxel is read."""
    fields = _header_text(path)
    header = read_header(path, "MetaImageIO")
    check(header.GetSize(), header.GetNumberOfComponents())
    # ITK would notice a cut file too, but only after printing lines of its own.
    is_local = re.search(rb"ElementDataFile\s*[=:]\s*(?i:local)\s", fields)
    if is_local and path.stat().st_size < len(fields) + _data_bytes(fields, header):
        raise InputError(DAMAGED)
    return in_mm(read_voxels(header), metaimage_unit_mm(path))


def metaimage_unit_mm(path: Path) -> float:
    """The length in mm of the unit in which the file at `path` is placed. ITK ignores it."""
    return mm_per_unit(re.findall(r"DistanceUnits[ \t]*=(.*)", _header_text(path).decode(errors="replace")))


def _header_text(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(_MAX_HEADER_BYTES)
    if not (last_field := re.search(rb"ElementDataFile\s*[=:]\s*\S.*\n?", start)):
        raise InputError(DAMAGED)
    return start[: last_field.end()]


def _data_bytes(fields: bytes, header: sitk.ImageFileReader) -> int:
    """The length that the header promises, or 0 if it promises none."""
    if re.search(rb"CompressedData\s*=\s*[Tt1]|BinaryData\s*=\s*[Ff0]", fields):
        stated = re.search(rb"CompressedDataSize\s*=\s*(\d+)", fields)
        return int(stated[1]) if stated else 0
    value_bytes = sitk.Image([1, 1], header.GetPixelID()).GetSizeOfPixelComponent()
    return math.prod(header.GetSize()) * header.GetNumberOfComponents() * value_bytes

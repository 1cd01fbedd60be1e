"""MetaImage files."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.itk_reader import read_header, read_voxels
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.voxel_limits import check_size

_MAX_HEADER_BYTES = 2**24


def read_metaimage(path: Path, check: Callable[[Sequence[int], int], object] = check_size) -> sitk.Image:
    """`check` is shown the size and the number of channels before any voxel is read."""
    with path.open("rb") as file:
        start = file.read(_MAX_HEADER_BYTES)
    last_field = re.search(rb"ElementDataFile\s*=\s*(\S+).*\n", start)
    if not last_field:
        raise InputError(DAMAGED)
    header = read_header(path, "MetaImageIO")
    check(header.GetSize(), header.GetNumberOfComponents())
    # ITK would notice a cut file too, but only after printing lines of its own.
    if last_field[1].upper() == b"LOCAL":
        fields = start[: last_field.end()]
        if path.stat().st_size < len(fields) + _data_bytes(fields, header):
            raise InputError(DAMAGED)
    return read_voxels(header)


def _data_bytes(fields: bytes, header: sitk.ImageFileReader) -> int:
    """The length that the header promises, or 0 if it promises none."""
    if re.search(rb"CompressedData\s*=\s*[Tt1]|BinaryData\s*=\s*[Ff0]", fields):
        stated = re.search(rb"CompressedDataSize\s*=\s*(\d+)", fields)
        return int(stated[1]) if stated else 0
    value_bytes = sitk.Image([1, 1], header.GetPixelID()).GetSizeOfPixelComponent()
    return math.prod(header.GetSize()) * header.GetNumberOfComponents() * value_bytes

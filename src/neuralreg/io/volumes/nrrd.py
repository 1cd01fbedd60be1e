"""NRRD files. ITK reads the voxels, but ignores some of the fields that place them."""

import re
from pathlib import Path

import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.volumes.itk_reader import read_header, read_volume
from neuralreg.io.volumes.units import in_mm, mm_per_unit


def read_nrrd(path: Path) -> sitk.Image:
    return in_mm(read_volume(path, "NrrdImageIO"), nrrd_unit_mm(path))


def nrrd_unit_mm(path: Path) -> float:
    """The length in mm of the unit in which the file at `path` is placed."""
    header, (fields, _) = read_header(path, "NrrdImageIO"), read_fields(path)
    space = fields.get("space", "").lower()
    if space in ("rast", "last", "right-anterior-superior-time", "left-anterior-superior-time"):
        raise InputError(f"ITK would mirror its space, {space}; save it in left-posterior-superior space")
    of_space = re.findall(r'"([^"]*)"', fields.get("space units", fields.get("spaceunits", "")))[:3]
    of_axes = [header.GetMetaData(key) for axis in range(3) if header.HasMetaDataKey(key := f"NRRD_units[{axis}]")]
    return mm_per_unit(of_space or of_axes)


def read_fields(path: Path) -> tuple[dict[str, str], int]:
    """The fields and "key:=" pairs at `path`, and the header's length in bytes. ITK must have accepted the file."""
    fields, length = {}, 0
    # Latin-1 has one character for each byte, and a line may end as ITK allows: with LF, CR LF or CR.
    with path.open(encoding="latin-1", newline="") as file:
        for stored in file:
            length += len(stored)
            if not (line := stored.encode("latin-1").decode(errors="replace").rstrip("\r\n")):
                break
            if field := re.fullmatch(r"([^#:][^:]*(?::=|: ))(.*)", line):
                fields[field[1].lower().removesuffix(": ")] = field[2].strip()
    return fields, length

"""NRRD files. ITK reads the voxels, but ignores some of the fields that place them."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.volumes.itk_reader import read_header, read_volume
from neuralreg.io.volumes.units import in_mm, mm_per_unit
from neuralreg.io.volumes.voxel_limits import check_size

_MAX_HEADER_BYTES = 2**24


def read_nrrd(path: Path) -> sitk.Image:
    with header_for_itk(path) as (readable, time_axis):
        if time_axis is not None:
            header = read_header(readable, "NrrdImageIO")
            check_size((*header.GetSize(), header.GetNumberOfComponents()))
        return in_mm(read_volume(readable, "NrrdImageIO"), nrrd_unit_mm(readable))


@contextmanager
def header_for_itk(path: Path) -> Iterator[tuple[Path, int | None]]:
    """Yield a header through which ITK reads the file at `path` rightly, and the file's time axis if it has one.

    ITK takes a time axis for one of space, and then fails or mixes the axes up. It reads a list axis as channels, so
    a temporary header calls it that, and points at the voxels where they are.
    """
    fields, length = read_fields(path)
    if fields.get("encoding", "").lower() in ("bzip2", "bz2"):
        raise InputError("its bzip2 compression is not read; save it raw or with gzip, as `unu save -e gzip` does")
    if (axis := _time_axis(fields)) is None:
        yield path, None
        return
    fields = {key.replace(" ", ""): value for key, value in fields.items() if not key.endswith(":=")}
    fields["kinds"] = " ".join("list" if each == axis else "domain" for each in range(4))
    if "datafile" not in fields:
        with path.open("rb") as file:
            own = fields.get("lineskip", "0")
            fields["lineskip"] = str(len(file.read(length).splitlines()) + int(own)) if own.isdecimal() else own
    fields["datafile"] = str((path.parent / fields.pop("datafile", path.name)).absolute())
    with tempfile.TemporaryDirectory() as folder:
        header = Path(folder, "header.nhdr")
        header.write_text("NRRD0005\n" + "".join(f"{key}: {value}\n" for key, value in fields.items()), "utf-8")
        yield header, axis


def _time_axis(fields: dict[str, str]) -> int | None:
    """The axis of four that is neither space nor a list, vector or colour, unless ITK reads it rightly as it is."""
    kinds = fields.get("kinds", "none none none none").lower().split()
    directions = re.findall(r"none|\([^)]*\)", fields.get("space directions", fields.get("spacedirections", "")))
    if (
        fields.get("dimension") != "4"
        or len(kinds) != 4
        or not set(kinds) <= {"domain", "space", "time", "none", "???"}
    ):
        return None
    if directions.count("none") == 1:
        return directions.index("none")
    return kinds.index("time") if "time" in kinds[:3] and not directions else None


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
    """The fields and "key:=" pairs at `path`, and the header's length in bytes."""
    fields, length = {}, 0
    # Latin-1 has one character for each byte, and a line may end as ITK allows: with LF, CR LF or CR.
    with path.open(encoding="latin-1", newline="") as file:
        while stored := file.readline(_MAX_HEADER_BYTES - length):
            length += len(stored)
            if not (line := stored.encode("latin-1").decode(errors="replace").rstrip("\r\n")):
                break
            if field := re.fullmatch(r"([^#:][^:]*(?::=|: ))(.*)", line):
                fields[field[1].lower().removesuffix(": ")] = field[2].strip()
    return fields, length

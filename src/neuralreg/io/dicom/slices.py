"""The headers of the DICOM images in a folder."""

import filecmp
import itertools
import math
import re
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.volumes.itk_reader import read_header

MAX_FILES = 50_000

_TAGS = {
    "image type": "0008|0008",
    "sop class": "0008|0016",
    "acquisition date": "0008|0022",
    "acquisition time": "0008|0032",
    "modality": "0008|0060",
    "description": "0008|103e",
    "patient name": "0010|0010",
    "patient id": "0010|0020",
    "scan options": "0018|0022",
    "thickness": "0018|0050",
    "echo": "0018|0086",
    "trigger time": "0018|1060",
    "b value": "0018|9087",
    "study uid": "0020|000d",
    "series uid": "0020|000e",
    "series number": "0020|0011",
    "acquisition number": "0020|0012",
    "position": "0020|0032",
    "orientation": "0020|0037",
    "frame of reference": "0020|0052",
    "temporal position": "0020|0100",
    "comments": "0020|4000",
    "cardiac phase": "0020|9241",
    "respiratory phase": "0020|9245",
    "pixel spacing": "0028|0030",
    "rescale intercept": "0028|1052",
    "rescale slope": "0028|1053",
    "frame offsets": "3004|000c",
    "dose scaling": "3004|000e",
}
_START_BYTES = 256  # enough to reach the SOP class in the file meta information

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True)
class Slice:
    path: Path
    size: tuple[int, ...]
    channels: int
    tags: dict[str, str]

    def number(self, name: str) -> float | None:
        try:
            value = float(self.tags[name])
        except ValueError:
            return None
        return value if math.isfinite(value) else None

    def numbers(self, name: str, count: int) -> np.ndarray:
        try:
            values = np.array(self.tags[name].split("\\"), float).reshape(count)
            return np.asarray_chkfinite(values)
        except ValueError:
            raise InputError(f"{self.path.name} states no {name}; export the series again from the scanner") from None

    @property
    def is_localiser(self) -> bool:
        return "LOCALIZER" in self.tags["image type"]

    @property
    def position_mm(self) -> np.ndarray:
        return self.numbers("position", 3)

    @property
    def pixel_steps_mm(self) -> np.ndarray:
        """From one pixel to the next along a row and along a column, (2, 3). DICOM lists the row spacing first."""
        return self.numbers("orientation", 6).reshape(2, 3) * self.numbers("pixel spacing", 2)[::-1, None]


def is_dicom(path: Path) -> bool:
    return _file_start(path)[128:132] == b"DICM"


def stated_uids(path: Path) -> list[str]:
    """The UIDs at the start of the file at `path`. They include its SOP class even if the rest cannot be read."""
    return re.findall(r"[0-9.]+", _file_start(path).decode("latin-1"))


def is_damaged_neighbour(path: Path, sound: Slice) -> bool:
    """Whether an unreadable file was a slice like the intact one, `sound`, and not a report or no DICOM at all."""
    if path.parent != sound.path.parent:
        return False
    if path.stat().st_size < _START_BYTES:
        return is_dicom(path) or path.suffix == sound.path.suffix != ""
    return sound.tags["sop class"] in stated_uids(path)


def scan_folder(folder: Path) -> tuple[list[Slice], list[Path]]:
    """The images in and below the folder, and the files that are no readable DICOM image."""
    paths = list(itertools.islice(folder.rglob("*"), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise InputError(f"the folder holds more than {MAX_FILES:,} files, which is the limit; give one series' folder")
    slices, others = [], []
    for path in sorted(path for path in paths if path.is_file() and not path.name.startswith(".")):
        header = _image_header(path)
        if header is None:
            others.append(path)
        else:
            tags = {name: _tag_text(header, key) for name, key in _TAGS.items()}
            slices.append(Slice(path, header.GetSize(), header.GetNumberOfComponents(), tags))
    return slices, others


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups: dict[_Key, list[_Item]] = {}
    for each in items:
        groups.setdefault(key(each), []).append(each)
    return groups


def by_tag(slices: Iterable[Slice], name: str) -> dict[str, list[Slice]]:
    return grouped(slices, lambda each: each.tags[name])


def by_series(slices: Iterable[Slice]) -> list[list[Slice]]:
    """Group the slices by series, and drop exact copies of a slice."""
    return [_without_copies(members) for members in by_tag(slices, "series uid").values()]


def series_names(slices: list[Slice]) -> list[str]:
    """The names by which the user may pick the series of these `slices`, the handiest first."""
    return [name for key in ("series number", "description", "series uid") if (name := slices[0].tags[key])]


def series_summary(slices: list[Slice], detail: str = "") -> str:
    """The modality, description, any further `detail` and the number of `slices`, for a message."""
    tags = slices[0].tags
    count = f"{len(slices)} slice{'s' * (len(slices) > 1)}"
    return ", ".join(filter(None, [tags["modality"], tags["description"], detail, count]))


def _without_copies(slices: list[Slice]) -> list[Slice]:
    kept: list[Slice] = []
    for first, *others in grouped(slices, lambda each: tuple(each.tags.values())).values():
        kept += [first, *(other for other in others if not filecmp.cmp(first.path, other.path, shallow=False))]
    return kept


def _file_start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def _image_header(path: Path) -> sitk.ImageFileReader | None:
    # Old files lack the DICM mark, and then only GDCM can tell.
    if is_dicom(path) or sitk.ImageFileReader.GetImageIOFromFileName(str(path)) == "GDCMImageIO":
        with suppress(InputError):
            return read_header(path, "GDCMImageIO")
    return None


def _tag_text(header: sitk.ImageFileReader, key: str) -> str:
    text = header.GetMetaData(key).strip(" \0") if header.HasMetaDataKey(key) else ""
    return text if text.isprintable() else "".join(each if each.isprintable() else "?" for each in text)

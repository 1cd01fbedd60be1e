"""A folder of DICOM slices.

ITK's series reader spreads whatever slices it finds evenly and at right angles. Here each slice must end up where
its own header puts it, or the series is refused.
"""

import filecmp
import itertools
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.itk_reader import read_header, read_voxels
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.voxel_limits import check_size

MAX_FILES = 50_000

_TAGS = {
    "image_type": "0008|0008",
    "sop_class": "0008|0016",
    "modality": "0008|0060",
    "description": "0008|103e",
    "series_uid": "0020|000e",
    "series_number": "0020|0011",
    "position": "0020|0032",
    "orientation": "0020|0037",
    "pixel_spacing": "0028|0030",
}
# Tags that can tell apart the volumes within one series, in order of trust.
_VOLUME_TAGS = {
    "temporal position": "0020|0100",
    "respiratory phase": "0020|9245",
    "cardiac phase": "0020|9241",
    "echo": "0018|0086",
    "trigger time": "0018|1060",
}
_START_BYTES = 256  # enough to reach the SOP class in the file meta information
_SAME_PLACE_MM = 0.01
_CONVERT = "load it in Slicer's DICOM module and save the volume that you need as NRRD"


@dataclass(frozen=True)
class _Slice:
    path: Path
    size: tuple[int, ...]
    channels: int
    tags: dict[str, str]

    def numbers(self, name: str, count: int) -> np.ndarray:
        try:
            values = np.array(self.tags[name].split("\\"), float).reshape(count)
            return np.asarray_chkfinite(values)
        except ValueError:
            what = name.replace("_", " ")
            raise InputError(f"{self.path.name} states no {what}; export the series again from the scanner") from None

    @property
    def position_mm(self) -> np.ndarray:
        return self.numbers("position", 3)

    @property
    def pixel_steps_mm(self) -> np.ndarray:
        """From one pixel to the next along a row and along a column, (2, 3). DICOM lists the row spacing first."""
        return self.numbers("orientation", 6).reshape(2, 3) * self.numbers("pixel_spacing", 2)[::-1, None]


@dataclass(frozen=True)
class _Series:
    slices: list[_Slice]
    part: str = ""
    """Set, as "/2", when this is one of several volumes in a series."""
    part_meaning: str = ""

    @property
    def names(self) -> list[str]:
        """What the user may call it, the handiest first."""
        tags = self.slices[0].tags
        return [tags[key] + self.part for key in ("series_number", "description", "series_uid") if tags[key]]

    @property
    def summary(self) -> str:
        tags = self.slices[0].tags
        count = f"{len(self.slices)} slice{'s' * (len(self.slices) > 1)}"
        return ", ".join(filter(None, [tags["modality"], tags["description"], self.part_meaning, count]))


def is_dicom(path: Path) -> bool:
    return _file_start(path)[128:132] == b"DICM"


def read_dicom_folder(folder: Path, series: str | None, series_option: str) -> sitk.Image:
    """Read the one volume in or below the folder, or the one that `series` names by number, description or UID."""
    slices, others = _scan(folder)
    if not slices:
        raise InputError("the folder holds no DICOM images; give a DICOM folder, or an image file itself")
    chosen = _choose(_group(slices), series, series_option).slices
    # A lost end slice would leave no gap to notice.
    for path in others:
        if _is_damaged_neighbour(path, chosen[0]):
            raise InputError(f"{path.name}: {DAMAGED}")
    if any(each.size[2] > 1 for each in chosen):
        raise InputError(f"the series is multi-frame DICOM, whose slice positions cannot be checked; {_CONVERT}")
    check_size((*chosen[0].size[:2], len(chosen)), chosen[0].channels)
    ordered, grid = _arrange(chosen)
    # Slice by slice, because each may have a rescaling, and so a type, of its own.
    planes = [sitk.GetArrayFromImage(read_voxels(read_header(each.path, "GDCMImageIO"))) for each in ordered]
    voxels = np.concatenate(planes)
    planes.clear()
    return grid.image(voxels)


def _file_start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def _is_damaged_neighbour(path: Path, sound: _Slice) -> bool:
    """Whether an unreadable file was a slice like this one, and not a report, a structure set or no DICOM at all."""
    if path.parent != sound.path.parent:
        return False
    start = _file_start(path)
    if len(start) < _START_BYTES:
        return is_dicom(path) or path.suffix == sound.path.suffix != ""
    return sound.tags["sop_class"].encode() in re.findall(rb"[0-9.]+", start)


def _scan(folder: Path) -> tuple[list[_Slice], list[Path]]:
    """The slices, scouts apart, and the files that are no readable DICOM image."""
    paths = list(itertools.islice(folder.rglob("*"), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise InputError(f"the folder holds more than {MAX_FILES:,} files, which is the limit; give one series' folder")
    slices, others = [], []
    for path in sorted(path for path in paths if path.is_file() and not path.name.startswith(".")):
        header = _image_header(path)
        if header is None:
            others.append(path)
            continue
        tags = {name: _tag_text(header, key) for name, key in (_TAGS | _VOLUME_TAGS).items()}
        if "LOCALIZER" not in tags["image_type"]:
            slices.append(_Slice(path, header.GetSize(), header.GetNumberOfComponents(), tags))
    return slices, others


def _image_header(path: Path) -> sitk.ImageFileReader | None:
    # Old files lack the DICM mark, and then only GDCM can tell.
    if is_dicom(path) or sitk.ImageFileReader.GetImageIOFromFileName(str(path)) == "GDCMImageIO":
        with suppress(InputError):
            return read_header(path, "GDCMImageIO")
    return None


def _tag_text(header: sitk.ImageFileReader, key: str) -> str:
    text = header.GetMetaData(key).strip(" \0") if header.HasMetaDataKey(key) else ""
    return "".join(character if character.isprintable() else "?" for character in text)


def _group(slices: list[_Slice]) -> list[_Series]:
    groups = [_Series(_without_copies(members)) for members in _by_tag(slices, "series_uid").values()]
    return [volume for group in groups for volume in _split_volumes(group)]


def _by_tag(slices: list[_Slice], name: str) -> dict[str, list[_Slice]]:
    groups: dict[str, list[_Slice]] = {}
    for each in slices:
        groups.setdefault(each.tags[name], []).append(each)
    return groups


def _without_copies(slices: list[_Slice]) -> list[_Slice]:
    kept = []
    for first, *others in _by_tag(slices, "position").values():
        kept += [first, *(other for other in others if not filecmp.cmp(first.path, other.path, shallow=False))]
    return kept


def _split_volumes(series: _Series) -> list[_Series]:
    """Split a series that visits each position several times, if some tag sorts it into whole volumes."""
    positions = sorted(_by_tag(series.slices, "position"))
    if len(positions) < len(series.slices):
        for name in _VOLUME_TAGS:
            parts = _by_tag(series.slices, name)
            if all(sorted(each.tags["position"] for each in part) == positions for part in parts.values()):
                return [_Series(part, f"/{value}", f"{name} {value}") for value, part in parts.items()]
    return [series]


def _choose(found: list[_Series], wanted: str | None, option: str) -> _Series:
    if wanted is None:
        # Screenshots and dose reports come as series of their own.
        volumes = [each for each in found if len(each.slices) > 1 and each.slices[0].tags["position"]]
        matches = volumes + [each for each in found if each not in volumes and each.slices[0].size[2] > 1] or found
    else:
        matches = [each for each in found if wanted.strip().casefold() in map(str.casefold, each.names)]
    if len(matches) == 1:
        return matches[0]
    all_names = [name.casefold() for each in found for name in each.names]
    listing = ", ".join(
        f"{next((name for name in each.names if all_names.count(name.casefold()) == 1), '')!r} ({each.summary})"
        for each in matches or found
    )
    problem = f"the folder holds {len(matches)} series" if matches else f"no series is called {wanted!r}"
    raise InputError(f"{problem}; pick one with {option}: {listing}")


def _arrange(slices: list[_Slice]) -> tuple[list[_Slice], Grid]:
    """Order the slices and find their grid, which is sheared if the gantry was tilted."""
    first, pixel_steps = slices[0], slices[0].pixel_steps_mm
    normal = np.cross(*pixel_steps)
    if not normal.any():
        raise InputError(f"{first.path.name} states no valid orientation and pixel spacing; export the series again")
    for each in slices:
        same_size = (each.size, each.channels) == (first.size, first.channels)
        if not (same_size and np.abs(each.pixel_steps_mm - pixel_steps).max() * max(first.size) < 0.1):
            raise InputError(f"{first.path.name} and {each.path.name} differ in size or orientation; {_CONVERT}")
    normal /= np.linalg.norm(normal)
    ordered = sorted(slices, key=lambda each: float(each.position_mm @ normal))
    positions = np.array([each.position_mm for each in ordered])
    gaps = np.diff(positions @ normal)
    if gaps.min() < _SAME_PLACE_MM:
        pair = " and ".join(each.path.name for each in ordered[gaps.argmin() :][:2])
        raise InputError(f"{pair} lie at one position, so the series mixes phases or scans; give each its own folder")

    slice_step = (positions[-1] - positions[0]) / (len(ordered) - 1)
    misplacement = np.linalg.norm(positions - positions[0] - np.outer(range(len(ordered)), slice_step), axis=1)
    # Scanners round positions to as little as 0.1 mm.
    if misplacement.max() > min(0.11, 0.2 * gaps.mean()):
        pair = " and ".join(each.path.name for each in ordered[gaps.argmax() :][:2])
        if np.ptp(gaps) < _SAME_PLACE_MM:
            raise InputError("the slices are shifted sideways against each other; resample them to a regular grid")
        raise InputError(
            f"a slice is missing or the spacing is uneven: {pair} lie {gaps.max():.4g} mm apart, others "
            f"{gaps.min():.4g} mm; copy the whole series, or resample it to an even spacing"
        )
    # A step that leans only by the rounding of the positions is no tilt.
    upright_step = normal * gaps.mean()
    if np.linalg.norm(slice_step - upright_step) * len(gaps) < 0.15:
        slice_step = upright_step
    steps = np.column_stack([*pixel_steps, slice_step])
    spacing = np.linalg.norm(steps, axis=0)
    return ordered, Grid((*first.size[:2], len(ordered)), spacing, positions[0], steps / spacing)

"""The headers of DICOM images. Each frame of a multi-frame file is a slice like any other."""

import filecmp
import math
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from neuralreg.errors import InputError
from neuralreg.io.dicom.objects import (
    UNDEFINED_LENGTH,
    has_pixels,
    is_dicom,
    kind_of_class,
    parsing,
    read_dataset,
    stated_class,
    text_of,
)
from neuralreg.io.refusals import DAMAGED

if TYPE_CHECKING:
    from pydicom import Dataset

MAX_FRAMES_IN_FILE = 100_000

# Where several keywords give one name, the later overrules the earlier.
_NAMES = {
    "ImageType": "image type",
    "FrameType": "image type",
    "SOPClassUID": "sop class",
    "SOPInstanceUID": "instance uid",
    "AcquisitionDate": "acquisition date",
    "AcquisitionTime": "acquisition time",
    "FrameAcquisitionDateTime": "frame time",
    "ContentDate": "content date",
    "ContentTime": "content time",
    "Modality": "modality",
    "SeriesDescription": "description",
    "PatientName": "patient name",
    "PatientID": "patient id",
    "ScanOptions": "scan options",
    "SliceThickness": "thickness",
    "SpacingBetweenSlices": "slice spacing",
    "EchoTime": "echo",
    "EffectiveEchoTime": "echo",
    "EchoNumbers": "echo",
    "TriggerTime": "trigger time",
    "NominalCardiacTriggerDelayTime": "trigger time",
    "DiffusionBValue": "b value",
    "ComplexImageComponent": "component",
    "StudyInstanceUID": "study uid",
    "SeriesInstanceUID": "series uid",
    "SeriesNumber": "series number",
    "AcquisitionNumber": "acquisition number",
    "FrameAcquisitionNumber": "acquisition number",
    "InstanceNumber": "instance number",
    "StackID": "stack",
    "ImagePositionPatient": "position",
    "ImageOrientationPatient": "orientation",
    "FrameOfReferenceUID": "frame of reference",
    "TemporalPositionIdentifier": "temporal position",
    "TemporalPositionIndex": "temporal position",
    "ImageComments": "comments",
    "FrameComments": "comments",
    "NominalPercentageOfCardiacPhase": "cardiac phase",
    "NominalPercentageOfRespiratoryPhase": "respiratory phase",
    "PixelSpacing": "pixel spacing",
    "RescaleIntercept": "rescale intercept",
    "RescaleSlope": "rescale slope",
    "ReferencedSegmentNumber": "segment",
    "DoseUnits": "dose units",
    "DoseType": "dose type",
    "DoseSummationType": "dose summation",
    "DoseGridScaling": "dose scaling",
}
_COMPONENTS = "magnitude", "phase", "real", "imaginary"
_GE_COMPONENT = 0x0043102F
"""GE's private index into `_COMPONENTS`."""


@dataclass(frozen=True, eq=False)
class Slice:
    path: Path
    size: tuple[int, ...]
    """Its columns and rows."""
    channels: int
    tags: dict[str, str] = field(repr=False)
    frame: int | None = None
    """Its index in a file that places each of its frames, and otherwise None."""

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
    def is_mosaic(self) -> bool:
        return "MOSAIC" in self.tags["image type"]

    @property
    def is_dose(self) -> bool:
        return self.tags["modality"] == "RTDOSE" or kind_of_class(self.tags["sop class"]) == "dose"

    @property
    def is_segmentation(self) -> bool:
        return kind_of_class(self.tags["sop class"]) == "structures"

    @property
    def position_mm(self) -> np.ndarray:
        return self.numbers("position", 3)

    @property
    def pixel_steps_mm(self) -> np.ndarray:
        """From one pixel to the next along a row and along a column, (2, 3). DICOM lists the row spacing first."""
        return self.numbers("orientation", 6).reshape(2, 3) * self.numbers("pixel spacing", 2)[::-1, None]


def read_headers(paths: Iterable[Path]) -> tuple[list[Slice], list[Path]]:
    """The slices in the files at `paths`, and the files that are no readable DICOM image."""
    slices, others = [], []
    for path in paths:
        try:
            found = slices_in(read_dataset(path), path)
        except InputError:
            found = []
        slices += found
        if not found:
            others.append(path)
    return slices, others


def slices_in(dataset: "Dataset", path: Path) -> list[Slice]:
    """The slices of a `dataset` that was read from `path`. There are none if it has no pixels."""
    if not has_pixels(dataset):
        return []
    with parsing():
        size, channels = (int(dataset.Columns), int(dataset.Rows)), int(dataset.get("SamplesPerPixel") or 1)
        count = int(dataset.get("NumberOfFrames") or 1)
        if count > MAX_FRAMES_IN_FILE:
            raise InputError(f"it holds {count:,} frames, which passes the limit of {MAX_FRAMES_IN_FILE:,}")
        # GDCM would fill the rest with whatever is in memory.
        if channels == 1 and _stored_bytes(dataset) * 8 < math.prod(size) * count * int(dataset.BitsAllocated):
            raise InputError(DAMAGED)
        shared = dict.fromkeys(_NAMES.values(), "") | _tags(dataset) | {"frames": str(count)}
        for groups in dataset.get("SharedFunctionalGroupsSequence") or []:
            shared |= _group_tags(groups)
        if _GE_COMPONENT in dataset and str(dataset.get("Manufacturer")).startswith("GE"):
            index = np.frombuffer(dataset.get_item(_GE_COMPONENT).value or b"", np.uint8).sum()
            shared["component"] = dict(enumerate(_COMPONENTS)).get(int(index), "")
        whole = Slice(path, size, channels, shared)
        if per_frame := dataset.get("PerFrameFunctionalGroupsSequence"):
            if len(per_frame) < count:
                raise InputError(DAMAGED)
            frames = list(map(_group_tags, per_frame[:count]))
        elif whole.is_dose and count > 1:
            frames = [{"position": text_of(each)} for each in _dose_positions(whole, dataset)]
        else:
            return [Slice(path, size, channels, _completed(shared))]
        return [Slice(path, size, channels, _completed(shared | own), index) for index, own in enumerate(frames)]


def is_damaged_neighbour(path: Path, sound: Slice) -> bool:
    """Whether an unreadable file was a slice like the intact one, `sound`, and not a report or no DICOM at all."""
    if path.parent != sound.path.parent:
        return False
    if path.stat().st_size < 256:  # too short to state its class
        return is_dicom(path) or path.suffix == sound.path.suffix != ""
    if not stated_class(path) == sound.tags["sop class"] != "":
        return False
    with suppress(InputError):
        dataset = read_dataset(path)
        # A dose may hold histograms alone. An image without pixels was cut between two elements.
        return not (has_pixels(dataset) or "DVHSequence" in dataset) or not sound.is_dose
    return True


def grouped[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for each in items:
        groups.setdefault(key(each), []).append(each)
    return groups


def by_tag(slices: Iterable[Slice], name: str) -> dict[str, list[Slice]]:
    return grouped(slices, lambda each: each.tags[name])


def by_series(slices: Iterable[Slice]) -> list[list[Slice]]:
    """Group the slices by series, and drop exact copies of a file."""
    return [_without_copies(members) for members in by_tag(slices, "series uid").values()]


def series_names(slices: list[Slice]) -> list[str]:
    """The names by which the user may pick the series of these `slices`, the handiest first."""
    return [name for key in ("series number", "description", "series uid") if (name := slices[0].tags[key])]


def series_summary(slices: list[Slice], detail: str = "") -> str:
    """The modality, description, any further `detail` and the number of `slices`, for a message."""
    tags = slices[0].tags
    count = f"{len(slices)} slice{'s' * (len(slices) > 1)}"
    return ", ".join(filter(None, [tags["modality"], tags["description"], detail, count]))


def _stored_bytes(dataset: "Dataset") -> float:
    """The length of uncompressed integer pixels, without reading them. It is infinite for any others."""
    length = getattr(dataset.get_item("PixelData", keep_deferred=True), "length", UNDEFINED_LENGTH)
    return math.inf if length == UNDEFINED_LENGTH else length


def _tags(dataset: "Dataset") -> dict[str, str]:
    from pydicom.datadict import keyword_dict

    present = set(map(int, dataset.keys()))  # much quicker than asking the dataset for each
    stated = ((name, tag) for keyword, name in _NAMES.items() if (tag := keyword_dict[keyword]) in present)
    return {name: text for name, tag in stated if (text := _text(dataset, tag))}


def _text(dataset: "Dataset", tag: int) -> str:
    try:
        return text_of(dataset[tag].value)
    except (ValueError, OverflowError):  # such as a word where a number belongs, which matters only if it is needed
        return ""


def _group_tags(groups: "Dataset") -> dict[str, str]:
    """What the standard functional groups of an enhanced file state. Each is a sequence of one item."""
    elements = (groups[tag] for tag in groups.keys() if not tag.is_private)  # noqa: SIM118 (private ones stay unparsed)
    items = (each.value[0] for each in elements if each.VR == "SQ" and each.value)
    return {name: text for item in items for name, text in _tags(item).items()}


def _completed(tags: dict[str, str]) -> dict[str, str]:
    """Add what follows from the stated tags. A "place" is a position without the noise in its last digits."""
    try:
        place = str([round(float(each), 2) + 0 for each in tags["position"].split("\\")])
    except ValueError:
        place = ""
    words = {tags["component"].lower(), *tags["image type"].lower().split("\\")[2:]}
    component = next((each for each in _COMPONENTS if words & {each, each[0]}), "") if tags["modality"] == "MR" else ""
    if moment := tags["frame time"]:
        tags = tags | {"acquisition date": moment[:8], "acquisition time": moment[8:]}
    return tags | {"place": place, "component": component}


def _dose_positions(dose: Slice, dataset: "Dataset") -> list[list[float]]:
    """Where each plane of an RT Dose begins. Its offsets start at 0, or else are the planes' own z."""
    offsets = np.array(dataset.get("GridFrameOffsetVector") or [], float).ravel()
    if len(offsets) < int(dose.tags["frames"]):
        raise InputError("it states no offset for some of its planes; export the dose again")
    offsets, first = offsets[: int(dose.tags["frames"])], dose.position_mm
    normal = np.cross(*dose.numbers("orientation", 6).reshape(2, 3))
    # A patient who lies feet first has a normal that points down, but z still runs up.
    if offsets[0] and abs(offsets[0] - first[2]) < 0.01 and normal[2] < -0.9999:
        normal = -normal
    return (first + np.outer(offsets - offsets[0], normal)).tolist()


def _without_copies(slices: list[Slice]) -> list[Slice]:
    kept: list[Slice] = []
    for first, *others in grouped(slices, lambda each: (each.frame, *each.tags.values())).values():
        kept += [first, *(other for other in others if not filecmp.cmp(first.path, other.path, shallow=False))]
    return kept

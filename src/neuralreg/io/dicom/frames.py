"""The one 4D set in a DICOM export, which also holds scouts, averages, RT objects and other scans."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from neuralreg.errors import InputError
from neuralreg.io.dicom.objects import STORAGE, files_in, stated_class
from neuralreg.io.dicom.phases import Phase, description_stem, is_projection, stated_phase
from neuralreg.io.dicom.slices import (
    Slice,
    by_series,
    by_tag,
    grouped,
    is_damaged_neighbour,
    read_headers,
    series_names,
    series_summary,
)
from neuralreg.io.dicom.stacking import MOSAIC, UNPLACED, read_slices
from neuralreg.io.dicom.timing import FrameSlices, in_order_of_acquisition, split_in_time
from neuralreg.io.volumes.stored_volumes import StoredVolume

_SAME_SCAN_TAGS = ("study uid", "frame of reference", "modality", "image type", "pixel spacing", "thickness")
_LIST_THEM = "list the frames' own folders or files, in order"


class _Phased(NamedTuple):
    phase: Phase
    slices: list[Slice]


def dicom_volumes(folder: Path, series: str | None) -> tuple[list[StoredVolume], list[str]]:
    """The frames in a `folder` or a multi-frame file, in order, and what was left out. `series` picks a 4D set."""
    slices, unreadable = read_headers(files_in(folder))
    if not slices:
        raise InputError(f"the folder holds no DICOM images; give a DICOM folder or a 4D file, or {_LIST_THEM}")
    scans, left_out = _scans(slices)
    if len({(scan[0].tags["patient id"], scan[0].tags["patient name"]) for scan in scans}) > 1:
        raise InputError("the folder holds scans of more than one patient; give a folder with one patient's alone")
    volumes = [scan for scan in scans if not _repeats_positions(scan)]
    sets = []
    for scan in filter(_repeats_positions, scans):
        try:
            sets.append(split_in_time(scan))
        except InputError as error:
            left_out.append(f"{_described(scan)}: {error}")
    sets += _sets_by_phase(volumes)
    sets = sets or _sets_by_time(volumes)
    in_a_set = {frame.slices[0] for each in sets for frame in each}
    left_out += [f"{_described(each)}: {_why_alone(each)}" for each in volumes if each[0] not in in_a_set]
    if not sets:
        raise InputError(f"no 4D set was found [{'; '.join(left_out)}]; if there is one, {_LIST_THEM}")
    chosen = _choose(sets, series)
    left_out += [_described_set(each) + ": another 4D set was picked" for each in sets if each is not chosen]
    # A damaged file cannot say which phase it belongs to, but that phase is short of a slice.
    most = max(len(frame.slices) for frame in chosen)
    frames = [
        StoredVolume(
            _described(frame.slices, frame.evidence),
            frame.label,
            partial(read_slices, frame.slices, unreadable if len(frame.slices) < most else []),
        )
        for frame in chosen
    ]
    return frames, [f"Left out {each}." for each in [*left_out, *_unreadable_files(unreadable, scans)]]


def _scans(slices: list[Slice]) -> tuple[list[list[Slice]], list[str]]:
    """The series that may be or hold frames, and why the others cannot."""
    kept, left_out = [], []
    with_magnitude = {each.tags["series uid"] for each in slices if each.tags["component"] == "magnitude"}
    reasons = grouped(slices, lambda each: _why_unusable(each, each.tags["series uid"] in with_magnitude))
    for reason, images in reasons.items():
        if reason:
            left_out += [f"{_described(each)}: {reason}" for each in by_series(images)]
        else:
            kept = by_series(images)
    scans = []
    for parts in grouped(kept, _cine_stack_or_series).values():
        scan = [each for part in parts for each in part]
        if len(by_tag(scan, "place")) > 1:
            scans.append(scan)
        else:
            left_out.append(f"{_described(scan)}: it shows a single plane")
    return sorted(scans, key=lambda scan: scan[0].number("series number") or 0), left_out


def _why_unusable(image: Slice, has_magnitude: bool) -> str:
    if image.tags["modality"].startswith("RT"):
        return "it is an RT object"
    if image.is_localiser:
        return "it is a localiser"
    if is_projection(image):
        return "it is an average, MIP or MinIP"
    if image.is_segmentation:
        return "it is a segmentation"
    if image.is_mosaic:
        return MOSAIC
    if image.frame is None and image.tags["frames"] != "1":
        return UNPLACED
    if has_magnitude and image.tags["component"] not in ("", "magnitude"):
        return f"it is the {image.tags['component']} image beside a magnitude"
    return "" if image.tags["position"] else "it has no position in space"


def _cine_stack_or_series(series: list[Slice]) -> Hashable:
    """Give a key that groups the series of one cine stack, since some MR scanners write one for each plane."""
    first = series[0]
    if first.tags["modality"] == "MR" and len(by_tag(series, "place")) == 1 < len(series):
        orientation = tuple(first.numbers("orientation", 6).round(3))
        return _scan_key(first), description_stem(first), orientation
    return first.tags["series uid"]


def _scan_key(image: Slice) -> Hashable:
    return image.size, *(image.tags[name] for name in _SAME_SCAN_TAGS)


def _phase_of(volume: list[Slice]) -> Phase | None:
    """Give the phase that all slices state, or None if they disagree."""
    phases = set(map(stated_phase, volume))
    return phases.pop() if len(phases) == 1 else None


def _sets_by_phase(volumes: list[list[Slice]]) -> list[list[FrameSlices]]:
    phased = [_Phased(phase, volume) for volume in volumes if (phase := _phase_of(volume))]
    groups = grouped(phased, lambda each: (_scan_key(each.slices[0]), each.phase.side > 0)).values()
    return [
        [FrameSlices(each.slices, each.phase.label, "") for each in sorted(cycle, key=lambda each: each.phase)]
        for group in groups
        for cycle in _cycles(group)
        if len(cycle) > 1
    ]


def _cycles(group: list[_Phased]) -> Iterator[list[_Phased]]:
    """Split phases that occur twice, as after a second scan or reconstruction: by wording, then by series number."""
    if len({each.phase for each in group}) == len(group):
        yield group
        return
    for alike in grouped(group, lambda each: description_stem(each.slices[0])).values():
        repeats = list(grouped(alike, lambda each: each.phase).values())
        if len(set(map(len, repeats))) > 1:
            twice = max(repeats, key=len)
            names = " and ".join(_described(each.slices) for each in twice)
            raise InputError(f"{names} all claim phase {twice[0].phase.label}; keep one of them, or {_LIST_THEM}")
        yield from map(list, zip(*repeats, strict=True))


def _sets_by_time(volumes: list[list[Slice]]) -> list[list[FrameSlices]]:
    """Find dynamic scans with one series for each time. Three are needed: two are more likely a scan and its repeat."""
    groups = grouped(
        volumes, lambda each: (_scan_key(each[0]), each[0].tags["description"], frozenset(by_tag(each, "place")))
    )
    return [frames for group in groups.values() if len(frames := in_order_of_acquisition(group)) > 2]


def _choose(sets: list[list[FrameSlices]], wanted: str | None) -> list[FrameSlices]:
    def names(frames: list[FrameSlices]) -> set[str]:
        return {name.casefold() for frame in frames for each in frame.slices for name in series_names([each])}

    matches = sets if wanted is None else [each for each in sets if wanted.strip().casefold() in names(each)]
    if len(matches) == 1:
        return matches[0]
    all_names = Counter(name for each in sets for name in names(each))
    listing = ", ".join(
        f"{next((name for name in series_names(each[0].slices) if all_names[name.casefold()] == 1), '')!r} "
        f"for {_described_set(each)}"
        for each in matches or sets
    )
    problem = f"the folder holds {len(matches)} 4D sets" if matches else f"no 4D set has a series called {wanted!r}"
    raise InputError(f"{problem}; pick one with --series: {listing}")


def _repeats_positions(scan: list[Slice]) -> bool:
    return len(by_tag(scan, "place")) < len(scan)


def _why_alone(volume: list[Slice]) -> str:
    return "no other phase has its study, geometry and description" if _phase_of(volume) else "it states no phase"


def _described_set(frames: list[FrameSlices]) -> str:
    return f"{len(frames)} frames from {_described(frames[0].slices)} on"


def _described(slices: list[Slice], detail: str = "") -> str:
    return " ".join(filter(None, ["series", slices[0].tags["series number"], f"({series_summary(slices, detail)})"]))


def _unreadable_files(paths: list[Path], scans: list[list[Slice]]) -> list[str]:
    def kind(path: Path) -> str:
        if stated_class(path).startswith(STORAGE + "481."):
            return "it is an RT object"
        damaged = any(is_damaged_neighbour(path, scan[0]) for scan in scans)
        return "it is cut short or damaged" if damaged else "it is no DICOM image"

    return [
        f"{first.name}{f' and {len(rest)} more like it' * bool(rest)}: {reason}"
        for reason, (first, *rest) in grouped(paths, kind).items()
    ]

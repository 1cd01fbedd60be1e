"""Picking one volume from a DICOM folder, or from a multi-frame file."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.dicom.objects import class_name, files_in, is_dicom, read_dataset
from neuralreg.io.dicom.phases import stated_phase
from neuralreg.io.dicom.slices import (
    Slice,
    by_series,
    by_tag,
    grouped,
    read_headers,
    series_names,
    series_summary,
    slices_in,
)
from neuralreg.io.dicom.stacking import common_normal, read_slices, stacked
from neuralreg.io.dicom.timing import split_in_time
from neuralreg.io.notes import with_notes
from neuralreg.io.volumes.voxel_limits import SERIES_HINT

# Tags that can tell apart the volumes within one series, in order of trust.
_VOLUME_TAGS = (
    *("temporal position", "respiratory phase", "cardiac phase", "echo", "trigger time"),
    *("component", "b value", "image type", "stack"),
)
_MAGNITUDE_TAKEN = "Its series holds phase, real or imaginary images too; the magnitude was taken."


@dataclass(frozen=True)
class Volume:
    slices: list[Slice]
    part: str = ""
    """A suffix such as "/2" when this is one of several volumes in a series."""
    part_meaning: str = ""
    note: str = ""

    @property
    def names(self) -> list[str]:
        return [name + self.part for name in series_names(self.slices) or [""]]

    def divided(self, slices: list[Slice], name: str, meaning: str) -> "Volume":
        return Volume(slices, f"{self.part}/{name}", ", ".join(filter(None, [self.part_meaning, meaning])))


def read_dicom(path: Path, series: str | None, series_option: str) -> sitk.Image:
    """Read one volume from a file, or from in or below a folder. The other parameters are as for `load_image`."""
    slices, unreadable = images_at(path)
    chosen = choose(volumes_among(slices), series, series_option)
    return with_notes(read_slices(chosen.slices, unreadable), chosen.note)


def series_files(path: Path, series: str | None, series_option: str) -> list[Path]:
    """The files of the volume that `read_dicom` reads with the same parameters, in the order of its slices."""
    chosen = choose(volumes_among(images_at(path)[0]), series, series_option)
    return list(dict.fromkeys(each.path for each in stacked(chosen.slices).slices))


def images_at(path: Path) -> tuple[list[Slice], list[Path]]:
    """The slices of the file or folder at `path`, and the other files in it. Says what it is if it has no slices."""
    files = files_in(path)
    slices, others = read_headers(files) if path.is_dir() else (slices_in(read_dataset(path), path), [])
    if not slices:
        first = next(filter(is_dicom, files), None)
        if first is None:
            raise InputError("the folder holds no DICOM images; give a DICOM folder, or an image file itself")
        try:
            slices_in(dataset := read_dataset(first), first)
        except InputError as error:
            raise InputError(f"{first.name}: {error}") from error
        raise InputError(
            f"{first.name} holds no image: it is {class_name(dataset)}; give a scan, or a dose with a grid"
        )
    if not path.is_dir() and slices[0].tags["frames"] == "1" and not slices[0].is_mosaic:
        raise InputError("it is one DICOM slice; give the folder that holds the whole series")
    return slices, others


def volumes_among(slices: list[Slice]) -> list[Volume]:
    """Sort `slices` by series, and split each series that holds several volumes."""
    series = by_series(each for each in slices if not (each.is_localiser or each.is_segmentation))
    return [volume for members in series for volume in _split(Volume(members))]


def choose(found: list[Volume], wanted: str | None, option: str) -> Volume:
    """The volume that the name `wanted` picks, or the only one. `option` is how the user would give a name."""
    if not found:
        raise InputError("the folder holds no DICOM images but localisers or segmentations; give the scan itself")
    if wanted is None:
        # Screenshots, portal images and dose reports come as series of their own, and a planning export has doses.
        matches = _preferring(found, lambda first, count: count > 1 and bool(first.tags["position"]))
        matches = _preferring(matches, lambda first, _: not (first.is_mosaic or first.tags["modality"][:2] == "RT"))
    else:
        name = wanted.strip().casefold()
        matches = [each for each in found if name in map(str.casefold, each.names)]
        matches = matches or [each for each in found if name in map(str.casefold, series_names(each.slices))]
    magnitudes = [each for each in matches if each.slices[0].tags["component"] == "magnitude"]
    firsts = [each.slices[0] for each in matches]
    if len(matches) == 1 or (matches and all(each.is_mosaic for each in firsts)):
        return matches[0]
    if len(magnitudes) == 1 == len(by_tag(firsts, "series uid")) and all(each.tags["component"] for each in firsts):
        return replace(magnitudes[0], note=_MAGNITUDE_TAKEN)
    all_names = [name.casefold() for each in found for name in each.names]
    listing = ", ".join(
        f"{next((name for name in each.names if all_names.count(name.casefold()) == 1), '')!r} "
        f"({series_summary(each.slices, each.part_meaning)})"
        for each in matches or found
    )
    problem = f"it holds {len(matches)} series" if matches else f"no series is called {wanted!r}"
    has_phases = sum(bool(each.part or stated_phase(each.slices[0])) for each in matches) > 1
    hint = f"; {SERIES_HINT}" if has_phases and not firsts[0].is_dose else ""
    raise InputError(f"{problem}; pick one with {option}: {listing}{hint}")


def _preferring(volumes: list[Volume], is_wanted: Callable[[Slice, int], bool]) -> list[Volume]:
    return [each for each in volumes if is_wanted(each.slices[0], len(each.slices))] or volumes


def _are_parallel(slices: list[Slice]) -> bool:
    with suppress(InputError):
        return common_normal(slices) is not None
    return False


def _split(series: Volume) -> list[Volume]:
    slices = series.slices
    files = grouped(slices, lambda each: each.path)
    # A plan's beams each have a file in one series, and may each have a grid of their own.
    if slices[0].is_dose and 1 < len(files) < len(slices):
        return [series.divided(part, str(number), path.name) for number, (path, part) in enumerate(files.items(), 1)]
    stacks = by_tag(slices, "stack")
    if 1 < len(stacks) < len(slices) and not _are_parallel(slices):
        return [each for name, part in stacks.items() for each in _split(series.divided(part, name, f"stack {name}"))]
    places = by_tag(slices, "place").keys()
    if len(places) == len(slices):
        return [series]
    splits = [(name, parts) for name in _VOLUME_TAGS if len(parts := by_tag(slices, name)) > 1]
    splits = [each for each in splits if all(by_tag(part, "place").keys() == places for part in each[1].values())]
    if splits:
        # One tag that does it all gives the shortest names.
        name, parts = min(splits, key=lambda each: len(each[1]) * len(places) != len(slices))
        shared = set.intersection(*(set(value.split("\\")) for value in parts))
        labels = ["-".join(word for word in value.split("\\") if word not in shared) for value in parts]
        volumes = (series.divided(p, label, f"{name} {label}") for label, p in zip(labels, parts.values(), strict=True))
        return [each for volume in volumes for each in _split(volume)]
    with suppress(InputError):
        frames = split_in_time(slices)
        return [series.divided(each.slices, str(number), each.evidence) for number, each in enumerate(frames, 1)]
    return [series]

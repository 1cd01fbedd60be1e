"""Putting in order the volumes of a DICOM series that visits each position several times."""

import itertools
import re
from collections.abc import Callable
from datetime import date
from functools import partial
from statistics import median
from typing import NamedTuple

from neuralreg.errors import InputError
from neuralreg.io.dicom.phases import Phase, stated_phase
from neuralreg.io.dicom.slices import Slice, by_tag, grouped

_Reader = Callable[[Slice], float | None]


class FrameSlices(NamedTuple):
    slices: list[Slice]
    label: str
    evidence: str
    """The tag and value by which it was put in order, for messages."""


def _seconds(event: str, image: Slice) -> float | None:
    """Give the time of an event. It includes the date, if given, so that a series may run past midnight."""
    time = re.fullmatch(r"(\d\d):?(\d\d):?(\d\d(?:\.\d*)?)(?:[+-]\d{4})?", image.tags[f"{event} time"])
    if not time:
        return None
    try:
        days = (date.fromisoformat(image.tags[f"{event} date"]) - date(2000, 1, 1)).days
    except ValueError:
        days = 0
    return ((days * 24 + int(time[1])) * 60 + int(time[2])) * 60 + float(time[3])


_acquired_s, _made_s = partial(_seconds, "acquisition"), partial(_seconds, "content")


def split_in_time(slices: list[Slice]) -> list[FrameSlices]:
    """Sort the `slices` of one series into whole volumes, in order of phase or time."""
    stacks = list(by_tag(slices, "place").values())
    contrasts = [name for name in ("echo", "image type", "component", "b value") if len(by_tag(slices, name)) > 1]
    if contrasts or "DIFFUSION" in slices[0].tags["image type"]:
        raise InputError(f"its volumes differ in {(contrasts or ['b value'])[0]}, and so not in time alone")
    if phases := _sorted_by(stacks, stated_phase):
        return [FrameSlices(part, phase.label, f"phase {phase.label}") for phase, part in phases]
    for name in "temporal position", "trigger time", "acquisition number":
        if parts := _sorted_by(stacks, _number_reader(name)):
            volumes = [part for _, part in parts]
            labels = _trigger_labels(volumes) or _elapsed_labels(volumes) or [""] * len(parts)
            return [FrameSlices(part, label, f"{name} {at:g}") for (at, part), label in zip(parts, labels, strict=True)]
    # Each slice of a cine MR has heartbeats, and so trigger times, of its own.
    if slices[0].tags["modality"] == "MR":
        volumes = _ranked_by(stacks, _number_reader("trigger time"))
        if labels := _trigger_labels(volumes):
            return [
                FrameSlices(part, label, f"trigger time {label}") for part, label in zip(volumes, labels, strict=True)
            ]
    if frames := _by_clock_or_count(stacks):
        return frames
    raise InputError("it repeats its slice positions, but no phase or time sorts them into whole volumes")


def _by_clock_or_count(stacks: list[list[Slice]]) -> list[FrameSlices]:
    """Sort by the tags that every image has, for want of one that numbers the volumes."""
    acquired = _ranked_by(stacks, _acquired_s)
    if frames := in_order_of_acquisition(acquired) or in_order_of_acquisition(_ranked_by(stacks, _made_s), _made_s):
        return frames
    if not _in_turn(acquired, _acquired_s):
        return []
    # A scanner may number, and reconstruct, all the times of one slice first. In CT that is an unsorted cine scan.
    is_mr = stacks[0][0].tags["modality"] == "MR"
    for name, value in ("instance number", _number_reader("instance number")), ("content time", _made_s):
        if (volumes := _ranked_by(stacks, value)) and (is_mr or _in_turn(volumes, value)):
            return [FrameSlices(each, "", f"volume {rank} by {name}") for rank, each in enumerate(volumes, 1)]
    return []


def _in_turn(volumes: list[list[Slice]], value: _Reader) -> bool:
    """Whether no volume begins before the one before it ends."""
    values = [[value(each) or 0 for each in volume] for volume in volumes]
    return all(max(earlier) <= min(later) for earlier, later in itertools.pairwise(values))


def in_order_of_acquisition(volumes: list[list[Slice]], clock: _Reader = _acquired_s) -> list[FrameSlices]:
    """The `volumes` in the order of their `clock`. Empty if they overlap in time, as in cine CT."""
    volumes = sorted(volumes, key=lambda volume: clock(volume[0]) or 0)
    labels = _elapsed_labels(volumes, clock)
    return [FrameSlices(volume, label, f"acquired at {label}") for volume, label in zip(volumes, labels, strict=False)]


def _elapsed_labels(volumes: list[list[Slice]], clock: _Reader = _acquired_s) -> list[str]:
    times = [[time for each in volume if (time := clock(each)) is not None] for volume in volumes]
    if not all(times) or any(max(earlier) >= min(later) for earlier, later in itertools.pairwise(times)):
        return []
    return [f"{round(min(each) - min(times[0]), 3):g} s" for each in times]


def _trigger_labels(volumes: list[list[Slice]]) -> list[str]:
    read = _number_reader("trigger time")
    times = [median(read(each) or 0 for each in volume) for volume in volumes]
    rising = all(earlier < later for earlier, later in itertools.pairwise(times))
    return [f"{round(time, 1):g} ms" for time in times] if rising else []


def _sorted_by[Order: (Phase, float)](
    stacks: list[list[Slice]], value: Callable[[Slice], Order | None]
) -> list[tuple[Order, list[Slice]]]:
    """Make a volume for each value, if there are as many values as the fullest position has slices."""
    parts = grouped(itertools.chain(*stacks), value)
    known = {key: part for key, part in parts.items() if key is not None}
    one_each = all(len(by_tag(part, "place")) == len(part) for part in parts.values())
    return sorted(known.items()) if one_each and len(known) == len(parts) == max(map(len, stacks)) else []


def _ranked_by(stacks: list[list[Slice]], value: _Reader) -> list[list[Slice]]:
    """Make volume n from the n-th slice at each position. Empty if a slice is lost, which would shift later ones."""
    if any(len({value(each) for each in stack} - {None}) != max(map(len, stacks)) for stack in stacks):
        return []
    in_order = [sorted(stack, key=lambda each: value(each) or 0) for stack in stacks]
    return [list(volume) for volume in zip(*in_order, strict=True)]


def _number_reader(name: str) -> _Reader:
    return lambda image: image.number(name)

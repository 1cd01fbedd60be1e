"""The error bound against the tolerance in plain words: for the whole, for each place, and for each structure."""

import numpy as np

from neuralreg.quality.record import BoundWithin, QualityControl, UncertainRegion
from neuralreg.quality.wording import filled, filled_for, is_in_doubt, joined, volume

_ENDS = ("the patient's right", "the patient's left"), ("the front", "the back"), ("the feet", "the head")
_OFF_MIDDLE = 0.2
"""An end is named for a place that lies this far towards it, in halves of the region's length."""
_EVERYWHERE_SHARE = 0.5
_MOST_NAMES = 3
_NOTABLY_OUTSIDE = 0.05


def describe_tolerance(qc: QualityControl) -> str:
    """Such as "5 mm". It is empty for a result of an earlier release."""
    return filled("{tolerance_mm:g} mm", qc, otherwise="")


def map_warning(qc: QualityControl) -> str:
    """What to know before reading the map of the bound. It is empty if there is nothing."""
    if not qc.get("error_bound_raised_mm"):
        return "The run as a whole may be wrong, so the error may be far larger than this shows." * is_in_doubt(qc)
    raised = filled_for("It is raised by {error_bound_raised_mm:.0f} mm everywhere", qc, qc.get("voxel_mm"))
    if is_in_doubt(qc):
        return f"{raised}, since the run as a whole may be wrong. The error may be larger still."
    return f"{raised}, since the anatomy of two people has no exact match."


def describe_where(offsets: np.ndarray, share: float) -> str:
    """Such as "towards the patient's right and the feet", for a `Place` with these `offsets` and this `share`."""
    if share > _EVERYWHERE_SHARE:
        return "over most of the registered region"
    low, high = np.quantile(offsets, [0.25, 0.75], axis=0)
    spans, middle = (low < -_OFF_MIDDLE) & (high > _OFF_MIDDLE), offsets.mean(0)
    ends = [
        _ENDS[axis][int(middle[axis] > 0)] for axis in range(3) if abs(middle[axis]) > _OFF_MIDDLE and not spans[axis]
    ]
    parts = "on both sides" if spans[0] else "", f"towards {joined(ends)}" if ends else ""
    return ", ".join(filter(None, parts)) or "in the middle of the registered region"


def describe_place(place: UncertainRegion, voxel_mm: float | None) -> str:
    """Such as "34.0 ml towards the back, touching GTV, with a bound of up to 12.0 mm"."""
    names = [*place.get("structures", ()), *(f"label {each}" for each in place.get("labels", ()))]
    if len(names) > _MOST_NAMES + 1:
        names[_MOST_NAMES:] = [f"{len(names) - _MOST_NAMES} more"]
    parts = (
        f"{volume(place['volume_ml'])} {place.get('where', '')}".strip(),
        f"touching {joined(names)}" if names else "",
        filled_for("with a bound of up to {error_bound_mm:.1f} mm", place, voxel_mm, otherwise=""),
    )
    return ", ".join(filter(None, parts))


def reason_for_places(worst: UncertainRegion, count: int, tolerance_mm: float, voxel_mm: float) -> str:
    places = "one place:" if count == 1 else f"{count} places. The worst is"
    return f"The error may exceed the tolerance of {tolerance_mm:g} mm in {places} {describe_place(worst, voxel_mm)}."


def place_lines(qc: QualityControl) -> list[str]:
    places = enumerate(qc.get("uncertain_regions") or (), 1)
    return [f"Place {number}: {describe_place(each, qc.get('voxel_mm'))}." for number, each in places]


def against_tolerance(part: BoundWithin, qc: QualityControl) -> str:
    """Whether a structure or a label is within the tolerance."""
    is_within, over = part.get("within_tolerance"), part.get("over_tolerance_share") or 0
    if is_within is None or is_in_doubt(qc):
        return "not known to be within the tolerance"
    if not is_within:
        return f"over the tolerance in {over:.0%} of it"
    return "within the tolerance" + f" in {1 - over:.0%} of it" * (over >= 0.01)


def structure_lines(qc: QualityControl) -> list[str]:
    """A line for each named structure and each label."""
    named: list[tuple[str, BoundWithin]] = [(each["name"], each) for each in qc.get("structures") or ()]
    named += [(f"Label {each['label']}", each) for each in qc.get("labels") or () if "outside_share" in each]
    return [f"{name}: {_describe_part(part, qc)}." for name, part in named]


def _describe_part(part: BoundWithin, qc: QualityControl) -> str:
    bound = (
        "unknown"
        if is_in_doubt(qc)
        else filled_for("{mean_error_bound_mm:.1f} mm on average", part, qc.get("voxel_mm"))
    )
    outside = part.get("outside_share") or 0
    parts = (
        f"volume change {filled('{volume_change:+z.0%}', part)}",
        f"95% error bound {bound}",
        against_tolerance(part, qc) * ("within_tolerance" in part),
        f"{outside:.0%} of it outside the registered region" * (outside >= _NOTABLY_OUTSIDE),
    )
    return ", ".join(filter(None, parts))

"""The types of `result.json`. docs/reference/results.md explains the main keys. Imports without torch.

A record holds no file names or header text, which often name the patient. A measurement that is not finite is NaN in
memory, and None once it has been through JSON.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, NotRequired, Required, TypedDict

from neuralreg.errors import QUOTED
from neuralreg.geometry.content_hash import InputDescription
from neuralreg.geometry.landmarks import LandmarkErrors, LandmarkPairs
from neuralreg.settings import BrainShiftSettings, Settings

_LIST_NAME = re.compile(r"^.{3,}(?=-\d+$)")
LEFT_OUT = "cavity", "shadow"
"""What is left out of a sweep, in the order of its labels from 1."""


class Measurements(TypedDict, total=False):
    """What an engine measures on its own evidence."""

    voxel_mm: float
    """The voxel size at which the fit worked."""
    resolution_mm: float
    """The finest detail that it sought."""
    overlap: float
    """The share of the fixed region within the moving image."""
    network_cycle_error_mm: float
    """The mean distance left after going there and back by the raw networks."""
    rival_share: float
    """The next best position's score, as a share of the best."""
    mirror_share: float
    """The mirror image's score, likewise."""
    structure_agreement: float
    """For a linear model, the correlation of the images' structure after a quick deformable fit."""
    left_out_motion_mm: float
    """The 95th percentile of the motion that this fit finds."""
    pose_lead: float
    """For a sweep, the best pose's score over the next one's."""
    feature_agreement: float
    """The correlation of the learned features at that pose."""
    left_out_ml: dict[str, float]
    """The volume of cavity and of shadow."""
    mean_shift_mm: float
    max_shift_mm: float
    shift_lps_mm: list[float]
    mean_motion_mm: float
    inverse_error_mm: float
    """The mean distance left after going there and back by the delivered transforms."""
    min_jacobian: float
    max_jacobian: float
    resized_share: float
    """Where the Jacobian determinant lies outside 0.5 to 2."""
    folded_share: float
    repaired_share: float
    """Where folds were smoothed away."""
    edge_agreement_before: float
    """How parallel the images' edges are: 0 by chance, 1 at best."""
    edge_agreement_after: float
    mismatched_share: float
    """Where edges do not line up. It is high between MR and ultrasound even when they are aligned."""
    error_bound_note: str


class UncertainRegion(TypedDict):
    position_mm: list[float]
    error_bound_mm: float
    volume_ml: float
    where: NotRequired[str]
    structures: NotRequired[list[str]]
    labels: NotRequired[list[int | str]]
    """With `structures`, those that it touches."""


class BoundWithin(TypedDict, total=False):
    """The error bound within a structure or a label."""

    outside_share: float
    mean_error_bound_mm: float | None
    max_error_bound_mm: float | None
    over_tolerance_share: float | None
    within_tolerance: bool | None
    """None if most of it lies outside the registered region, or if the run as a whole may be wrong."""


class LabelOverlap(BoundWithin):
    label: int | str
    dice_before: float
    surface_distance_before_mm: float | None
    dice_after: float
    surface_distance_after_mm: float | None
    volume_change: NotRequired[float]


class Structure(BoundWithin):
    name: str
    volume_ml: float
    volume_change: float


class MapSummary(TypedDict, total=False):
    mean_uncertainty_mm: float
    median_uncertainty_mm: float
    p95_uncertainty_mm: float
    max_uncertainty_mm: float
    mean_error_bound_mm: float
    median_error_bound_mm: float
    p95_error_bound_mm: float
    max_error_bound_mm: float


class QualityControl(MapSummary, Measurements, total=False):
    verdict: Required[str]
    reasons: Required[list[str]]
    tolerance_mm: float
    whole_run_in_doubt: bool
    error_bound_raised_mm: float
    uncertain_regions: list[UncertainRegion]
    labels: list[LabelOverlap] | None
    structures: list[Structure]


class LandmarkSummary(TypedDict):
    paired_by: NotRequired[str]
    notes: NotRequired[list[str]]
    count: int
    mean_before_mm: float
    sd_before_mm: float
    max_before_mm: float
    mean_after_mm: float
    sd_after_mm: float
    max_after_mm: float


class GuidePoint(TypedDict):
    label: str
    fixed_mm: list[float]
    moving_mm: list[float]
    before_mm: float
    after_mm: float
    finding: str | None
    """`contradicts`, `folds` or `missed`, if there is anything to say of it."""
    earlier: NotRequired[bool]
    """Whether only an earlier mending was given it."""


class GuideStructure(TypedDict):
    name: str
    dice_before: float
    dice_after: float


class RigidPiece(TypedDict):
    position_mm: list[float]
    deviation_before_mm: float
    deviation_after_mm: float


class GuideSummary(TypedDict):
    """All that has steered a result by hand, in this mending and in those before it."""

    points: list[GuidePoint]
    structures: list[GuideStructure]
    earlier_structures: list[str]
    rigid: list[RigidPiece]
    mendings: int
    gave_start: bool
    largest_change_mm: float


class Fit(TypedDict):
    """What a later mending needs of the engine's own judgement."""

    tolerance_mm: float
    doubts: list[tuple[str, str, str]]
    """The verdict, the reason and the concern of each check that did not pass."""


class Weights(TypedDict):
    shipped: bool
    sha256: str


class Details(TypedDict, total=False):
    """An engine's name and its choices."""

    engine: Required[str]
    similarity: str
    region: dict[str, str]
    prealigned: bool
    retried: bool
    started_from_frame: int | None
    weights: Weights
    later_sweep: bool
    start_matrix: list[list[float]]
    guides: GuideSummary
    fit: Fit


class Record(Details):
    format_version: int
    settings: dict[str, Any]
    seed: int
    device: str
    landmarks: LandmarkSummary | None
    qc: QualityControl
    inputs: dict[str, InputDescription]
    versions: dict[str, str]
    timings_s: dict[str, float]
    notes: NotRequired[list[str]]
    case_label: NotRequired[str]
    batch: NotRequired[dict[str, Any]]
    files: NotRequired[dict[str, str]]


def describe_landmarks(pairs: LandmarkPairs, errors: LandmarkErrors) -> LandmarkSummary:
    """Summarise how the `pairs` were matched and their `errors`, without the names of the point lists."""
    return {"paired_by": pairs.paired_by, "notes": hide_list_names(pairs), **summarise_errors(errors)}


def hide_list_names(pairs: LandmarkPairs) -> list[str]:
    """The notes on the `pairs`, without the names of the point lists."""
    quoted = (match[2] for note in pairs.notes for match in QUOTED.finditer(note))
    shown = without_list_names([*pairs.labels, *quoted])
    return [QUOTED.sub(lambda match: match[1] + shown[match[2]] + match[1], note) for note in pairs.notes]


def summarise_errors(errors: LandmarkErrors) -> LandmarkSummary:
    before, after = errors.before_mm, errors.after_mm
    return {
        "count": len(errors.labels),
        "mean_before_mm": float(before.mean()),
        "sd_before_mm": float(before.std()),
        "max_before_mm": float(before.max()),
        "mean_after_mm": float(after.mean()),
        "sd_after_mm": float(after.std()),
        "max_after_mm": float(after.max()),
    }


def without_list_names(labels: Iterable[str]) -> dict[str, str]:
    """Map each of the `labels` to a form that may be shown, and that still tells it from the others.

    Slicer labels a point with its list's name and a number, and a list is often named after the patient. The first
    such name becomes `…`, the second `…(2)`, and so on.
    """
    numbers: dict[str, int] = {}

    def hide(name: re.Match[str]) -> str:
        number = numbers.setdefault(name[0], len(numbers) + 1)
        return "…" if number == 1 else f"…({number})"

    return {label: _LIST_NAME.sub(hide, label) for label in labels}


def name_labels(record: Record, names: Sequence[str]) -> None:
    """Give the labels 1, 2, ... of the `record` these `names`, in place."""
    qc, by_number = record["qc"], {str(number): name for number, name in enumerate(names, 1)}
    for row in qc.get("labels") or ():
        row["label"] = by_number[str(row["label"])]
    for place in qc.get("uncertain_regions") or ():
        place["labels"] = [by_number[str(each)] for each in place.get("labels", ())]
    number = re.compile(r"(?<=\b[Ll]abel )\d+")
    qc["reasons"] = [number.sub(lambda match: by_number.get(match[0], match[0]), reason) for reason in qc["reasons"]]


def name_guide_structures(record: Record, names: Sequence[str]) -> None:
    """Give the guide structures 1, 2, ... of the `record` these `names`, in place."""
    guides, qc = record["guides"], record["qc"]
    for row in guides["structures"]:
        row["name"] = names[int(row["name"]) - 1]
    guides["earlier_structures"] = [name for name in guides["earlier_structures"] if name not in names]
    number = re.compile(r"(?<=guide structure )\d+")
    qc["reasons"] = [number.sub(lambda match: names[int(match[0]) - 1], reason) for reason in qc["reasons"]]


def changed_keys(
    stored: Mapping[str, Any], wanted: Mapping[str, Any], settings_type: type[Settings | BrainShiftSettings]
) -> list[str]:
    """Name the inputs and settings that differ between `stored` work and the `wanted` one, both in JSON's types.

    A setting that is newer than the stored work is taken to have had its default.
    """
    defaults = as_plain_json({field.name: field.default for field in fields(settings_type)})
    keys = sorted((stored.keys() | wanted.keys()) - {"device"})
    return [key for key in keys if stored.get(key, defaults.get(key)) != wanted.get(key)]


def as_plain_json[Json: Mapping[str, Any]](record: Json) -> Json:
    """Copy `record` into JSON's own types, with None for NaN and infinity, which JSON lacks."""
    return json.loads(json.dumps(record, default=lambda number: number.tolist()), parse_constant=lambda _: None)

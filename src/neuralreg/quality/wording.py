"""A result's record in plain words, for the report, the terminal and the Slicer panels. Imports without torch."""

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from string import Formatter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuralreg.engines import engine_named
from neuralreg.quality.record import LabelOverlap, QualityControl, Record, Structure

NOT_MEASURED = "not measured"
FINEST_HUMAN_VOXEL_MM = 0.45

VERDICT_SYMBOLS = {"ok": "✓", "review": "!", "failed": "✕"}
VERDICT_MEANINGS = {
    "ok": "The automatic checks found no problem. Look at the images before you rely on it.",
    "review": "Check this result closely before you use it.",
    "failed": "Do not use this result.",
}
ERROR_BOUND_MEANING = (
    "The true error is expected to be smaller than this at 95 of 100 points. Use it to judge how far off a place is."
)

_DIRECTION_WORDS = (
    ("to the patient's right", "to the patient's left"),
    ("anterior", "posterior"),
    ("inferior", "superior"),
)
_NAMED_FROM_COSINE = 0.38
"""An axis is named when the vector leans towards it by over half of 45°."""

_MEASUREMENTS = (
    (
        "Raw uncertainty (not an error bar)",
        "mean {mean_uncertainty_mm:.2f} mm, median {median_uncertainty_mm:.2f} mm, "
        "95th percentile {p95_uncertainty_mm:.2f} mm, maximum {max_uncertainty_mm:.2f} mm",
    ),
    (
        "Agreement of edges, not optimised (0 by chance, 1 at best)",
        "{edge_agreement_before:.2f} before, {edge_agreement_after:.2f} after",
    ),
    ("Region covered by both images", "{overlap:.0%}"),
    ("Local volume ratio (Jacobian; 1 is no change)", "{min_jacobian:.2f} to {max_jacobian:.2f}"),
    ("Region halved or doubled in volume, or more", "{resized_share:.1%}"),
    ("Tissue folded onto itself", "{folded_percent:.2g}%"),
    ("Region smoothed to undo folds", "{repaired_share:.1%}"),
    ("Inverse consistency (error there and back)", "{inverse_error_mm:.2f} mm on average"),
)
_NETWORK_MEASUREMENTS = (
    ("Inverse consistency of the raw networks", "{network_cycle_error_mm:.2f} mm on average"),
    ("Region whose edges do not line up", "{mismatched_share:.0%}"),
)
GUIDE_FINDINGS = {"contradicts": "contradicts the images", "folds": "would fold tissue", "missed": "not reached"}
_LINEAR_MEASUREMENTS = (
    ("Motion that a linear map cannot follow", "{left_out_motion_mm:.2f} mm or more, in 5% of the region"),
    ("Likeness of the images' structure (1 at best)", "{structure_agreement:.2f}"),
    ("Match of the next best position (1 is a tie)", "{rival_share:.2f}"),
    ("Match of the mirror image (1 is a tie)", "{mirror_share:.2f}"),
)
_SWEEP_MEASUREMENTS = (
    ("Lead of the best position over the next (1 is a tie)", "{pose_lead:.2f}"),
    ("Likeness of ultrasound and MR features (1 at best)", "{feature_agreement:.2f}"),
)


def filled(template: str, values: Mapping[str, Any], otherwise: str = NOT_MEASURED) -> str:
    """The template with its numbers, unless one of them is absent or not finite."""
    numbers = [values.get(name) for _, name, _, _ in Formatter().parse(template) if name]
    known = all(isinstance(number, Real) and math.isfinite(number) for number in numbers)
    return template.format_map(values) if known else otherwise


def fineness(voxel_mm: float | None) -> float:
    """How many times finer than a patient's the voxels are. It is 1 if they are not, or if that is unknown."""
    return FINEST_HUMAN_VOXEL_MM / voxel_mm if voxel_mm and 1e-6 < voxel_mm < FINEST_HUMAN_VOXEL_MM else 1


def extra_decimals(voxel_mm: float | None) -> int:
    """A length gets a further decimal for each power of ten by which the voxels are finer than a patient's."""
    return math.ceil(math.log10(fineness(voxel_mm)))


def filled_for(template: str, values: Mapping[str, Any], voxel_mm: float | None, otherwise: str = NOT_MEASURED) -> str:
    """As `filled`, with the `extra_decimals` in each field whose name ends in "mm"."""
    extra = extra_decimals(voxel_mm)
    return filled(re.sub(r"(mm:z?\.)(\d)", lambda at: f"{at[1]}{int(at[2]) + extra}", template), values, otherwise)


def volume(ml: float | None) -> str:
    """Write a volume to three digits or more, in mm³ if it is below 0.1 ml."""
    if ml is None or not 0 < ml < math.inf:
        return "0 ml" if ml == 0 else NOT_MEASURED
    size, unit = (ml, "ml") if ml >= 0.1 else (1000 * ml, "mm³")
    return f"{size:.{max(0, 2 - math.floor(math.log10(size)))}f} {unit}"


def joined(words: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def is_in_doubt(qc: QualityControl) -> bool:
    """Whether the run as a whole may be wrong. Earlier releases say so only of a failed one."""
    return qc["verdict"] == "failed" or qc.get("whole_run_in_doubt", False)


def describe_bound(qc: QualityControl, part: Mapping[str, Any] | None = None) -> str:
    """Such as "2.1 mm on average, 6.0 mm at most", of the registered region or of a structure."""
    if is_in_doubt(qc):
        return "unknown, since the run as a whole may be wrong"
    template = "{mean_error_bound_mm:.1f} mm on average, {max_error_bound_mm:.1f} mm at most"
    return filled_for(template, part or qc, qc.get("voxel_mm"))


def describe_direction(lps_vector: ArrayLike) -> str:
    """Such as "inferior and to the patient's left", with the largest part first."""
    vector = np.asarray(lps_vector, float)
    length = np.linalg.norm(vector)
    if not 0 < length < np.inf:
        return "in no clear direction"
    axes = [axis for axis in np.argsort(-np.abs(vector)) if abs(vector[axis]) >= _NAMED_FROM_COSINE * length]
    return joined([_DIRECTION_WORDS[axis][int(vector[axis] > 0)] for axis in axes])


def describe_position(lps_mm: ArrayLike, decimals: int = 0) -> str:
    """Such as "R 12, A 30, S 45 mm", as Slicer's data probe shows it."""
    pairs = zip(("RL", "AP", "IS"), np.asarray(lps_mm, float).tolist(), strict=True)
    return ", ".join(f"{letters[value > 0]} {abs(value):.{decimals}f}" for letters, value in pairs) + " mm"


def describe_shift(qc: QualityControl) -> str:
    """How tissue moved from its place in the MR to its place in the sweep."""
    size = filled("{mean_shift_mm:.1f} mm on average, {max_shift_mm:.1f} mm at most", qc)
    if size == NOT_MEASURED:
        return size
    mean_vector = np.asarray(qc.get("shift_lps_mm", np.nan), float)
    # Under a turn or a squeeze the parts cancel, and what is left of their mean points anywhere.
    moves_as_one = np.linalg.norm(mean_vector) > qc["mean_shift_mm"] / 2
    return f"{size}, directed {describe_direction(mean_vector)}" if moves_as_one else f"{size}, in no clear direction"


def describe_left_out(qc: QualityControl) -> str:
    """Such as "cavity 4.2 ml, shadow 1.0 ml". It is empty if nothing was found in a sweep."""
    return ", ".join(f"{kind} {ml:.1f} ml" for kind, ml in qc.get("left_out_ml", {}).items() if ml)


def shows_one_modality(record: Record) -> bool:
    """Whether the `record`'s two images have one contrast, so that they can be compared by colour or subtracted."""
    return record.get("similarity") == "ncc" and not engine_named(record["engine"]).has_two_modalities


def uncertainty_meaning(record: Record) -> str:
    source = engine_named(record["engine"]).uncertainty_source
    return f"{source} It is not an error bar: the true error is often much larger, even where this is low."


def measurement_rows(record: Record) -> list[tuple[str, str]]:
    """(name, value) for each measurement in the `record`. One that is absent or not finite reads "not measured"."""
    qc, folded = record["qc"], record["qc"].get("folded_share")
    # Shown to two digits, so that a small fold never rounds to none.
    values, voxel_mm = {**qc, "folded_percent": folded and 100 * folded}, qc.get("voxel_mm")
    rows = [("Brain shift", describe_shift(qc))] if "mean_shift_mm" in qc else []
    rows += [("Left out of the sweep", describe_left_out(qc) or "nothing")] if "left_out_ml" in qc else []
    for when in ("before", "after"):
        template = "{mean_@_mm:.2f} ± {sd_@_mm:.2f} mm (mean ± SD, n = {count}), {max_@_mm:.2f} mm at most"
        rows.append(
            (f"Landmark error {when}", filled_for(template.replace("@", when), record["landmarks"] or {}, voxel_mm))
        )
    rows.append(("95% error bound", describe_bound(qc)))
    own = (
        _SWEEP_MEASUREMENTS
        if "pose_lead" in qc
        else _LINEAR_MEASUREMENTS
        if "rival_share" in qc
        else _NETWORK_MEASUREMENTS
    )
    rows += [(name, filled_for(template, values, voxel_mm)) for name, template in _MEASUREMENTS + own]
    rows += [(f"Label {each['label']}", _describe_label(each, voxel_mm)) for each in qc.get("labels") or ()]
    if not qc.get("labels"):
        rows.append(("Overlap of labels (Dice, surface distance)", NOT_MEASURED))
    return rows + [(f"Structure: {each['name']}", _describe_structure(each, qc)) for each in qc.get("structures") or ()]


def describe_guides(record: Record) -> str:
    """A sentence on what steered the result in the `record` by hand. It is empty if nothing did."""
    if not (guides := record.get("guides")):
        return ""
    counts = (
        (len(guides["points"]), "guide point"),
        (len(guides["structures"]) + len(guides["earlier_structures"]), "guide structure"),
        (len(guides["rigid"]), "rigid piece"),
    )
    what = ", ".join(f"{count} {noun}{'s' * (count > 1)}" for count, noun in counts if count)
    start = " The guides also gave the start." * guides["gave_start"]
    change = filled_for("{largest_change_mm:.1f} mm", guides, record["qc"].get("voxel_mm"))
    return f"Mended by hand with {what}. The last mending moved the result by up to {change}.{start}"


def guide_rows(record: Record) -> list[tuple[str, str]]:
    """(name, value) for each guide in the `record`. These figures steered the result, so they do not test it."""
    if not (guides := record.get("guides")):
        return []
    rows, voxel_mm = [], record["qc"].get("voxel_mm")
    for point in guides["points"]:
        distances = filled_for("{before_mm:.1f} mm apart before mending, {after_mm:.1f} mm after", point, voxel_mm)
        parts = distances, "from an earlier mending" * ("earlier" in point), GUIDE_FINDINGS.get(point["finding"] or "")
        rows.append((f"Guide {point['label']}", "; ".join(filter(None, parts))))
    for each in guides["structures"]:
        rows.append(
            (
                f"Guide structure {each['name']}",
                filled("Dice {dice_before:.2f} before mending, {dice_after:.2f} after", each),
            )
        )
    rows += [(f"Guide structure {name}", "from an earlier mending") for name in guides["earlier_structures"]]
    for piece in guides["rigid"]:
        bend = "bent by up to {deviation_before_mm:.1f} mm before mending, {deviation_after_mm:.1f} mm after"
        position = describe_position(piece["position_mm"], extra_decimals(voxel_mm))
        rows.append((f"Rigid piece at {position}", filled_for(bend, piece, voxel_mm)))
    return rows


def _describe_label(label: LabelOverlap, voxel_mm: float | None) -> str:
    dice, distance = (
        ", ".join(f"{filled_for(template.replace('@', when), label, voxel_mm)} {when}" for when in ("before", "after"))
        for template in ("{dice_@:.2f}", "{surface_distance_@_mm:.1f} mm")
    )
    return f"Dice {dice}; mean surface distance {distance}"


def _describe_structure(structure: Structure, qc: QualityControl) -> str:
    change, outside = (filled(each, structure) for each in ("{volume_change:+.0%}", "{outside_share:.0%}"))
    return (
        f"volume {volume(structure['volume_ml'])}; volume change {change}; "
        f"95% error bound {describe_bound(qc, structure)}; outside the registered region: {outside}"
    )

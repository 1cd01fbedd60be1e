"""What the record and the verdict say of the guides."""

import numpy as np

from neuralreg.errors import listed
from neuralreg.mending.arrays import lengths
from neuralreg.mending.evidence import Evidence
from neuralreg.mending.field import Field
from neuralreg.quality import thresholds
from neuralreg.quality.record import GuidePoint, GuideStructure, GuideSummary, RigidPiece
from neuralreg.quality.verdict import Check


def summarise(
    points: list[GuidePoint],
    outlines: list[GuideStructure],
    rigid: list[RigidPiece],
    largest_change_mm: float,
    known: GuideSummary | None,
    field: Field,
    evidence: Evidence,
) -> GuideSummary:
    """The guides of this mending, and those `known` from earlier ones, whose effect is still in the transform."""
    points = list(points)
    for old in known["points"] if known else ():
        again = [each for each in points if _is_at(each, old, "fixed_mm") and _is_at(each, old, "moving_mm")]
        # The images were last asked before the guide had its way, so their objection stands while it is followed.
        after_mm = float(lengths(field.mapped(np.array(old["fixed_mm"])) - old["moving_mm"]))
        stands = old["finding"] == "contradicts" and after_mm < 2 * evidence.tolerance_mm
        if again and stands:
            again[0]["finding"] = again[0]["finding"] or old["finding"]
        elif not again and old["finding"] != "folds":
            points.append({**old, "after_mm": after_mm, "finding": old["finding"] if stands else None, "earlier": True})
    names = {each["name"] for each in outlines}
    return {
        "points": points,
        "structures": outlines,
        "earlier_structures": sorted(_names_in(known) - names),
        "rigid": rigid,
        "mendings": 1 + (known["mendings"] if known else 0),
        "gave_start": bool(known and known["gave_start"]),
        "largest_change_mm": largest_change_mm,
    }


def checks(summary: GuideSummary, evidence: Evidence) -> list[Check]:
    named = {
        finding: [each["label"] for each in summary["points"] if each["finding"] == finding]
        for finding in thresholds.GUIDE_FINDINGS
    }
    worst_mm = max((each["deviation_after_mm"] for each in summary["rigid"]), default=0)
    return [
        *(thresholds.GUIDE_FINDINGS[key].check(len(labels), labels=listed(labels)) for key, labels in named.items()),
        *(thresholds.GUIDE_DICE.check(each["dice_after"], name=each["name"]) for each in summary["structures"]),
        thresholds.NOT_RIGID.check(worst_mm / evidence.voxel_mm, mm=worst_mm),
    ]


def _is_at(one: GuidePoint, other: GuidePoint, side: str) -> bool:
    return np.allclose(one[side], other[side], 0, 0.05)  # type: ignore[literal-required]


def _names_in(known: GuideSummary | None) -> set[str]:
    return {*(each["name"] for each in known["structures"]), *known["earlier_structures"]} if known else set()

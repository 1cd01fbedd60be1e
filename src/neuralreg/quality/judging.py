"""From all checks, the error bound and the user's tolerance to the verdict. Imports without torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from neuralreg.engines import BRAIN_SHIFT
from neuralreg.geometry.grid import Grid
from neuralreg.quality import bound_wording, thresholds
from neuralreg.quality.maps import values_at
from neuralreg.quality.outcome import Outcome
from neuralreg.quality.places import Place, find_places
from neuralreg.quality.record import BoundWithin, QualityControl, UncertainRegion
from neuralreg.quality.verdict import Check, Concern, Verdict, judge
from neuralreg.settings import Region

_MOST_PLACES = 5


@dataclass(frozen=True)
class Demand:
    """What the user asks of a result. It changes the verdict, and never the fit."""

    tolerance_mm: float
    limit_mm: float
    """The mean error that a good result stays under. It widens with the tolerance."""
    different_subjects: bool | None
    """None for an engine whose two images are always of one person."""

    @classmethod
    def of(cls, outcome: Outcome, tolerance_mm: float | None, different_subjects: bool | None) -> "Demand":
        usual_mm = thresholds.TOLERANCE_RESOLUTIONS * outcome.resolution_mm
        if tolerance_mm is None:
            default_mm = usual_mm * (thresholds.TWO_PEOPLE_TOLERANCES if different_subjects else 1)
            tolerance_mm = float(f"{default_mm:.2g}")
        return cls(tolerance_mm, outcome.tolerance_mm * max(1, tolerance_mm / usual_mm), different_subjects)


def bound_within(bounds_mm: np.ndarray, tolerance_mm: float, is_in_doubt: bool) -> BoundWithin:
    """Judge a structure or a label by the bound at points that fill it, which is NaN outside the registered region."""
    known_mm = bounds_mm[np.isfinite(bounds_mm)]
    outside = 1 - len(known_mm) / len(bounds_mm)
    over = float(np.mean(known_mm > tolerance_mm)) if len(known_mm) else None
    can_tell = over is not None and outside <= thresholds.OUTSIDE.review_at and not is_in_doubt
    return {
        "outside_share": outside,
        "mean_error_bound_mm": float(known_mm.mean()) if len(known_mm) else None,
        "max_error_bound_mm": float(known_mm.max()) if len(known_mm) else None,
        "over_tolerance_share": over,
        "within_tolerance": (over or 0) <= thresholds.STRUCTURE_OVER.review_at if can_tell else None,
    }


def structure_checks(name: str, found: BoundWithin, tolerance_mm: float) -> list[Check]:
    """Whether the thing called `name` lies in the registered region, and within the tolerance."""
    checks = [thresholds.OUTSIDE.check(found["outside_share"], name=name)]
    if found["within_tolerance"] is False:
        checks.append(thresholds.STRUCTURE_OVER.check(found["over_tolerance_share"] or 0, name=name, mm=tolerance_mm))
    return checks


def _place_share(outcome: Outcome) -> float:
    if outcome.details.get("engine") == BRAIN_SHIFT.name:
        return thresholds.SWEEP_PLACE_SHARE
    if outcome.measurements.get("left_out_motion_mm") is not None:
        return thresholds.LINEAR_PLACE_SHARE
    is_chest = outcome.details.get("region", {}).get("fixed") == Region.CHEST
    return thresholds.CHEST_PLACE_SHARE if is_chest else thresholds.PLACE_SHARE


class Judgement:
    """Weighs the `checks`, and then judges each place and structure by the `outcome`'s error bound."""

    def __init__(self, outcome: Outcome, checks: Sequence[Check], demand: Demand) -> None:
        self._bound_mm, self._demand = outcome.error_bound_mm, demand
        self._voxel_mm = outcome.measurements["voxel_mm"]
        self._place_share = _place_share(outcome)
        objections = [each for each in checks if each.verdict is not Verdict.OK]
        # Also for two people who are meant: their anatomy has no exact match.
        raises = [thresholds.BOUND_RAISE[each.verdict] for each in objections if each.doubts_the_whole]
        self.raised_mm = max(raises, default=0) * outcome.resolution_mm
        self._checks = [
            each for each in objections if not (each.only_suggests_two_people and demand.different_subjects)
        ]
        if demand.different_subjects is False and any(each.only_suggests_two_people for each in objections):
            self._checks.append(Check(Verdict.REVIEW, thresholds.MAY_BE_TWO_PEOPLE, Concern.SIZE))
        self._is_in_doubt = any(each.doubts_the_whole for each in self._checks)

    def raised(self, error_bound_mm: sitk.Image) -> sitk.Image:
        """The engine's bound, on any grid, as it is delivered."""
        return error_bound_mm + self.raised_mm if self.raised_mm else error_bound_mm

    def bound_within(self, fixed_points_mm: np.ndarray) -> BoundWithin:
        """Judge a structure or a label by points (n, 3) that fill it."""
        bounds_mm = values_at(self._bound_mm, fixed_points_mm) + self.raised_mm
        return bound_within(bounds_mm, self._demand.tolerance_mm, self._is_in_doubt)

    def conclusion(
        self, structures_mm: Mapping[str, np.ndarray], labels_mm: Mapping[int | str, np.ndarray]
    ) -> QualityControl:
        """The verdict and the doubtful places. Structures and labels are given as fixed points (n, 3), by name."""
        tolerance_mm, bound_mm = self._demand.tolerance_mm, sitk.GetArrayViewFromImage(self._bound_mm)
        # Where all is in doubt, the places are still those at which to look first.
        limit_mm = max(tolerance_mm - (0 if self._is_in_doubt else self.raised_mm), tolerance_mm / 100)
        checks = list(self._checks)
        for name, points_mm in structures_mm.items():
            checks += structure_checks(name, self.bound_within(points_mm), tolerance_mm)
        # Someone who must look anyway is shown smaller places too.
        is_flagged = any(each.verdict is not Verdict.OK for each in checks)
        sizeable = self._place_share / (thresholds.SMALLER_PLACES if is_flagged else 1), thresholds.PLACE_THICKNESS
        places = find_places(bound_mm, np.isfinite(bound_mm), Grid.of(self._bound_mm), limit_mm, *sizeable)
        regions = [self._described(each, structures_mm, labels_mm) for each in places[:_MOST_PLACES]]
        if regions:
            reason = bound_wording.reason_for_places(regions[0], len(places), tolerance_mm, self._voxel_mm)
            checks.append(Check(Verdict.REVIEW, reason, Concern.PART))
        verdict, reasons = judge(checks)
        return {
            "verdict": str(verdict),
            "reasons": list(reasons),
            "tolerance_mm": tolerance_mm,
            "whole_run_in_doubt": self._is_in_doubt,
            "error_bound_raised_mm": self.raised_mm,
            "uncertain_regions": regions,
        }

    def _described(
        self, place: Place, structures_mm: Mapping[str, np.ndarray], labels_mm: Mapping[int | str, np.ndarray]
    ) -> UncertainRegion:
        return {
            "position_mm": place.position_mm.tolist(),
            "error_bound_mm": place.error_bound_mm + self.raised_mm,
            "volume_ml": place.volume_ml,
            "where": bound_wording.describe_where(place.offsets, place.share),
            "structures": [name for name, points_mm in structures_mm.items() if place.touches(points_mm)],
            "labels": [name for name, points_mm in labels_mm.items() if place.touches(points_mm)],
        }

"""Whether to trust a registration, and why not. Imports without torch."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from neuralreg.geometry.landmarks import LandmarkErrors

_NEVER = 2.0
"""A share that nothing reaches."""


class Verdict(StrEnum):
    OK = "ok"
    REVIEW = "review"
    FAILED = "failed"

    @property
    def severity(self) -> int:
        return list(Verdict).index(self)


@dataclass(frozen=True)
class Check:
    value: float
    review_at: float
    failed_at: float
    """On the far side of `review_at`: below it where low values are bad."""
    reason: str

    @property
    def verdict(self) -> Verdict:
        progress = (self.value - self.review_at) / (self.failed_at - self.review_at)
        return Verdict.OK if progress <= 0 else Verdict.REVIEW if progress < 1 else Verdict.FAILED


def judge(checks: list[Check]) -> tuple[Verdict, tuple[str, ...]]:
    """The worst verdict, and the reason of every check that did not pass, worst first."""
    raised = sorted((check for check in checks if check.verdict != Verdict.OK), key=lambda c: -c.verdict.severity)
    return raised[0].verdict if raised else Verdict.OK, tuple(check.reason for check in raised)


def transform_checks(found: dict[str, Any]) -> list[Check]:
    """On what `measure_transform` found."""
    repaired, inverse_mm = found["repaired_share"], found["inverse_error_mm"]
    return [
        Check(repaired, 0.03, 0.1, f"The fit folded tissue, and was smoothed in {repaired:.0%} of the region."),
        Check(found["folded_share"], 0, 1e-9, "The transform folds tissue onto itself."),
        Check(inverse_mm, 0.1, 1, f"The inverse transform is off by {inverse_mm:.1f} mm on average."),
    ]


def landmark_check(errors: LandmarkErrors, tolerance_mm: float) -> Check:
    mean_mm = float(errors.after_mm.mean())
    return Check(mean_mm, tolerance_mm, 2 * tolerance_mm, f"The landmarks remain {mean_mm:.1f} mm apart on average.")


def structure_check(name: str, outside_share: float) -> Check:
    return Check(
        outside_share, 0.5, _NEVER, f"{outside_share:.0%} of {name} lies outside the region that was registered."
    )

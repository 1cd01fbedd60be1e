"""Whether to trust a registration, and why not. Imports without torch."""

from dataclasses import dataclass
from enum import StrEnum

from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.quality.measurements import Measurements


class Verdict(StrEnum):
    OK = "ok"
    REVIEW = "review"
    FAILED = "failed"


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
    severity = list(Verdict).index
    raised = sorted((check for check in checks if check.verdict != Verdict.OK), key=lambda c: -severity(c.verdict))
    return raised[0].verdict if raised else Verdict.OK, tuple(check.reason for check in raised)


def deformation_checks(found: Measurements) -> list[Check]:
    uncertainty, mismatched = found.mean_uncertainty_mm, found.mismatched_share
    return [
        Check(
            uncertainty / found.voxel_mm,
            0.3,
            0.75,
            f"The two directions of the fit disagree by {uncertainty:.1f} mm on average.",
        ),
        Check(mismatched, 0.2, 0.6, f"Structures do not line up in {mismatched:.0%} of the region."),
        Check(found.overlap, 0.7, 0.3, f"Only {found.overlap:.0%} of the region lies within the moving image."),
        Check(
            found.repaired_share,
            0.01,
            0.1,
            f"The fit folded tissue, and was smoothed in {found.repaired_share:.0%} of the region.",
        ),
        Check(found.folded_share, 0, 1e-9, "The transform folds tissue onto itself."),
        Check(
            found.inverse_error_mm,
            0.1,
            1,
            f"The inverse transform is off by {found.inverse_error_mm:.1f} mm on average.",
        ),
    ]


def landmark_check(errors: LandmarkErrors, voxel_mm: float) -> Check:
    """Placing a landmark is itself good to about a voxel, and no better than a millimetre or two."""
    mean_mm, tolerance_mm = float(errors.after_mm.mean()), max(2.0, 1.25 * voxel_mm)
    return Check(mean_mm, tolerance_mm, 2.5 * tolerance_mm, f"The landmarks remain {mean_mm:.1f} mm apart on average.")

"""What an engine hands over, and how that becomes a result."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.resampling import resample
from neuralreg.preparation.warping import Content, warp_image
from neuralreg.quality import anatomy, maps, thresholds
from neuralreg.quality.checks import label_checks, landmark_checks
from neuralreg.quality.verdict import Check, Verdict, judge
from neuralreg.results import recording as record
from neuralreg.results.folder import FORMAT_VERSION
from neuralreg.results.result import Result
from neuralreg.runtime.progress import Reporter
from neuralreg.settings import BrainShiftSettings, Settings
from neuralreg.workflows.case import Case

if TYPE_CHECKING:
    from neuralreg.inr.warm_start import WarmStart


@dataclass(frozen=True)
class Outcome:
    """An engine's answer, made without landmarks, labels or structures."""

    fixed_to_moving: sitk.Transform
    moving_to_fixed: sitk.Transform
    uncertainty_mm: sitk.Image
    error_bound_mm: sitk.Image
    """Both maps lie on the engine's working grid, and are NaN where nothing was estimated."""
    tolerance_mm: float
    """The mean landmark error that a good result stays under."""
    measurements: dict[str, Any]
    checks: list[Check]
    details: dict[str, Any]
    """The engine's name and its choices, for the top level of the record."""
    warm_starts: "tuple[WarmStart, ...]" = ()
    """What an INR fit can hand to the next frame of a series: one for each part."""

    @property
    def verdict(self) -> Verdict:
        return judge(self.checks)[0]


def retried_if_failed(first: Outcome, try_again: Callable[[], Outcome]) -> Outcome:
    """A more robust fit looks calmer even when it is as wrong, so only a clean pass overturns a failure."""
    if first.verdict is not Verdict.FAILED:
        return first
    second = try_again()
    better = second if second.verdict is Verdict.OK else first
    return replace(better, details={**better.details, "retried": True})


def conclude(
    case: Case,
    outcome: Outcome,
    settings: Settings | BrainShiftSettings,
    timings: record.Timings,
    report: Reporter,
    *,
    full_size_maps: bool = True,
) -> Result:
    transform = outcome.fixed_to_moving
    with timings.of("warping"):
        warped = warp_image(case.moving, case.fixed_grid, transform, Content.IMAGE)
        report(0.5)
        uncertainty, error_bound = (
            resample(each, case.fixed_grid, fill=np.nan, nearest=True) if full_size_maps else each
            for each in (outcome.uncertainty_mm, outcome.error_bound_mm)
        )
    with timings.of("measuring"):
        errors = case.landmarks.errors(transform) if case.landmarks else None
        structures = [
            anatomy.measure_structure(name, mask, outcome.moving_to_fixed, outcome.error_bound_mm)
            for name, mask in case.structures.items()
        ]
        labels = anatomy.compare_labels(*case.labels, transform, case.fixed_grid) if case.labels else None
        verdict, reasons = judge(
            [
                *outcome.checks,
                *(thresholds.OUTSIDE.check(each["outside_share"], name=each["name"]) for each in structures),
                *(landmark_checks(errors, outcome.tolerance_mm) if errors else []),
                *(label_checks(labels) if labels else []),
            ]
        )
        qc = {
            "verdict": str(verdict),
            "reasons": list(reasons),
            **maps.summarise(outcome.uncertainty_mm, "uncertainty_mm"),
            **maps.summarise(outcome.error_bound_mm, "error_bound_mm"),
            **outcome.measurements,
            "uncertain_regions": maps.worst_regions(outcome.error_bound_mm),
            "labels": labels,
            "structures": structures,
        }
    summary = {
        "format_version": FORMAT_VERSION,
        **outcome.details,
        "settings": asdict(settings),
        "seed": settings.seed,
        "device": report.device,
        "landmarks": record.describe_landmarks(case.landmarks, errors) if case.landmarks and errors else None,
        "qc": qc,
        "inputs": case.description,
        "versions": record.describe_versions(),
        "timings_s": dict(timings),
    }
    report(1)
    return Result(
        transform,
        outcome.moving_to_fixed,
        warped,
        uncertainty,
        error_bound,
        errors,
        summary,
        case.fixed_preview,
        case.moving,
    )

"""From what an engine hands over to a result: warping, measuring what the user gave, and the record."""

import platform
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.resampling import resample
from neuralreg.mending.guides import ALL_GUIDED, without_guides
from neuralreg.preparation.warping import Content, warp_image
from neuralreg.quality import anatomy, maps, thresholds
from neuralreg.quality.checks import label_checks, landmark_checks
from neuralreg.quality.outcome import Outcome
from neuralreg.quality.record import LabelOverlap, QualityControl, Record, describe_landmarks
from neuralreg.quality.verdict import Verdict, judge
from neuralreg.results.folder import FORMAT_VERSION
from neuralreg.results.result import Result
from neuralreg.runtime.progress import Reporter
from neuralreg.settings import BrainShiftSettings, Settings
from neuralreg.version import __version__
from neuralreg.workflows.case import Case


class Timings(dict[str, float]):
    """Seconds for each stage."""

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self[stage] = round(self.get(stage, 0) + time.perf_counter() - start, 3)


def conclude(
    case: Case,
    outcome: Outcome,
    settings: Settings | BrainShiftSettings,
    timings: Timings,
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
    result = measured(case, outcome, timings, warped, uncertainty, error_bound)
    result.record.update({"settings": asdict(settings), "seed": settings.seed, "device": report.device})
    report(1)
    return result


def measured(
    case: Case,
    outcome: Outcome,
    timings: Timings,
    warped: sitk.Image,
    uncertainty: sitk.Image,
    error_bound: sitk.Image,
) -> Result:
    """A result with these images, whose record still lacks the settings, the seed and the device."""
    transform, landmarks, notes = outcome.fixed_to_moving, case.landmarks, [*case.notes, *outcome.notes]
    with timings.of("measuring"):
        if landmarks and (guides := outcome.details.get("guides")):
            landmarks = without_guides(landmarks, guides["points"], case.fixed_grid)
            notes += [ALL_GUIDED] * (landmarks is None)
        errors = landmarks.errors(transform) if landmarks else None
        structures = [
            anatomy.measure_structure(name, mask, outcome.moving_to_fixed, outcome.error_bound_mm)
            for name, mask in case.structures.items()
        ]
        labels = _compare_labels(case, transform) if case.labels else None
        verdict, reasons = judge(
            [
                *outcome.checks,
                *outcome.guide_checks,
                *(thresholds.OUTSIDE.check(each["outside_share"], name=each["name"]) for each in structures),
                *(landmark_checks(errors, outcome.tolerance_mm) if errors else []),
                *(label_checks(labels) if labels else []),
            ]
        )
        qc: QualityControl = {
            "verdict": str(verdict),
            "reasons": list(reasons),
            **maps.summarise(outcome.uncertainty_mm, outcome.error_bound_mm),
            **outcome.measurements,
            "uncertain_regions": maps.worst_regions(outcome.error_bound_mm),
            "labels": labels,
            "structures": structures,
        }
    record: Record = {
        "format_version": FORMAT_VERSION,
        **outcome.details,
        "settings": {},
        "seed": 0,
        "device": "",
        "landmarks": describe_landmarks(landmarks, errors) if landmarks and errors else None,
        "fit": {
            "tolerance_mm": outcome.tolerance_mm,
            "doubts": [(str(each.verdict), each.reason) for each in outcome.checks if each.verdict is not Verdict.OK],
        },
        "qc": qc,
        "inputs": case.description,
        "notes": notes,
        "versions": _versions(),
        "timings_s": dict(timings),
    }
    return Result(
        record,
        fixed_to_moving=transform,
        moving_to_fixed=outcome.moving_to_fixed,
        warped=warped,
        uncertainty=uncertainty,
        error_bound=error_bound,
        landmark_errors=errors,
        fixed=case.fixed_preview,
        moving=case.moving,
        structures=case.structures,
    )


def _compare_labels(case: Case, fixed_to_moving: sitk.Transform) -> list[LabelOverlap]:
    rows = [
        (int(row["label"]), row, pair.names)
        for pair in case.labels
        for row in anatomy.compare_labels(pair.fixed, pair.moving, fixed_to_moving, case.fixed_grid)
    ]
    return [row | {"label": names.get(number, number)} for number, row, names in sorted(rows, key=lambda each: each[0])]


def _versions() -> dict[str, str]:
    torch = sys.modules.get("torch")  # a refinement runs without it
    return {
        "neuralreg": __version__,
        "python": platform.python_version(),
        **({"torch": str(torch.__version__)} if torch else {}),
        "numpy": np.__version__,
        "SimpleITK": sitk.Version.VersionString(),
    }

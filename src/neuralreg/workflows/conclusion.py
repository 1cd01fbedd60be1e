"""From what an engine hands over to a result: warping, measuring what the user gave, and the record."""

import platform
import sys
from dataclasses import asdict, astuple
from typing import cast

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.geometry.resampling import resample
from neuralreg.mending.guides import ALL_GUIDED, without_guides
from neuralreg.preparation.warping import Content, warp_image
from neuralreg.quality import anatomy, maps
from neuralreg.quality.checks import label_checks, landmark_checks, left_out_checks, two_people_checks
from neuralreg.quality.judging import Demand, Judgement
from neuralreg.quality.outcome import Outcome
from neuralreg.quality.record import BoundWithin, LabelOverlap, QualityControl, Record, describe_landmarks
from neuralreg.quality.verdict import Verdict
from neuralreg.results.folder import FORMAT_VERSION
from neuralreg.results.result import Result
from neuralreg.runtime.progress import Reporter
from neuralreg.settings import BrainShiftSettings, Settings
from neuralreg.version import __version__
from neuralreg.workflows.case import Case
from neuralreg.workflows.timings import Timings

_LABEL_SAMPLES = 100_000
"""For all labels together."""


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
    result = measured(case, outcome, settings, timings, warped, uncertainty, error_bound)
    result.record.update({"settings": asdict(settings), "seed": settings.seed, "device": report.device})
    report(1)
    return result


def measured(
    case: Case,
    outcome: Outcome,
    settings: Settings | BrainShiftSettings,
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
        qc, judgement = _judged(case, outcome, settings, errors)
        error_bound = judgement.raised(error_bound)
    record: Record = {
        "format_version": FORMAT_VERSION,
        **outcome.details,
        "settings": {},
        "seed": 0,
        "device": "",
        "landmarks": describe_landmarks(landmarks, errors) if landmarks and errors else None,
        "fit": {
            "tolerance_mm": outcome.tolerance_mm,
            "doubts": [astuple(each) for each in outcome.checks if each.verdict is not Verdict.OK],
        },
        "qc": qc,
        "inputs": case.description,
        "notes": notes,
        "versions": _versions(),
        "timings_s": timings.so_far(),
    }
    return Result(
        record,
        fixed_to_moving=transform,
        moving_to_fixed=outcome.moving_to_fixed,
        warped=warped,
        uncertainty=uncertainty,
        error_bound=error_bound,
        landmark_errors=errors,
        left_out=outcome.left_out,
        fixed=case.fixed_preview,
        moving=case.moving,
        structures=case.structures,
    )


def _judged(
    case: Case, outcome: Outcome, settings: Settings | BrainShiftSettings, errors: LandmarkErrors | None
) -> tuple[QualityControl, Judgement]:
    transform, different_subjects = outcome.fixed_to_moving, getattr(settings, "different_subjects", None)
    demand, labels = Demand.of(outcome, settings.tolerance, different_subjects), _compare_labels(case, transform)
    structures = [anatomy.carry_structure(*each, outcome.moving_to_fixed) for each in case.structures.items()]
    checks = [
        *outcome.checks,
        *outcome.guide_checks,
        *([] if different_subjects is None else two_people_checks(transform, outcome.measurements)),
        *left_out_checks(transform, outcome.measurements, demand.limit_mm),
        *(landmark_checks(errors, demand.limit_mm, demand.tolerance_mm) if errors else []),
        *(label_checks([row for row, _ in labels]) if labels else []),
    ]
    judgement = Judgement(outcome, checks, demand)
    for row, points_mm in (*structures, *labels):
        cast(BoundWithin, row).update(judgement.bound_within(points_mm))
    qc: QualityControl = {
        **judgement.conclusion(
            {**{row["name"]: points_mm for row, points_mm in structures}, **case.carried_mm},
            {row["label"]: points_mm for row, points_mm in labels},
        ),
        **maps.summarise(outcome.uncertainty_mm, judgement.raised(outcome.error_bound_mm)),
        **outcome.measurements,
        "labels": [row for row, _ in labels] if case.labels else None,
        "structures": [row for row, _ in structures],
    }
    return qc, judgement


def _compare_labels(case: Case, fixed_to_moving: sitk.Transform) -> list[tuple[LabelOverlap, np.ndarray]]:
    """Each label's figures, with points (n, 3) that fill it in the fixed image."""
    found = []
    for pair in case.labels:
        samples_mm = anatomy.label_samples_mm(pair.fixed, _LABEL_SAMPLES)
        for row in anatomy.compare_labels(pair.fixed, pair.moving, fixed_to_moving, case.fixed_grid):
            points_mm = samples_mm[number := int(row["label"])]
            row["label"] = pair.names.get(number, number)
            found.append((number, row, points_mm))
    return [(row, points_mm) for _, row, points_mm in sorted(found, key=lambda each: each[0])]


def _versions() -> dict[str, str]:
    torch = sys.modules.get("torch")  # a refinement runs without it
    return {
        "neuralreg": __version__,
        "python": platform.python_version(),
        **({"torch": str(torch.__version__)} if torch else {}),
        "numpy": np.__version__,
        "SimpleITK": sitk.Version.VersionString(),
    }

"""Mending by guides: after a fit, or on its own, going on from a result."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, cast

import numpy as np
import SimpleITK as sitk

from neuralreg.engines import Engine
from neuralreg.errors import InputError
from neuralreg.geometry.content_hash import is_same_image
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import mask_corners_mm, resample
from neuralreg.inputs import SIDES
from neuralreg.mending.guides import start_from
from neuralreg.preparation.scans import Scale
from neuralreg.preparation.warping import Content, warp_image
from neuralreg.quality.outcome import Outcome
from neuralreg.quality.record import Details, Measurements, as_plain_json
from neuralreg.quality.verdict import Check, Concern, Verdict
from neuralreg.results.result import Result
from neuralreg.runtime.progress import Reporter
from neuralreg.settings import VERDICT_SETTINGS, BrainShiftSettings, Region, Settings
from neuralreg.workflows.case import Case, load_case
from neuralreg.workflows.conclusion import measured
from neuralreg.workflows.timings import Timings

_FAR_SHARE, _FAR_FOR_SWEEP_MM = 0.1, 16.0
"""Guides give the start if they lie further apart than this share of the fixed image, or half of a sweep's search."""
_SHARED_ERROR_OF_SWEEP = 0.6
"""On real sweeps, much of the error is one offset."""
_ONLY_FOR_A_FIT = {"initial", "weights", "more_mr", "earlier_us", "earlier_result"} | {
    f"{side}_{each}" for side in SIDES for each in ("mask", "exclude")
}
_MOST_SUMMARY_VOXELS = 500_000


def with_guided_start(case: Case, engine: Engine) -> Case:
    """The case with a start from its guides, if it needs one."""
    grid = case.fixed_grid
    far_mm = _FAR_FOR_SWEEP_MM if engine.has_two_modalities else _FAR_SHARE * max(grid.size * grid.spacing_mm)
    start = start_from(case.guides.points, case.initial, far_mm)
    return case if start is None else replace(case, initial=start, has_guided_start=True)


def guided(case: Case, outcome: Outcome, engine: Engine, timings: Timings, report: Reporter) -> Outcome:
    """An engine's outcome, mended if the case has guides."""
    if not case.guides:
        return outcome
    with timings.of("mending"):
        outcome = _mend(case, outcome, engine, report)[0]
    outcome.details["guides"]["gave_start"] = case.has_guided_start
    return outcome


def refine(
    given: Mapping[str, Any], engine: Engine, settings: Settings | BrainShiftSettings, report: Reporter
) -> Result:
    """Mend the result `given["refine"]` without fitting again. Torch is not imported."""
    timings, earlier = Timings(), Result.of(given["refine"])
    with timings.of("reading"):
        _check_request(given, engine, settings, earlier)
        settings = _with_earlier_demand(settings, earlier)
        case, sources = load_case(given, engine.side_names)
        if not case.guides:
            raise InputError("refine: there is nothing to go by; give guides, guide structures or a rigid structure")
        for side, source in zip(SIDES, sources, strict=True):
            described = earlier.record["inputs"][side]
            if case.description[side] != described and not is_same_image(described, source.image):
                raise InputError(f"refine: that result was made for another {engine.nouns[side]}; give its own images")
        outcome = _outcome_of(earlier, case)
    with timings.of("mending"):
        invert = earlier.has("moving_to_fixed") or bool(case.structures)
        outcome, changed_mm = _mend(case, outcome, engine, report.begin("Mending", 0, 0.8), invert)
    with timings.of("warping"):
        report.begin("Warping", 0.8, 1)
        warped = _rewarped(earlier, case, outcome.fixed_to_moving, changed_mm)
    maps = outcome.uncertainty_mm, outcome.error_bound_mm
    thin = [max(round((np.prod(maps[1].GetSize()) / _MOST_SUMMARY_VOXELS) ** (1 / 3)), 1)] * 3
    coarse = replace(outcome, uncertainty_mm=sitk.Shrink(maps[0], thin), error_bound_mm=sitk.Shrink(maps[1], thin))
    result = measured(case, coarse, settings, timings, warped, *maps)
    record = earlier.record
    result.record.update(
        {
            "settings": record["settings"] | {key: getattr(settings, key) for key in _verdict_keys(settings)},
            "seed": record["seed"],
            "device": record["device"],
            "inputs": record["inputs"] | case.description,
            "notes": list(dict.fromkeys([*record.get("notes", ()), *result.record["notes"]])),
            "versions": record["versions"] | result.record["versions"],
        }
    )
    if not earlier.has("moving_to_fixed"):
        del result.moving_to_fixed
    report(1)
    return result.labelled(record.get("case_label"))


def _check_request(
    given: Mapping[str, Any], engine: Engine, settings: Settings | BrainShiftSettings, earlier: Result
) -> None:
    if earlier.record["engine"] != engine.name:
        raise InputError(f"refine: that result is not one of `{engine.command}`; refine it as it was made")
    stored, defaults = earlier.record["settings"], asdict(type(settings)())
    chosen = [key for key, value in asdict(settings).items() if value not in (defaults[key], stored.get(key))]
    if unused := sorted(
        {*chosen, *map(engine.keyword, given.keys() & _ONLY_FOR_A_FIT)} - {"device", *VERDICT_SETTINGS}
    ):
        raise InputError(f"refine: it keeps the earlier fit, so {', '.join(unused)} would do nothing; leave that out")


def _verdict_keys(settings: Settings | BrainShiftSettings) -> list[str]:
    return [key for key in VERDICT_SETTINGS if hasattr(settings, key)]


def _with_earlier_demand(settings: Settings | BrainShiftSettings, earlier: Result) -> Settings | BrainShiftSettings:
    """What was asked of the earlier result holds for this one, unless it is asked anew."""
    stored = earlier.record["settings"]
    kept = {key: stored[key] for key in _verdict_keys(settings) if stored.get(key) and not getattr(settings, key)}
    return replace(settings, **kept)


def _mend(
    case: Case, outcome: Outcome, engine: Engine, report: Reporter, invert: bool = True
) -> tuple[Outcome, np.ndarray]:
    from neuralreg.mending.evidence import Evidence  # scipy is slow to import
    from neuralreg.mending.stage import mend

    evidence = Evidence(
        case.fixed_preview,
        case.moving,
        outcome.error_bound_mm,
        outcome.measurements["voxel_mm"],
        has_lungs=outcome.details.get("region", {}).get("fixed") == Region.CHEST,
        shared_error=_SHARED_ERROR_OF_SWEEP * engine.has_two_modalities,
    )
    mended = mend(outcome, case.guides, evidence, report, invert=invert)
    return mended.outcome, mended.changed_mm


def _outcome_of(result: Result, case: Case) -> Outcome:
    """What the engine handed over. A result of an earlier release keeps all of its verdict's reasons."""
    record: Any = as_plain_json(result.record)
    qc, grid, transform = record["qc"], case.fixed_grid, result.fixed_to_moving
    qc.setdefault("voxel_mm", float(grid.spacing_mm.prod() ** (1 / 3)))
    qc.setdefault("resolution_mm", Scale(qc["voxel_mm"], max(grid.spacing_mm * grid.size)).resolution_mm)
    fit = record.get("fit") or {
        "tolerance_mm": 3 * qc["voxel_mm"],
        "doubts": [(qc["verdict"], reason, Concern.WHOLE) for reason in qc["reasons"]],
    }
    uncertainty, error_bound = (
        each if Grid.of(each).matches(grid) else resample(each, grid, fill=np.nan, nearest=True)
        for each in (result.uncertainty, result.error_bound)
    )
    if raised_mm := qc.get("error_bound_raised_mm"):  # it is judged anew, and must not steer
        error_bound = error_bound - raised_mm
    return Outcome(
        transform,
        result.moving_to_fixed if result.has("moving_to_fixed") else _rough_inverse(transform, case),
        uncertainty,
        error_bound,
        fit["tolerance_mm"],
        cast(Measurements, {key: qc[key] for key in Measurements.__annotations__ if key in qc}),
        [Check(Verdict(verdict), reason, Concern(concern)) for verdict, reason, concern in fit["doubts"]],
        cast(Details, {key: record[key] for key in Details.__annotations__ if key in record}),
        left_out=result.left_out,
    )


def _rough_inverse(transform: sitk.Transform, case: Case) -> sitk.Transform:
    """Slicer keeps no inverse. One is worked out only if structures need it, and only around them."""
    from neuralreg.mending.field import Field

    if transform.IsLinear() or not case.structures:
        return sitk.Transform()
    return Field.of(transform).inverse_around(np.concatenate(list(map(mask_corners_mm, case.structures.values()))))


def _rewarped(earlier: Result, case: Case, transform: sitk.Transform, changed_mm: np.ndarray) -> sitk.Image:
    """The earlier warped image, made anew only between the corners `changed_mm`."""
    from neuralreg.mending.arrays import box_around

    grid = case.fixed_grid
    if not (earlier.has("warped") and Grid.of(earlier.warped).matches(grid)):
        return warp_image(case.moving, grid, transform, Content.IMAGE)
    if not len(changed_mm) or (box := box_around(changed_mm, grid, float(grid.spacing_mm.max()))) is None:
        return earlier.warped
    voxels = sitk.GetArrayFromImage(earlier.warped)
    voxels[box] = sitk.GetArrayFromImage(warp_image(case.moving, grid.part(box), transform, Content.IMAGE))
    return grid.image(voxels)

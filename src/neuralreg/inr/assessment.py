"""Measuring an INR fit, and judging it on its own evidence."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from neuralreg.engines import INR
from neuralreg.fields.deformation import Deformation
from neuralreg.fields.volume import Volume
from neuralreg.inr.bound.evidence import evidence_of
from neuralreg.inr.bound.model import NOTE, error_bound_mm
from neuralreg.inr.bound.suspicions import Suspicions, added_mm
from neuralreg.inr.engine import PartEstimate
from neuralreg.inr.losses import cycle_error
from neuralreg.inr.warm_start import to_arrays
from neuralreg.preparation.parts import PreparedPair
from neuralreg.preparation.profiles import LUNGS, Profile
from neuralreg.preparation.scans import Scale
from neuralreg.quality import thresholds
from neuralreg.quality.checks import transform_checks
from neuralreg.quality.measuring import measure_edges, measure_transform, sample_points
from neuralreg.quality.outcome import Outcome
from neuralreg.quality.places import chance_over
from neuralreg.quality.record import Details, Measurements
from neuralreg.quality.verdict import Check
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import side_by_side

_AVERAGED = "overlap", "network_cycle_error_mm", "edge_agreement_before", "edge_agreement_after", "mismatched_share"


@torch.no_grad()
def assess(
    deformation: Deformation,
    parts: list[PartEstimate],
    pair: PreparedPair,
    start: np.ndarray,
    merged: Deformation | None = None,
) -> Outcome:
    """`start` is where the fit began. `merged`, if given, is delivered: the deformation, and then another transform."""
    delivered = replace(merged, repair_mm=deformation.repair_mm) if merged else deformation
    fits, volumes_mm3 = [part.fit for part in parts], [_volume_mm3(part.estimated) for part in parts]
    suspicions = Suspicions.of(parts)
    each_part = [measure_part(part, deformation, start) for part in parts]
    bounds_mm = side_by_side(
        [partial(_bound_mm, part) for part in parts], Reporter(device=deformation.field.values.device.type)
    )
    region, uncertainty_mm, bound_mm = _maps(deformation, parts, bounds_mm, suspicions)
    finest = min(fits, key=lambda fit: fit.scale.voxel_mm)
    means: Any = {
        name: float(np.average([each[name] for each in each_part], weights=volumes_mm3)) for name in _AVERAGED
    }
    measurements: Measurements = {
        "voxel_mm": finest.scale.voxel_mm,
        "resolution_mm": min(fit.scale.resolution_mm for fit in fits),
        **means,
        **measure_transform(delivered, sample_points(region), finest.scale.voxel_mm),
        "error_bound_note": NOTE,
    }
    checks = [
        *(
            check
            for fit, own in zip(fits, each_part, strict=True)
            for check in part_checks(fit.profile, fit.scale, own)
        ),
        *(
            lung_check(bound_mm.sample(sample_points(part.estimated)).cpu().numpy(), part.fit.scale)
            for part, bound_mm in zip(parts, bounds_mm, strict=True)
            if part.fit.profile == LUNGS
        ),
        *break_checks(suspicions.sharpest),
        thresholds.STEPS.check(min(fit.recipe.steps for fit in fits)),
        thresholds.UNMATCHED_LUNGS.check(pair.has_unmatched_lungs),
        *transform_checks(measurements, fits[0].scale.resolution_mm),
    ]
    details: Details = {
        "engine": INR.name,
        "similarity": str(fits[-1].state.similarity),
        "region": {"fixed": pair.parts[0].fixed.region_name, "moving": pair.parts[0].moving.region_name},
        "prealigned": any(fit.prealigned for fit in fits),
        "retried": False,
    }
    tolerance_mm = min(thresholds.FOR_PROFILE[fit.profile].tolerance_voxels * fit.scale.resolution_mm for fit in fits)
    transforms, maps = (
        (delivered.fixed_to_moving(), delivered.moving_to_fixed()),
        (uncertainty_mm.image(), bound_mm.image()),
    )
    return Outcome(
        *transforms, *maps, tolerance_mm, measurements, checks, details, to_arrays([fit.state for fit in fits])
    )


def measure_part(part: PartEstimate, deformation: Deformation, start: np.ndarray) -> dict[str, Any]:
    fit, networks = part.fit, part.fit.state.networks
    both = sample_points(part.estimated).expand(2, -1, -1)
    squared_cycle_error = 3 * cycle_error(networks, both, both + networks.displacement(both))[0]
    moving = fit.moving.intensity.moved(fit.state.linear)
    return {
        "overlap": float(part.estimated.values.sum() / fit.fixed.region.values.sum()),
        "uncertainty_mm": float(part.uncertainty_mm.sample(both[0]).mean()),
        "mirror_share": fit.mirror_share,
        "network_cycle_error_mm": float(squared_cycle_error.sqrt().mean()),
        **measure_edges(fit.fixed.intensity, moving, start, deformation, part.estimated, fit.scale.voxel_mm),
    }


def part_checks(profile: Profile, scale: Scale, measurements: dict[str, Any]) -> list[Check]:
    """Each part answers for itself, so that a good wall cannot hide wrong lungs in an average."""
    limits, name, uncertainty_mm = thresholds.FOR_PROFILE[profile], profile.name, measurements["uncertainty_mm"]
    # On coarse voxels a good fit's uncertainty grows only about as their root does.
    unit_mm = (scale.resolution_mm * scale.extent_mm / 130) ** 0.5
    return [
        limits.uncertainty.check(uncertainty_mm / unit_mm, mm=uncertainty_mm, part=name),
        limits.mismatch.check(measurements["mismatched_share"], part=name),
        thresholds.MAYBE_MIRRORED.check(measurements["mirror_share"]),
        thresholds.OVERLAP.check(measurements["overlap"], part=name),
    ]


def break_checks(sharpest_by_side: dict[str, float]) -> list[Check]:
    return [thresholds.SLICE_BREAK.check(sharpest, side=side) for side, sharpest in sharpest_by_side.items()]


def lung_check(bounds_mm: np.ndarray, scale: Scale) -> Check:
    """Lungs are full of detail, so a doubt that would be usual in the body around them is a fault there."""
    usual_mm = thresholds.TOLERANCE_RESOLUTIONS * scale.resolution_mm
    expected = float(chance_over(bounds_mm, usual_mm).mean())
    return thresholds.DOUBTFUL_LUNGS.check(expected, mm=usual_mm, over=np.mean(bounds_mm > usual_mm))


def _bound_mm(part: PartEstimate, _: Reporter) -> Volume:
    return error_bound_mm(evidence_of(part))


def _maps(
    deformation: Deformation, parts: list[PartEstimate], bounds_mm: list[Volume], suspicions: Suspicions
) -> tuple[Volume, Volume, Volume]:
    """Where anything was estimated, and the uncertainty and the error bound, which are NaN elsewhere."""
    outer = parts[0].estimated
    maps = outer.values.new_full((2, *outer.grid.shape), torch.nan)
    for part, bound_mm in zip(parts, bounds_mm, strict=True):
        where = outer if part.estimated is outer else outer.holding(part.estimated.sample_nearest(outer.centres()))
        points = where.points_where_set()
        values = torch.cat([part.uncertainty_mm.sample(points), bound_mm.sample(points)])
        values[1] = torch.hypot(values[1] * suspicions.factors(points), added_mm(part, deformation, points))
        maps = torch.where(where.values > 0.5, where.scattered(values).values, maps)
    return outer.holding(maps[:1].isfinite().float()), outer.holding(maps[:1]), outer.holding(maps[1:])


def _volume_mm3(mask: Volume) -> float:
    return float(mask.values.sum() * mask.grid.spacing_mm.prod())

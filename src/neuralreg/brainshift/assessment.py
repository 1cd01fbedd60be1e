"""Running the brain-shift engine, and turning its alignment into transforms, measurements and checks."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from neuralreg.brainshift.engine import SEARCH_REACH_MM, Alignment, align
from neuralreg.brainshift.features import MaskedImage
from neuralreg.brainshift.weights import SHIPPED, load_generator
from neuralreg.engines import BRAIN_SHIFT
from neuralreg.errors import InputError
from neuralreg.fields.deformation import Deformation, field_grid
from neuralreg.fields.displacement import extended
from neuralreg.fields.volume import Volume, transform_points
from neuralreg.geometry.content_hash import file_sha256
from neuralreg.geometry.resampling import mask_corners_mm
from neuralreg.geometry.transforms import affine_transform
from neuralreg.preparation.scans import Scan
from neuralreg.preparation.sweeps import VOXEL_MM
from neuralreg.quality import thresholds
from neuralreg.quality.checks import transform_checks
from neuralreg.quality.measuring import map_in, measure_edges, measure_transform, sample_points
from neuralreg.quality.outcome import Outcome, retried_if_failed
from neuralreg.quality.record import LEFT_OUT, Details, Measurements
from neuralreg.runtime.progress import Reporter
from neuralreg.settings import BrainShiftSettings

BOUND_PER_UNCERTAINTY = 2.0
"""Fitted on simulated sweeps by `Testing/benchmarks/brain_shift.py`."""
BOUND_FLOOR_MM = 3.5
"""Covers errors that the simulation lacks, such as tracking errors and MR distortion.

It is the 95th percentile of a normal error in 3D whose mean is 2 mm, about what methods reach on real scans.
"""
NOTE = "Calibrated on simulated sweeps with a margin for real ones, and checked on only three patients. A rough guide."
_USUAL_UNEXPLAINED = 4.0
"""Well-aligned parts reach this many times a sweep's median, as at the probe's face. Beyond it the margin grows."""
_LEFT_OUT_BOUND_MM = 8.0
"""In a cavity or a shadow, where the shift is only carried on from around it."""
_FIELD_SPACING_MM = 2.0
_FADE_MM = 12.0


def fit_sweep(
    sweep: Scan,
    contrasts: Sequence[Scan],
    initial: np.ndarray,
    weights: str | os.PathLike[str] | None,
    settings: BrainShiftSettings,
    report: Reporter,
) -> Outcome:
    device = torch.device(report.device)
    generator = load_generator(weights or SHIPPED, device)
    us, *mrs = (MaskedImage.of(each, device) for each in (sweep, *contrasts))
    details: Details = {
        "engine": BRAIN_SHIFT.name,
        "retried": False,
        "region": {"fixed": sweep.region_name, "moving": contrasts[0].region_name},
        "weights": {"shipped": weights is None, "sha256": file_sha256(Path(weights or SHIPPED))},
    }

    def attempt(report: Reporter, thorough: bool = False) -> Outcome:
        found = align(us, mrs, initial, generator, settings.seed, report, thorough=thorough)
        return assess(found, us, mrs[0], initial, details, report, rigid_only=settings.rigid_only)

    first = attempt(report.begin("Aligning", 0, 0.9))
    return retried_if_failed(first, lambda: attempt(report.begin("Trying again", 0.9, 1), thorough=True))


@torch.no_grad()
def assess(
    found: Alignment,
    sweep: MaskedImage,
    mr: MaskedImage,
    initial: np.ndarray,
    details: Details,
    report: Reporter,
    *,
    rigid_only: bool,
) -> Outcome:
    deformation = _deformation(found, sweep.mask, 0.0 if rigid_only else 1.0, report)
    mr_mask = mr.mask.moved(np.linalg.inv(found.rigid))
    region = sweep.mask.only_where(
        mr_mask.sample_nearest(deformation.field.displace(sweep.mask.points_where_set()))[0] > 0
    )
    if not region.values.any():
        raise InputError("MR image: the sweep does not overlap it; give the whole head, or an initial transform")
    overlap, points = float(region.values.sum() / sweep.mask.values.sum()), sample_points(region)
    shift = measure_shift(deformation, initial, points)
    shift_mm = shift["mean_shift_mm"]
    left_out, left_out_ml = _left_out(found.left_out)
    measurements: Measurements = {
        "voxel_mm": VOXEL_MM,
        "resolution_mm": 2 * VOXEL_MM,
        "overlap": overlap,
        "pose_lead": found.lead,
        "feature_agreement": found.agreement,
        "left_out_ml": left_out_ml,
        **shift,
        **measure_transform(deformation, points, VOXEL_MM),
        **measure_edges(sweep.image, mr.image, initial, deformation, region, 1.5 * VOXEL_MM),
        "error_bound_note": NOTE,
    }
    checks = [
        thresholds.POSE_LEAD.check(found.lead),
        thresholds.FEATURE_AGREEMENT.check(found.agreement),
        thresholds.SHIFT.check(shift_mm / SEARCH_REACH_MM, mm=shift_mm),
        thresholds.SWEEP_OVERLAP.check(overlap),
        *transform_checks(measurements, measurements["resolution_mm"]),
    ]
    # What a rigid result leaves out is part of its error.
    spread = (found.uncertainty_mm.values.square() + rigid_only * found.shift_mm.values.square().sum(0)).sqrt()
    margin = BOUND_FLOOR_MM * (found.unexplained.values / _USUAL_UNEXPLAINED).clamp(1, 20) ** 0.2
    is_left_out = found.left_out.holding(found.left_out.values.sign()).blurred(2).sample(found.support.centres())
    margin = margin.maximum(_LEFT_OUT_BOUND_MM * (2 * is_left_out).clamp(max=1))
    bound = torch.hypot(margin, BOUND_PER_UNCERTAINTY * spread)
    maps = (map_in(region, found.support.holding(extended(each, found.support.values > 0))) for each in (spread, bound))
    transforms: tuple[sitk.Transform, sitk.Transform] = (
        (affine_transform(found.rigid), affine_transform(np.linalg.inv(found.rigid)))
        if rigid_only
        else (deformation.fixed_to_moving(), deformation.moving_to_fixed())
    )
    return Outcome(
        *transforms,
        next(maps),
        next(maps),
        thresholds.SWEEP_TOLERANCE_MM,
        measurements,
        checks,
        details,
        left_out=left_out,
    )


def measure_shift(deformation: Deformation, start: np.ndarray, points_mm: Tensor) -> Measurements:
    """Measure how far tissue moved from its place in the MR, placed by the 4 × 4 `start`, to sweep points (n, 3)."""
    to_start = points_mm.new_tensor(np.linalg.inv(start) @ deformation.linear)
    shifts_mm = points_mm - transform_points(to_start, deformation.field.displace(points_mm))
    lengths_mm = shifts_mm.norm(dim=1)
    return {
        "mean_shift_mm": float(lengths_mm.mean()),
        "max_shift_mm": float(lengths_mm.max()),
        "shift_lps_mm": shifts_mm.mean(0).tolist(),
    }


def _left_out(labels: Volume) -> tuple[sitk.Image | None, dict[str, float]]:
    """The `labels` as an image, unless all are 0, and the volume in ml of each kind."""
    voxel_ml = float(labels.grid.spacing_mm.prod()) / 1000
    volumes_ml = {kind: int((labels.values == label).sum()) * voxel_ml for label, kind in enumerate(LEFT_OUT, 1)}
    return sitk.Cast(labels.image(), sitk.sitkUInt8) if labels.values.any() else None, volumes_ml


def _deformation(found: Alignment, sweep_mask: Volume, strength: float, report: Reporter) -> Deformation:
    """Build a deformation whose shift fades out around the sweep, so that the rest of the head moves rigidly."""
    shift = found.shift_mm.holding(strength * extended(found.shift_mm.values, found.support.values > 0))
    vectors_mm = shift.values.flatten(1).T.cpu().numpy()
    grid = field_grid(mask_corners_mm(sweep_mask.image()), sweep_mask.grid, _FIELD_SPACING_MM, vectors_mm)
    field = Volume(shift.sample(Volume(shift.values, grid).centres()), grid)
    everywhere = torch.ones_like(field.values[:1], dtype=torch.bool)
    return Deformation.complete(found.rigid, field, everywhere, report, least_fade_mm=_FADE_MM)

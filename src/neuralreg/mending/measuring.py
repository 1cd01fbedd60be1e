"""A mended transform's own figures."""

from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import map_points
from neuralreg.mending.arrays import Box, lengths
from neuralreg.mending.evidence import Evidence
from neuralreg.mending.field import Field
from neuralreg.quality import thresholds
from neuralreg.quality.anatomy import samples_mm
from neuralreg.quality.outcome import Outcome
from neuralreg.quality.record import Measurements
from neuralreg.quality.verdict import Check

_OF_THE_EARLIER_TRANSFORM = "edge_agreement_after", "mismatched_share", "inverse_error_mm"
"""Figures that are left out unless they are measured again."""


def remeasured(
    outcome: Outcome, field: Field, changed: Box | None, inverse: sitk.Transform | None, evidence: Evidence
) -> tuple[Measurements, list[Check]]:
    """The outcome's measurements for the `field`, which is `changed` only in that box, and their checks."""
    found: Any = {key: value for key, value in outcome.measurements.items() if key not in _OF_THE_EARLIER_TRANSFORM}
    points_mm = samples_mm(evidence.is_estimated, Grid.of(evidence.estimated))
    mapped_mm = field.mapped(points_mm)
    steps_mm = field.cell_mm / 2 * np.eye(3)
    edges = field.mapped(points_mm[:, None] + steps_mm) - field.mapped(points_mm[:, None] - steps_mm)
    local = np.linalg.det(edges / field.cell_mm) * np.sign(np.linalg.det(field.linear))
    folded = np.count_nonzero(field.determinants(changed) <= 0) if changed else 0
    found |= {
        "mean_motion_mm": float(lengths(mapped_mm - points_mm).mean()),
        "min_jacobian": float(local.min()),
        "max_jacobian": float(local.max()),
        "folded_share": max(found.get("folded_share") or 0.0, folded / field.values[..., 0].size),
    }
    checks = [thresholds.FOLDED.check(found["folded_share"])]
    if inverse is not None:
        error_mm = found["inverse_error_mm"] = float(lengths(map_points(inverse, mapped_mm) - points_mm).mean())
        checks.append(
            thresholds.INVERSE.check(error_mm / max(evidence.scale.resolution_mm, field.cell_mm), mm=error_mm)
        )
    if start := outcome.details.get("start_matrix"):
        shifts_mm = points_mm - apply_affine(np.linalg.inv(start), mapped_mm)
        found |= {
            "mean_shift_mm": float(lengths(shifts_mm).mean()),
            "max_shift_mm": float(lengths(shifts_mm).max()),
            "shift_lps_mm": shifts_mm.mean(0).tolist(),
        }
    return found, checks

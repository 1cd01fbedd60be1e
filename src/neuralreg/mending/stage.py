"""Mending as a stage: from any outcome and its guides to a new outcome."""

from dataclasses import dataclass, replace

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import occupied_box
from neuralreg.geometry.transforms import affine_transform, far_field_matrix
from neuralreg.mending import findings
from neuralreg.mending.arrays import lengths
from neuralreg.mending.bound import mended_bound
from neuralreg.mending.evidence import Evidence
from neuralreg.mending.field import Field
from neuralreg.mending.guides import Guides
from neuralreg.mending.measuring import remeasured
from neuralreg.mending.steering import Steering
from neuralreg.quality.outcome import Outcome
from neuralreg.runtime.progress import Reporter


@dataclass(frozen=True)
class Mended:
    outcome: Outcome
    changed_mm: np.ndarray
    """The corners (8, 3) of a box in the fixed image beyond which the transform is as it was. Empty if all of it is."""


def mend(outcome: Outcome, guides: Guides, evidence: Evidence, report: Reporter, *, invert: bool = True) -> Mended:
    """Mend what an engine, or an earlier mending, has handed over.

    Args:
        outcome: It is not changed.
        guides: At least one guide of any kind.
        evidence: The outcome's images and error bound.
        report: Gets the progress.
        invert: If false, the outcome's inverse is left as it is, and so no longer fits.
    """
    is_linear = outcome.fixed_to_moving.IsLinear()
    if is_linear and (guides.outlines or guides.rigid):
        raise InputError("guide and rigid structures: the result is linear; give guide points, or a deformable result")
    if is_linear:
        grid = Grid.of(evidence.estimated).padded(np.full(3, 2))
        earlier = Field(far_field_matrix(outcome.fixed_to_moving), np.zeros((*grid.shape, 3), np.float32), grid)
    else:
        earlier = Field.of(outcome.fixed_to_moving)
    known = outcome.details.get("guides")
    steering = Steering(earlier, guides, evidence, known["points"] if known else [])
    if is_linear:
        steering.turn()
    else:
        steering.bend(report)
    steering.judge()
    mended = steering.field
    changed = np.full(mended.grid.shape, True) if is_linear else lengths(mended.values - earlier.values) > 0
    if is_linear:
        transforms = affine_transform(mended.linear), affine_transform(np.linalg.inv(mended.linear))
    elif invert:
        transforms = mended.fixed_to_moving(), mended.moving_to_fixed(outcome.moving_to_fixed, changed)
    else:
        transforms = mended.fixed_to_moving(), outcome.moving_to_fixed
    report(0.9)
    change_mm = steering.change_mm()
    summary = findings.summarise(
        steering.points, steering.outlines, steering.rigid, float(change_mm.max()), known, mended, evidence
    )
    box = occupied_box(changed, 2)
    measurements, checks = remeasured(outcome, mended, box, transforms[1] if invert else None, evidence)
    outcome = replace(
        outcome,
        fixed_to_moving=transforms[0],
        moving_to_fixed=transforms[1],
        error_bound_mm=mended_bound(
            evidence, steering.coarse_grid, change_mm, steering.certainty(), steering.confirmed
        ),
        measurements=measurements,
        guide_checks=[*checks, *findings.checks(summary, evidence)],
        details={**outcome.details, "guides": summary},
    )
    corners_mm = mended.grid.part(box).corners_mm() if box else np.empty((0, 3))
    return Mended(outcome, Grid.of(evidence.fixed).padded(np.full(3, 2)).corners_mm() if is_linear else corners_mm)

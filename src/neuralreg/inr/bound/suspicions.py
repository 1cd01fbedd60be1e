"""What widens the learned bound: faults of the scans themselves, and the seam between two parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from neuralreg.fields.deformation import Deformation
from neuralreg.fields.volume import transform_points
from neuralreg.inr.bound.breaks import Breaks, breaks_of
from neuralreg.inr.engine import PartEstimate
from neuralreg.quality import thresholds

_WIDENING_IN_SLABS = 2.5


@dataclass(frozen=True)
class Suspicions:
    parts: Sequence[PartEstimate]
    breaks: Sequence[tuple[Breaks, Breaks]]
    """For each part, those of the fixed and of the moving scan."""

    @classmethod
    def of(cls, parts: Sequence[PartEstimate]) -> "Suspicions":
        fits = [part.fit for part in parts]
        return cls(
            parts,
            [(breaks_of(fit.fixed, fit.scale.extent_mm), breaks_of(fit.moving, fit.scale.extent_mm)) for fit in fits],
        )

    @property
    def sharpest(self) -> dict[str, float]:
        return {name: max(both[side].sharpest for both in self.breaks) for side, name in enumerate(("fixed", "moving"))}

    def factors(self, points_mm: Tensor) -> Tensor:
        """By how much (n,) the bound grows at fixed points (n, 3) in a slab that any part shows to be misplaced."""
        inside = points_mm.new_zeros(len(points_mm))
        for part, (fixed, moving) in zip(self.parts, self.breaks, strict=True):
            if fixed.slabs.values.any() or moving.slabs.values.any():
                both = fixed.slabs.sample(points_mm), moving.slabs.sample(part.field.displace(points_mm))
                inside = torch.cat([inside[None], *both]).amax(0)
        return 1 + (_WIDENING_IN_SLABS - 1) * inside


def added_mm(part: PartEstimate, deformation: Deformation, points_mm: Tensor) -> Tensor:
    """Further errors (n,): the transform's distance from the part's own map, and a point's from its mirror image."""
    fit, errors_mm = part.fit, points_mm.new_zeros(len(points_mm))
    if part.field is not deformation.field:
        own = transform_points(points_mm.new_tensor(fit.state.linear), part.field.displace(points_mm))
        given = transform_points(points_mm.new_tensor(deformation.linear), deformation.field.displace(points_mm))
        errors_mm = (given - own).norm(dim=1)
    if fit.mirror_share > thresholds.MAYBE_MIRRORED.review_at:
        middle_mm = fit.fixed.region.points_where_set()[:, 0].mean()
        errors_mm = errors_mm + 2 * (points_mm[:, 0] - middle_mm).abs()
    return errors_mm

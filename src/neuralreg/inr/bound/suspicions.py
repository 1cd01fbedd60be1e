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
    innermost: PartEstimate
    """Breaks are looked for in this part alone. Outside the lungs, every 4DCT's small ones stand out at the domes."""
    fixed: Breaks
    moving: Breaks

    @classmethod
    def of(cls, parts: Sequence[PartEstimate]) -> "Suspicions":
        fit = parts[-1].fit
        return cls(parts[-1], breaks_of(fit.fixed, fit.scale.extent_mm), breaks_of(fit.moving, fit.scale.extent_mm))

    def factors(self, points_mm: Tensor) -> Tensor:
        """By how much (n,) the bound grows at fixed points (n, 3) that lie in a misplaced slab of either scan."""
        if not (self.fixed.slabs.values.any() or self.moving.slabs.values.any()):
            return points_mm.new_ones(len(points_mm))
        own = self.fixed.slabs.sample(points_mm)
        other = self.moving.slabs.sample(self.innermost.field.displace(points_mm))
        return 1 + (_WIDENING_IN_SLABS - 1) * torch.maximum(own, other)[0]

    @property
    def sharpest(self) -> dict[str, float]:
        return {"fixed": self.fixed.sharpest, "moving": self.moving.sharpest}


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

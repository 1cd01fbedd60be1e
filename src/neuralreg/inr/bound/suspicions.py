"""What widens the learned bound: faults of the scans themselves, and the seam between two parts."""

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
    part: PartEstimate
    fixed: Breaks
    moving: Breaks

    @classmethod
    def of(cls, part: PartEstimate) -> "Suspicions":
        fit = part.fit
        return cls(part, breaks_of(fit.fixed, fit.scale.extent_mm), breaks_of(fit.moving, fit.scale.extent_mm))

    def factors(self, points_mm: Tensor) -> Tensor:
        """By how much (n,) the bound grows at fixed points (n, 3) that lie in a misplaced slab of either scan."""
        if not (self.fixed.slabs.values.any() or self.moving.slabs.values.any()):
            return points_mm.new_ones(len(points_mm))
        own, other = self.fixed.slabs.sample(points_mm), self.moving.slabs.sample(self.part.field.displace(points_mm))
        return 1 + (_WIDENING_IN_SLABS - 1) * torch.maximum(own, other)[0]

    def added_mm(self, deformation: Deformation, points_mm: Tensor) -> Tensor:
        """Further errors (n,): the transform's distance from the part's own map, and that to a mirrored partner."""
        fit, added_mm = self.part.fit, points_mm.new_zeros(len(points_mm))
        if self.part.field is not deformation.field:
            own = transform_points(points_mm.new_tensor(fit.state.linear), self.part.field.displace(points_mm))
            given = transform_points(points_mm.new_tensor(deformation.linear), deformation.field.displace(points_mm))
            added_mm = (given - own).norm(dim=1)
        if fit.mirror_share > thresholds.MAYBE_MIRRORED.review_at:
            middle_mm = fit.fixed.region.points_where_set()[:, 0].mean()
            added_mm = added_mm + 2 * (points_mm[:, 0] - middle_mm).abs()
        return added_mm

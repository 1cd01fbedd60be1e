"""The expected 95% error bound: a log-linear model on what is known around each point.

`Testing/benchmarks/error_bound.py` fits its weights, and checks them with each patient left out.
"""

import torch
from torch import Tensor

from neuralreg.fields.volume import Volume
from neuralreg.inr.engine import PartEstimate
from neuralreg.preparation.scans import Scale

WEIGHTS = {"constant": 0.58, "uncertainty": 0.54, "mismatch": 1.12, "strain": 1.04, "nearness_to_edge": 0.3}
NOTE = "Calibrated on landmarks in lung CT and liver MR. For other scans it is a guide only."


def error_bound_mm(estimate: PartEstimate) -> Volume:
    found = evidence(estimate)
    weights = found.values.new_tensor(list(WEIGHTS.values()))
    return found.holding(unit_mm(estimate.fit.scale) * torch.einsum("f,fkji->kji", weights, found.values)[None].exp())


def unit_mm(scale: Scale) -> float:
    """Voxels finer than the region's resolution earn only part of the credit."""
    return (scale.voxel_mm * scale.resolution_mm) ** 0.5


def evidence(estimate: PartEstimate) -> Volume:
    """One channel for each of `WEIGHTS`, on a coarse grid."""
    voxel_mm, region, field = estimate.fit.scale.voxel_mm, estimate.estimated, estimate.field
    points = region.points_where_set()
    first = region.gathered(estimate.fit.contrasts[0].values)[0]
    second = estimate.fit.contrasts[1].sample(field.displace(points))[0]

    def neighbourhood_sum(values: Tensor) -> Volume:
        return region.scattered(values[None]).blurred(2.5 * voxel_mm, decimate=True)

    inside = neighbourhood_sum(torch.ones_like(first))
    product, first_power, second_power, uncertainty = (
        neighbourhood_sum(each).values / (inside.values + 1e-6)
        for each in (first * second, first.square(), second.square(), estimate.uncertainty_mm.sample(points)[0])
    )
    # Both a mismatch and a lack of any structure lower this.
    correlation = product.abs() / (first_power * second_power + 1e-4).sqrt()
    shift = field.sample(inside.centres())
    gradients = torch.gradient(shift, spacing=inside.grid.spacing_mm[::-1].tolist(), dim=(1, 2, 3))
    strain = torch.cat(gradients).square().sum(0, keepdim=True).sqrt()
    channels = (
        torch.ones_like(strain),
        (uncertainty / voxel_mm + 0.1).log(),
        1 - correlation,
        strain.clamp(max=1.5),
        1 - inside.values,
    )
    return inside.holding(torch.cat(channels))

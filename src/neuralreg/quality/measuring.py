"""Taking the measurements of a deformation."""

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.deformation import Deformation
from neuralreg.fields.displacement import jacobian_determinants
from neuralreg.fields.volume import Volume
from neuralreg.inr.engine import Estimate
from neuralreg.inr.losses import cycle_error
from neuralreg.quality.measurements import Measurements

_NEIGHBOURHOODS = 400
_SAMPLES_EACH = 96
_NEIGHBOURHOOD_VOXELS = 4
_MISMATCH_BELOW = 0.2


@torch.no_grad()
def measure(estimate: Estimate, deformation: Deformation, start: np.ndarray) -> Measurements:
    """`deformation` is the delivered one: the estimate's own, or that merged with a non-linear initial transform.

    `start` is the 4 × 4 matrix that the engine started from.
    """
    generator = torch.Generator().manual_seed(0)
    voxel_mm = estimate.scale.voxel_mm
    points = estimate.estimated.points_where_set()
    overlap = len(points) / float(estimate.fixed.region.values.sum())
    points = points[torch.randint(len(points), (8192,), generator=generator).to(points.device)]

    uncertainty = estimate.uncertainty_mm.sample(points)[0]
    mapped = points + deformation.field.sample(points).T
    returned = mapped + deformation.inverse_field.sample(mapped).T
    both = points.expand(2, -1, -1)
    squared_cycle_error = 3 * cycle_error(estimate.networks, both, both + estimate.networks.displacement(both))[0]
    determinants = jacobian_determinants(deformation.field) * abs(np.linalg.det(deformation.linear))
    local_determinants = deformation.field.strided(determinants[None], 1).sample_nearest(points)

    scatter = torch.randn(_NEIGHBOURHOODS, _SAMPLES_EACH, 3, generator=generator).to(points.device)
    patches = points[:_NEIGHBOURHOODS, None] + _NEIGHBOURHOOD_VOXELS * voxel_mm * scatter
    before, after = _edge_agreements(estimate, patches, start)
    return Measurements(
        voxel_mm=voxel_mm,
        overlap=overlap,
        mean_uncertainty_mm=float(uncertainty.mean()),
        median_uncertainty_mm=float(uncertainty.median()),
        p95_uncertainty_mm=float(uncertainty.quantile(0.95)),
        max_uncertainty_mm=float(uncertainty.max()),
        network_cycle_error_mm=float(squared_cycle_error.sqrt().mean()),
        inverse_error_mm=float((returned - points).norm(dim=1).mean()),
        min_jacobian=float(local_determinants.min()),
        max_jacobian=float(local_determinants.max()),
        folded_share=float((determinants <= 0).float().mean()),
        repaired_share=float((estimate.deformation.repair_mm.sample(points) > voxel_mm / 2).float().mean()),
        edge_agreement_before=float(before.mean()),
        edge_agreement_after=float(after.mean()),
        mismatched_share=float((after < _MISMATCH_BELOW).float().mean()),
    )


def _edge_agreements(estimate: Estimate, patches_mm: Tensor, start: np.ndarray) -> tuple[Tensor, Tensor]:
    """Before and after, for each patch (patch, sample, 3). The sign of an edge is ignored, so modalities may differ."""
    voxel_mm, deformation = estimate.scale.voxel_mm, estimate.deformation
    axes = voxel_mm * torch.eye(3, device=patches_mm.device)
    stencil = patches_mm[:, :, None] + torch.cat([axes, -axes])
    # Any fit lines up the region's outline, so only the edges inside it are evidence.
    inside = estimate.estimated.blurred(voxel_mm).sample(patches_mm)[0] > 0.9

    def edges(image: Volume, points_mm: Tensor) -> Tensor:
        ahead, behind = image.sample(points_mm)[0].split(3, -1)
        return ahead - behind

    fixed = edges(estimate.fixed.intensity, stencil) * inside[..., None]
    unregistered = estimate.moving.intensity.moved(np.linalg.inv(start) @ deformation.linear)
    warped = edges(estimate.moving.intensity, stencil + deformation.field.sample(stencil).movedim(0, -1))
    usable = inside.float().mean(1) > 0.2 * inside.float().mean()
    return _parallelism(fixed, edges(unregistered, stencil))[usable], _parallelism(fixed, warped)[usable]


def _parallelism(first: Tensor, second: Tensor) -> Tensor:
    """The squared cosine between vectors (patch, sample, 3), weighted by their lengths and rescaled so chance is 0."""
    lengths = first.norm(dim=-1) * second.norm(dim=-1) + 1e-12
    weights = lengths.sqrt()
    squared_cosine = ((first * second).sum(-1) / lengths).square()
    return 1.5 * (squared_cosine * weights).sum(-1) / weights.sum(-1) - 0.5

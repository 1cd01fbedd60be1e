"""Measurements of a deformation that need no landmarks, after AAPM TG-132. Shares run from 0 to 1."""

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from neuralreg.fields.deformation import Deformation
from neuralreg.fields.displacement import jacobian_determinants, through
from neuralreg.fields.volume import Volume, transform_points
from neuralreg.quality.record import Measurements

_NEIGHBOURHOODS = 400
_SAMPLES_EACH = 96
_NEIGHBOURHOOD_VOXELS = 4
_MISMATCH_BELOW = 0.2


def sample_points(estimated: Volume) -> Tensor:
    """The points (n, 3) at which measurements are taken, in random order."""
    points = estimated.points_where_set()
    return points[torch.randint(len(points), (8192,), generator=torch.Generator().manual_seed(0)).to(points.device)]


def measure_transform(deformation: Deformation, points_mm: Tensor, voxel_mm: float) -> Measurements:
    mapped = deformation.field.displace(points_mm)
    returned = through(deformation.inverse_fields, mapped)
    motion = transform_points(mapped.new_tensor(deformation.linear), mapped) - points_mm
    determinants = jacobian_determinants(deformation.field) * abs(np.linalg.det(deformation.linear))
    local_determinants = deformation.field.strided(determinants[None], 1).sample(points_mm)
    return {
        "mean_motion_mm": float(motion.norm(dim=1).mean()),
        "inverse_error_mm": float((returned - points_mm).norm(dim=1).mean()),
        "min_jacobian": float(local_determinants.min()),
        "max_jacobian": float(local_determinants.max()),
        "resized_share": float(((local_determinants < 0.5) | (local_determinants > 2)).float().mean()),
        "folded_share": float((determinants <= 0).float().mean()),
        "repaired_share": float((deformation.repair_mm.sample(points_mm) > voxel_mm / 2).float().mean()),
    }


def measure_edges(
    fixed: Volume, moving: Volume, start: np.ndarray, deformation: Deformation, estimated: Volume, voxel_mm: float
) -> Measurements:
    """Measure how parallel the images' edges are at the 4 × 4 `start` and afterwards: 0 by chance, 1 at best.

    No fit optimises this, and it ignores the sign of an edge, so the modalities may differ.
    """
    centres = sample_points(estimated)[:_NEIGHBOURHOODS, None]
    scatter = torch.randn(_NEIGHBOURHOODS, _SAMPLES_EACH, 3, generator=torch.Generator().manual_seed(0))
    patches = centres + _NEIGHBOURHOOD_VOXELS * voxel_mm * scatter.to(centres.device)
    axes = voxel_mm * torch.eye(3, device=patches.device)
    stencil = patches[:, :, None] + torch.cat([axes, -axes])
    # Any fit lines up the region's outline, so only the edges inside it are evidence.
    depth = estimated.blurred(voxel_mm, decimate=True).sample(patches)[0]
    inside = depth >= 0.9 * depth.max()
    usable = inside.float().mean(1) > 0.2 * inside.float().mean()

    def edges(image: Volume, points_mm: Tensor) -> Tensor:
        ahead, behind = image.sample(points_mm)[0].split(3, -1)
        return ((ahead - behind) * inside[..., None])[usable]

    own, mapped = edges(fixed, stencil), deformation.field.displace(stencil)
    before = _parallelism(own, edges(moving.moved(np.linalg.inv(start)), stencil))
    after = _parallelism(own, edges(moving.moved(np.linalg.inv(deformation.linear)), mapped))
    return {
        "edge_agreement_before": float(before.mean()),
        "edge_agreement_after": float(after.mean()),
        "mismatched_share": float((after < _MISMATCH_BELOW).float().mean()),
    }


def map_in(estimated: Volume, values: Volume) -> sitk.Image:
    """A map on the grid of the estimated region, and NaN outside it."""
    inside = estimated.scattered(values.sample(estimated.points_where_set()))
    return inside.holding(inside.values.masked_fill_(estimated.values < 0.5, torch.nan)).image()


def _parallelism(first: Tensor, second: Tensor) -> Tensor:
    """The squared cosine between vectors (patch, sample, 3), weighted by their lengths and rescaled so chance is 0."""
    lengths = first.norm(dim=-1) * second.norm(dim=-1) + 1e-12
    weights = lengths.sqrt()
    squared_cosine = ((first * second).sum(-1) / lengths).square()
    return 1.5 * (squared_cosine * weights).sum(-1) / weights.sum(-1) - 0.5

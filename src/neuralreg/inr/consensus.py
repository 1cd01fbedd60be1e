"""Cycle-consistent inference (Eq. 7-9): where the two networks agree, and by how much they do not."""

from typing import NamedTuple

import torch
from torch import Tensor

from neuralreg.inr.losses import jacobian_determinant
from neuralreg.inr.networks import NetworkPair

FIXED_TO_MOVING, MOVING_TO_FIXED = 0, 1
TAYLOR_RANGE_MM = 10.0
"""No correction is longer than this, and a point that cannot be inverted is at least this uncertain."""
_SINGULAR_BELOW = 0.05
_CHUNK_POINTS = 2048
"""On a CPU, a chunk's activations stay in the cache."""


class Consensus(NamedTuple):
    displacement_mm: Tensor
    uncertainty_mm: Tensor


@torch.no_grad()
def consensus(networks: NetworkPair, points_mm: Tensor, direction: int = FIXED_TO_MOVING, order: int = 2) -> Consensus:
    """The displacement (n, 3) and uncertainty (n,) at points (n, 3).

    `order` is that of the Taylor inverse. With 0 the displacement is one network's, beside a first-order uncertainty.
    """
    there, back = networks.only(direction), networks.only(1 - direction)
    chunks = points_mm.split(_CHUNK_POINTS * (1 if points_mm.device.type == "cpu" else 64))
    displacements, uncertainties = zip(*(_consensus(there, back, chunk[None], order) for chunk in chunks), strict=True)
    return Consensus(torch.cat(displacements, 1)[0], torch.cat(uncertainties, 1)[0])


def _consensus(there: NetworkPair, back: NetworkPair, points_mm: Tensor, order: int) -> tuple[Tensor, Tensor]:
    displacement = there.displacement(points_mm)
    mapped = points_mm + displacement
    returning, gradient, _ = back.gradient(mapped, mapped.shape[1])
    cycle_error = -(displacement + returning)
    determinant = jacobian_determinant(gradient)
    invertible = determinant > _SINGULAR_BELOW
    x, y, z = (gradient + torch.eye(3, device=gradient.device)).unbind(-2)
    cofactors = torch.stack([torch.linalg.cross(*pair) for pair in ((y, z), (z, x), (x, y))], -2)
    inverse_jacobian = cofactors * (invertible / determinant.clamp(min=_SINGULAR_BELOW))[..., None, None]

    step = (inverse_jacobian * cycle_error[..., None, :]).sum(-1)
    if order == 2:
        curvature = back.derivatives(mapped, step[..., None, :], second_order=True).second
        assert curvature is not None
        correction = (inverse_jacobian * curvature).sum(-1) / 2
        # A correction as long as the step itself means that the series diverges.
        step = step - _shortened(correction, step.norm(dim=-1, keepdim=True) / 2)
    uncertainty = torch.where(invertible, step.norm(dim=-1), cycle_error.norm(dim=-1).clamp(min=TAYLOR_RANGE_MM))
    return displacement + _shortened(step, TAYLOR_RANGE_MM) / 2 if order else displacement, uncertainty


def _shortened(vectors: Tensor, limit: Tensor | float) -> Tensor:
    return vectors * (limit / (vectors.norm(dim=-1, keepdim=True) + 1e-12)).clamp(max=1)

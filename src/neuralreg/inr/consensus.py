"""Cycle-consistent inference (Eq. 7-9): where the two networks agree, and by how much they do not."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import max_pool3d

from neuralreg.fields.volume import Volume, upsampled
from neuralreg.inr.losses import jacobian_determinant
from neuralreg.inr.networks import NetworkPair

FIXED_TO_MOVING, MOVING_TO_FIXED = 0, 1
TAYLOR_RANGE = 1 / 16
"""In the networks' half widths, so about 10 mm in a chest. No correction is longer, and a point that cannot be inverted
is at least this uncertain."""
_SINGULAR_BELOW = 0.05
_CHUNK_POINTS = 2048
"""On a CPU, a chunk's activations stay in the cache."""


class Consensus(NamedTuple):
    displacement_mm: Tensor
    uncertainty_mm: Tensor
    correction_mm: Tensor
    """The part of the displacement that the other network added."""


@torch.no_grad()
def consensus(networks: NetworkPair, points_mm: Tensor, direction: int = FIXED_TO_MOVING, order: int = 2) -> Consensus:
    """The displacement (n, 3) and uncertainty (n,) at points (n, 3).

    `order` is that of the Taylor inverse. With 0 the displacement is one network's, beside a first-order uncertainty.
    """
    there, back = networks.only(direction), networks.only(1 - direction)
    range_mm = TAYLOR_RANGE * networks.half_width_mm
    parts = zip(*(_consensus(there, back, chunk, order, range_mm) for chunk in _chunks(points_mm)), strict=True)
    return Consensus(*(torch.cat(part, 1)[0] for part in parts))


@torch.no_grad()
def consensus_on(networks: NetworkPair, where: Volume, order: int, stride: int) -> Volume:
    """Displacement and uncertainty from fixed to moving points as four channels, which hold where a mask is set.

    The correction costs seven times what one network's displacement does, and is a fraction of a voxel. So it and the
    uncertainty are taken at every `stride`-th voxel, and interpolated.
    """
    sparse = where.strided(max_pool3d(where.values, 2 * stride - 1, stride, stride - 1), stride)
    _, uncertainty_mm, correction_mm = consensus(networks, sparse.points_where_set(), order=order)
    values = sparse.scattered(torch.cat([correction_mm.T, uncertainty_mm[None]])).values
    values = upsampled(values, stride, where.grid.shape)
    values[:3] += where.scattered(displacement_at(networks, where.points_where_set()).T).values
    return where.holding(values)


@torch.no_grad()
def displacement_at(networks: NetworkPair, points_mm: Tensor, direction: int = FIXED_TO_MOVING) -> Tensor:
    """One network's own displacement (n, 3) at points (n, 3)."""
    network = networks.only(direction)
    return torch.cat([network.displacement(chunk)[0] for chunk in _chunks(points_mm)])


def _chunks(points_mm: Tensor) -> tuple[Tensor, ...]:
    return points_mm[None].split(_CHUNK_POINTS * (1 if points_mm.device.type == "cpu" else 64), 1)


def _consensus(there: NetworkPair, back: NetworkPair, points_mm: Tensor, order: int, range_mm: float) -> Consensus:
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
    uncertainty = torch.where(invertible, step.norm(dim=-1), cycle_error.norm(dim=-1).clamp(min=range_mm))
    half_step = _shortened(step, range_mm) * (0.5 if order else 0)
    return Consensus(displacement + half_step, uncertainty, half_step)


def _shortened(vectors: Tensor, limit: Tensor | float) -> Tensor:
    return vectors * (limit / (vectors.norm(dim=-1, keepdim=True) + 1e-12)).clamp(max=1)

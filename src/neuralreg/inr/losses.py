"""The regularisation and cycle terms of Eq. 1. Each returns one value for each point."""

import torch
from torch import Tensor

from neuralreg.inr.networks import NetworkPair

_PENALTY_CAP = 10.0
"""τ of Eq. 4."""
_LINEAR_BELOW = 0.1
_SMALL_STRAIN = 0.15
_AXES_THEN_DIAGONALS = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1]]


def jacobian_determinant(displacement_gradient: Tensor) -> Tensor:
    """det(I + ∇u) for ∇u, or its transpose, of shape (..., 3, 3)."""
    x, y, z = (displacement_gradient + torch.eye(3, device=displacement_gradient.device)).unbind(-2)
    return (x * torch.linalg.cross(y, z)).sum(-1)


def jacobian_penalty(determinant: Tensor) -> Tensor:
    """Eq. 3."""
    return (1 - determinant).abs()


def symmetric_jacobian_penalty(determinant: Tensor, *, capped: bool) -> Tensor:
    """Eq. 4, where a fold costs the cap. A cap has no gradient to undo a fold; uncapped, a tangent replaces it."""
    floored = determinant.clamp(min=1e-3 if capped else _LINEAR_BELOW)
    penalty = (floored - 1).square() / floored
    if capped:
        return penalty.clamp(max=_PENALTY_CAP)
    return penalty + (_LINEAR_BELOW**-2 - 1) * (floored - determinant)


def diffusion_penalty(displacement_gradient: Tensor) -> Tensor:
    """|∇u|² for small strain. It grows only linearly beyond that, so that organs can slide along a wall."""
    squared_strain = displacement_gradient.square().sum((-2, -1))
    return 2 * _SMALL_STRAIN * ((squared_strain + _SMALL_STRAIN**2).sqrt() - _SMALL_STRAIN)


def bending_energy(networks: NetworkPair, points_mm: Tensor) -> Tensor:
    """Eq. 6, with positions and displacements in the networks' [-1, 1] coordinates."""
    directions = points_mm.new_tensor(_AXES_THEN_DIAGONALS) @ torch.linalg.inv(networks.mm_to_input)
    second = networks.derivatives(points_mm, directions.expand(*points_mm.shape[:2], 6, 3), second_order=True).second
    assert second is not None
    pure, diagonal = (second @ networks.mm_to_input).split(3, -2)
    mixed = (diagonal - pure - pure.roll(-1, -2)) / 2
    return (pure.square() + 2 * mixed.square()).sum((-2, -1))


def cycle_error(networks: NetworkPair, points_mm: Tensor, mapped_mm: Tensor) -> Tensor:
    """Eq. 5 in mm², averaged over components: how far the other network lands from each point's start."""
    returned_mm = mapped_mm + networks.displacement(mapped_mm.flip(0)).flip(0)
    return (returned_mm - points_mm).square().mean(-1)

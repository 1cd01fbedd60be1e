"""The regularisation and cycle terms of Eq. 1. Each returns one value for each point."""

import torch
from torch import Tensor

from neuralreg.inr.networks import NetworkPair

_LINEAR_BELOW = 0.1
_SMALL_STRAIN = 0.15


def jacobian_determinant(displacement_gradient: Tensor) -> Tensor:
    """det(I + ∇u) for ∇u, or its transpose, of shape (..., 3, 3)."""
    x, y, z = (displacement_gradient + torch.eye(3, device=displacement_gradient.device)).unbind(-2)
    return (x * torch.linalg.cross(y, z)).sum(-1)


def symmetric_jacobian_penalty(determinant: Tensor) -> Tensor:
    """Eq. 4, continued along its tangent near a fold. The paper's cap has no gradient to undo one."""
    floored = determinant.clamp(min=_LINEAR_BELOW)
    return (floored - 1).square() / floored + (_LINEAR_BELOW**-2 - 1) * (floored - determinant)


def diffusion_penalty(displacement_gradient: Tensor) -> Tensor:
    """|∇u|² for small strain. It grows only linearly beyond that, so that organs can slide along a wall."""
    squared_strain = displacement_gradient.square().sum((-2, -1))
    return 2 * _SMALL_STRAIN * ((squared_strain + _SMALL_STRAIN**2).sqrt() - _SMALL_STRAIN)


def cycle_error(networks: NetworkPair, points_mm: Tensor, mapped_mm: Tensor) -> Tensor:
    """Eq. 5 in mm², averaged over components: how far the other network lands from each point's start."""
    returned_mm = mapped_mm + networks.displacement(mapped_mm.flip(0)).flip(0)
    return (returned_mm - points_mm).square().mean(-1)

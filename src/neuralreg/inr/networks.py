"""The two implicit neural representations, stacked so that one matrix product serves both."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from neuralreg.inr.recipes import Recipe
from neuralreg.inr.siren import FREQUENCY, siren
from neuralreg.settings import Activation


class Derivatives(NamedTuple):
    displacement_mm: Tensor
    """(network, point, 3)"""
    first: Tensor
    """(network, point, direction, 3): the displacement's derivative along each direction."""
    second: Tensor | None
    """Likewise, its second derivative along each direction."""


@dataclass(frozen=True, eq=False)
class NetworkPair:
    """Displacement as a function of position, both in mm. Along the first axis of every tensor, network 0 maps
    fixed to moving points (the paper's Φ_F) and network 1 maps moving to fixed points (Φ_B)."""

    layers: list[Tensor]
    """(network, inputs + 1, outputs); the last row is the bias."""
    centre_mm: Tensor
    mm_to_input: Tensor
    """3 × 3, applied to row vectors."""
    output_to_mm: Tensor

    ACTIVATION: ClassVar = Activation.SINE
    FREQUENCY: ClassVar = FREQUENCY
    FIRST_LAYER_LIMIT: ClassVar = 1 / 3

    @classmethod
    def initial(
        cls,
        recipe: Recipe,
        centre_mm: Tensor,
        half_axes_mm: Tensor,
        generator: torch.Generator,
        last_limit: float = 1e-4,
    ) -> "NetworkPair":
        """Random networks for the box with this centre, whose half edges are the rows of `half_axes_mm`."""

        def uniform(inputs: int, outputs: int, limit: float) -> Tensor:
            weights = limit * (2 * torch.rand(2, inputs + 1, outputs, generator=generator) - 1)
            return weights.to(centre_mm.device).requires_grad_()

        width = recipe.width
        layers = [uniform(3, width, cls.FIRST_LAYER_LIMIT)]
        layers += [uniform(width, width, math.sqrt(6 / width) / cls.FREQUENCY) for _ in range(recipe.depth - 1)]
        return cls(
            [*layers, uniform(width, 3, last_limit)], centre_mm, torch.linalg.inv(half_axes_mm), half_axes_mm / 4
        )

    @property
    def half_width_mm(self) -> float:
        """Of the box that the inputs are scaled to."""
        return float(torch.linalg.det(self.mm_to_input.double()).abs() ** (-1 / 3))

    def only(self, network: int) -> "NetworkPair":
        """A stack of just that network."""
        return replace(self, layers=[layer[network : network + 1] for layer in self.layers])

    def displacement(self, points_mm: Tensor) -> Tensor:
        """u at points (network, point, 3)."""
        return siren((points_mm - self.centre_mm) @ self.mm_to_input, self.layers) @ self.output_to_mm

    def gradient(self, points_mm: Tensor, count: int) -> Derivatives:
        """u at all points, and at the first `count` its derivatives along x, y and z: the transpose of ∇u."""
        return self.derivatives(points_mm, torch.eye(3, device=points_mm.device).expand(len(points_mm), count, 3, 3))

    def derivatives(self, points_mm: Tensor, directions: Tensor, *, second_order: bool = False) -> Derivatives:
        """u at points (network, n, 3), and its derivatives at the first m along directions (network, m, direction, 3).

        Derivatives travel forward through the layers, so a loss on them needs no double backward pass.
        """
        count = directions.shape[1]
        values = (points_mm - self.centre_mm) @ self.mm_to_input
        first = directions @ self.mm_to_input
        second = torch.zeros_like(first) if second_order else None
        for layer in self.layers[:-1]:
            weights, bias = (layer * self.FREQUENCY).split(layer.shape[1] - 1, 1)
            sums = torch.baddbmm(bias, values, weights)
            values, slope = self._activated(sums, count)
            slope, first = slope[:, :, None], _linear(first, weights)
            if second is not None:
                curvature = self._curvature(values[:, :count, None])
                second = _linear(second, weights) * slope + curvature * first.square()
            first = first * slope
        weights, bias = (self.layers[-1] @ self.output_to_mm).split(self.layers[-1].shape[1] - 1, 1)
        return Derivatives(
            torch.baddbmm(bias, values, weights),
            _linear(first, weights),
            None if second is None else _linear(second, weights),
        )

    def _activated(self, sums: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The activation at all points, and its slope at the first `count`."""
        return sums.sin(), sums[:, :count].cos()

    def _curvature(self, values: Tensor) -> Tensor:
        """The activation's second derivative, where it has these values."""
        return -values


def _linear(tangents: Tensor, weights: Tensor) -> Tensor:
    return torch.bmm(tangents.flatten(1, 2), weights).unflatten(1, tangents.shape[1:3])

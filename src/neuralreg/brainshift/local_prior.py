"""The prior under which a shift is followed: most of a brain barely deforms, but one part of it may move far.

Fields are (batch, 3, cells...) in mm, and their coefficients (batch, 3, bump).
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from neuralreg.brainshift.generator import CELL_STRIDE


class _Bumps(NamedTuple):
    """Gaussian bumps on a lattice, whose heights follow Student's t distribution."""

    width_mm: float
    spacing_mm: float
    height_mm: float
    freedom: float
    """With few degrees of freedom, a bump that has grown pays little for growing further."""


MOVE_WIDTH_MM = 10.0
_BROAD = _Bumps(40, 40, 0.8, 30), _Bumps(18, 18, 0.3, 10)
_LOCAL = _Bumps(7, 7, 0.08, 1), _Bumps(MOVE_WIDTH_MM, 5, 0.05, 1)
"""The last lie close together, so that a part which has moved needs only one or two of them, wherever it lies."""
_SOLVER_STEPS = 8


class LocalPrior:
    """A sum of bumps of several widths over cells of this `shape`. A `stiff` one has only the broad bumps."""

    def __init__(self, shape: Sequence[int], device: torch.device, *, stiff: bool = False) -> None:
        self.shape = shape
        levels = _BROAD if stiff else _BROAD + _LOCAL
        self._axes = [[_bumps_along(length, level, device) for length in shape] for level in levels]
        self._counts = [k.shape[1] * j.shape[1] * i.shape[1] for k, j, i in self._axes]
        settings = torch.tensor(levels).repeat_interleave(torch.tensor(self._counts), 0).to(device)
        self._freedom, self._scale = settings[:, 3], settings[:, 3] * settings[:, 2].square()

    def zeros(self) -> Tensor:
        return self._scale.new_zeros(1, 3, len(self._scale))

    def holding(self, broad: Tensor) -> Tensor:
        """The coefficients for the same field as the `broad` ones of a stiff prior."""
        return pad(broad, [0, len(self._scale) - broad.shape[2]])

    def field(self, coefficients: Tensor) -> Tensor:
        fields = [
            along_axes(part.unflatten(2, [each.shape[1] for each in axes]), [each.T for each in axes])
            for part, axes in zip(coefficients.split(self._counts, 2), self._axes, strict=True)
        ]
        return sum(fields[1:], fields[0])

    def cost(self, coefficients: Tensor) -> Tensor:
        """The negative log probability (batch,) of the `coefficients`."""
        return ((self._freedom + 3) / 2 * torch.log1p(coefficients.square().sum(1) / self._scale)).sum(1)

    def improved(self, coefficients: Tensor, precision: Tensor, pull: Tensor) -> Tensor:
        """Take a Gauss-Newton step, when a further shift d has the log likelihood pull · d − ½ d · precision · d.

        `precision` is (batch, 3, 3, cells...). The prior is replaced by the Gaussian that touches it here.
        """
        stiffness = (self._freedom + 3) / (self._scale + coefficients.square().sum(1, keepdim=True))
        diagonal = stiffness + self._gathered(precision.diagonal(0, 1, 2).movedim(-1, 1), power=2)
        residual = self._gathered(pull) - stiffness * coefficients
        direction = residual / diagonal
        size = _dot(residual, direction)
        for _ in range(_SOLVER_STEPS):  # conjugate gradients
            response = stiffness * direction + self._gathered((precision * self.field(direction)[:, None]).sum(2))
            length = size / (_dot(direction, response) + 1e-12)
            coefficients, residual = coefficients + length * direction, residual - length * response
            earlier, size = size, _dot(residual, residual / diagonal)
            direction = residual / diagonal + size / (earlier + 1e-12) * direction
        return coefficients

    def bump_at(self, cell: Sequence[int]) -> Tensor:
        """The coefficients (bump,) of the one bump of height 1 that is nearest the `cell` (k, j, i)."""
        k, j, i = (axis[index] for axis, index in zip(self._axes[-1], cell, strict=True))
        nearest = torch.kron(torch.kron(k, j), i).argmax()
        return (torch.arange(len(self._scale), device=k.device) == sum(self._counts[:-1]) + nearest).float()

    def _gathered(self, values: Tensor, power: int = 1) -> Tensor:
        """The transpose of `field`."""
        return torch.cat([along_axes(values, [each**power for each in axes]).flatten(2) for axes in self._axes], 2)


def _bumps_along(length: int, level: _Bumps, device: torch.device) -> Tensor:
    """The height (cell, bump) of each bump along one axis."""
    count = round(CELL_STRIDE * (length - 1) / level.spacing_mm) + 1
    cells, knots = (torch.arange(each, device=device) - (each - 1) / 2 for each in (length, count))
    distances = (CELL_STRIDE * cells[:, None] - level.spacing_mm * knots) / level.width_mm
    return torch.exp(-0.5 * distances.square()) * (distances.abs() < 4)


def along_axes(values: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Multiply (batch, channel, k, j, i) along each of the last three axes by its matrix (old, new)."""
    k, j, i = matrices
    planes = j.T @ (values @ i)
    return (k.T @ planes.flatten(3)).unflatten(3, planes.shape[3:])


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum((1, 2), keepdim=True)

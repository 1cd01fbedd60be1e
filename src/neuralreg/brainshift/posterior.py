"""The posterior of a smooth displacement, given Gaussian evidence in every cell."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

_KNOT_SPACING_MM = 16.0
_MOST_KNOTS = 7
"""The most bumps along an axis. A very large sweep gets wider ones, which bounds the size of the linear system."""
_LEVER_MM = 25.0


class Posterior(NamedTuple):
    mean_mm: Tensor
    """(batch, 3, cells...): from an ultrasound point to its place in the MR."""
    log_variance: Tensor
    """(batch, 1, cells...): the log of each component's variance in mm²."""


class SmoothPrior(nn.Module):
    """Brain shift as a translation, a linear strain and Gaussian bumps, whose sizes are learned.

    A sulcus fixes only the motion across it. Solving for all cells at once lets differently turned sulci complete
    each other, and carries their evidence into tissue that shows none.
    """

    def __init__(self, cell_mm: float) -> None:
        super().__init__()
        self._cell_mm = cell_mm
        self.log_sizes_mm = nn.Parameter(torch.tensor([0.8, 0.6, 0.4]).log())

    def forward(self, precision: Tensor, pull: Tensor) -> tuple[Tensor, Tensor]:
        """The mean (3, cells...) and variance (1, cells...) under the log likelihood pull · d − ½ d · precision · d.

        `precision` is (3, 3, cells...) and `pull` (3, cells...).
        """
        shape = pull.shape[1:]
        basis = smooth_basis(shape, self._cell_mm, self.log_sizes_mm.exp())
        informed, count = precision[0, 0].flatten() > 0, basis.shape[1]
        covariance = coefficient_covariance(basis[informed], precision.flatten(2)[..., informed])
        coefficients = covariance @ (pull.flatten(1) @ basis).flatten()
        spread = covariance.view(3, count, 3, count).diagonal(dim1=0, dim2=2).mean(-1)
        mean, variance = coefficients.view(3, count) @ basis.T, ((basis @ spread) * basis).sum(1)
        return mean.view(3, *shape), variance.view(1, *shape)


def smooth_basis(shape: Sequence[int], cell_mm: float, sizes_mm: Tensor) -> Tensor:
    """(cell, function): a translation, a linear strain and bumps, whose three `sizes_mm` are the prior's deviations."""
    translation, strain, bump = sizes_mm
    spacing_mm = max(_KNOT_SPACING_MM, cell_mm * (max(shape) - 1) / (_MOST_KNOTS - 1))
    positions, bumps = [], sizes_mm.new_ones(1, 1)
    for length in shape:
        along = cell_mm * (torch.arange(length, device=bumps.device) - (length - 1) / 2)
        count = round(cell_mm * (length - 1) / spacing_mm) + 1
        distances = along[:, None] / spacing_mm - (torch.arange(count, device=bumps.device) - (count - 1) / 2)
        bumps = torch.kron(bumps, torch.exp(-0.5 * (distances / 0.8).square()) * (distances.abs() < 3))
        positions.append(along / _LEVER_MM)
    return torch.cat([translation.expand(len(bumps), 1), strain * torch.cartesian_prod(*positions), bump * bumps], 1)


def coefficient_covariance(basis: Tensor, precision: Tensor) -> Tensor:
    """The posterior covariance of a `basis`'s coefficients along the three axes, given a `precision` (3, 3, cell)."""
    pairs = itertools.combinations_with_replacement(range(3), 2)
    blocks = {(a, b): (basis.T * precision[a, b]) @ basis for a, b in pairs}
    system = torch.cat([torch.cat([blocks[min(a, b), max(a, b)] for b in range(3)], 1) for a in range(3)])
    return torch.cholesky_inverse(torch.linalg.cholesky(system.double() + torch.eye(len(system)).to(system))).float()

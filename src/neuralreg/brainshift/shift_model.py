"""The shifts that a run considers: most of a brain barely deforms, but one part of it may move far.

Vectors are in mm along (i, j, k). Evidence and displacements are listed for the cells inside the sweep.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from neuralreg.brainshift.generator import CELL_STRIDE, voxel_volume
from neuralreg.brainshift.posterior import coefficient_covariance, smooth_basis

_BROAD_SIZES_MM = 2.0, 0.5, 0.1
"""The prior's deviations of a translation, a linear strain and each bump."""
_COLLAPSE_MM, _COLLAPSE_REACH_MM = 1.0, 10.0
_MOVE_MM = 6.0
_WIDTH_MM, _LOG_WIDTH_DEVIATION = 12.0, 0.14
_SLIDE_MM = 4.0
"""Damps the steps of a move's centre, which a small move leaves almost undetermined."""
_STEEPEST = 1.2
"""The longest move, in its widths. At 1.65 it would fold tissue."""


class Shift(NamedTuple):
    """A batch of shifts, each a broad field plus a local move with a Gaussian profile."""

    broad: Tensor
    """(batch, 3, function): coefficients of the `smooth_basis`."""
    move: Tensor
    """(batch, 7): the move's vector, its centre, and the logarithm of its width over the usual one."""

    def chosen(self, numbers: list[int]) -> "Shift":
        return Shift(self.broad[numbers], self.move[numbers])


class Precision(NamedTuple):
    cells: Tensor
    """(cell, 3, 3): how fast each cell's log likelihood falls, per mm²."""
    broad_covariance: Tensor


class ShiftModel:
    """Shifts over a grid of cells, with evidence from those `inside` [k, j, i], and each one's share of `cavity`."""

    def __init__(self, inside: Tensor, cavity: Tensor | None = None) -> None:
        self.inside = inside
        self._all_places = voxel_volume(inside[None].float(), CELL_STRIDE).centres().view(-1, 3)
        self._all_basis = smooth_basis(inside.shape, CELL_STRIDE, self._all_places.new_tensor(_BROAD_SIZES_MM))
        if cavity is not None and cavity.any():
            self._all_basis = torch.cat([self._all_basis, _collapse_basis(cavity)], 1)
        self._places, self._basis = self._all_places[inside.flatten()], self._all_basis[inside.flatten()]
        self._stiffness = self._places.new_tensor([_MOVE_MM**-2] * 3 + [0] * 3 + [_LOG_WIDTH_DEVIATION**-2])
        self._damping = self._places.new_tensor([0] * 3 + [_SLIDE_MM**-2] * 3 + [0])

    def still(self) -> Shift:
        """No shift at all. Its move lies so far away that no evidence ever reaches it."""
        move = self._places.new_tensor([[0, 0, 0, -1e3, 0, 0, 0]])
        return Shift(self._basis.new_zeros(1, 3, self._basis.shape[1]), move)

    def displacements(self, shift: Shift) -> Tensor:
        """(batch, cell, 3) for the cells inside."""
        return _displacements(shift, self._basis, self._places)

    def field(self, shift: Shift) -> Tensor:
        """(batch, 3, k, j, i) over all cells."""
        return _displacements(shift, self._all_basis, self._all_places).mT.unflatten(2, self.inside.shape)

    def cost(self, shift: Shift) -> Tensor:
        """The negative log prior (batch,), but for a constant."""
        return 0.5 * (shift.broad.square().sum((1, 2)) + shift.move.square() @ self._stiffness)

    def precision(self, cells: Tensor) -> Precision:
        return Precision(cells, coefficient_covariance(self._basis, cells.movedim(0, -1)))

    def improved(self, shift: Shift, precision: Precision, pull: Tensor, earlier: Shift | None = None) -> Shift:
        """Take a Gauss-Newton step, when a further d has the log likelihood pull · d − ½ d · precision · d.

        `pull` is (batch, cell, 3). A share of the step that led here from an `earlier` shift is added as momentum.
        """
        rates = self._move_rates(shift.move)
        weighted, rates = precision.cells @ rates, rates.flatten(1, 2)
        coupling = (self._basis.T @ weighted.flatten(2)).unflatten(2, (3, 7)).transpose(1, 2).flatten(1, 2)
        # The broad field is eliminated, which leaves seven unknowns for each move.
        yielding = precision.broad_covariance @ coupling
        system = rates.mT @ weighted.flatten(1, 2) + torch.diag(self._stiffness + self._damping)
        on_broad = (pull.mT @ self._basis - shift.broad).flatten(1)[..., None]
        on_move = rates.mT @ pull.flatten(1)[..., None] - (self._stiffness * shift.move)[..., None]
        move_step = torch.linalg.solve(system - coupling.mT @ yielding, on_move - yielding.mT @ on_broad)
        broad_step = precision.broad_covariance @ on_broad - yielding @ move_step
        broad, move = shift.broad + broad_step.view_as(shift.broad), shift.move + move_step[..., 0]
        if earlier:
            broad, move = broad + 0.4 * (shift.broad - earlier.broad), move + 0.4 * (shift.move - earlier.move)
        longest_mm = _STEEPEST * _WIDTH_MM * move[:, 6:].exp()
        move[:, :3] *= (longest_mm / (move[:, :3].norm(dim=1, keepdim=True) + 1e-9)).clamp(max=1)
        return Shift(broad, move)

    def _move_rates(self, move: Tensor) -> Tensor:
        """(batch, cell, 3, 7): how each cell's displacement changes with the seven numbers of a `move`."""
        offsets, heights = _profile(move, self._places)
        by_shape = torch.cat([offsets / _width_mm(move), offsets.square().sum(-1, True)], -1)
        by_vector = torch.eye(3, device=move.device).expand(*heights.shape[:2], 3, 3)
        return heights[..., None] * torch.cat([by_vector, move[:, None, :3, None] * by_shape[:, :, None]], -1)


def _collapse_basis(cavity: Tensor) -> Tensor:
    """(cell, 3): the slopes of the blurred `cavity`. With them, opposite walls can fall towards each other."""
    blurred = voxel_volume(cavity[None], CELL_STRIDE).blurred(_COLLAPSE_REACH_MM).values[0]
    slopes = torch.stack(torch.gradient(blurred), -1).view(-1, 3)
    return _COLLAPSE_MM * slopes / slopes.abs().max()


def _displacements(shift: Shift, basis: Tensor, places_mm: Tensor) -> Tensor:
    return basis @ shift.broad.mT + _profile(shift.move, places_mm)[1] * shift.move[:, None, :3]


def _profile(move: Tensor, places_mm: Tensor) -> tuple[Tensor, Tensor]:
    """Each place's offset (batch, cell, 3) from a move's centre, in widths, and its share (batch, cell, 1) of it."""
    offsets = (places_mm - move[:, None, 3:6]) / _width_mm(move)
    squares = offsets.square().sum(-1, True)
    return offsets, torch.exp(-0.5 * squares.clamp(max=25)) * (squares < 25)


def _width_mm(move: Tensor) -> Tensor:
    return _WIDTH_MM * move[:, None, 6:].exp()

"""The paper's own settings and its ablations. A default registration uses none of this."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.optimisers import Adam
from neuralreg.fields.volume import Volume
from neuralreg.inr import losses
from neuralreg.inr.batches import Batch, Batches
from neuralreg.inr.fitting import Fit, Moves
from neuralreg.inr.networks import NetworkPair
from neuralreg.settings import Activation, Regulariser, Settings, Similarity

_PENALTY_CAP = 10.0
"""τ of Eq. 4."""
_BENDING_WEIGHT = 1e-3
"""α for Eq. 6, in coordinates from -1 to 1. The paper's 10 is divided by its batch size in its authors' code."""
_AXES_THEN_DIAGONALS = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1]]


class ReluNetworkPair(NetworkPair):
    ACTIVATION, FREQUENCY, FIRST_LAYER_LIMIT = Activation.RELU, 1.0, 1.0

    def displacement(self, points_mm: Tensor) -> Tensor:
        return self.gradient(points_mm, 0).displacement_mm

    def _activated(self, sums: Tensor, count: int) -> tuple[Tensor, Tensor]:
        return sums.relu(), sums[:, :count] > 0

    def _curvature(self, values: Tensor) -> Tensor:
        return torch.zeros_like(values)


NETWORK_TYPES = {each.ACTIVATION: each for each in (NetworkPair, ReluNetworkPair)}


def fit_for(batches: Batches, settings: Settings) -> Fit:
    """Our own fit, unless the recipe or the settings ask for one of the paper's."""
    network_type = NETWORK_TYPES[settings.activation]
    if batches.recipe.as_published:
        return PublishedFit(PublishedBatches(**vars(batches)), network_type, settings.regulariser)
    if settings.regulariser is not Settings.regulariser:
        return AblatedFit(batches, network_type, settings.regulariser)
    return Fit(batches, network_type)


@dataclass(frozen=True)
class AblatedFit(Fit):
    regulariser: Regulariser

    def _regulariser(self, networks: NetworkPair, points_mm: Tensor, gradient: Tensor) -> Tensor:
        if self.regulariser is Regulariser.BENDING:
            return _BENDING_WEIGHT * bending_energy(networks, points_mm)
        penalty = jacobian_penalty if self.regulariser is Regulariser.JACOBIAN else capped_jacobian_penalty
        return self.batches.recipe.jacobian_weight * penalty(losses.jacobian_determinant(gradient))


class PublishedBatches(Batches):
    def _image(self, scan: ScanTensors, blur_mm: float) -> Volume:
        return scan.global_contrast(0) if self.similarity is Similarity.NMI else scan.intensity


class PublishedFit(AblatedFit):
    """Raw intensities, each image axis scaled to [-1, 1], plain Adam at a constant rate, and a capped Eq. 4."""

    def _initial_networks(self) -> NetworkPair:
        image, recipe = self.batches.scans[0].intensity, self.batches.recipe
        grid, kind = image.grid, self.network_type
        centre_mm, half_axes_mm = grid.corners_mm().mean(0), (grid.direction * grid.spacing_mm * grid.size).T / 2
        centre, half_axes = image.values.new_tensor(centre_mm), image.values.new_tensor(half_axes_mm)
        last_limit = math.sqrt(6 / recipe.width) / kind.FREQUENCY if kind is NetworkPair else 1e-4
        networks = kind.initial(recipe, centre, half_axes, self.batches.generator, last_limit)
        return replace(networks, output_to_mm=half_axes)

    def _loss(self, networks: NetworkPair, batch: Batch, earlier: Moves) -> tuple[Tensor, Moves]:
        """Eq. 1 as it stands, with the cycle error in mm."""
        points_mm = batch.points_mm
        displacement, gradient, _ = networks.gradient(points_mm, points_mm.shape[1])
        penalties = self._regulariser(networks, points_mm, gradient)
        if weight := self.batches.recipe.cycle_weight:
            penalties = penalties + weight * losses.cycle_error(networks, points_mm, points_mm + displacement)
        return (penalties.mean(-1) - self._similarity(batch, displacement)).sum(), earlier

    def _optimiser(self, networks: NetworkPair) -> Adam:
        return Adam(networks.layers, (0.9, 0.999))

    def _learning_rate(self, step: int) -> float:
        return self.batches.recipe.learning_rate

    def _contrasts(self, last: Batch) -> list[Volume]:
        return [self.batches.local_contrast(scan, 0) for scan in self.batches.scans]


def jacobian_penalty(determinant: Tensor) -> Tensor:
    """Eq. 3."""
    return (1 - determinant).abs()


def capped_jacobian_penalty(determinant: Tensor) -> Tensor:
    """Eq. 4, where a fold costs the cap."""
    floored = determinant.clamp(min=1e-3)
    return ((floored - 1).square() / floored).clamp(max=_PENALTY_CAP)


def bending_energy(networks: NetworkPair, points_mm: Tensor) -> Tensor:
    """Eq. 6, with positions and displacements in the networks' [-1, 1] coordinates."""
    directions = points_mm.new_tensor(_AXES_THEN_DIAGONALS) @ torch.linalg.inv(networks.mm_to_input)
    second = networks.derivatives(points_mm, directions.expand(*points_mm.shape[:2], 6, 3), second_order=True).second
    assert second is not None
    pure, diagonal = (second @ networks.mm_to_input).split(3, -2)
    mixed = (diagonal - pure - pure.roll(-1, -2)) / 2
    return (pure.square() + 2 * mixed.square()).sum((-2, -1))

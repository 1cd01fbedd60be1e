"""Fitting both networks to a pair of scans that share one frame."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.optimisers import Adam, EigenbasisAdam, cosine_decay
from neuralreg.fields.similarity import normalised_cross_correlation, normalised_mutual_information
from neuralreg.fields.volume import Volume
from neuralreg.inr import losses
from neuralreg.inr.batches import Batch, Batches, patches
from neuralreg.inr.networks import NetworkPair
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import has_spare_thread, made_ahead, torch_threads
from neuralreg.settings import Similarity

_INFORMATION_WEIGHT = 3.0
"""Gives mutual information about the pull that correlation has against the regularisers."""
_IMITATION_STEPS, _IMITATION_POINTS = 30, 768
_HELD_POINTS = 256
_DIFFERENCE_VOXELS = 0.25


class Moves(NamedTuple):
    """Both (2, point, 3)."""

    points_mm: Tensor
    displacement_mm: Tensor


@dataclass(frozen=True)
class Fit:
    batches: Batches
    network_type: type[NetworkPair]
    searched: Sequence[Volume] = field(default=(), kw_only=True)
    """The displacement field of a wide search for each direction, if there was one."""

    def run(self, report: Reporter, start: NetworkPair | None = None) -> tuple[NetworkPair, list[Volume]]:
        """The fitted networks, and both sharp images with their local contrast as the first channel."""
        batches, recipe = self.batches, self.batches.recipe
        start = start or self._initial_networks()
        networks = replace(start, layers=[layer.detach().clone().requires_grad_() for layer in start.layers])
        optimiser, moves = self._optimiser(networks), Moves(*start.centre_mm.new_empty(2, 2, 0, 3))
        is_small = report.device == "cpu" and recipe.suits_one_thread
        drawn = made_ahead(batches) if is_small and has_spare_thread() else batches
        with torch_threads(1) if is_small else nullcontext():
            for step, batch in enumerate(chain.from_iterable(drawn)):
                report(step / recipe.steps)
                loss, moves = self._loss(networks, batch, moves)
                optimiser.descend(loss, self._learning_rate(step))
        return networks, self._contrasts(batch)

    def imitating(self) -> NetworkPair:
        """New networks that roughly give the `searched` fields."""
        networks, batches = self._initial_networks(), self.batches
        optimiser, count = self._optimiser(networks), _IMITATION_STEPS * _IMITATION_POINTS
        drawn = [batches.jittered(scan, scan.region.points_where_set(), count) for scan in batches.scans]
        wanted = self._searched_at(drawn)
        steps = zip(torch.stack(drawn).chunk(_IMITATION_STEPS, 1), wanted.chunk(_IMITATION_STEPS, 1), strict=True)
        with torch_threads(1):
            for step, (points_mm, wanted_mm) in enumerate(steps):
                share = min(1, (step + 1) / 5) * cosine_decay(step, _IMITATION_STEPS * 5 // 4)
                loss = _softened((networks.displacement(points_mm) - wanted_mm) / batches.scale.voxel_mm).mean()
                optimiser.descend(loss, 4 / 3 * batches.recipe.learning_rate * share)
        return networks

    def _loss(self, networks: NetworkPair, batch: Batch, earlier: Moves) -> tuple[Tensor, Moves]:
        """Eq. 1 from one pass through the networks, and the moves that the next step undoes.

        ∇u comes from differences, and the cycle from the other network's moves in the step before.
        """
        recipe, scale, points_mm = self.batches.recipe, self.batches.scale, batch.points_mm
        regularised_mm, step_mm = points_mm[:, : recipe.regularised_points], _DIFFERENCE_VOXELS * scale.voxel_mm
        beside_mm = regularised_mm[:, :, None] + step_mm * torch.eye(3, device=points_mm.device)
        places_mm = points_mm, beside_mm.flatten(1, 2), (earlier.points_mm + earlier.displacement_mm).flip(0)
        displacement, beside, returning = networks.displacement(torch.cat(places_mm, 1)).split(
            [each.shape[1] for each in places_mm], 1
        )
        gradient = (beside.view_as(beside_mm) - displacement[:, : recipe.regularised_points, None]) / step_mm
        diffusion = recipe.diffusion_weight * losses.diffusion_penalty(gradient)
        penalties = diffusion + self._regulariser(networks, regularised_mm, gradient)
        loss = (penalties.mean(-1) - self._similarity(batch, displacement)).sum()
        if self.searched and recipe.search_weight:
            misses_mm = displacement[:, :_HELD_POINTS] - self._searched_at(points_mm[:, :_HELD_POINTS])
            loss = loss + recipe.search_weight * _softened(misses_mm / (scale.extent_mm / 40)).mean(-1).sum()
        # Twice β, since only the returning network learns from each cycle.
        per_square_mm = 2 * recipe.cycle_weight / (scale.voxel_mm / 2) ** 2 / (3 * recipe.cycle_points)
        loss = loss + per_square_mm * (returning + earlier.displacement_mm.flip(0)).square().sum()
        return loss, Moves(points_mm[:, -recipe.cycle_points :], displacement.detach()[:, -recipe.cycle_points :])

    def _searched_at(self, points_mm: Iterable[Tensor]) -> Tensor:
        return torch.stack([each.sample(points).T for each, points in zip(self.searched, points_mm, strict=True)])

    def _similarity(self, batch: Batch, displacement_mm: Tensor) -> Tensor:
        mapped_mm = patches(batch.points_mm + displacement_mm, batch.offsets_mm)
        targets = list(zip(batch.images[::-1], self.batches.scans[::-1], mapped_mm, strict=True))
        values = torch.stack([image.sample(mapped) for image, _, mapped in targets])
        valid = torch.stack([scan.valid.sample_nearest(mapped) for _, scan, mapped in targets])
        samples = batch.values, values, batch.valid * valid
        if self.batches.similarity is Similarity.NMI:
            return _INFORMATION_WEIGHT * normalised_mutual_information(*samples).mean(1)
        return normalised_cross_correlation(*samples).mean(1)

    def _regulariser(self, networks: NetworkPair, points_mm: Tensor, gradient: Tensor) -> Tensor:
        penalty = losses.symmetric_jacobian_penalty(losses.jacobian_determinant(gradient))
        return self.batches.recipe.jacobian_weight * penalty

    def _initial_networks(self) -> NetworkPair:
        batches, points_mm = self.batches, self.batches.scans[0].region.points_where_set()
        half_axes_mm = points_mm.new_tensor(0.6 * batches.scale.extent_mm * np.eye(3))
        return self.network_type.initial(batches.recipe, points_mm.mean(0), half_axes_mm, batches.generator)

    def _optimiser(self, networks: NetworkPair) -> Adam:
        return EigenbasisAdam(networks.layers, (0.8, 0.95))

    def _learning_rate(self, step: int) -> float:
        recipe = self.batches.recipe
        return recipe.learning_rate * min(1, (step + 1) / recipe.warm_up_steps) * cosine_decay(step, recipe.steps)

    def _contrasts(self, last: Batch) -> list[Volume]:
        return last.images


def _softened(vectors: Tensor) -> Tensor:
    """A length that grows as a square up to 1, and steadily beyond."""
    return vectors.square().sum(-1).add(1).sqrt()

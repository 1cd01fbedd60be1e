"""Fitting both networks to a pair of scans that share one frame."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.optimisers import Adam, EigenbasisAdam, cosine_decay
from neuralreg.fields.similarity import normalised_cross_correlation, normalised_mutual_information
from neuralreg.fields.volume import Volume
from neuralreg.inr import losses
from neuralreg.inr.focus import focused_points
from neuralreg.inr.networks import NetworkPair
from neuralreg.inr.recipes import Recipe
from neuralreg.preparation.scans import Scale
from neuralreg.progress import Reporter
from neuralreg.settings import Activation, Regulariser, Similarity

_SPARE_PATCHES = 4096
_INFORMATION_WEIGHT = 3.0
"""Gives mutual information about the pull that correlation has against the regularisers."""


@dataclass(frozen=True)
class Fit:
    scans: tuple[ScanTensors, ScanTensors]
    """Fixed, then moving."""
    scale: Scale
    recipe: Recipe
    similarity: Similarity
    regulariser: Regulariser
    activation: Activation
    generator: torch.Generator
    """On the CPU, so that every device draws the same samples."""

    def run(self, report: Reporter, start: NetworkPair | None = None) -> tuple[NetworkPair, list[Volume]]:
        """The fitted networks, and both sharp images with their local contrast as the first channel."""
        recipe = self.recipe
        region_points = [scan.region.points_where_set() for scan in self.scans]
        start = start or NetworkPair.initial(recipe, self.activation, *self._box(region_points[0]), self.generator)
        networks = replace(start, layers=[layer.detach().clone().requires_grad_() for layer in start.layers])
        if recipe.focus and self.similarity is Similarity.NCC:
            region_points = focused_points(self.scans, self.scale.voxel_mm, recipe.focus)
        optimiser = (
            Adam(networks.layers, (0.9, 0.999)) if recipe.as_published else EigenbasisAdam(networks.layers, (0.8, 0.95))
        )
        for blur_mm, steps in self._stages():
            images = [self._image(scan, blur_mm) for scan in self.scans]
            offsets = self._patch_offsets()
            for step in steps:
                report(step / recipe.steps)
                points = torch.stack([self._draw(*each) for each in zip(self.scans, region_points, strict=True)])
                first = int(torch.randint(_SPARE_PATCHES, (), generator=self.generator))
                loss = self.loss(networks, images, points, offsets[..., first : first + recipe.points])
                optimiser.descend(loss, self._learning_rate(step))
        return networks, [self._local_contrast(scan, 0) for scan in self.scans] if recipe.as_published else images

    def loss(self, networks: NetworkPair, images: list[Volume], points_mm: Tensor, offsets_mm: Tensor) -> Tensor:
        """Eq. 1, at points (direction, point, 3) with patch offsets (3, sample, point)."""
        recipe = self.recipe
        displacement, gradient, _ = networks.gradient(points_mm, recipe.regularised_points)
        mapped_mm = points_mm + displacement
        loss = -self._similarity(images, _patches(points_mm, offsets_mm), _patches(mapped_mm, offsets_mm))
        loss = loss + self._regularisation(networks, points_mm, gradient).mean(-1)
        if recipe.cycle_weight:
            count = recipe.cycle_points
            errors = losses.cycle_error(networks, points_mm[:, :count], mapped_mm[:, :count])
            loss = loss + recipe.cycle_weight * errors.mean(-1)
        return loss.sum()

    def _similarity(self, images: list[Volume], patches_mm: Tensor, mapped_mm: Tensor) -> Tensor:
        own, other, overlap = [], [], []
        for source, patch, mapped in zip((0, 1), patches_mm, mapped_mm, strict=True):
            target = 1 - source
            own.append(images[source].sample(patch))
            other.append(images[target].sample(mapped))
            overlap.append(
                self.scans[source].valid.sample_nearest(patch) * self.scans[target].valid.sample_nearest(mapped)
            )
        samples = torch.stack(own), torch.stack(other), torch.stack(overlap)
        if self.similarity is Similarity.NMI:
            return _INFORMATION_WEIGHT * normalised_mutual_information(*samples).mean(1)
        return normalised_cross_correlation(*samples).mean(1)

    def _regularisation(self, networks: NetworkPair, points_mm: Tensor, gradient: Tensor) -> Tensor:
        recipe = self.recipe
        diffusion = recipe.diffusion_weight * losses.diffusion_penalty(gradient)
        if self.regulariser is Regulariser.BENDING:
            energy = losses.bending_energy(networks, points_mm[:, : recipe.regularised_points])
            return diffusion + recipe.bending_weight * energy
        determinant = losses.jacobian_determinant(gradient)
        if self.regulariser is Regulariser.JACOBIAN:
            return diffusion + recipe.jacobian_weight * losses.jacobian_penalty(determinant)
        penalty = losses.symmetric_jacobian_penalty(determinant, capped=recipe.as_published)
        return diffusion + recipe.jacobian_weight * penalty

    def _box(self, fixed_points_mm: Tensor) -> tuple[Tensor, Tensor]:
        """The centre and half edges of the box that the networks see as [-1, 1]."""
        if self.recipe.as_published:
            grid = self.scans[0].intensity.grid
            half_axes = (grid.direction * grid.spacing_mm * grid.size).T / 2
            return fixed_points_mm.new_tensor(grid.corners_mm().mean(0)), fixed_points_mm.new_tensor(half_axes)
        return fixed_points_mm.mean(0), fixed_points_mm.new_tensor(0.6 * self.scale.extent_mm * np.eye(3))

    def _stages(self) -> list[tuple[float, range]]:
        recipe = self.recipe
        blurs_mm = [share * self.scale.extent_mm for share in recipe.blurs_per_extent] + [0.0]
        starts = [int(stage * recipe.steps_per_blur * recipe.steps) for stage in range(len(blurs_mm))]
        return list(zip(blurs_mm, map(range, starts, [*starts[1:], recipe.steps]), strict=True))

    def _image(self, scan: ScanTensors, blur_mm: float) -> Volume:
        if self.recipe.as_published:
            return scan.global_contrast(0) if self.similarity is Similarity.NMI else scan.intensity
        local = self._local_contrast(scan, blur_mm)
        if self.similarity is Similarity.NCC:
            return local
        # Two modalities agree on where the edges are, and also on which tissue is which. Each alone is weaker.
        return local.holding(torch.cat([local.values, scan.global_contrast(blur_mm).values]))

    def _local_contrast(self, scan: ScanTensors, blur_mm: float) -> Volume:
        window_mm = self.recipe.contrast_window_voxels * self.scale.voxel_mm + 2 * blur_mm
        return scan.local_contrast(blur_mm, window_mm, self.scale.voxel_mm)

    def _patch_offsets(self) -> Tensor:
        """A stock of patches (3, sample, patch). Each is symmetric, so strain across it biases nothing."""
        samples = self.recipe.patch_samples
        half = torch.randn(3, (samples + 1) // 2, self.recipe.points + _SPARE_PATCHES, generator=self.generator)
        offsets = self.recipe.patch_voxels * self.scale.voxel_mm * torch.cat([half, -half], 1)[:, :samples]
        return offsets.to(self.scans[0].region.values.device)

    def _draw(self, scan: ScanTensors, region_points_mm: Tensor) -> Tensor:
        centres = self._pick(region_points_mm, self.recipe.points)
        jitter = torch.rand(centres.shape, generator=self.generator) - 0.5
        voxel_axes = torch.from_numpy(scan.region.grid.index_to_world[:3, :3].T).float()
        return centres + (jitter @ voxel_axes).to(centres.device)

    def _pick(self, stock: Tensor, count: int) -> Tensor:
        return stock.index_select(0, torch.randint(len(stock), (count,), generator=self.generator).to(stock.device))

    def _learning_rate(self, step: int) -> float:
        if self.recipe.as_published:
            return self.recipe.learning_rate
        return (
            self.recipe.learning_rate
            * min(1, (step + 1) / self.recipe.warm_up_steps)
            * cosine_decay(step, self.recipe.steps)
        )


def _patches(centres_mm: Tensor, offsets_mm: Tensor) -> Tensor:
    """(direction, sample × point, 3), with each coordinate in one run of memory, which is what a CPU adds quickly."""
    return (centres_mm.mT.contiguous()[:, :, None] + offsets_mm).flatten(2).mT

"""What each step of a fit looks at. None of it depends on the networks, so it is drawn for many steps at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.volume import Volume
from neuralreg.inr.focus import focused_points
from neuralreg.inr.recipes import Recipe
from neuralreg.preparation.scans import Scale
from neuralreg.settings import Similarity

_SPARE_PATCHES = 4096
_STEPS_AT_ONCE = 33


class Batch(NamedTuple):
    images: list[Volume]
    """Fixed, then moving, at this step's blur. Along the first axis of each tensor, the same two."""
    points_mm: Tensor
    """(2, point, 3)"""
    offsets_mm: Tensor
    """(3, sample, point): each point's patch."""
    values: Tensor
    """(2, channel, sample × point): each image in its own patches."""
    valid: Tensor
    """(2, 1, sample × point)"""


@dataclass(frozen=True)
class Batches:
    scans: tuple[ScanTensors, ScanTensors]
    scale: Scale
    recipe: Recipe
    similarity: Similarity
    generator: torch.Generator
    """On the CPU, so that every device draws the same samples."""

    def __iter__(self) -> Iterator[list[Batch]]:
        """One batch for every step, some steps at a time."""
        recipe = self.recipe
        region_points = [scan.region.points_where_set() for scan in self.scans]
        if recipe.focus and self.similarity is Similarity.NCC:
            region_points = focused_points(self.scans, self.scale.voxel_mm, recipe.focus)
        for blur_mm, steps in self._stages():
            images, offsets = [self._image(scan, blur_mm) for scan in self.scans], self._patch_offsets()
            for done in range(0, steps, _STEPS_AT_ONCE):
                yield self._draw(images, region_points, offsets, min(_STEPS_AT_ONCE, steps - done))

    def local_contrast(self, scan: ScanTensors, blur_mm: float) -> Volume:
        window_mm = self.recipe.contrast_window_voxels * self.scale.voxel_mm + 2 * blur_mm
        return scan.local_contrast(blur_mm, window_mm, self.scale.voxel_mm)

    def _stages(self) -> list[tuple[float, int]]:
        """Each blur, with its number of steps."""
        recipe = self.recipe
        blurs_mm = [share * self.scale.extent_mm for share in recipe.blurs_per_extent] + [0.0]
        starts = [int(stage * recipe.steps_per_blur * recipe.steps) for stage in range(len(blurs_mm))]
        return [
            (blur, end - start) for blur, start, end in zip(blurs_mm, starts, [*starts[1:], recipe.steps], strict=True)
        ]

    def _image(self, scan: ScanTensors, blur_mm: float) -> Volume:
        local = self.local_contrast(scan, blur_mm)
        if self.similarity is Similarity.NCC:
            return local
        # Two modalities agree on where the edges are, and also on which tissue is which. Each alone is weaker.
        return local.holding(torch.cat([local.values, scan.global_contrast(blur_mm).values]))

    def _patch_offsets(self) -> Tensor:
        """A stock of patches (3, sample, patch). Each is symmetric, so strain across it biases nothing."""
        samples = self.recipe.patch_samples
        half = torch.randn(3, (samples + 1) // 2, self.recipe.points + _SPARE_PATCHES, generator=self.generator)
        offsets = self.recipe.patch_voxels * self.scale.voxel_mm * torch.cat([half, -half], 1)[:, :samples]
        return offsets.to(self.scans[0].region.values.device)

    def _draw(self, images: list[Volume], region_points: list[Tensor], stock_mm: Tensor, steps: int) -> list[Batch]:
        firsts = torch.randint(_SPARE_PATCHES, (steps,), generator=self.generator).tolist()
        offsets = torch.stack([stock_mm[..., first : first + self.recipe.points] for first in firsts])
        sides = []
        for scan, image, candidates in zip(self.scans, images, region_points, strict=True):
            points = self.jittered(scan, candidates, steps * self.recipe.points).view(steps, -1, 3)
            where = patches(points, offsets)
            sides.append((points, image.sample(where).movedim(0, 1), scan.valid.sample_nearest(where).movedim(0, 1)))
        points, values, valid = (torch.stack(both, 1) for both in zip(*sides, strict=True))
        return [Batch(images, *each) for each in zip(points, offsets, values, valid, strict=True)]

    def jittered(self, scan: ScanTensors, candidates_mm: Tensor, count: int) -> Tensor:
        """Points (count, 3) drawn from anywhere within the scan's voxels that have these centres."""
        chosen = torch.randint(len(candidates_mm), (count,), generator=self.generator)
        jitter = torch.rand(count, 3, generator=self.generator) - 0.5
        voxel_axes = torch.from_numpy(scan.region.grid.index_to_world[:3, :3].T).float()
        device = candidates_mm.device
        return candidates_mm.index_select(0, chosen.to(device)) + (jitter @ voxel_axes).to(device)


def patches(centres_mm: Tensor, offsets_mm: Tensor) -> Tensor:
    """Centres (n, point, 3) with offsets (..., 3, sample, point), as (n, sample × point, 3).

    Each coordinate lies in one run of memory, which is what a CPU adds quickly.
    """
    return (centres_mm.mT.contiguous()[:, :, None] + offsets_mm).flatten(2).mT

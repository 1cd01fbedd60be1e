"""Rigid pre-alignment, from several starts at once."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.poses import PoseFrame, gradient_ascent
from neuralreg.fields.similarity import normalised_mutual_information
from neuralreg.fields.volume import Volume
from neuralreg.runtime.progress import Reporter

_START_ANGLE_RAD = 0.5
_SEARCH_STEPS = 40
_REFINE_STEPS = 25
_REQUIRED_GAIN = 1.15
"""A pose replaces a more conservative one only when it scores this many times as much."""


def find_rigid_alignment(
    fixed: ScanTensors, moving: ScanTensors, extent_mm: float, generator: torch.Generator, report: Reporter
) -> np.ndarray:
    """A 4 × 4 matrix from fixed to moving points: the identity, unless another pose is clearly better."""
    coarse = _PoseSearch.of(fixed, moving, extent_mm / 40, extent_mm, generator)
    fine = _PoseSearch.of(fixed, moving, extent_mm / 80, extent_mm, generator)
    starts = coarse.starts(moving.region.blurred(extent_mm / 40, decimate=True))
    poses = coarse.refine(starts, _SEARCH_STEPS, 0.04, 768, report)
    finalists = torch.stack([poses[0], poses[fine.scores(poses, 4096).argmax()]])
    poses = torch.cat([starts[:1], fine.refine(finalists, _REFINE_STEPS, 0.01, 2048, report)])
    scores, chosen = fine.scores(poses, 8192).tolist(), 0
    for candidate in (1, 2):
        if scores[candidate] > _REQUIRED_GAIN * scores[chosen]:
            chosen = candidate
    return fine.frame.matrix(poses[chosen]) if chosen else np.eye(4)


@dataclass(frozen=True)
class _PoseSearch:
    fixed: Volume
    moving: Volume
    fixed_valid: Volume
    moving_valid: Volume
    points_mm: Tensor
    frame: PoseFrame
    blur_mm: float
    generator: torch.Generator

    @classmethod
    def of(
        cls, fixed: ScanTensors, moving: ScanTensors, blur_mm: float, extent_mm: float, generator: torch.Generator
    ) -> "_PoseSearch":
        images = fixed.global_contrast(blur_mm), moving.global_contrast(blur_mm)
        points = fixed.region.points_where_set()
        frame = PoseFrame(points.mean(0), extent_mm / 2)
        return cls(*images, fixed.valid, moving.valid, points, frame, blur_mm, generator)

    def starts(self, moving_region: Volume) -> Tensor:
        """List ten starting poses: no motion, centre on centre, and that turned six ways and slid two ways."""
        targets = moving_region.holding(moving_region.values / moving_region.values.max()).points_where_set()
        spare_mm = (targets.std(0, correction=0) - self.points_mm.std(0)).abs()
        slide = torch.diag(spare_mm)[spare_mm.argmax()] / self.frame.radius_mm
        turns = _START_ANGLE_RAD * torch.eye(3, device=slide.device)
        poses = slide.new_zeros(10, 6)
        poses[1:, 3:] = (targets.mean(0) - self.frame.centre_mm) / self.frame.radius_mm
        poses[2:8, :3] = torch.cat([turns, -turns])
        poses[8:, 3:] += torch.stack([slide, -slide])
        return poses

    def refine(self, starts: Tensor, steps: int, learning_rate: float, count: int, report: Reporter) -> Tensor:
        return gradient_ascent(lambda poses: self.scores(poses, count), starts, steps, learning_rate, report)

    def scores(self, poses: Tensor, count: int) -> Tensor:
        device = poses.device
        points = self.points_mm[torch.randint(len(self.points_mm), (count,), generator=self.generator).to(device)]
        # The scatter reaches past the region's surface, which is the best guide at this scale.
        points = points + self.blur_mm * torch.randn(count, 3, generator=self.generator).to(device)
        mapped = self.frame.apply(poses, points)
        overlap = self.fixed_valid.sample_nearest(points) * self.moving_valid.sample_nearest(mapped)[0]
        information = normalised_mutual_information(self.fixed.sample(points), self.moving.sample(mapped)[0], overlap)
        # A sliver of overlap can match well by chance.
        return information * overlap.mean(-1).sqrt()

"""Rigid poses as six numbers that an optimiser can move, many at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.optimisers import Adam, cosine_decay
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import torch_threads


@dataclass(frozen=True)
class PoseFrame:
    """Defines a pose as a rotation vector about `centre_mm`, then a shift in units of `radius_mm`.

    In those units, a step in either part moves the points about equally far.
    """

    centre_mm: Tensor
    radius_mm: float

    def apply(self, poses: Tensor, points_mm: Tensor) -> Tensor:
        """Points (n, 3) under each of the poses (pose, 6): (pose, n, 3)."""
        shifts = self.centre_mm + self.radius_mm * poses[:, None, 3:]
        return (points_mm - self.centre_mm) @ _rotations(poses).mT + shifts

    def matrix(self, pose: Tensor) -> np.ndarray:
        """Convert one pose (6,) to a 4 × 4 matrix."""
        pose, centre = pose.cpu().double(), self.centre_mm.cpu().double()
        rotation = _rotations(pose[None])[0]
        matrix = np.eye(4)
        matrix[:3, :3] = rotation.numpy()
        matrix[:3, 3] = (centre + self.radius_mm * pose[3:] - rotation @ centre).numpy()
        return matrix


def gradient_ascent(
    score: Callable[[Tensor], Tensor], starts: Tensor, steps: int, learning_rate: float, report: Reporter
) -> Tensor:
    """Move each of the poses (pose, 6) uphill on its own score."""
    poses = starts.clone().requires_grad_()
    optimiser = Adam([poses], (0.7, 0.9))
    with torch.enable_grad(), torch_threads(1):
        for step in range(steps):
            report(0)
            optimiser.descend(-score(poses).sum(), learning_rate * cosine_decay(step, steps))
    return poses.detach()


def _rotations(poses: Tensor) -> Tensor:
    axes = torch.eye(3, dtype=poses.dtype, device=poses.device).expand(len(poses), 3, 3)
    return torch.linalg.matrix_exp(torch.linalg.cross(axes, poses[:, None, :3].expand(-1, 3, 3)))

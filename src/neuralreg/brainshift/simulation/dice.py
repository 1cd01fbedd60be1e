"""Every random draw of the simulation, from one seed."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from neuralreg.brainshift.generator import voxel_volume

_Item = TypeVar("_Item")


class Dice:
    def __init__(self, *seed: int) -> None:
        self.numbers = np.random.default_rng(seed)

    def between(self, low: float, high: float) -> float:
        return float(self.numbers.uniform(low, high))

    def chance(self, probability: float) -> bool:
        return self.between(0, 1) < probability

    def pick(self, items: Sequence[_Item]) -> _Item:
        return items[int(self.numbers.integers(len(items)))]

    def direction(self) -> np.ndarray:
        vector = self.numbers.normal(size=3)
        return vector / np.linalg.norm(vector)

    def rotation(self, most_degrees: float) -> np.ndarray:
        return Rotation.from_rotvec(self.direction() * self.between(0, most_degrees), degrees=True).as_matrix()

    def noise(self, *shape: int) -> Tensor:
        return torch.from_numpy(self.numbers.standard_normal(shape, np.float32))

    def smooth_noise(self, shape: Sequence[int], sigma_voxels: float, channels: int = 1) -> Tensor:
        """[channel, k, j, i] with deviation 1 everywhere, and blobs of about this size."""
        values = self.noise(channels, *(int(length / sigma_voxels) + 5 for length in shape))
        for length in shape[::-1]:
            knots = (torch.arange(values.shape[-1]) - 2 - self.between(-0.5, 0.5)) * sigma_voxels
            distances = (torch.arange(length)[:, None] - knots) / sigma_voxels
            kernel = torch.nn.functional.normalize(torch.exp(-0.5 * distances.square().clamp(max=30)))
            values = (values @ kernel.T).movedim(-1, 1)
        return values.contiguous()


def blur(values: Tensor, sigma_voxels: float) -> Tensor:
    """Of [k, j, i] values."""
    return voxel_volume(values[None]).blurred(sigma_voxels).values[0]

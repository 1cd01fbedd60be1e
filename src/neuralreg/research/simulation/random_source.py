"""Every random draw of the simulation, from one seed."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from neuralreg.brainshift.generator import voxel_volume


class RandomSource:
    """A random number generator, seeded by one or more whole numbers."""

    def __init__(self, *seed: int) -> None:
        self.numbers = np.random.default_rng(seed)

    def uniform(self, low: float, high: float) -> float:
        return float(self.numbers.uniform(low, high))

    def chance(self, probability: float) -> bool:
        return self.uniform(0, 1) < probability

    def choice[Item](self, items: Sequence[Item]) -> Item:
        return items[int(self.numbers.integers(len(items)))]

    def direction(self) -> np.ndarray:
        vector = self.numbers.normal(size=3)
        return vector / np.linalg.norm(vector)

    def rotation(self, most_degrees: float) -> np.ndarray:
        """Draw a 3 × 3 rotation about any axis."""
        return Rotation.from_rotvec(self.direction() * self.uniform(0, most_degrees), degrees=True).as_matrix()

    def noise(self, *shape: int) -> Tensor:
        return torch.from_numpy(self.numbers.standard_normal(shape, np.float32))

    def smooth_noise(self, shape: Sequence[int], sigma_voxels: float, channels: int = 1) -> Tensor:
        """Draw noise [`channels`, *`shape`] with deviation 1, and blobs of about `sigma_voxels`."""
        values = self.noise(channels, *(int(length / sigma_voxels) + 5 for length in shape))
        for length in shape[::-1]:
            knots = (torch.arange(values.shape[-1]) - 2 - self.uniform(-0.5, 0.5)) * sigma_voxels
            distances = (torch.arange(length)[:, None] - knots) / sigma_voxels
            kernel = torch.nn.functional.normalize(torch.exp(-0.5 * distances.square().clamp(max=30)))
            values = (values @ kernel.T).movedim(-1, 1)
        return values.contiguous()


def blur(values: Tensor, sigma_voxels: float) -> Tensor:
    return voxel_volume(values[None]).blurred(sigma_voxels).values[0]

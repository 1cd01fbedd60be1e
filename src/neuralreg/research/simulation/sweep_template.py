"""The fan, speckle and gain of a real ultrasound sweep, which simulated sweeps copy."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.volume import Volume
from neuralreg.preparation.scans import Scan

_TEXTURE_LIMIT = 0.35
"""The limit on the texture, in log intensity. It keeps the speckle, and nearly erases the real patient's sulci."""


@dataclass(frozen=True, eq=False)
class SweepTemplate:
    """Tensors are [k, j, i] on 1 mm voxels; positions and directions are (i, j, k)."""

    fan: Tensor
    texture: Tensor
    """Log intensity with mean 0."""
    gain: Tensor
    beam: np.ndarray
    probe: np.ndarray
    """The centre of the 3% of the fan that lies first along the beam."""

    @classmethod
    def from_sweep(cls, sweep: Scan) -> "SweepTemplate":
        """Measure the template of a `sweep` that `prepare_sweep` has resampled to 1 mm."""
        image, fan = (Volume.from_image(each, torch.device("cpu")) for each in (sweep.intensity, sweep.region))
        inside, weights = fan.values[0] > 0, fan.values + 1e-4
        logarithm = image.holding((image.values / image.values[0, inside].mean() + 0.1).log())
        detail = (logarithm.values - logarithm.local_mean(weights, 1.5))[0]
        # Ultrasound resolves best along its beam, and is brightest where the probe touches.
        gradients = torch.stack(torch.gradient(detail)[::-1], -1)[inside]
        beam = torch.linalg.eigh(gradients.T @ gradients).eigenvectors[:, -1].numpy().astype(float)
        positions, brightness = inside.nonzero().flip(1).numpy(), image.values[0, inside].numpy()
        if np.corrcoef(positions @ beam, brightness > np.quantile(brightness, 0.99))[0, 1] > 0:
            beam = -beam
        probe = positions[positions @ beam < np.quantile(positions @ beam, 0.03)].mean(0)
        gain = logarithm.local_mean(weights, 6)[0].exp()
        return cls(fan.values[0], _TEXTURE_LIMIT * torch.tanh(detail / _TEXTURE_LIMIT), gain, beam, probe)

    @classmethod
    def plain(cls) -> "SweepTemplate":
        """Make a straight sweep of a linear probe with even speckle, for when no real sweep is at hand."""
        k, j, i = torch.meshgrid(*[torch.arange(64.0)] * 3, indexing="ij")
        fan = ((i - 32).abs() < 22) & ((j - 32).abs() < 14 + 0.3 * k) & (k > 2) & (k < 58)
        texture = 0.12 * torch.randn(fan.shape, generator=torch.Generator().manual_seed(0))
        return cls(fan.float(), texture, torch.exp(-k / 120), np.array([0.0, 0, 1]), np.array([32.0, 32, 3]))

"""The two discriminators share one architecture, and differ in the pair of images that they judge."""

import torch
from torch import Tensor, nn

from neuralreg.brainshift.generator import convolution


class Discriminator(nn.Module):
    """D₁ asks whether an MR lies on a sweep as an aligned one does, D₂ whether it is a plausible warp of an MR."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            convolution(2, 16, stride=2),
            convolution(16, 32, stride=2),
            convolution(32, 32),
            convolution(32, 32),
            nn.Conv3d(32, 1, 1),
        )

    def forward(self, source: Tensor, registered: Tensor) -> Tensor:
        """The probability in each cell that two images (batch, 1, k, j, i) are real: a tanh, rescaled to (0, 1)."""
        pair = torch.cat([source, registered], 1).contiguous(memory_format=torch.channels_last_3d)
        return 0.5 + 0.499 * torch.tanh(self.layers(pair).float())

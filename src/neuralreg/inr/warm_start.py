"""What one fit hands to the next frame of a series, which differs little from its own."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from neuralreg.inr.networks import NetworkPair
from neuralreg.settings import Activation, Similarity

_FRAMING = "centre_mm", "mm_to_input", "output_to_mm"


@dataclass(frozen=True, eq=False)
class WarmStart:
    networks: NetworkPair
    linear: np.ndarray
    """4 × 4: the part of the map that the networks leave out."""
    similarity: Similarity

    def arrays(self) -> dict[str, np.ndarray]:
        tensors = {name: getattr(self.networks, name) for name in _FRAMING}
        tensors |= {f"layer{index}": layer for index, layer in enumerate(self.networks.layers)}
        words = {"activation": str(self.networks.activation), "similarity": str(self.similarity)}
        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        return {**arrays, **{name: np.array(word) for name, word in words.items()}, "linear": self.linear}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], device: str) -> "WarmStart":
        names = [f"layer{index}" for index in range(sum(name.startswith("layer") for name in arrays))]
        centre, to_input, to_mm, *layers = (torch.tensor(arrays[name], device=device) for name in (*_FRAMING, *names))
        networks = NetworkPair(layers, centre, to_input, to_mm, Activation(arrays["activation"].item()))
        return cls(networks, arrays["linear"], Similarity(arrays["similarity"].item()))

"""What one fit hands to the next frame of a series, which differs little from its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from neuralreg.inr.networks import NetworkPair
from neuralreg.inr.paper import NETWORK_TYPES
from neuralreg.settings import Similarity

_FRAMING = "centre_mm", "mm_to_input", "output_to_mm"


@dataclass(frozen=True, eq=False)
class WarmStart:
    networks: NetworkPair
    linear: np.ndarray
    """4 × 4: the part of the map that the networks leave out."""
    similarity: Similarity


def to_arrays(starts: Sequence[WarmStart]) -> dict[str, np.ndarray]:
    """The starts of all parts, for an `.npz` file."""
    arrays: dict[str, np.ndarray] = {}
    for part, start in enumerate(starts):
        tensors = {name: getattr(start.networks, name) for name in _FRAMING}
        tensors |= {f"layer{index}": layer for index, layer in enumerate(start.networks.layers)}
        own = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        own |= {
            "activation": str(start.networks.ACTIVATION),
            "similarity": str(start.similarity),
            "linear": start.linear,
        }
        arrays |= {_prefix(part) + name: np.asarray(value) for name, value in own.items()}
    return arrays


def from_arrays(arrays: Mapping[str, np.ndarray], device: str) -> tuple[WarmStart, ...]:
    starts = []
    for prefix in map(_prefix, range(sum(name.endswith("linear") for name in arrays))):
        own = {name.removeprefix(prefix): value for name, value in arrays.items() if name.startswith(prefix)}
        names = [f"layer{index}" for index in range(sum(name.startswith("layer") for name in own))]
        centre, to_input, to_mm, *layers = (torch.tensor(own[name], device=device) for name in (*_FRAMING, *names))
        networks = NETWORK_TYPES[own["activation"].item()](layers, centre, to_input, to_mm)
        starts.append(WarmStart(networks, own["linear"], Similarity(own["similarity"].item())))
    return tuple(starts)


def _prefix(part: int) -> str:
    return f"part{part}." if part else ""

"""From evidence to the expected 95% error bound, by a small network.

`Testing/benchmarks/train_bound.py` trains it on generated scans alone, and `trust.py` calibrates it on real ones.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.displacement import extended
from neuralreg.fields.volume import Volume
from neuralreg.inr.bound.evidence import Evidence, wrinkles

WEIGHTS = Path(__file__).with_name("weights.npz")
NOTE = "Learned from generated scans, and calibrated on lung CT, liver MR and known warps of other scans."
_LEAST_UNITS = 0.85
"""No point can be placed much more exactly than a voxel, whatever the fit."""
_PER_WRINKLE, _WRINKLE_POWER = 2.5, 0.75
"""Real tissue moves more smoothly than the generated, so a wrinkle in the field is likelier to be an error."""
CALIBRATION = 0.98


def error_bound_mm(evidence: Evidence) -> Volume:
    bounds = uncalibrated(read_layers(WEIGHTS, evidence.rows.device), evidence.rows)
    bounds_mm = evidence.cells.scattered(CALIBRATION * evidence.unit_mm * bounds[None])
    return bounds_mm.holding(extended(bounds_mm.values, evidence.cells.values > 0))


def read_layers(path: Path, device: torch.device | str) -> list[Tensor]:
    with np.load(path, allow_pickle=False) as arrays:
        return [torch.tensor(arrays[name], device=device) for name in arrays]


def uncalibrated(layers: Sequence[Tensor], rows: Tensor) -> Tensor:
    """The bound (n,) in units, for rows of evidence (n, input)."""
    foretold = log_error(layers, rows).exp()
    wrinkled = _PER_WRINKLE * foretold.sqrt() * wrinkles(rows) ** _WRINKLE_POWER
    # A fit that never got going is smooth too, so smoothness must not narrow the bound.
    return (torch.maximum(foretold, wrinkled).square() + _LEAST_UNITS**2).sqrt()


def log_error(layers: Sequence[Tensor], rows: Tensor) -> Tensor:
    """The logarithm (n,) of a high quantile of the error, in units, for rows of evidence (n, input).

    Each layer is (inputs + 1, outputs), and its last row is the bias.
    """
    for layer in layers[:-1]:
        rows = torch.addmm(layer[-1], rows, layer[:-1]).tanh()  # bounded, so that a strange scan gets no absurd bound
    return torch.addmm(layers[-1][-1], rows, layers[-1][:-1])[:, 0]

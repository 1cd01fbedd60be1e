"""Detail that a small network cannot hold, fitted on a grid by smoothed Gauss-Newton steps."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.contrast import ScanTensors, soft_clip
from neuralreg.fields.dense import features
from neuralreg.fields.displacement import eased
from neuralreg.fields.volume import Volume, subsampled, upsampled
from neuralreg.runtime.progress import Reporter

_KNOT_CELLS = 2
_WINDOW_CELLS = 1.3
_SHADING_PER_BREADTH = 0.25
_TONE_WEIGHT = 3
_STEP_BLUR_CELLS = 1.5
_DAMPING = 0.3
"""A share of the mean edge strength. Where edges are much weaker than that, little moves."""
_RATE, _MOMENTUM = 2.5, 0.5


@dataclass(frozen=True)
class Described:
    """A scan's edges and tones on a lattice, with how much each cell counts."""

    features: Volume
    weights: Tensor
    usable: Volume

    @classmethod
    def of(cls, scan: ScanTensors, cell_mm: float, axes: np.ndarray) -> "Described":
        cells = features.lattice(scan.region, cell_mm, axes)
        image = features.intensities(scan, cells)
        shading = image.blurred(_SHADING_PER_BREADTH * features.breadth_mm(scan.region)).values
        tones = _TONE_WEIGHT * soft_clip((image.values - shading) / 2)
        channels = torch.cat([features.evened(image, _WINDOW_CELLS), tones])
        return cls(cells.holding(channels), features.weights(scan, cells), scan.usable)


def with_detail(
    start: Volume, own: Described, other: Described, steps: int, blur_cells: float, report: Reporter
) -> Volume:
    """A displacement field from one scan's points to the other's that goes on from the field `start`.

    The scans must have the same contrast. After each step the field is blurred by `blur_cells`.
    """
    cells = own.features
    cell_mm, centres = cells.grid.spacing_mm[0], cells.centres().movedim(-1, 0).contiguous()
    knots = cells.strided(subsampled(centres, _KNOT_CELLS).contiguous(), _KNOT_CELLS)

    def pooled(values: Tensor) -> Tensor:
        return cells.holding(values).blurred(_STEP_BLUR_CELLS * cell_mm, strides=_KNOT_CELLS).values

    strength = pooled(features.slopes(cells.values).square_().sum((0, 1)) * own.weights)
    shares = subsampled(own.weights, _KNOT_CELLS)
    gain = _RATE / (strength + _DAMPING * (strength * shares).sum() / shares.sum() + 1e-9)
    field, step = knots.holding(start.sample(knots.values.movedim(0, -1))), torch.zeros_like(knots.values)
    for done in range(steps):
        report(done / steps)
        mapped = upsampled(field.values, _KNOT_CELLS, cells.grid.shape).add(centres).flatten(1).T
        seen = other.features.sample(mapped).view_as(cells.values)
        misfit = (cells.values - seen).mul_(other.usable.sample_nearest(mapped).view_as(own.weights) * own.weights)
        step = _MOMENTUM * step + gain * pooled(features.slopes(seen).mul_(misfit).sum(1))
        step *= step.square().sum(0).rsqrt_().clamp_(max=1)  # short steps, composed, do not fold
        step_mm = features.in_mm(knots.holding(step / _KNOT_CELLS))
        moved = step_mm + field.sample((knots.values + step_mm).movedim(0, -1))
        field = eased(knots.holding(moved).blurred(blur_cells * cell_mm))
    return field

"""Detail that a small network cannot hold, fitted on a grid by smoothed Gauss-Newton steps."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.contrast import ScanTensors, soft_clip
from neuralreg.fields.dense import features
from neuralreg.fields.displacement import eased
from neuralreg.fields.volume import Volume, subsampled, transform_points, upsampled
from neuralreg.runtime.progress import Reporter

_KNOT_CELLS = 2
_STEP_BLUR_CELLS = 1.5
_MOMENTUM = 0.65
_USUAL_TONE_WEIGHT = 3
"""At this weight, tones differ between two scans about as much as their evened contrast does."""


@dataclass(frozen=True)
class Manner:
    """What a grid looks at, and how readily it follows that."""

    blur_cells: float = 0.55
    """Of the field, after each step."""
    damping: float = 0.3
    """A share of the mean edge strength. Where edges are much weaker than that, little moves."""
    rate: float = 2.5
    slowing: float = 0.0
    """The share of the rate that is gone by the end of each round."""
    directedness: float = 0.0
    """From 0 to 1: how far a strong edge leaves steps along it free, so that faint vessels beside it count."""
    image_blur_cells: float = 0.5
    window_cells: float = 1.3
    """In which contrast is evened out."""
    tone_weight: float = _USUAL_TONE_WEIGHT
    """Of the intensities themselves, beside the evened ones."""
    shading_per_breadth: float = 0.25
    """Slower changes of tone are taken for shading."""


@dataclass(frozen=True)
class Described:
    """A scan's edges and tones on a lattice, with how much each cell counts."""

    features: Volume
    weights: Tensor
    usable: Volume
    manner: Manner

    @classmethod
    def of(cls, scan: ScanTensors, cell_mm: float, axes: np.ndarray, manner: Manner) -> "Described":
        cells = features.lattice(scan.region, cell_mm, axes)
        image = features.intensities(scan, cells, blur_cells=manner.image_blur_cells)
        shading_mm = manner.shading_per_breadth * features.breadth_mm(scan.region)
        shading = upsampled(image.blurred(shading_mm, strides=3).values, 3, cells.grid.shape)
        tones = manner.tone_weight * soft_clip((image.values - shading) / 2)
        channels = torch.cat([features.evened(image, manner.window_cells), tones])
        return cls(cells.holding(channels), features.weights(scan, cells), scan.usable, manner)

    @cached_property
    def knots(self) -> Volume:
        """The positions at which a field is fitted."""
        centres = subsampled(self.features.centres().movedim(-1, 0), _KNOT_CELLS)
        return self.features.strided(centres.contiguous(), _KNOT_CELLS)

    @cached_property
    def gain(self) -> Tensor:
        """[3, 3, k, j, i]: at each knot, the matrix that turns the images' pull into a step."""
        slopes, shares = features.slopes(self.features.values), subsampled(self.weights, _KNOT_CELLS)
        directedness = self.manner.directedness

        def pooled(axes: slice, others: slice) -> Tensor:
            return self.pooled((slopes[axes] * slopes[others]).sum(1).mul_(self.weights))

        own = pooled(slice(3), slice(3))
        strength = own.sum(0)
        damping = self.manner.damping * (strength * shares).sum() / shares.sum() + 1e-9
        a, b, c = directedness * own + (1 - directedness) * strength + damping
        d = e = f = torch.zeros_like(a)
        if directedness:
            d, e, f = directedness * torch.cat([pooled(slice(1), slice(1, 3)), pooled(slice(1, 2), slice(2, 3))])
        # The inverse of [[a, d, e], [d, b, f], [e, f, c]], from its cofactors.
        ab, ac, bc = e * f - d * c, d * f - e * b, d * e - a * f
        cofactors = torch.stack([b * c - f * f, ab, ac, ab, a * c - e * e, bc, ac, bc, a * b - d * d])
        return (cofactors * (self.manner.rate / (a * cofactors[0] + d * ab + e * ac + 1e-30))).unflatten(0, (3, 3))

    def pooled(self, values: Tensor) -> Tensor:
        """The mean around each knot of values [channel, k, j, i] on the cells."""
        cells = self.features
        return cells.holding(values).blurred(_STEP_BLUR_CELLS * cells.grid.spacing_mm[0], strides=_KNOT_CELLS).values


def balanced(own: Described, other: Described, field: Volume) -> tuple[Described, Described]:
    """Both scans, whose tones count for more the better they match under a field, beside the evened contrast."""
    cells = own.features
    seen = other.features.sample(field.displace(own.knots.values.movedim(0, -1)))
    squares = (subsampled(cells.values, _KNOT_CELLS) - seen).square() * subsampled(own.weights, _KNOT_CELLS)
    evened, tones = (squares.sum((1, 2, 3)) + 1e-6).sqrt().tolist()
    trust = np.clip((evened / tones * own.manner.tone_weight / _USUAL_TONE_WEIGHT) ** 1.5, 0.4, 1.5)
    shares = cells.values.new_tensor([1, trust])[:, None, None, None]
    own, other = (replace(each, features=each.features.holding(each.features.values * shares)) for each in (own, other))
    return own, other


def with_detail(start: Volume, own: Described, other: Described, steps: int, report: Reporter) -> Volume:
    """A displacement field from one scan's points to the other's that goes on from the field `start`.

    The scans must have the same contrast.
    """
    cells, centres, manner = own.features, own.knots.values, own.manner
    to_index = centres.new_tensor(other.features.grid.world_to_index)
    field, step = own.knots.holding(start.sample(centres.movedim(0, -1))), torch.zeros_like(centres)
    usable = other.usable.sample_nearest((centres + field.values).movedim(0, -1))
    weights = own.weights * (upsampled(usable, _KNOT_CELLS, cells.grid.shape) > 0.7)
    for done in range(steps):
        report(done / steps)
        indices = transform_points(to_index, (centres + field.values).flatten(1).T).T.view_as(centres)
        seen = other.features.at_indices(upsampled(indices, _KNOT_CELLS, cells.grid.shape))
        pull = own.pooled(_along_slopes(seen, (cells.values - seen).mul_(weights)))
        step = _MOMENTUM * step + (own.gain * pull).sum(1) * (1 - manner.slowing * done / steps)
        step *= step.square().sum(0).rsqrt_().clamp_(max=1)  # short steps, composed, do not fold
        step_mm = features.in_mm(field.holding(step / _KNOT_CELLS))
        moved = field.holding(step_mm + field.sample((centres + step_mm).movedim(0, -1)))
        field = eased(moved.blurred(manner.blur_cells * cells.grid.spacing_mm[0]))
    return field


def _along_slopes(values: Tensor, misfit: Tensor) -> Tensor:
    """[3 (i, j, k), k, j, i]: over all channels, the sum of the values' `features.slopes` times the misfit."""
    sums = values.new_zeros(3, *values.shape[1:])
    for total, axis in zip(sums, (2, 1, 0), strict=True):
        inner = total.shape[axis] - 2
        for channel, own in zip(values, misfit, strict=True):
            rise = channel.narrow(axis, 2, inner) - channel.narrow(axis, 0, inner)
            total.narrow(axis, 1, inner).addcmul_(rise, own.narrow(axis, 1, inner), value=0.5)
    return sums

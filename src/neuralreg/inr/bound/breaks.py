"""Breaks between neighbouring slices, as a 4DCT has where a slab was sorted into the wrong phase.

A fit follows such a slab and finds a perfect match there, so nothing in the fit shows the fault.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.volume import Volume
from neuralreg.quality import thresholds

_LEAST_AREA, _FEWEST_SAMPLES = 0.25, 200
"""A share of the region's largest cross-section, and a count of every fourth voxel. Fewer say too little."""
_LEAST_LOSS, _LEAST_STEP = 0.04, 0.05
"""In deviations of the region's intensities. Among nearly blank slices, any change is many times the usual one."""
_STEP_WEIGHT = 0.7
"""Thick slices and faint streaks give steps in tone too, so such a step says less than lost detail does."""
_OTHER_FACE_ABOVE = 1.7
_SHARES_OF_EXTENT = 0.2, 0.11, 0.015
"""The thickest slab, a usual one, and the margin beside one."""


class Breaks(NamedTuple):
    sharpest: float
    """How many times as much two neighbouring slices differ as those around them."""
    slabs: Volume
    """1 in the slices that may be misplaced. It is one voxel wide, so that its values continue across each slice."""


def breaks_of(scan: ScanTensors, extent_mm: float) -> Breaks:
    axis = scan.slice_axis
    values, region = (each.values[0].movedim(2 - axis, 0)[:, ::2, ::2] for each in (scan.intensity, scan.region))
    sharpness, spacing_mm = _sharpness(values, region), scan.region.grid.spacing_mm[axis]
    reach, usual, margin = (int(np.ceil(share * extent_mm / spacing_mm)) for share in _SHARES_OF_EXTENT)
    slabs, gaps = values.new_zeros(len(values)), np.arange(len(sharpness))
    for gap in np.flatnonzero(sharpness > thresholds.SLICE_BREAK.review_at):
        others = sharpness * (abs(gaps - gap) > 1) * (abs(gaps - gap) <= reach)
        # Where little moves, a slab's other face is too faint to find, and it may lie on either side.
        faces = (gap, others.argmax()) if others.max() > _OTHER_FACE_ABOVE else (gap - usual, gap + usual)
        slabs[max(min(faces) + 1 - margin, 0) : max(faces) + 1 + margin] = 1
    shape = [-1 if each == axis else 1 for each in (2, 1, 0)]
    return Breaks(float(sharpness.max(initial=0)), scan.region.strided(slabs.view(1, *shape), 1))


def _sharpness(values: Tensor, region: Tensor) -> np.ndarray:
    """For each gap between two slices [slice, ...], and 0 where the region is too narrow to tell."""
    both = region[1:] * region[:-1]
    areas = both.sum((1, 2)).cpu().numpy()
    if len(areas) < 5:
        return np.zeros(len(areas))
    losses = _standing_out(_lost_detail(values), both, areas, _LEAST_LOSS)
    steps = _standing_out(torch.diff(values, dim=0).abs_(), both, areas, _LEAST_STEP)
    return np.maximum(losses, _STEP_WEIGHT * steps)


def _standing_out(changes: Tensor, region: Tensor, areas: np.ndarray, least: float) -> np.ndarray:
    """Each gap's mean change within the region, over that of the gaps around it."""
    # The mean of roots heeds a change all over the slice more than one strong edge.
    means = ((changes.sqrt() * region).sum((1, 2)).cpu().numpy() / (areas + 1)) ** 2
    least_area = max(_LEAST_AREA * areas.max(), _FEWEST_SAMPLES)
    means, areas = (np.lib.stride_tricks.sliding_window_view(each, 5) for each in (means, areas))
    # Resampling can spread a break over two gaps.
    around = np.maximum(means[:, [0, 4]].max(1), means[:, [1, 3]].min(1))
    is_telling = (areas.min(1) > least_area) & (around > 0)
    return np.pad(is_telling * means[:, 2] / np.maximum(around, least), 2)


def _lost_detail(values: Tensor) -> Tensor:
    """For each gap, the height of the fine detail in the plainer slice that does not go on in the other.

    Streaks and shading begin between two slices too, but they only add to the anatomy, which goes on.
    """
    detail = values - _mean_nearby(values)
    power, shared = _mean_nearby(detail.square()), _mean_nearby(detail[1:] * detail[:-1])
    return (2 * (torch.minimum(power[1:], power[:-1]) - shared)).clamp_(min=0).sqrt_()


def _mean_nearby(slices: Tensor) -> Tensor:
    padded = pad(slices, [1] * 4, "replicate")
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9

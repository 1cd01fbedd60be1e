"""Spending a fit's samples where two scans of one contrast differ, such as on a beating heart in a still chest."""

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.contrast import ScanTensors

_REACH_VOXELS = 3
_MOST_TIMES_THE_MEAN = 20
_STILL_BELOW, _MOVING_ABOVE = 0.3, 0.6
"""The median difference over the mean. Where everything moves, what stands out is a lesion or a contrast agent."""


def focused_points(scans: tuple[ScanTensors, ScanTensors], voxel_mm: float, largest_share: float) -> list[Tensor]:
    """Each region's points (n, 3), repeated and thinned so that a share of them follows the difference.

    The regularisers see the same points, so a place gets more of the networks' attention but is no less stiff.
    """
    fixed, moving = (scan.global_contrast(voxel_mm / 2) for scan in scans)
    region, points = scans[0].region, scans[0].region.points_where_set()
    squares = (fixed.sample(points) - moving.sample(points)).square() * scans[1].valid.sample_nearest(points)
    difference = region.scattered(squares).blurred(_REACH_VOXELS * voxel_mm, decimate=True)
    focused = []
    for scan in scans:
        points = scan.region.points_where_set()
        weights = difference.sample(points)[0].double() + 1e-9
        evenness = float(weights[::7].median() / weights.mean())
        share = float(np.interp(evenness, [_STILL_BELOW, _MOVING_ABOVE], [largest_share, 0]))
        weights = weights.clamp(max=_MOST_TIMES_THE_MEAN * weights.mean())
        repeats = (1 - share + share * weights / weights.mean()).cumsum(0).round().long()
        focused.append(points.repeat_interleave(torch.diff(repeats, prepend=repeats.new_zeros(1)), 0))
    return focused

"""Holding back a correction that is no larger than the engine's own error, lest it spoil a good navigation."""

import math

import numpy as np
from torch import Tensor

from neuralreg.fields.volume import Volume, transform_points
from neuralreg.geometry.transforms import rigid_part

_OWN_ERROR_MM = 1.1
"""The root mean square error on a typical simulated sweep."""


def restrained(
    rigid: np.ndarray, shift_mm: Volume, initial: np.ndarray, points_mm: Tensor
) -> tuple[np.ndarray, Volume]:
    """Draw the correction rigid(x + shift(x)) back towards the 4 × 4 `initial`, by its size at sweep points (n, 3).

    Of a correction of 1 mm a third is kept, of 2 mm four fifths, and of 3.5 mm or more over 99%.
    """
    motion = np.linalg.inv(initial) @ rigid
    corrections_mm = transform_points(points_mm.new_tensor(motion), shift_mm.displace(points_mm)) - points_mm
    kept = 1 - math.exp(-0.5 * float(corrections_mm.square().sum(1).mean()) / _OWN_ERROR_MM**2)
    blend = rigid_part(kept * motion + (1 - kept) * np.eye(4), points_mm.mean(0).cpu().numpy())
    return initial @ blend, shift_mm.holding(kept * shift_mm.values)

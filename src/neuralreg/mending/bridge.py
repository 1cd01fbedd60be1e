"""Where a field departs from the motion around it, and what it would be there if it did not.

A fit that an artefact has misled is wrong in a pattern, such as a trough along a slab. A few guides cannot draw that
pattern, but they can confirm it.
"""

import numpy as np

from neuralreg.mending.arrays import blurred, lengths, local_mean, ramp

_WIDE, _NARROW = 1 / 16, 1 / 32
"""Windows, in shares of the region's extent."""
_ODD_BOUNDS = 0.5, 1.15
"""A departure begins to count, and counts fully, at these multiples of the usual error bound."""


def bridged(
    values: np.ndarray, bound_mm: np.ndarray, lung: np.ndarray, suspect: np.ndarray, cells_per_extent: float
) -> tuple[np.ndarray, np.ndarray]:
    """A smooth field [k, j, i, 3] through the trusted parts of `values`, and how odd each cell is, from 0 to 1.

    `bound_mm` is NaN where nothing was estimated. `lung` and the rest, which slide, are smoothed apart.
    `suspect` runs from 0 to 1, and marks where guides have shown the field to be wrong.
    """
    known = np.isfinite(bound_mm)
    usual_mm = float(np.median(bound_mm[known]))
    doubt = np.where(known, bound_mm / usual_mm, 1)
    trust = (known + np.float32(1e-4)) / np.maximum(blurred(doubt, 1.0), 1) ** 4 * (1.001 - suspect) ** 5

    def smooth(weights: np.ndarray, share: float) -> np.ndarray:
        outside = local_mean(values, weights * (1 - lung + 1e-9), share * cells_per_extent)
        if not lung.any():
            return outside
        inside = local_mean(values, weights * (lung + 1e-9), share * cells_per_extent)
        return outside + lung[..., None] * (inside - outside)

    def oddness(bridge: np.ndarray) -> np.ndarray:
        return ramp(lengths(bridge - values) / usual_mm, *_ODD_BOUNDS) * known

    odd = oddness(smooth(trust, _WIDE))
    for share in (_WIDE, _NARROW, _NARROW):
        bridge = smooth(trust * (1.001 - odd) ** 2, share)
        odd = oddness(bridge)
    return bridge, odd

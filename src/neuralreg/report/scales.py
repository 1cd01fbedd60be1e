"""The colour scales of the two maps, which the report and Slicer share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

FINEST_HUMAN_VOXEL_MM = 0.45


@dataclass(frozen=True)
class ColourScale:
    """From 0 to `top_mm`. It is never stretched to a map, so that a bad result looks worse than a good one."""

    top_mm: float
    colours: tuple[str, ...]
    """Evenly spaced. They rise in lightness, so that they survive a grey print."""

    def for_voxels_of(self, voxel_mm: float) -> "ColourScale":
        """Halve the scale for each halving of the fit's voxels below those of a patient's scan."""
        halvings = max(0, math.ceil(math.log2(FINEST_HUMAN_VOXEL_MM / voxel_mm)))
        return replace(self, top_mm=self.top_mm / 2**halvings)


# Samples of plasma and viridis, which are both CC0.
ERROR_BOUND = ColourScale(
    8, ("#0d0887", "#4c02a1", "#7e03a8", "#aa2395", "#cc4778", "#e66c5c", "#f89540", "#fdc527", "#f0f921")
)
UNCERTAINTY = ColourScale(
    4, ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")
)


def colour_ramp(colours: Sequence[str], count: int) -> np.ndarray:
    """`count` even steps through `colours`, which are written like "#ff8000". RGB from 0 to 1, (count, 3)."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    steps = np.linspace(0, len(stops) - 1, count)
    return np.column_stack([np.interp(steps, range(len(stops)), channel) for channel in stops.T])

"""The colour scales of the two maps, which the report and Slicer share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neuralreg.quality.wording import fineness


def shrinking(voxel_mm: float | None) -> float:
    """A factor for a scale, which halves for each halving of the fit's voxels below those of a patient's scan."""
    return 0.5 ** math.ceil(math.log2(fineness(voxel_mm)))


@dataclass(frozen=True)
class ColourScale:
    """From 0 to `top_mm`. It is never stretched to a map, so that a bad result looks worse than a good one."""

    top_mm: float
    colours: tuple[str, ...]
    """Evenly spaced. They rise in lightness, so that they survive a grey print."""

    def for_voxels_of(self, voxel_mm: float | None) -> "ColourScale":
        return replace(self, top_mm=self.top_mm * shrinking(voxel_mm))


# Samples of plasma and viridis, which are both CC0.
ERROR_BOUND = ColourScale(
    8, ("#0d0887", "#4c02a1", "#7e03a8", "#aa2395", "#cc4778", "#e66c5c", "#f89540", "#fdc527", "#f0f921")
)
UNCERTAINTY = ColourScale(
    4, ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")
)


_TOP_TOLERANCES = 1.25


def scales_for(voxel_mm: float | None, tolerance_mm: float | None) -> tuple[ColourScale, ColourScale]:
    """Those of a result's uncertainty and error bound. The second ends at a power of two beyond the tolerance."""
    uncertainty, error_bound = (each.for_voxels_of(voxel_mm) for each in (UNCERTAINTY, ERROR_BOUND))
    if tolerance_mm and 0 < tolerance_mm < math.inf:
        error_bound = replace(error_bound, top_mm=2 ** math.ceil(math.log2(_TOP_TOLERANCES * tolerance_mm)))
    return uncertainty, error_bound


def colour_ramp(colours: Sequence[str], count: int) -> np.ndarray:
    """`count` even steps through `colours`, which are written like "#ff8000". RGB from 0 to 1, (count, 3)."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    steps = np.linspace(0, len(stops) - 1, count)
    return np.column_stack([np.interp(steps, range(len(stops)), channel) for channel in stops.T])

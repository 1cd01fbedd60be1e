"""Finding the body on a coarse copy of an image."""

import numpy as np
from scipy import ndimage

from neuralreg.geometry.grid import Grid
from neuralreg.preparation import morphology

LUNG_BELOW_HU = -400
_CLEAR_SHARE = 0.2
"""Of the tissue's mean brightness: above any noise, and below most tissue."""
_FAINT_SHARE = 0.03
"""Below the fat of a CT that was clipped to a soft-tissue window."""


def find_body(values: np.ndarray, grid: Grid, *, is_ct: bool) -> np.ndarray:
    """Find the patient's body as a [k, j, i] mask. `values` are in HU for a CT."""
    axial = morphology.array_axis_along(grid, morphology.SUPERIOR)
    if is_ct:
        return _whole(morphology.without_shells(values >= LUNG_BELOW_HU), axial)
    return _body_above_noise(values, axial)


def _body_above_noise(values: np.ndarray, axial: int) -> np.ndarray:
    """Take what is clearly tissue, measure the air next to it, and add the dark tissue that stands out from that."""
    low, high = np.quantile(values, [0.005, 0.995])
    brightness = values.clip(low, high) - low
    tissue_level = brightness[brightness >= 0.1 * (high - low)].mean()
    clear = brightness > _CLEAR_SHARE * tissue_level
    body = _whole(clear | ndimage.binary_closing(clear), axial)
    if body.mean() > 0.9:
        return np.ones_like(body)  # a crop of nothing but tissue, whose darkest parts are no air
    near = ndimage.binary_dilation(body)
    air = brightness[ndimage.binary_dilation(near, iterations=2) & ~near]
    if not air.size:
        return body
    air_level = np.median(air)
    tissue = brightness > np.clip(3 * air_level, _FAINT_SHARE * tissue_level, _CLEAR_SHARE * tissue_level)
    # Only beside air without noise can there be a couch. Elsewhere a thin shell is a scalp.
    tissue = morphology.without_shells(tissue) if air_level == 0 else morphology.without_shells(tissue | body)
    return _whole(tissue, axial)


def _whole(tissue: np.ndarray, axial: int) -> np.ndarray:
    return morphology.without_holes(morphology.large_components(tissue, 0.1), axial)

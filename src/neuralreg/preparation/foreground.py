"""Finding the body on a coarse copy of an image. Every length is in its voxels, so its size does not matter."""

import numpy as np

from neuralreg.geometry.grid import Grid
from neuralreg.preparation import morphology

LUNG_BELOW_HU = -400
_FAT_ABOVE_HU = -200
_SHADED_TISSUE_ABOVE_HU = -700

# Shares of the tissue's mean brightness.
_ABOVE_FOAM = 0.4
_ABOVE_NOISE = 0.2
_ABOVE_GHOSTS = 0.09
_BELOW_CLIPPED_FAT = 0.03


def find_ct_body(hounsfield: np.ndarray, grid: Grid) -> np.ndarray:
    """Find the patient's body in a CT as a [k, j, i] mask, without the couch."""
    # Only a cone beam's shading makes much solid tissue darker than fat, and then some is as dark as lung.
    tissue = hounsfield[morphology.eroded(hounsfield >= LUNG_BELOW_HU)]
    is_shaded = np.sum(tissue < _FAT_ABOVE_HU) > 0.08 * tissue.size
    solid = _solid(hounsfield >= (_SHADED_TISSUE_ABOVE_HU if is_shaded else LUNG_BELOW_HU))
    return morphology.without_holes(solid, morphology.array_axis_along(grid, morphology.SUPERIOR))


def find_body(values: np.ndarray, grid: Grid, background: float) -> np.ndarray:
    """Find the body as a [k, j, i] mask where `values` have no known unit. `background` may lie anywhere among them."""
    axial = morphology.array_axis_along(grid, morphology.SUPERIOR)
    is_empty = np.abs(values - background) <= 1e-6 * np.ptp(values)
    values = np.where(is_empty, min(background, values.min()), values)
    low, high = np.quantile(values.ravel()[:: values.size // 100_000 + 1], [0.005, 0.995])
    brightness = values.clip(low, high if high > low else None) - low
    if not brightness.any():
        return ~is_empty
    brightness /= brightness[brightness >= 0.1 * brightness.max()].mean()

    core = morphology.without_holes(brightness > _ABOVE_NOISE, axial)
    if core.mean() > 0.9:
        return np.ones_like(core)  # a crop of nothing but tissue, whose darkest parts are no air
    body = _grown(core, brightness, axial)
    return body if body.any() else core


def _grown(core: np.ndarray, brightness: np.ndarray, axial: int) -> np.ndarray:
    """The body around a `core` that is clearly tissue. How dim tissue may be depends on the air next to it."""
    near = morphology.dilated(core)
    air = brightness[morphology.dilated(morphology.dilated(near)) & ~near]
    # The lower quartile is the noise, since dark tissue lies there too.
    noise, typical = np.quantile(air, [0.25, 0.5]) if air.size else (1, 1)
    bright = brightness[brightness > _ABOVE_FOAM][::7]
    is_even_as_ct = np.mean(np.abs(bright / np.median(bright) - 1) < 0.2) > 0.8
    if is_even_as_ct or typical == 0:  # air that was clipped or masked has no noise
        tissue = _solid(brightness > (_ABOVE_FOAM if is_even_as_ct else _BELOW_CLIPPED_FAT))
        return tissue | morphology.walled_in(~tissue, axial)
    tissue = _solid(core | (brightness > np.clip(2.5 * noise, _ABOVE_GHOSTS, _ABOVE_NOISE)))
    # Dim tissue has cracks, through which lungs and bowel would count as outside.
    return morphology.eroded(morphology.without_holes(morphology.dilated(tissue), axial))


def _solid(tissue: np.ndarray) -> np.ndarray:
    return morphology.large_components(morphology.without_shells(tissue), 0.1)

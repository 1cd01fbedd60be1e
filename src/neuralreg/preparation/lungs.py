"""Finding the lungs on a coarse copy of a CT, and telling whether they make it a chest."""

import numpy as np
from scipy import ndimage

from neuralreg.geometry.grid import Grid
from neuralreg.preparation import morphology
from neuralreg.preparation.foreground import LUNG_BELOW_HU

_GAS_BELOW_HU = -975
_BONE_ABOVE_HU = 400
_SHADING_ABOVE_HU = -620
"""A cone beam's shading can make the body's rim this dark, and bowel gas may touch it. Most of a lung is darker."""
_LARGEST_TUMOUR = 0.04
"""The largest dent that counts as a tumour, as a share of its lung. The heart's and diaphragm's are larger."""


def find_aerated(hounsfield: np.ndarray, grid: Grid) -> np.ndarray:
    """The parts of the lungs that hold air."""
    tissue = morphology.without_shells(hounsfield >= LUNG_BELOW_HU)
    inner_air = morphology.walled_in(~tissue, morphology.array_axis_along(grid, morphology.SUPERIOR))
    aerated = morphology.large_components(inner_air & (hounsfield < LUNG_BELOW_HU), 0.1)
    if not aerated.any() or np.median(hounsfield[aerated]) < _GAS_BELOW_HU:
        return np.zeros_like(aerated)
    joined = _parenchyma_joined_to(aerated, hounsfield) & ~aerated
    if joined.sum() <= 2 * aerated.sum() or np.median(hounsfield[joined]) < _SHADING_ABOVE_HU:
        aerated |= joined
    return aerated


def find_solid(aerated: np.ndarray, grid: Grid) -> np.ndarray:
    """The solid parts that belong with the `aerated` lungs: vessels, and tumours that touch the chest wall."""
    solid = np.zeros_like(aerated)
    if not aerated.any():
        return solid
    radius_mm = 0.17 * float(aerated.sum() * grid.spacing_mm.prod()) ** (1 / 3)
    # Each lung alone and without the airways, or the mediastinum would count as a dent.
    for lung in _each_lung(_without_airways(aerated), morphology.array_axis_along(grid, morphology.LEFT)):
        outline, hull = morphology.closed(lung, radius_mm, grid), morphology.convex_hull(lung)
        solid |= morphology.eroded(outline)
        solid |= _lumps(outline & ~aerated, np.inf) | _lumps(hull & ~aerated, _LARGEST_TUMOUR * lung.sum())
    return solid


def is_chest(aerated: np.ndarray, body: np.ndarray, hounsfield: np.ndarray, grid: Grid) -> bool:
    """Whether the `aerated` lungs are what a scan is about. Only proportions count, so a mouse's chest is one too."""
    body = body | aerated
    if aerated.sum() <= 0.08 * body.sum():
        return False
    # Sinuses and bowel look like lung only at their rims, where voxels mix gas with tissue.
    inside = hounsfield[morphology.eroded(aerated)]
    if not inside.size or np.median(inside) < max(_GAS_BELOW_HU, hounsfield.min() + 10):
        return False
    if np.sum(hounsfield[body] > _BONE_ABOVE_HU) > 0.6 * aerated.sum():
        return False  # a face, whose sinuses a cone beam's scatter makes as dense as lung
    axial = morphology.array_axis_along(grid, morphology.SUPERIOR)
    lung_areas, body_areas = (np.moveaxis(mask, axial, 0).sum((1, 2)) for mask in (aerated, body))
    widths = lung_areas[body_areas > 0] / lung_areas.max()
    # A neck shows the lungs' tops and an abdomen their bases: cut off where they are wide, in a few of the slices.
    is_cut = max(*widths[:2], *widths[-2:]) > 0.6
    return bool(not is_cut or np.mean(widths > 0.25) > 0.45)


def _parenchyma_joined_to(lungs: np.ndarray, hounsfield: np.ndarray) -> np.ndarray:
    """Find lung that a padded image cuts open. It touches the outside air, but is denser than that."""
    lung_like = (hounsfield > max(hounsfield.min(), -1000) + 40) & (hounsfield < LUNG_BELOW_HU)
    labels, count = ndimage.label(morphology.cored(lung_like))
    is_joined = np.bincount(labels[lungs], minlength=count + 1) > 0
    is_joined[0] = False
    return morphology.grown_within(is_joined[labels], lung_like, 2)


def _without_airways(lungs: np.ndarray) -> np.ndarray:
    filled = morphology.cored(morphology.dilated(lungs)) | lungs
    core = morphology.large_components(morphology.eroded(morphology.eroded(morphology.eroded(filled))), 0.05)
    return morphology.grown_within(core, lungs | core, 5)


def _lumps(dents: np.ndarray, most_voxels: float) -> np.ndarray:
    """Keep the thick dents up to a size, grown by one voxel. Thin ones are only ripples of the chest wall."""
    labels, _ = ndimage.label(morphology.cored(dents))
    sizes = np.bincount(labels.ravel())
    is_lump = (sizes <= most_voxels) & (sizes > 1)
    is_lump[0] = False
    return morphology.dilated(morphology.grown_within(is_lump[labels], dents, 2))


def _each_lung(lungs: np.ndarray, sagittal: int) -> list[np.ndarray]:
    areas = np.moveaxis(lungs, sagittal, 0).sum((1, 2))
    depth = np.minimum(np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1]) - areas
    if depth.max() < 0.15 * areas.max():
        return [lungs]
    one_side = lungs.copy()
    np.moveaxis(one_side, sagittal, 0)[depth.argmax() :] = False
    return [morphology.large_components(side, 0.1) for side in (one_side, lungs & ~one_side)]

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


def find_lungs(hounsfield: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The aerated lungs, and the solid parts that belong with them: vessels, and tumours that touch the chest wall."""
    tissue = morphology.without_shells(hounsfield >= LUNG_BELOW_HU)
    inner_air = morphology.walled_in(~tissue, morphology.array_axis_along(grid, morphology.SUPERIOR))
    aerated = morphology.large_components(inner_air & (hounsfield < LUNG_BELOW_HU), 0.1)
    if not aerated.any() or np.median(hounsfield[aerated]) < _GAS_BELOW_HU:
        return np.zeros_like(aerated), np.zeros_like(aerated)
    joined = _parenchyma_joined_to(aerated, hounsfield) & ~aerated
    if joined.sum() <= 2 * aerated.sum() or np.median(hounsfield[joined]) < _SHADING_ABOVE_HU:
        aerated |= joined
    solid = np.zeros_like(aerated)
    radius_mm = 0.17 * float(aerated.sum() * grid.spacing_mm.prod()) ** (1 / 3)
    # Each lung alone and without the airways, or the mediastinum would count as a dent.
    for lung in _each_lung(_without_airways(aerated), morphology.array_axis_along(grid, morphology.LEFT)):
        outline, hull = morphology.closed(lung, radius_mm, grid), morphology.convex_hull(lung)
        solid |= ndimage.binary_erosion(outline, border_value=1)
        solid |= _lumps(outline & ~aerated, np.inf) | _lumps(hull & ~aerated, _LARGEST_TUMOUR * lung.sum())
    return aerated, solid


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
    labels, count = ndimage.label(ndimage.binary_erosion(lung_like))
    is_joined = np.bincount(labels[lungs], minlength=count + 1) > 0
    is_joined[0] = False
    return ndimage.binary_dilation(is_joined[labels], iterations=2, mask=lung_like)


def _without_airways(lungs: np.ndarray) -> np.ndarray:
    core = ndimage.binary_erosion(ndimage.binary_closing(lungs) | lungs, iterations=3, border_value=1)
    return ndimage.binary_dilation(morphology.large_components(core, 0.05), iterations=5, mask=lungs)


def _lumps(dents: np.ndarray, most_voxels: float) -> np.ndarray:
    """Keep the thick dents up to a size, grown by one voxel. Thin ones are only ripples of the chest wall."""
    labels, _ = ndimage.label(ndimage.binary_erosion(dents))
    sizes = np.bincount(labels.ravel())
    is_lump = (sizes <= most_voxels) & (sizes > 1)
    is_lump[0] = False
    return ndimage.binary_dilation(ndimage.binary_dilation(is_lump[labels], iterations=2, mask=dents))


def _each_lung(lungs: np.ndarray, sagittal: int) -> list[np.ndarray]:
    areas = np.moveaxis(lungs, sagittal, 0).sum((1, 2))
    depth = np.minimum(np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1]) - areas
    if depth.max() < 0.15 * areas.max():
        return [lungs]
    one_side = lungs.copy()
    np.moveaxis(one_side, sagittal, 0)[depth.argmax() :] = False
    return [morphology.large_components(side, 0.1) for side in (one_side, lungs & ~one_side)]

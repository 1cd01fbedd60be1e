"""Finding the body or the lungs on a coarse copy of an image."""

import numpy as np
from scipy import ndimage

from neuralreg.geometry.grid import Grid
from neuralreg.preparation import morphology

LUNG_BELOW_HU = -400
_GAS_BELOW_HU = -975
_LARGEST_TUMOUR = 0.04
"""The largest dent that counts as a tumour, as a share of its lung. The heart's and diaphragm's are larger."""
_LEFT, _SUPERIOR = 0, 2


def find_body(values: np.ndarray, grid: Grid, *, is_ct: bool) -> np.ndarray:
    """Find the patient's body as a [k, j, i] mask. `values` are in HU for a CT."""
    if is_ct:
        tissue = _solid_tissue(values)
    else:
        low, high = np.quantile(values, [0.005, 0.995])
        # Well above noise, yet below dark tissue; the mean is of what clearly is not background.
        bright = values[values >= low + 0.1 * (high - low)]
        tissue = values > low + 0.2 * (np.minimum(bright, high).mean() - low)
        tissue |= ndimage.binary_closing(tissue)
    tissue = morphology.large_components(tissue, 0.1)
    return morphology.without_holes(tissue, morphology.array_axis_along(grid, _SUPERIOR))


def find_lungs(hounsfield: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The aerated lungs, and the solid parts that belong with them: vessels, and tumours that touch the chest wall."""
    inner_air = _enclosed(~_solid_tissue(hounsfield), morphology.array_axis_along(grid, _SUPERIOR))
    aerated = morphology.large_components(inner_air & (hounsfield < LUNG_BELOW_HU), 0.1)
    if not aerated.any() or np.median(hounsfield[aerated]) < _GAS_BELOW_HU:
        return np.zeros_like(aerated), np.zeros_like(aerated)
    aerated |= _parenchyma_joined_to(aerated, hounsfield)
    solid = np.zeros_like(aerated)
    radius_mm = 0.17 * float(aerated.sum() * grid.spacing_mm.prod()) ** (1 / 3)
    # Each lung alone and without the airways, or the mediastinum would count as a dent.
    for lung in _each_lung(_without_airways(aerated), morphology.array_axis_along(grid, _LEFT)):
        outline, hull = morphology.closed(lung, radius_mm, grid), morphology.convex_hull(lung)
        solid |= ndimage.binary_erosion(outline, border_value=1)
        solid |= _lumps(outline & ~aerated, np.inf) | _lumps(hull & ~aerated, _LARGEST_TUMOUR * lung.sum())
    return aerated, solid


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


def _solid_tissue(hounsfield: np.ndarray) -> np.ndarray:
    """Find what is denser than lung, leaving out thin shells such as the couch."""
    tissue = hounsfield >= LUNG_BELOW_HU
    core = morphology.large_components(ndimage.binary_erosion(tissue, border_value=1), 0.02)
    return ndimage.binary_dilation(core, iterations=2, mask=tissue)


def _enclosed(air: np.ndarray, axial: int) -> np.ndarray:
    """Air that is mostly walled in within its axial slice. That keeps a lung which the field of view cuts."""
    labels, count = ndimage.label(air, morphology.in_plane(axial))
    outline = air & ~ndimage.binary_erosion(air, morphology.in_plane(axial))
    perimeter = np.bincount(labels[outline], minlength=count + 1)
    open_length = np.bincount(labels[morphology.slice_rims(air.shape, axial)], minlength=count + 1)
    return air & (open_length < 0.33 * perimeter)[labels]


def _each_lung(lungs: np.ndarray, sagittal: int) -> list[np.ndarray]:
    areas = np.moveaxis(lungs, sagittal, 0).sum((1, 2))
    depth = np.minimum(np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1]) - areas
    if depth.max() < 0.15 * areas.max():
        return [lungs]
    one_side = lungs.copy()
    np.moveaxis(one_side, sagittal, 0)[depth.argmax() :] = False
    return [morphology.large_components(side, 0.1) for side in (one_side, lungs & ~one_side)]

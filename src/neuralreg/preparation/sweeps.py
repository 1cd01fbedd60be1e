"""An ultrasound sweep and the MR around it, at the resolution that the brain-shift generator sees."""

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import crop, mask_corners_mm, resample, resample_mask
from neuralreg.preparation.scans import Scan, Source

VOXEL_MM = 1.0
_SMALLEST_SWEEP_ML = 2.0
_LONGEST_SWEEP_MM = 220.0
_LARGEST_SWEEP_ML = 1200.0
_MR_MARGIN_MM = 45.0
_ORDER = "that the MR was given first and the ultrasound second"


def prepare_sweep(source: Source) -> Scan:
    """Resample a sweep to 1 mm. Its region stops short of the fan's edge, which is not anatomy."""
    values, recorded = _recorded_voxels(source.image)
    if not sitk.GetArrayViewFromImage(recorded).any():
        raise InputError(f"{source.name} image: it holds no sweep; give a reconstructed 3D ultrasound volume")
    corners_mm = mask_corners_mm(recorded)
    grid = Grid.around(corners_mm, VOXEL_MM, Grid.of(values).perpendicular_axes, 2 * VOXEL_MM)
    if max(grid.size) * VOXEL_MM > _LONGEST_SWEEP_MM or _millilitres(recorded) > _LARGEST_SWEEP_ML:
        extent = " × ".join(f"{each * VOXEL_MM:.0f}" for each in grid.size)
        raise InputError(
            f"{source.name} image: it spans {extent} mm and holds {_millilitres(recorded):.0f} ml, and a sweep's limit "
            f"is {_LONGEST_SWEEP_MM:.0f} mm and {_LARGEST_SWEEP_ML:.0f} ml; check {_voxel_size(source.image)}, "
            f"that it is 0 outside its fan, and {_ORDER}"
        )
    intensity = resample(_smoothed(values, 0.4 * VOXEL_MM), grid, fill=0)
    valid = _usable(recorded, source, grid)
    region = sitk.BinaryErode(valid, [1, 1, 1], sitk.sitkBox)
    millilitres = _millilitres(region)
    if millilitres < _SMALLEST_SWEEP_ML:
        raise InputError(
            f"{source.name} image: only {millilitres:.1f} ml of it can be used, less than {_SMALLEST_SWEEP_ML:.0f} ml; "
            f"check {_voxel_size(source.image)}, and its masks"
        )
    return Scan(intensity, region, valid, "sweep" if source.mask is None else "mask")


def prepare_mr(source: Source, sweep: Scan, sweep_corners_mm: np.ndarray) -> Scan:
    """The MR within reach of the sweep, on its own axes. The corners (8, 3) are where the sweep starts in the MR."""
    cropped = crop(source.image, sweep_corners_mm, _MR_MARGIN_MM)
    if cropped is not None:
        values, recorded = _recorded_voxels(cropped)
        valid = _usable(recorded, source, Grid.of(values))
        usable_mm = Grid.of(valid).points_mm(sitk.GetArrayViewFromImage(valid) > 0, stride=4)
        sweep_radius_mm = np.linalg.norm(sweep_corners_mm[0] - sweep_corners_mm[-1]) / 2
        if np.any(np.linalg.norm(usable_mm - sweep_corners_mm.mean(0), axis=1) < sweep_radius_mm):
            if cropped.GetSize() == source.image.GetSize() and _millilitres(sweep.valid) > 1.3 * _millilitres(recorded):
                raise InputError(
                    f"{source.name} and US image: the sweep holds {_millilitres(sweep.valid):.0f} ml, and the MR only "
                    f"{_millilitres(recorded):.0f} ml; check the voxel size of both, and {_ORDER}"
                )
            return Scan(_smoothed(values, 0.3 * VOXEL_MM), valid, valid, "head" if source.mask is None else "mask")
    raise InputError(
        f"{source.name} and US image: they lie far apart; "
        "bring both into the navigation frame, or give an initial transform"
    )


def _voxel_size(image: sitk.Image) -> str:
    return f"its voxel size, which is stored as {' × '.join(f'{each:.3g}' for each in image.GetSpacing())} mm"


def _millilitres(mask: sitk.Image) -> float:
    return float(np.count_nonzero(sitk.GetArrayViewFromImage(mask)) * np.prod(mask.GetSpacing()) / 1000)


def _recorded_voxels(image: sitk.Image) -> tuple[sitk.Image, sitk.Image]:
    """Shrink to voxels of about 0.5 mm or more, with values from 0 up, and give the mask of what is not padding."""
    factors = np.clip(0.55 * VOXEL_MM / np.array(image.GetSpacing()), 1, image.GetSize()).astype(int)
    # Shrinking comes first because a sweep can fill a gigabyte. NaN spreads to its block, which is at the edge.
    small = sitk.BinShrink(image, factors.tolist()) if factors.max() > 1 else image
    grid, values = Grid.of(small), sitk.GetArrayFromImage(small).astype(np.float32)
    finite = np.isfinite(values)
    lowest = min(float(values.min(where=finite, initial=np.inf)), np.finfo(np.float32).max)
    recorded = finite & (values > lowest)
    # Single black voxels inside a sweep or a head are data.
    padding = _grown(~_grown(recorded))
    return grid.image(np.where(recorded, values - lowest, 0)), grid.image((finite & ~padding).view(np.uint8))


def _grown(mask: np.ndarray) -> np.ndarray:
    """Dilate a mask by one voxel, without scipy, which is slow to import."""
    for axis in range(3):
        along = np.moveaxis(mask.copy(), axis, 0)
        along[1:] |= np.moveaxis(mask, axis, 0)[:-1]
        along[:-1] |= np.moveaxis(mask, axis, 0)[1:]
        mask = np.moveaxis(along, 0, axis)
    return mask


def _usable(recorded: sitk.Image, source: Source, grid: Grid) -> sitk.Image:
    usable = resample_mask(recorded, grid)
    if source.mask is not None:
        usable &= resample_mask(source.mask, grid)
    if source.exclude is not None:
        usable &= ~resample_mask(source.exclude, grid)
    return grid.image(usable.view(np.uint8))


def _smoothed(image: sitk.Image, sigma_mm: float) -> sitk.Image:
    """Blur against aliasing, along only those axes whose voxels are finer than the generator's."""
    variances = [sigma_mm**2 * (spacing < 0.75 * VOXEL_MM) for spacing in image.GetSpacing()]
    return sitk.DiscreteGaussian(image, variances) if any(variances) else image

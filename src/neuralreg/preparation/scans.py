"""Each image reduced to what is fitted: its region, at a working resolution."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import crop, mask_corners_mm, resample, resample_mask, shrink_to
from neuralreg.preparation.noise import denoised
from neuralreg.preparation.survey import Survey
from neuralreg.settings import Region

_LUNG_EDGE_HU = -300
_CROP_MARGIN = 0.06
_FEWEST_VOXELS = 500


@dataclass(frozen=True)
class Source:
    """One image of a pair with its optional masks, each on any grid. `name` is for messages."""

    name: str
    image: sitk.Image
    mask: sitk.Image | None = None
    exclude: sitk.Image | None = None


@dataclass(frozen=True)
class Scan:
    """Three images on one grid: intensities, the region to fit, and the voxels that hold usable data."""

    intensity: sitk.Image
    region: sitk.Image
    valid: sitk.Image
    region_name: str
    """Either "mask", or the name of the `Region` that was found."""
    slice_axis: int = 2
    """Along which of i, j and k the image's slices were stacked. The working voxels no longer show that."""

    def through(self, transform: sitk.Transform, grid: Grid) -> "Scan":
        """Resample this scan onto `grid`, with a transform from the grid's points to the scan's."""
        lowest = float(sitk.GetArrayViewFromImage(self.intensity).min())
        region, valid = (
            grid.image(resample_mask(mask, grid, transform).view(np.uint8)) for mask in (self.region, self.valid)
        )
        return Scan(
            resample(self.intensity, grid, transform, fill=lowest), region, valid, self.region_name, self.slice_axis
        )


@dataclass(frozen=True)
class Scale:
    """The voxel size and the region's extent. A fit's lengths follow from them, so that it suits a chest or a mouse."""

    voxel_mm: float
    extent_mm: float

    @property
    def resolution_mm(self) -> float:
        """The voxel size, but no less than the finest that helps a region of this extent: 2 mm in a person's lungs."""
        return max(self.voxel_mm, self.extent_mm / 130)

    @property
    def field_spacing_mm(self) -> float:
        """Of a delivered field: about 3 mm in a person's trunk."""
        return float(np.clip(1.5 * self.voxel_mm, self.extent_mm / 120, self.extent_mm / 90))

    @classmethod
    def of(cls, *scans: Scan) -> "Scale":
        voxel_mm = max(float(np.prod(scan.region.GetSpacing())) ** (1 / 3) for scan in scans)
        extent_mm = min(_longest_edge_mm(mask_corners_mm(scan.region)) for scan in scans)
        # A small region moves as far as its surroundings, and has no finer detail than they have.
        return cls(voxel_mm, max(extent_mm, 60 * voxel_mm))


def prepare_scan(
    source: Source, survey: Survey, region: Region, most_voxels: int, ct_window: tuple[int, int] | None
) -> Scan:
    """Crop and shrink an image to its mask, or else to `region`. With a `ct_window`, also denoise and clip it."""
    outline = _outline(source, survey, region)
    corners_mm = mask_corners_mm(outline)
    cropped = crop(survey.image, corners_mm, _CROP_MARGIN * _longest_edge_mm(corners_mm))
    if cropped is None:
        raise InputError(f"{source.name} mask: it lies outside the {source.name} image; give that image's own mask")
    image = survey.in_hounsfield_if_ct(shrink_to(cropped, most_voxels))
    grid, values = Grid.of(image), sitk.GetArrayFromImage(denoised(image) if ct_window else image)

    valid = np.ones(grid.shape, bool)
    if survey.valid is not None:
        valid = resample_mask(Grid.of(survey.image).image(survey.valid.view(np.uint8)), grid)
    if source.exclude is not None:
        valid &= ~resample_mask(source.exclude, grid)
    inside = resample_mask(outline, grid) & valid
    if source.mask is None and region is Region.LUNGS:
        inside &= (values < _LUNG_EDGE_HU) | resample_mask(survey.grid.image(survey.solid.view(np.uint8)), grid)
    _require_content(values[inside], source)

    if ct_window:
        values = values.clip(*(ct_window if survey.intensities.is_ct else _robust_range(values, inside)))
        _require_content(values[inside], source)
    name = "mask" if source.mask is not None else str(region)
    inside_image, valid_image = (grid.image(mask.view(np.uint8)) for mask in (inside, valid))
    return Scan(grid.image(values), inside_image, valid_image, name, _slice_axis(source.image))


def _slice_axis(image: sitk.Image) -> int:
    """The last axis, unless another has clearly longer voxels."""
    return int(np.multiply(image.GetSpacing(), [1, 1, 1.2]).argmax())


def _outline(source: Source, survey: Survey, region: Region) -> sitk.Image:
    """A mask that holds the region; around lungs it is a coarse voxel too wide."""
    if source.mask is not None:
        return source.mask
    if region is Region.LUNGS:
        found = survey.aerated | survey.solid
    elif region is Region.CHEST:
        found = survey.body | survey.aerated | survey.solid
    else:
        found = survey.body if region is Region.BODY else np.ones(survey.grid.shape, bool)
    if not found.any():
        why = " (lungs are found only in CT)" if region is Region.LUNGS else ""
        raise InputError(f"{source.name} image: found no {region} in it{why}; give a mask, or choose another region")
    outline = survey.grid.image(found.view(np.uint8))
    return sitk.BinaryDilate(outline, [1, 1, 1], sitk.sitkCross) if region is Region.LUNGS else outline


def _require_content(values: np.ndarray, source: Source) -> None:
    name = source.name
    if values.size < _FEWEST_VOXELS:
        remedy = "check that its masks belong to it and leave enough"
        if source.mask is None and source.exclude is None:
            remedy = "give a larger or finer image, or choose the region with a mask"
        raise InputError(
            f"{name} image: the region to register holds {values.size} voxels, fewer than {_FEWEST_VOXELS}; {remedy}"
        )
    if values.min() == values.max():
        raise InputError(f"{name} image: it is constant in the region to register; give a mask that holds structure")


def _robust_range(values: np.ndarray, inside: np.ndarray) -> tuple[float, float]:
    """Find an intensity range that holds all tissue but not a few extreme voxels, which would flatten the rest."""
    low, high = np.quantile(values[inside][::7], [0.001, 0.999]).tolist()
    return (2 * low - high, 2 * high - low) if high > low else (-np.inf, np.inf)


def _longest_edge_mm(corners_mm: np.ndarray) -> float:
    return float(np.linalg.norm(corners_mm[[1, 2, 4]] - corners_mm[0], axis=1).max())

"""Choosing what to register in a pair of images, and dividing it into parts that slide along each other."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample_mask
from neuralreg.preparation.profiles import AROUND_LUNGS, GENERAL, LUNGS, Profile
from neuralreg.preparation.scans import Scan, Source, prepare_scan
from neuralreg.preparation.survey import Survey
from neuralreg.settings import Region


@dataclass(frozen=True)
class Part:
    """What one pair of networks fits."""

    fixed: Scan
    moving: Scan
    profile: Profile
    is_in_hounsfield: bool = False
    """Whether both scans are known to be CT."""


@dataclass(frozen=True)
class PreparedPair:
    parts: tuple[Part, ...]
    """The first encloses any other."""
    has_unmatched_lungs: bool = False
    """The pair shows lungs, but only one image in a way that can be registered, as with CT against MR."""


def prepare_pair(
    sources: tuple[Source, Source],
    surveys: tuple[Survey, Survey],
    region: Region,
    most_voxels: int,
    *,
    as_published: bool,
    may_slide: bool = True,
) -> PreparedPair:
    """`as_published` keeps the raw intensities, and of a chest only the lungs, as the paper does.

    Unless its lungs `may_slide`, a chest is one part.
    """
    sides = list(zip(sources, surveys, strict=True))

    def part(region: Region, profile: Profile, sides: list[tuple[Source, Survey]]) -> Part:
        window, voxels = None if as_published else profile.ct_window_hu, int(profile.voxel_share * most_voxels)
        fixed, moving = (prepare_scan(*side, region, voxels, window) for side in sides)
        return Part(fixed, moving, profile, all(survey.intensities.is_ct for survey in surveys))

    masks_are_lung = [survey.is_mostly_lung(source.mask) for source, survey in sides if source.mask is not None]
    if region is Region.AUTO:
        region = _automatic_region(sides, masks_are_lung, as_published)
    if region is Region.CHEST and not any(masks_are_lung):
        if not may_slide:
            return PreparedPair((part(Region.CHEST, GENERAL, sides),))
        lungs = part(Region.LUNGS, LUNGS, [(_without_mask(source), survey) for source, survey in sides])
        body = part(Region.CHEST, AROUND_LUNGS, sides)
        around = Part(
            _hollowed(_unpadded(body.fixed), lungs.fixed), _hollowed(_unpadded(body.moving), lungs.moving), AROUND_LUNGS
        )
        return PreparedPair((around, lungs))
    region = Region.LUNGS if region is Region.CHEST else region
    in_lungs = all(masks_are_lung) and (region is Region.LUNGS or len(masks_are_lung) == 2)
    unmatched = not masks_are_lung and region is not Region.LUNGS and _only_one_shows_lungs(surveys)
    return PreparedPair((part(region, LUNGS if in_lungs else GENERAL, sides),), unmatched)


def _automatic_region(sides: list[tuple[Source, Survey]], masks_are_lung: list[bool], as_published: bool) -> Region:
    if any(masks_are_lung):
        found = all(masks_are_lung) and all(survey.aerated.any() for source, survey in sides if source.mask is None)
        return Region.LUNGS if found else Region.BODY
    if not (any(survey.is_chest_ct for _, survey in sides) and all(_holds_lungs(*side) for side in sides)):
        return Region.BODY
    if as_published:
        return Region.BODY if masks_are_lung else Region.LUNGS
    return Region.CHEST


def _holds_lungs(source: Source, survey: Survey) -> bool:
    """Whether the image shows lungs, and the user's masks leave most of them in."""
    lungs = survey.aerated
    return bool(lungs.any() and _left_out(source, survey.grid)[lungs].mean() < 0.5)


def _left_out(source: Source, grid: Grid) -> np.ndarray:
    left_out = np.zeros(grid.shape, bool) if source.mask is None else ~resample_mask(source.mask, grid)
    return left_out if source.exclude is None else left_out | resample_mask(source.exclude, grid)


def _only_one_shows_lungs(surveys: tuple[Survey, Survey]) -> bool:
    return any(survey.is_chest_ct and not other.aerated.any() for survey, other in (surveys, surveys[::-1]))


def _without_mask(source: Source) -> Source:
    """The same choice of voxels, as a region to leave out, so that the lungs are still looked for."""
    if source.mask is None:
        return source
    grid = Grid.of(source.image)
    return replace(source, mask=None, exclude=grid.image(_left_out(source, grid).view(np.uint8)))


def _unpadded(scan: Scan) -> Scan:
    """Without any blank planes around it. Where padding cuts the body, that edge would hold the liver still."""
    voxels, size = sitk.GetArrayViewFromImage(scan.intensity), np.array(scan.intensity.GetSize())
    ends = [np.flatnonzero(np.ptp(voxels, others) > 0)[[0, -1]] for others in ((0, 1), (0, 2), (1, 2))]
    blank = np.abs(np.transpose(ends) - [0 * size, size - 1])
    blended = np.sign(blank)  # the plane next to the padding, which takes its neighbour's values

    def trimmed(image: sitk.Image) -> sitk.Image:
        return sitk.ZeroFluxNeumannPad(sitk.Crop(image, *(blank + blended).tolist()), *blended.tolist())

    return replace(scan, intensity=trimmed(scan.intensity), region=trimmed(scan.region), valid=trimmed(scan.valid))


def _hollowed(body: Scan, lungs: Scan) -> Scan:
    """The body without the lungs' insides. Their rim stays, because its edge shows where wall and diaphragm are."""
    from neuralreg.preparation.morphology import eroded  # scipy is slow to import

    grid = Grid.of(body.region)
    inside = eroded(resample_mask(lungs.region, grid))
    region = (sitk.GetArrayViewFromImage(body.region) > 0) & ~inside
    return replace(body, region=grid.image(region.view(np.uint8)))

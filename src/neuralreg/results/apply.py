"""Carrying further images and points through a result. Imports without torch."""

import warnings
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError, listed
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.geometry.transforms import map_points
from neuralreg.io.images import ImageSource, load_image, load_volume, one_channel
from neuralreg.io.landmarks import LandmarkSource, load_landmarks
from neuralreg.io.refusals import naming_input
from neuralreg.io.volumes.segmentation import is_segmentation, layers_of, with_layers
from neuralreg.preparation.warping import Content, content_of, warp_image, warp_points
from neuralreg.quality.anatomy import distinct_values
from neuralreg.quality.coverage import bounds_at, content_samples_mm, image_coverage, point_coverage
from neuralreg.results.result import Result, ResultSource
from neuralreg.settings import parse_choice


class Side(StrEnum):
    FIXED = "fixed"
    MOVING = "moving"

    @property
    def other(self) -> "Side":
        return Side.MOVING if self is Side.FIXED else Side.FIXED


class CarriedPoints(Landmarks):
    """Points that were carried through a result."""

    error_bound_mm: np.ndarray
    """For each point, the result's 95% error bound there. NaN where nothing was estimated."""

    def __init__(self, points: Landmarks, error_bound_mm: np.ndarray) -> None:
        super().__init__(points.points_mm, points.labels)
        self.error_bound_mm = error_bound_mm


@dataclass(frozen=True)
class CarriedImage:
    image: sitk.Image
    taken_for: str
    """What the image was treated as, such as "labels" or "image or dose"."""
    notes: list[str]
    """Warnings for the user."""


def apply_to_image(
    result: ResultSource,
    image: ImageSource,
    *,
    to: Side | str = Side.FIXED,
    grid: ImageSource | None = None,
    content: Content | str = Content.AUTO,
) -> sitk.Image:
    """Carry an image, a label map, a segmentation or a dose from one side of a result to the other.

    Warns if part of it lies outside the region that was registered. Raises `InputError` if none of it lands on the
    grid, or if `content` is needed.

    Args:
        result: A `Result`, or its folder.
        image: A SimpleITK image, a file or a DICOM folder.
        to: The side on which it arrives, `fixed` or `moving`.
        grid: An image on that side whose grid the output takes. By default, the grid of that side's own image.
        content: `image`, `labels` or `dose`. With `auto` it is judged by the voxels.
    """
    side = parse_choice("to", to, Side)
    carried = carry_image(Result.of(result), image, side, grid, parse_choice("content", content, Content))
    for note in carried.notes:
        warnings.warn(note, stacklevel=2)
    return carried.image


def apply_to_points(
    result: ResultSource, points: LandmarkSource, *, to: Side | str = Side.FIXED, space: str | None = None
) -> CarriedPoints:
    """Carry points from one side of a result to the other, and give each its error bound.

    Warns if some lie outside the region that was registered. Raises `InputError` if all lie outside their image.

    Args:
        result: A `Result`, or its folder.
        points: `Landmarks` in LPS mm, or a file.
        to: The side on which they arrive, `fixed` or `moving`.
        space: `lps`, `ras`, `voxel0` or `voxel1`, for a file that does not state its own.
    """
    carried, notes = carry_points(Result.of(result), points, parse_choice("to", to, Side), space)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return carried


def carry_image(
    result: Result,
    source: ImageSource,
    to: Side,
    grid: ImageSource | None,
    content: Content,
    series: str | None = None,
) -> CarriedImage:
    """Like `apply_to_image`, but it returns its warnings. `series` picks a series in a DICOM folder."""
    target = result.grid(to) if grid is None else Grid.of(load_image(grid, "grid image", allow_constant=True))
    backward, forward = _transform_from(result, to), _transform_from(result, to.other)
    with naming_input("image", source):
        volume = load_volume(source, series, "--series")
        has_segments = is_segmentation(volume) and content in (Content.AUTO, Content.LABELS)
        layers = layers_of(volume) if has_segments else [one_channel(volume)]
        found = Content.LABELS if has_segments else content_of(layers[0]) if content is Content.AUTO else content
        if found is Content.AUTO:
            raise InputError(
                "its whole numbers could be labels, which must not be blended, or an image; "
                "give --content labels, image or dose"
            )
        if content is Content.DOSE and sitk.GetArrayViewFromImage(layers[0]).dtype.kind != "f":
            layers = [sitk.Cast(layers[0], sitk.sitkFloat32)]
        warped = [warp_image(layer, target, backward, found) for layer in layers]
        if all(_is_blank(each, found) for each in warped):
            _refuse_if_lost(layers, found, forward, target, f"{to} image" if grid is None else "grid image")
        image = with_layers(volume, warped) if has_segments else warped[0]

    # An MR or a PET cannot be told from a dose.
    taken_for = "image or dose" if content is Content.AUTO and found is Content.DOSE else str(found)
    if found is not Content.LABELS:
        coverage = image_coverage(image, found, result.error_bound, None if to is Side.FIXED else backward)
        return CarriedImage(image, taken_for, list(filter(None, [coverage.sentence(f"the {taken_for}")])))
    notes = []
    for number, (before, after) in enumerate(zip(layers, warped, strict=True)):
        name = "the label map" if len(layers) == 1 else f"layer {number} of the segmentation"
        # Measured before it is carried, so that what falls off the grid counts too.
        notes.append(
            image_coverage(before, found, result.error_bound, forward if to is Side.FIXED else None).sentence(name)
        )
        if len(lost := np.setdiff1d(distinct_values(before), [0, *distinct_values(after)])):
            notes.append(f"Labels of {name} that land on no voxel of the new grid: {listed(map(int, lost))}.")
    return CarriedImage(image, "a segmentation" if has_segments else taken_for, list(filter(None, notes)))


def carry_points(
    result: Result, source: LandmarkSource, to: Side, space: str | None
) -> tuple[CarriedPoints, list[str]]:
    """Like `apply_to_points`, but it returns its warnings."""
    own_grid = result.grid(to.other)
    points = load_landmarks(source, "points", grid=own_grid, space=space)
    with naming_input("points", source):
        if points.placed.any() and not own_grid.contains(points.points_mm).any():
            raise InputError(f"all lie outside the {to.other} image; check --to, and whether they are in LPS or RAS")
    carried, error_bound = warp_points(points, _transform_from(result, to.other)), result.error_bound
    fixed_mm = (carried if to is Side.FIXED else points).points_mm
    note = point_coverage(fixed_mm, error_bound).sentence("the point list")
    return CarriedPoints(carried, bounds_at(fixed_mm, error_bound)), [note] if note else []


def _is_blank(image: sitk.Image, content: Content) -> bool:
    voxels = sitk.GetArrayViewFromImage(image)
    blank = np.fmin.reduce(voxels, axis=None) if content is Content.IMAGE else 0
    return not ((voxels > blank).any() or (voxels < blank).any())


def _refuse_if_lost(
    layers: list[sitk.Image], content: Content, forward: sitk.Transform, target: Grid, target_name: str
) -> None:
    """Explain an empty output, unless the input was empty too."""
    samples = [content_samples_mm(each, content) for each in layers if not _is_blank(each, content)]
    if not samples:
        return
    if target.contains(map_points(forward, np.concatenate(samples))).any():
        raise InputError(f"it is so small that it falls between the voxels of the {target_name}; give a finer --grid")
    raise InputError(f"all of it lands outside the {target_name}; check --to, and that it belongs to this pair")


def _transform_from(result: Result, side: Side) -> sitk.Transform:
    return result.fixed_to_moving if side is Side.FIXED else result.moving_to_fixed

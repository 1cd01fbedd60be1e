"""Carrying an image, a label map, a dose, a colour image or a 4D image through a result."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError, listed
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import map_points
from neuralreg.io.images import ImageSource, one_channel
from neuralreg.io.notes import is_dose, notes_of
from neuralreg.io.refusals import naming_input
from neuralreg.io.sequences import Sequence4D, joined, load_volume_or_frames
from neuralreg.io.volumes.segmentation import is_segmentation, layers_of, with_layers
from neuralreg.io.volumes.voxel_limits import check_size
from neuralreg.preparation.warping import Content, content_of, warp_image
from neuralreg.quality.anatomy import distinct_values
from neuralreg.quality.coverage import content_samples_mm, image_coverage
from neuralreg.results.result import Result, ResultSource
from neuralreg.results.sides import Side, chosen_grid, transform_from
from neuralreg.settings import parse_choice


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

    The image may be in colour, or have a fourth axis. Warns if part of it lies outside the region that was registered.
    Raises `InputError` if none of it lands on the grid, or if `content` is needed.

    Args:
        result: A `Result`, or its folder.
        image: A SimpleITK image, a file or a DICOM folder.
        to: The side on which it arrives, `fixed` or `moving`.
        grid: An image on that side whose grid the output takes. By default, the grid of that side's own image.
        content: `image`, `labels` or `dose`. With `auto` it is judged by the voxels.
    """
    stored, side, stated = Result.of(result), parse_choice("to", to, Side), parse_choice("content", content, Content)
    carried = carry_image(stored, image, side, chosen_grid(grid, stored.grid(side)), stated)
    for note in carried.notes:
        warnings.warn(note, stacklevel=2)
    return carried.image


def carry_image(
    result: Result, source: ImageSource, to: Side, target: Grid, content: Content, series: str | None = None
) -> CarriedImage:
    """Like `apply_to_image`, but onto the grid `target`, and it returns its warnings. `series` picks a DICOM series."""
    carrier = Carrier(result, to, target)
    with naming_input("image", source):
        return carrier.carry(load_volume_or_frames(source, series), content)


class Carrier:
    """Carries images through `result` onto the grid `target`, which lies on the side `to`."""

    def __init__(self, result: Result, to: Side, target: Grid) -> None:
        self._to, self._target, self._error_bound = to, target, result.error_bound
        self._backward, self._forward = transform_from(result, to), transform_from(result, to.other)
        self._target_name = f"{to} image" if target.matches(result.grid(to)) else "grid image"

    def carry(self, image: sitk.Image | Sequence4D, content: Content) -> CarriedImage:
        if isinstance(image, Sequence4D):
            return self._frames(image, content)
        if is_segmentation(image) and content in (Content.AUTO, Content.LABELS):
            warped, notes = self._labels(layers_of(image))
            carried = CarriedImage(with_layers(image, warped), "a segmentation", notes)
        else:
            carried = self._channels(image, content) if _has_differing_channels(image) else self._scalar(image, content)
        return replace(carried, notes=[*notes_of(image), *filter(None, carried.notes)])

    def _scalar(self, volume: sitk.Image, content: Content) -> CarriedImage:
        image = one_channel(volume)
        found = _known(content_of(image) if content is Content.AUTO else content)
        if found is Content.LABELS:
            (labels,), notes = self._labels([image])
            return CarriedImage(labels, "labels", notes)
        # An MR or a PET cannot be told from a dose.
        is_unsure = content is Content.AUTO and found is Content.DOSE and not is_dose(image)
        taken_for = "image or dose" if is_unsure else str(found)
        (warped,) = self._warped([_as_real(image) if content is Content.DOSE else image], found)
        return CarriedImage(warped, taken_for, [self._outside(warped, found, f"the {taken_for}")])

    def _labels(self, layers: list[sitk.Image]) -> tuple[list[sitk.Image], list[str]]:
        warped, notes = self._warped(layers, Content.LABELS), []
        to_fixed = self._forward if self._to is Side.FIXED else None
        for number, (before, after) in enumerate(zip(layers, warped, strict=True)):
            name = "the label map" if len(layers) == 1 else f"layer {number} of the segmentation"
            # Measured before it is carried, so that what falls off the grid counts too.
            notes.append(image_coverage(before, Content.LABELS, self._error_bound, to_fixed).sentence(name))
            if len(lost := np.setdiff1d(distinct_values(before), [0, *distinct_values(after)])):
                notes.append(f"Labels of {name} that land on no voxel of the new grid: {listed(map(int, lost))}.")
        return warped, notes

    def _channels(self, image: sitk.Image, content: Content) -> CarriedImage:
        count = image.GetNumberOfComponentsPerPixel()
        is_colour = count in (3, 4) and image.GetPixelID() == sitk.sitkVectorUInt8
        if content is Content.AUTO and not is_colour:
            raise InputError(
                f"its {count} channels may be vectors or tensors, which would have to be turned; "
                "give --content image to carry each channel as it is"
            )
        check_size(self._target.size, count)
        channels = [sitk.VectorIndexSelectionCast(image, index) for index in range(count)]
        # Black beyond a colour image, as 0 is beyond a dose.
        found = Content.DOSE if content is Content.AUTO else content
        warped = self._warped([_as_real(each) for each in channels] if content is Content.DOSE else channels, found)
        taken_for = "colour image" if is_colour else f"image of {count} channels"
        note = self._outside(sitk.NaryMaximum(warped[:3]), found, f"the {taken_for}")
        return CarriedImage(sitk.Compose(warped), taken_for, [note])

    def _frames(self, sequence: Sequence4D, content: Content) -> CarriedImage:
        count = len(sequence.frames)
        check_size(self._target.size, count)
        found = content
        if content is Content.AUTO:
            # A blank frame, such as a dynamic scan starts with, passes for labels.
            kinds = (content_of(frame.load()) for frame in sequence.frames)
            found = _known(next((each for each in kinds if each is not Content.LABELS), Content.LABELS))
        frames = (frame.load() for frame in sequence.frames)
        frames = map(_as_real, frames) if content is Content.DOSE else frames  # type: ignore[assignment]
        warped = [warp_image(each, self._target, self._backward, found) for each in frames]
        shown = [each for each in warped if not _is_blank(each, found)]
        if not shown:
            self._refuse_if_lost([frame.load() for frame in sequence.frames], found)
        taken_for = f"{count} frames of {'image or dose' if content is not found is Content.DOSE else found}"
        notes = [self._outside(each, found, "a frame") for each in shown[len(shown) // 2 :][:1]]
        return CarriedImage(joined(warped, sequence), taken_for, list(filter(None, [*sequence.notes, *notes])))

    def _warped(self, images: list[sitk.Image], content: Content) -> list[sitk.Image]:
        warped = [warp_image(each, self._target, self._backward, content) for each in images]
        if all(_is_blank(each, content) for each in warped):
            self._refuse_if_lost(images, content)
        return warped

    def _outside(self, warped: sitk.Image, content: Content, name: str) -> str:
        to_fixed = None if self._to is Side.FIXED else self._backward
        return image_coverage(warped, content, self._error_bound, to_fixed).sentence(name)

    def _refuse_if_lost(self, images: list[sitk.Image], content: Content) -> None:
        """Explain an empty output, unless the input was empty too."""
        samples = [content_samples_mm(each, content) for each in images if not _is_blank(each, content)]
        if not samples:
            return
        name = self._target_name
        if self._target.contains(map_points(self._forward, np.concatenate(samples))).any():
            raise InputError(f"it is so small that it falls between the voxels of the {name}; give a finer --grid")
        raise InputError(f"all of it lands outside the {name}; check --to, and that it belongs to this pair")


def _known(content: Content) -> Content:
    if content is Content.AUTO:
        raise InputError(
            "its whole numbers could be labels, which must not be blended, or an image; "
            "give --content labels, image or dose"
        )
    return content


def _has_differing_channels(image: sitk.Image) -> bool:
    try:
        one_channel(image)
    except InputError:
        return True
    return False


def _as_real(image: sitk.Image) -> sitk.Image:
    return image if sitk.GetArrayViewFromImage(image).dtype.kind == "f" else sitk.Cast(image, sitk.sitkFloat32)


def _is_blank(image: sitk.Image, content: Content) -> bool:
    voxels = sitk.GetArrayViewFromImage(image)
    blank = np.fmin.reduce(voxels, axis=None) if content is Content.IMAGE else 0
    return not ((voxels > blank).any() or (voxels < blank).any())

"""Sending images, label maps and points through a transform, and telling which an image is. Imports without torch."""

from enum import StrEnum

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.label_resampling import resample_labels
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import map_points
from neuralreg.preparation.intensities import Intensities

_DICOM_MODALITY = "0008|0060"
_LINES_PER_AXIS = 1500
_FEW_VALUES = 16


class Content(StrEnum):
    AUTO = "auto"
    """Not known yet."""
    IMAGE = "image"
    """Interpolated linearly, and filled with its background: air for a CT."""
    LABELS = "labels"
    """Given smooth outlines that keep each label's volume, never blended, and filled with 0."""
    DOSE = "dose"
    """Interpolated linearly, and filled with 0."""


def warp_image(image: sitk.Image, grid: Grid, grid_to_image: sitk.Transform, content: Content) -> sitk.Image:
    """Resample a scalar image through a transform, with the interpolation and the fill that suit its `content`."""
    if content is Content.LABELS:
        return resample_labels(image, grid, grid_to_image)
    return resample(
        image, grid, grid_to_image, fill=Intensities.of(image).background if content is Content.IMAGE else 0
    )


def warp_points(landmarks: Landmarks, transform: sitk.Transform) -> Landmarks:
    """Map the `landmarks` through `transform`. A point that was never placed stays so."""
    points_mm = landmarks.points_mm.copy()
    points_mm[landmarks.placed] = map_points(transform, points_mm[landmarks.placed])
    return Landmarks(points_mm, landmarks.labels)


def content_of(image: sitk.Image) -> Content:
    """What a scalar `image` holds, judged by its voxels. `AUTO` means that it could be labels as well as an image.

    `DOSE` stands for everything whose empty space is 0, since an MR or a PET cannot be told from a dose.
    """
    if image.HasMetaDataKey(_DICOM_MODALITY) and image.GetMetaData(_DICOM_MODALITY).strip() == "RTDOSE":
        return Content.DOSE
    voxels, intensities = sitk.GetArrayViewFromImage(image), Intensities.of(image)
    faces = np.concatenate([voxels.take([0, -1], axis).ravel() for axis in range(3)])
    rim = float(np.median(np.nan_to_num(faces)))
    is_ct = intensities.water == 0
    if is_ct and -1100 < rim < -600:
        return Content.IMAGE  # even a phantom of three materials
    is_labels = _is_label_map(voxels, rim)
    if is_labels is not False:
        return Content.LABELS if is_labels else Content.AUTO
    highest = float(voxels.max(where=np.isfinite(voxels), initial=0))
    lies_in_negative_space = rim < min(intensities.background / 2, -0.01 * highest)
    return Content.IMAGE if is_ct or lies_in_negative_space else Content.DOSE


def _is_label_map(voxels: np.ndarray, background: float) -> bool | None:
    """Tell whether the voxels are whole numbers in patches, as labels are, or vary like an image. None if unclear."""
    lines = [each for axis in range(3) if len(each := _changing_lines(voxels, axis))]
    values = np.unique(
        np.concatenate([np.nan_to_num(voxels.ravel()[:1].astype(float)), *(each.ravel() for each in lines)])
    )
    # A file's scale factor can leave labels a hair off their whole numbers.
    if np.abs(values - np.rint(values)).max() > 0.01 or 0 < np.abs(values).max() < 0.5:
        return False
    if len(values) <= _FEW_VALUES:
        return True

    changes = [each[:, 1:] != each[:, :-1] for each in lines]
    before = np.concatenate([each[:, :-1][where] for each, where in zip(lines, changes, strict=True)])
    after = np.concatenate([each[:, 1:][where] for each, where in zip(lines, changes, strict=True)])
    if np.mean((before == background) | (after == background)) > 0.5:
        return True

    # Ranks, because the size of a label's number means nothing.
    before, after = np.searchsorted(values, before), np.searchsorted(values, after)
    steps, steps_by_chance = np.abs(after - before), np.abs(np.random.default_rng(0).permutation(after) - before)
    neighbours_are_alike = steps.mean() < 0.8 * steps_by_chance.mean()
    lasting_shares = [np.sum(each[:, :-1] & ~each[:, 1:]) / max(each[:, :-1].sum(), 1) for each in changes]
    if np.median(lasting_shares) > 0.5:
        is_staircase = np.mean(steps <= 2) > 0.7  # as a dose in whole Gy is
        borders_per_value = len(np.unique(before * len(values) + after)) / len(values)
        is_enlarged_image = neighbours_are_alike and borders_per_value > 25
        return None if is_staircase or is_enlarged_image else True
    numbers_each_voxel = abs(np.count_nonzero(voxels) - float(voxels.max())) <= 1
    return False if neighbours_are_alike and not numbers_each_voxel else None


def _changing_lines(voxels: np.ndarray, axis: int) -> np.ndarray:
    """An even sample (line, voxel) of the lines along an array axis that are not constant, with NaN as 0."""
    along = np.moveaxis(voxels, axis, -1)
    first, second = np.nonzero(along.min(-1) != along.max(-1))
    stride = len(first) // _LINES_PER_AXIS + 1
    return np.nan_to_num(along[first[::stride], second[::stride]].astype(float))

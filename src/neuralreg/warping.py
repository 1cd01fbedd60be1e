"""Sending images, label maps and points through a transform. Imports without torch."""

from enum import StrEnum

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import map_points
from neuralreg.preparation.intensities import Intensities

MOST_LABELS = 256


class Content(StrEnum):
    AUTO = "auto"
    IMAGE = "image"
    """Interpolated linearly, and filled with its background: air for a CT."""
    LABELS = "labels"
    """Never blended, and filled with 0."""
    DOSE = "dose"
    """Interpolated linearly as real numbers, and filled with 0."""


def warp_image(image: sitk.Image, grid: Grid, grid_to_image: sitk.Transform, content: Content) -> sitk.Image:
    """The image on a grid, by the transform from the grid's points to the image's."""
    if content is Content.AUTO:
        content = content_of(image)
    if content is Content.LABELS:
        return resample(image, grid, grid_to_image, fill=0, nearest=True)
    if content is Content.DOSE:
        is_real = sitk.GetArrayViewFromImage(image).dtype.kind == "f"
        return resample(image if is_real else sitk.Cast(image, sitk.sitkFloat32), grid, grid_to_image, fill=0)
    return resample(image, grid, grid_to_image, fill=Intensities.of(image).background)


def warp_points(landmarks: Landmarks, transform: sitk.Transform) -> Landmarks:
    points_mm = landmarks.points_mm.copy()
    points_mm[landmarks.placed] = map_points(transform, points_mm[landmarks.placed])
    return Landmarks(points_mm, landmarks.labels)


def content_of(image: sitk.Image) -> Content:
    """Labels are whole numbers in flat patches. Real numbers that are never negative are filled like a dose."""
    voxels = sitk.GetArrayViewFromImage(image)
    if np.nanmin(voxels) < 0:
        return Content.IMAGE
    rows = voxels.reshape(-1, voxels.shape[-1])
    rows = rows[rows.max(1) > 0]
    rows = rows[:: len(rows) // 5000 + 1]
    inside = rows[:, 1:] > 0
    flat_share = np.sum((rows[:, 1:] == rows[:, :-1]) & inside) / max(inside.sum(), 1)
    count = len(np.unique(rows))
    if np.array_equal(rows, np.rint(rows)) and (count <= 16 or (count <= MOST_LABELS and flat_share > 0.5)):
        return Content.LABELS
    return Content.DOSE if voxels.dtype.kind == "f" else Content.IMAGE

"""What a user gives to steer a result, and what follows from it without any image. Imports without scipy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import listed
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.landmarks import LandmarkPairs
from neuralreg.geometry.transforms import affine_transform, map_points
from neuralreg.quality.record import GuidePoint, without_list_names

MOST_GUIDES, MOST_OUTLINES = 200, 50
ALL_GUIDED = "Every landmark is also a guide, so none measures the result."
_FAR_TURN_DEGREES = 25
_LEAST_WIDTH_SHARE = 0.03
"""Guides that stray from one line by less than this share of their length do not fix the turn about it."""
_SAME_POINT_MM, _SAME_POINT_SHARE = 2.5, 0.03


@dataclass(frozen=True)
class Outline:
    """A structure that was drawn on both images, as two masks on any grids."""

    name: str
    fixed: sitk.Image
    moving: sitk.Image


@dataclass(frozen=True)
class Guides:
    points: LandmarkPairs | None = None
    outlines: Sequence[Outline] = ()
    rigid: Sequence[tuple[str, sitk.Image]] = ()
    """Masks to keep rigid, each with the side that it was drawn on."""

    def __bool__(self) -> bool:
        return bool(self.points or self.outlines or self.rigid)


def fit_rigid(fixed_mm: np.ndarray, moving_mm: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The 4 × 4 turn and shift that best sends points (n, 3) to their partners (Kabsch 1976)."""
    weights = np.ones(len(fixed_mm)) if weights is None else weights
    own, other = (np.average(each, 0, weights) for each in (fixed_mm, moving_mm))
    left, _, right = np.linalg.svd(((moving_mm - other).T * weights) @ (fixed_mm - own))
    matrix = np.eye(4)
    matrix[:3, :3] = left @ np.diag([1, 1, np.sign(np.linalg.det(left @ right))]) @ right
    matrix[:3, 3] = other - matrix[:3, :3] @ own
    return matrix


def start_from(points: LandmarkPairs | None, initial: sitk.Transform | None, far_mm: float) -> sitk.Transform | None:
    """The rigid fit to three or more guides, if they show that the images start `far_mm` apart or much turned.

    Otherwise None: a few guides in one place say little about the pose of the whole.
    """
    if points is None or len(points.labels) < 3:
        return None
    fixed_mm, moving_mm = points.fixed_mm, points.moving_mm
    placed_mm = fixed_mm if initial is None else map_points(initial, fixed_mm)
    length, width, _ = np.linalg.svd(fixed_mm - fixed_mm.mean(0), compute_uv=False)
    matrix = fit_rigid(fixed_mm, moving_mm)
    if width <= _LEAST_WIDTH_SHARE * length:
        matrix = np.eye(4)
        matrix[:3, 3] = (moving_mm - fixed_mm).mean(0)
    before, after = (np.linalg.norm(each - moving_mm, axis=1) for each in (placed_mm, apply_affine(matrix, fixed_mm)))
    is_turned = np.trace(fit_rigid(placed_mm, moving_mm)[:3, :3]) < 1 + 2 * np.cos(np.radians(_FAR_TURN_DEGREES))
    is_far = np.median(before) > far_mm and after.mean() < before.mean() / 2
    return affine_transform(matrix) if is_far or (is_turned and after.mean() < before.mean() / 4) else None


def same_point_mm(fixed_grid: Grid) -> float:
    """Two clicks this near to each other mean one point. It is less in an image too small to be of a person."""
    return min(_SAME_POINT_MM, _SAME_POINT_SHARE * float(max(fixed_grid.spacing_mm * fixed_grid.size)))


def are_guides(pairs: LandmarkPairs, guides: Sequence[GuidePoint], fixed_grid: Grid) -> np.ndarray:
    """Whether each of the pairs lies at one of the guides, on either image."""
    found, reach_mm = np.zeros(len(pairs.labels), bool), same_point_mm(fixed_grid)
    for guide in guides:
        found |= np.linalg.norm(pairs.fixed_mm - guide["fixed_mm"], axis=1) < reach_mm
        found |= np.linalg.norm(pairs.moving_mm - guide["moving_mm"], axis=1) < reach_mm
    return found


def without_guides(landmarks: LandmarkPairs, guides: Sequence[GuidePoint], fixed_grid: Grid) -> LandmarkPairs | None:
    """The landmarks less those that also guide, with a note that names them. None if no other is left."""
    guiding = are_guides(landmarks, guides, fixed_grid)
    if guiding.all() or not guiding.any():
        return None if guiding.any() else landmarks
    shown, labels = without_list_names(landmarks.labels), np.array(landmarks.labels, object)
    note = f"Left out, because they guided the result: {listed(shown[each] for each in labels[guiding])}."
    return replace(
        landmarks,
        labels=tuple(labels[~guiding]),
        fixed_mm=landmarks.fixed_mm[~guiding],
        moving_mm=landmarks.moving_mm[~guiding],
        notes=(*landmarks.notes, note),
    )

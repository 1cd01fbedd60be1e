"""A generated head with a tumour, and an ultrasound sweep of it after a known brain shift.

It shares nothing with the simulation that the generator is trained on.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks

_BRAIN_RADII_MM = np.array([64, 80, 58], np.float32)
_TUMOUR_MM = np.array([30, -18, 27], np.float32)
"""The tumour's centre, in the left frontal lobe."""
_INWARDS = -_TUMOUR_MM / np.linalg.norm(_TUMOUR_MM)
_PROBE_MM = _TUMOUR_MM / np.linalg.norm(_TUMOUR_MM / _BRAIN_RADII_MM)
_GYRAL_WAVELENGTH_MM = 30


@dataclass(frozen=True)
class BrainShiftPhantom:
    mr: sitk.Image
    us: sitk.Image
    tumour_mask: sitk.Image
    """The tumour on the MR's grid."""
    shift_mm: np.ndarray
    """The tissue's move at the probe. Half of it is rigid, and half is a sag that dies away with depth."""
    us_landmarks: Landmarks

    @property
    def mr_landmarks(self) -> Landmarks:
        return Landmarks(self.us_to_mr(self.us_landmarks.points_mm), self.us_landmarks.labels)

    def us_to_mr(self, points_mm: np.ndarray) -> np.ndarray:
        """Map `points_mm` (n, 3) in LPS mm through the true transform."""
        return _before_shift(points_mm, self.shift_mm)


def brain_shift_phantom(seed: int = 0, shift_mm: float = 6.0) -> BrainShiftPhantom:
    """Make an MR, which is always the same, and an ultrasound sweep after a known brain shift.

    Args:
        seed: Changes the direction of the sweep and of the shift, the landmarks and the speckle.
        shift_mm: How far the tissue at the probe has moved.
    """
    random = np.random.default_rng(seed)
    direction = _INWARDS + 0.35 * random.normal(size=3)
    shift = shift_mm * direction / np.linalg.norm(direction)
    across = np.cross(_INWARDS, random.normal(size=3))
    across /= np.linalg.norm(across)
    axes = np.stack([across, np.cross(_INWARDS, across), _INWARDS], 1)
    grid = Grid((90, 90, 90), np.full(3, 0.6), _PROBE_MM + 0.5 * shift - axes @ [27, 27, 0], axes)
    landmarks = grid.to_world(random.uniform([20, 25, 15], [70, 65, 65], (15, 3)))
    mr, tumour_mask = _head_mr()
    return BrainShiftPhantom(mr, _sweep(grid, shift, random), tumour_mask, shift, Landmarks(landmarks))


class _Anatomy(NamedTuple):
    """The anatomy at each of a list of points. `ventricle` and `tumour` are shares from 0 to 1."""

    depth_mm: np.ndarray
    from_sulcus_mm: np.ndarray
    ventricle: np.ndarray
    tumour: np.ndarray

    @classmethod
    def at(cls, points: np.ndarray) -> "_Anatomy":
        points = points.astype(np.float32)
        radius = np.linalg.norm(points / _BRAIN_RADII_MM, axis=1)
        depth = 64 * (1 - radius)
        # Sulci are the zeros of a sum of waves, drawn towards the surface so that they run inwards.
        folds = _waves(points / np.maximum(radius, 0.3)[:, None] ** 0.6, _GYRAL_WAVELENGTH_MM, 1)
        ripple = _waves(points, 45, 2, count=5)
        from_sulcus = np.hypot(5.5 * folds, np.maximum(depth - 19 - 6 * ripple, 0))
        from_falx = np.hypot(points[:, 0], np.maximum(16 - points[:, 2], 0) * (depth > 20))
        mirrored = np.column_stack([np.abs(points[:, 0]), points[:, 1], points[:, 2] + points[:, 1] ** 2 / 90])
        ventricle = _step(8 * (1 - np.linalg.norm((mirrored - [10, 0, 5]) / [6, 32, 7], axis=1)))
        tumour = _step(0.7 * (12 + 2 * ripple - np.linalg.norm(points - _TUMOUR_MM, axis=1)))
        return cls(depth, np.minimum(from_sulcus, from_falx), ventricle, tumour)

    @property
    def cortex(self) -> np.ndarray:
        return _step(1.5 * (3.2 - np.minimum(self.from_sulcus_mm, self.depth_mm - 1)))


def _head_mr() -> tuple[sitk.Image, sitk.Image]:
    grid = Grid.around(np.stack([-_BRAIN_RADII_MM, _BRAIN_RADII_MM]), 1.25, np.eye(3), 18)
    head = _Anatomy.at(grid.points_mm(np.ones(grid.shape, bool)))
    t1 = _mix(1 - 0.3 * head.cortex, 0.3, _bump(head.from_sulcus_mm, 0.9))
    t1 = _mix(_mix(t1, 0.6, head.tumour), 0.2, head.ventricle)
    t1 = _mix(t1, 0.1 + 1.2 * _bump(head.depth_mm + 10, 3), _step(2 * (1 - head.depth_mm))) * _step(head.depth_mm + 15)
    noisy = np.abs(400 * t1 + np.random.default_rng(0).normal(0, 6, t1.shape)) + 1
    mr, tumour = noisy.astype(np.int16), (head.tumour > 0.5).view(np.uint8)
    return grid.image(mr.reshape(grid.shape)), grid.image(tumour.reshape(grid.shape))


def _sweep(grid: Grid, shift_mm: np.ndarray, random: np.random.Generator) -> sitk.Image:
    k, j, i = np.indices(grid.shape)
    fan = (np.abs(i - 44.5) < 36) & (np.abs(j - 44.5) < 20 + 0.3 * k) & (k > 0) & (k < 86)
    head = _Anatomy.at(_before_shift(grid.points_mm(fan), shift_mm))
    echoes = 1 - 0.2 * head.cortex + 2.2 * _bump(head.from_sulcus_mm, 0.8) + 2 * _bump(head.depth_mm, 1)
    echoes = _mix(_mix(echoes, 2, head.tumour), 0.3, head.ventricle) * _step(head.depth_mm + 2) + 0.15
    grain = sitk.DiscreteGaussian(grid.image(random.normal(size=grid.shape)), [0.35, 0.35, 0.05])
    voxels = np.zeros(grid.shape, np.uint8)
    voxels[fan] = (55 * echoes * np.exp(0.6 * sitk.GetArrayViewFromImage(grain)[fan] - k[fan] / 200)).clip(1, 255)
    return grid.image(voxels)


def _before_shift(points_mm: np.ndarray, shift_mm: np.ndarray) -> np.ndarray:
    sag = _bump(np.linalg.norm(points_mm - _PROBE_MM, axis=1), 32)
    return points_mm - (0.5 + 0.5 * sag[:, None]) * shift_mm


def _waves(points: np.ndarray, wavelength_mm: float, seed: int, count: int = 14) -> np.ndarray:
    """A fixed random pattern with deviation 1."""
    random = np.random.default_rng(seed)
    total = np.zeros(len(points), np.float32)
    for direction in random.normal(size=(count, 3)):
        vector = (2 * np.pi / wavelength_mm / np.linalg.norm(direction) * direction).astype(np.float32)
        total += np.cos(points @ vector + random.uniform(0, 7))
    return total * (2 / count) ** 0.5


def _step(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values)


def _bump(distance: np.ndarray, half_width: float) -> np.ndarray:
    return np.exp(-np.minimum(np.square(distance / half_width), 30))


def _mix(values: np.ndarray, other: np.ndarray | float, share: np.ndarray) -> np.ndarray:
    return values + (other - values) * share

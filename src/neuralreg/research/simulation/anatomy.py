"""A head as tissue maps, from a label map or from a real T1-weighted MR."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from torch import Tensor

from neuralreg.errors import InputError
from neuralreg.fields.volume import Volume
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import mask_corners_mm, resample
from neuralreg.preparation import morphology

# FreeSurfer's numbering.
_WHITE = [2, 41, 7, 46, 16, 28, 60, 13, 52, 25, 57, 77, 251, 252, 253, 254, 255]
_DEEP_GREY = [10, 49, 11, 50, 12, 51, 26, 58]
_VENTRICLES = [4, 43, 5, 44, 14, 15, 72]
_COMPARTMENTS = [2, 3], [41, 42], [7, 8, 46, 47]
_SULCAL_FLUID = 24
_FIRST_OUTSIDE_SKULL = 256
_DEPTH_RANGE_MM = 16.0
_LARGEST_BRAIN_MM3 = 2.2e6
_CPU = torch.device("cpu")


class Tissues(NamedTuple):
    """Shares from 0 to 1, [k, j, i]. Within the skull, what is none of them is cortex."""

    white: Tensor
    deep_grey: Tensor
    ventricle: Tensor
    fluid: Tensor
    sulcus: Tensor
    """The thin sheet where two banks of cortex meet."""
    falx: Tensor
    tumour: Tensor
    depth_mm: Tensor
    """The depth below the dura, which is negative outside it."""


@dataclass(frozen=True, eq=False)
class Head:
    maps: Tensor
    """uint8 [channel, k, j, i]: the tissues, then any real MR images."""
    grid: Grid
    surface_mm: np.ndarray
    """Points (n, 3) on the dura where a probe could stand."""
    centre_mm: np.ndarray

    @classmethod
    def from_labels(cls, label_map: sitk.Image) -> "Head":
        """Build a head from a whole-head `label_map` in FreeSurfer's numbering."""
        if not np.isin([2, 3, 41, 42], sitk.GetArrayViewFromImage(label_map)).all():
            raise InputError("head label map: it lacks white matter or cortex; give one with FreeSurfer's numbering")
        grid = _grid_around(sitk.BinaryThreshold(label_map, 1, _FIRST_OUTSIDE_SKULL - 1))
        labels = sitk.GetArrayFromImage(resample(label_map, grid, fill=0, nearest=True))
        skull = morphology.large_components((labels > 0) & (labels < _FIRST_OUTSIDE_SKULL), 0.9)
        fluid = labels == _SULCAL_FLUID
        first, second, _ = np.sort([_blurred(np.isin(labels, each), grid, 3) for each in _COMPARTMENTS], 0)[::-1]
        falx = np.exp(-(((first - second) / (0.3 * (first + second) + 1e-6)) ** 2)) * (second > 0.01)
        parts = [np.isin(labels, each) for each in (_WHITE, _DEEP_GREY, _VENTRICLES)]
        return cls._of(grid, skull, *parts, fluid, falx * ndimage.binary_dilation(fluid), np.zeros_like(fluid), [])

    @classmethod
    def from_mr(cls, t1: sitk.Image, others: list[sitk.Image], tumour_mask: sitk.Image | None) -> "Head":
        """Build a head from a T1 and `others` aligned with it. Its tissues are model-labelled from the T1's values."""
        whole = Grid.around(Grid.of(t1).corners_mm(), 2, np.eye(3), 0)
        brain = whole.image(_find_brain(_on(t1, whole), whole).astype(np.float32))
        grid = _grid_around(brain > 0.5)
        skull, values = _on(brain, grid) > 0.5, _blurred(_on(t1, grid), grid, 0.6)
        tumour = np.zeros_like(skull) if tumour_mask is None else _on(tumour_mask > 0, grid) > 0.5
        tissue = skull & ~tumour & (values > 0.5 * np.median(values[skull]))
        relative = values / (_blurred(values * tissue, grid, 12) + 1e-6) * _blurred(tissue, grid, 12)
        white = morphology.large_components(ndimage.binary_opening(tissue & (relative > 1.03) & (relative < 1.5)), 0.1)
        dark = skull & ~tumour & (relative < 0.62)
        deep = ndimage.binary_erosion(skull, iterations=22)
        ventricle = morphology.large_components(ndimage.binary_opening(dark & deep, iterations=2), 0.3)
        images = [_on(image, grid) for image in (t1, *others)]
        images = [image / (2.5 * np.median(image[skull])) for image in images]
        none = np.zeros_like(skull)
        return cls._of(grid, skull, white, none, ventricle, dark & ~ventricle, none, tumour, images)

    @classmethod
    def _of(cls, grid: Grid, skull: np.ndarray, *parts: np.ndarray | list[np.ndarray]) -> "Head":
        white, deep_grey, ventricle, fluid, falx, tumour, images = (np.asarray(part) for part in parts)
        depth_mm = -_signed_distance_mm(skull, grid)
        # Seen from the white matter on both sides, a sulcus is a ridge of distance.
        distance = _blurred(_signed_distance_mm(white | deep_grey | ventricle | tumour, grid).clip(0), grid, 0.6)
        sulcus = (-ndimage.laplace(distance) * 1.2 - 0.15).clip(0, 1) * (distance - 1).clip(0, 1) * skull
        shares = [white, deep_grey, ventricle, fluid, sulcus, falx, tumour, depth_mm / (2 * _DEPTH_RANGE_MM) + 0.5]
        maps = np.stack([(np.clip(each, 0, 1) * 255.0).round().astype(np.uint8) for each in (*shares, *images)])
        centre_mm = grid.points_mm(white).mean(0)
        surface_mm = grid.points_mm(np.abs(depth_mm - 1) < 0.5)[::20]
        return cls(torch.from_numpy(maps), grid, surface_mm[surface_mm[:, 2] > centre_mm[2] - 25], centre_mm)

    def sample(self, points_mm: Tensor, image: int | None) -> tuple[Tissues, Tensor | None]:
        """Sample the tissues at `points_mm` [k, j, i, 3], and also the real MR numbered `image` unless that is None."""
        corners = self.grid.to_index(torch.stack(points_mm.reshape(-1, 3).aminmax(dim=0)).numpy())
        low = corners[0].astype(int).clip(0, np.array(self.grid.size) - 2)
        high = np.maximum(corners[1].astype(int) + 2, low + 2)
        count = len(Tissues._fields)
        channels = [*range(count), *([] if image is None else [count + image])]
        box = self.maps[:, low[2] : high[2], low[1] : high[1], low[0] : high[0]][channels].float()
        grid = Grid(tuple(box.shape[:0:-1]), self.grid.spacing_mm, self.grid.to_world(low), self.grid.direction)
        values = Volume(box, grid).sample(points_mm) / 255
        values[count - 1] = (values[count - 1] - 0.5) * 2 * _DEPTH_RANGE_MM
        return Tissues(*values[:count]), None if image is None else 2.5 * values[count]

    @property
    def image_count(self) -> int:
        return len(self.maps) - len(Tissues._fields)


def _find_brain(t1: np.ndarray, grid: Grid) -> np.ndarray:
    """Find the brain: once thin bridges are eroded, the dark skull separates it from the scalp."""
    if np.sum(t1 > 0) * grid.spacing_mm.prod() < _LARGEST_BRAIN_MM3:  # already stripped of the skull
        return ndimage.binary_fill_holes(t1 > 0.1 * np.median(t1[t1 > 0]))
    centre = np.array(ndimage.center_of_mass(t1 > t1.mean()), int)
    level = np.quantile(t1[tuple(slice(max(each - 15, 0), each + 15) for each in centre)], 0.7)
    tissue = (t1 > 0.5 * level) & (t1 < 1.35 * level)
    core = morphology.large_components(ndimage.binary_erosion(tissue, iterations=3), 0.9)
    if not core.any():
        raise InputError("training MR: found no brain in it; give a T1-weighted head scan first")
    brain = ndimage.binary_dilation(core, iterations=5, mask=tissue)
    return ndimage.binary_fill_holes(morphology.closed(ndimage.binary_dilation(brain), 12, grid))


def _grid_around(mask: sitk.Image) -> Grid:
    return Grid.around(mask_corners_mm(mask), 1, np.eye(3), _DEPTH_RANGE_MM)


def _on(image: sitk.Image, grid: Grid) -> np.ndarray:
    return sitk.GetArrayFromImage(resample(sitk.Cast(image, sitk.sitkFloat32), grid, fill=0))


def _blurred(values: np.ndarray, grid: Grid, sigma_mm: float) -> np.ndarray:
    return Volume.from_array(values, grid, _CPU).blurred(sigma_mm).values[0].numpy()


def _signed_distance_mm(mask: np.ndarray, grid: Grid) -> np.ndarray:
    """Measure the distance to the mask's edge, negative inside."""
    distance = sitk.SignedMaurerDistanceMap(grid.image(mask.view(np.uint8)), False, False, True)
    return sitk.GetArrayFromImage(distance)

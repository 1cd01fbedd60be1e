"""Finding what a sweep shows and its MR cannot: a resection cavity, and shadows."""

import numpy as np
import SimpleITK as sitk
import torch

from neuralreg.brainshift.features import Features, MaskedImage
from neuralreg.brainshift.generator import FEATURE_STRIDE
from neuralreg.fields.volume import Volume
from neuralreg.quality.record import LEFT_OUT

_SPECKLE_MM, _SURROUNDINGS_MM = 1.0, 10.0
_DARK, _DIM = 0.35, 0.55
"""A part is at most `_DIM` times as bright as the tissue around it, and its core at most `_DARK` times."""
_SMALLEST_CORE_ML = 0.25
_WALL_VOXELS = 2
_LEAST_KEPT = 0.1
_BRIGHT_WALL = 1.1
"""A cavity's wall is brighter than tissue by this factor. A shadow has none."""


def find_artefacts(sweep: MaskedImage, us: Features, mr: Features) -> Volume:
    """Label the feature voxels of each dark part that `mr` does not explain with the number from 1 of its kind.

    `mr` lies on the voxels of `us`. The kinds are those of `LEFT_OUT`.
    """
    grid, inside = us.both.grid, us.mask.values[0].cpu().numpy() > 0
    brightness = _relative_brightness(sweep, us.mask)
    parts = sitk.ConnectedComponent(grid.image(((brightness < _DIM) & inside).view(np.uint8)))
    numbers = sitk.GetArrayViewFromImage(parts)
    cores_ml = np.bincount(numbers[(brightness < _DARK) & inside]) * grid.spacing_mm.prod() / 1000
    products = torch.stack([(a.detail.values * b.detail.values).sum(0) for a, b in ((us, mr), (us, us), (mr, mr))])
    products_there, labels = products.cpu().numpy(), np.zeros(grid.shape, np.float32)

    def match(where: np.ndarray) -> float:
        both, own, other = products_there[:, where].sum(1)
        return float(both / np.sqrt(own * other + 1e-9))

    for number in np.flatnonzero(cores_ml >= _SMALLEST_CORE_ML).tolist():
        part, around = numbers == number, _grown(parts == number) & inside
        # A ventricle or a cyst is dark too, but its sharp outline matches the MR better than the whole sweep does.
        if match(around) < match(inside):
            wall = brightness[around & ~part]
            is_cavity = wall.size and np.quantile(wall, 0.6) > _BRIGHT_WALL
            if is_cavity:  # its wall's glare hides the outermost voxels
                part |= _grown(parts == number, 1) & inside & (brightness < _BRIGHT_WALL)
            labels[part] = 1 + LEFT_OUT.index("cavity" if is_cavity else "shadow")
    return Volume.from_array(labels, grid, products.device)


def without_artefacts(sweep: MaskedImage, labels: Volume) -> MaskedImage:
    """Take the labelled parts out of the `sweep`'s mask, with their walls, which would be taken for sulci."""
    grown = Volume.from_array(_grown(labels.image() > 0), labels.grid, labels.values.device)
    mask = sweep.mask.values * (grown.sample(sweep.mask.centres()) < 0.5)
    # With almost nothing left, the checks had better judge the whole.
    is_enough = mask.sum() > _LEAST_KEPT * sweep.mask.values.sum()
    return MaskedImage(sweep.image, sweep.mask.holding(mask)) if is_enough else sweep


def _relative_brightness(sweep: MaskedImage, inside: Volume) -> np.ndarray:
    """Each feature voxel's brightness over that of the tissue around it."""
    sums = sweep.image.holding(torch.cat([sweep.image.values * sweep.mask.values, sweep.mask.values]))
    total, weight = sums.blurred(_SPECKLE_MM, strides=FEATURE_STRIDE).values
    image = inside.holding((total / (weight + 1e-6))[None])
    tissue = inside.values
    for _ in range(3):  # a large cavity darkens its own surroundings, until it no longer counts among them
        relative = image.values / (image.local_mean(tissue + 1e-9, _SURROUNDINGS_MM) + 1e-20)
        tissue = inside.values * (relative > _DIM)
    return relative[0].cpu().numpy()


def _grown(mask: sitk.Image, voxels: int = _WALL_VOXELS) -> np.ndarray:
    return sitk.GetArrayFromImage(sitk.BinaryDilate(mask, [voxels] * 3)) > 0

"""What an image's values mean, told from the values alone."""

import itertools
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from neuralreg.preparation.hounsfield import AIR_HU, find_storage, padding_limit_hu


@dataclass(frozen=True)
class Intensities:
    water: float | None
    """The stored value of 0 HU in a CT (0 or 1024, unless it was rescaled), and None for any other image."""
    background: float
    """The value of empty space."""
    darkest: float
    """The value to show as black. It is below the background in a z-scored image with 0 around it."""
    hu_per_value: float = 1.0
    """Other than 1 only in a CT that was rescaled."""
    padding_limit: float = -np.inf
    """Values up to this one are no data."""

    @classmethod
    def of(cls, image: sitk.Image) -> "Intensities":
        voxels = sitk.GetArrayViewFromImage(image)
        values = voxels[_sampling(voxels, 200_000)].astype(np.float32)
        finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        storage = find_storage(finite, _local_means(voxels))
        if storage is None:
            darkest = float(np.quantile(finite, 0.005, method="lower"))
            fill = _constant_fill(voxels, float(finite.max()))
            return cls(None, darkest if fill is None else fill, darkest)
        air = max(storage.value_of(AIR_HU), float(finite.min()))
        padding_limit = storage.value_of(padding_limit_hu(storage.to_hounsfield(finite)))
        return cls(storage.water, air, air, storage.hu_per_value, padding_limit)

    @property
    def is_ct(self) -> bool:
        return self.water is not None

    def without_padding(self, image: sitk.Image) -> tuple[sitk.Image, np.ndarray | None]:
        """The image with background in place of NaN and CT padding, and a [k, j, i] mask of the rest if any was."""
        voxels = sitk.GetArrayViewFromImage(image)
        if voxels.min() > self.padding_limit and voxels.max() < np.inf:
            return image, None
        valid = (voxels > self.padding_limit) & (voxels < np.inf)
        cleaned = sitk.GetImageFromArray(np.where(valid, voxels, voxels.dtype.type(self.background)))
        cleaned.CopyInformation(image)
        return cleaned, valid


def _sampling(voxels: np.ndarray, count: int) -> tuple[slice, ...]:
    stride = max(1, round((voxels.size / count) ** (1 / 3)))
    return tuple(slice(None, None, step) for step in (min(stride, len(voxels) // 8 + 1), stride, stride))


def _local_means(voxels: np.ndarray) -> np.ndarray:
    """A [k, j, i] sample of the means of blocks of 2 x 2 x 2 voxels, with the lowest in place of NaN."""
    shifts = [(slice(None, -1), slice(1, None)) if length > 1 else (slice(None),) for length in voxels.shape]
    corners = [voxels[shift][_sampling(voxels, 40_000)] for shift in itertools.product(*shifts)]
    with np.errstate(invalid="ignore"):
        means = np.mean(corners, 0, dtype=float)
    finite = np.isfinite(means)
    return np.where(finite, means, means[finite].min() if finite.any() else 0)


def _constant_fill(voxels: np.ndarray, highest: float) -> float | None:
    """The one value that surrounds a masked or padded image, if there is one."""
    faces = np.concatenate([np.moveaxis(voxels, axis, 0)[[0, -1], ::3, ::3].ravel() for axis in range(3)])
    values, counts = np.unique(faces[np.isfinite(faces)], return_counts=True)
    if not counts.size:
        return None
    most = int(counts.argmax())
    # Noise in whole numbers has a commonest value too, and tissue that a window has clipped is constant.
    stands_alone = counts[max(most - 1, 0) : most + 2].sum() < 1.2 * counts[most]
    least_share = 0.9 if values[most] >= highest else 0.25
    return float(values[most]) if stands_alone and counts[most] > least_share * faces.size else None

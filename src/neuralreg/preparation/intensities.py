"""What an image's values mean, told from the values alone."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

_AIR_HU = -1000.0
_PADDING_BELOW_HU = -1100.0


@dataclass(frozen=True)
class Intensities:
    water: float | None
    """The stored value of 0 HU in a CT (0 or 1024), and None for any other image."""
    background: float
    """The value of empty space."""

    @classmethod
    def of(cls, image: sitk.Image) -> "Intensities":
        voxels = sitk.GetArrayViewFromImage(image)
        stride = max(1, round((voxels.size / 200_000) ** (1 / 3)))
        values = voxels[:: min(stride, len(voxels) // 8 + 1), ::stride, ::stride].astype(np.float32)
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        water = _stored_value_of_water(values)
        if water is None:
            return cls(None, float(np.quantile(values, 0.005, method="lower")))
        return cls(water, max(water + _AIR_HU, float(values.min())))

    @property
    def is_ct(self) -> bool:
        return self.water is not None

    def without_padding(self, image: sitk.Image) -> tuple[sitk.Image, np.ndarray | None]:
        """The image with background in place of NaN and CT padding, and a [k, j, i] mask of the rest if any was."""
        voxels = sitk.GetArrayViewFromImage(image)
        lowest = -np.inf if self.water is None else self.water + _PADDING_BELOW_HU
        if voxels.min() > lowest and voxels.max() < np.inf:
            return image, None
        valid = (voxels > lowest) & (voxels < np.inf)
        cleaned = sitk.GetImageFromArray(np.where(valid, voxels, voxels.dtype.type(self.background)))
        cleaned.CopyInformation(image)
        return cleaned, valid


def _stored_value_of_water(values: np.ndarray) -> float | None:
    def share(low: float, high: float) -> float:
        return float(np.mean((values >= low) & (values <= high)))

    air = share(_PADDING_BELOW_HU, -600)
    if air > 0.01 and share(-1900, _PADDING_BELOW_HU - 1) < air / 4 and share(-400, 200) > 0.01:
        return 0.0
    # Stored as HU + 1024, a CT shows only in its shape: air, then a gap, then a narrow peak of soft tissue.
    soft_tissue = share(874, 1124)
    if share(-76, 424) > 0.01 and soft_tissue > 0.02 and soft_tissue > 0.6 * share(424, np.inf):
        return 1024.0
    return None

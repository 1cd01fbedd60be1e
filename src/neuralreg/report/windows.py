"""Which of an image's values are shown as black and as white."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from neuralreg.preparation.intensities import Intensities
from neuralreg.quality.maps import values_at

_MOST_SAMPLES = 20_000
_LUNG_BELOW_HU, _LUNG_WHITE_HU = -500, 200
_LEAST_LUNG_SHARE = 0.1
_SOFT_TISSUE_HU = -250.0, 400.0


def windows_of(images: Sequence[sitk.Image], points_mm: np.ndarray) -> list[tuple[float, float]]:
    """Choose black and white for what `images` of one modality hold at `points_mm` (n, 3).

    CTs share a lung window or a soft-tissue window, because the whole range from air to bone would hide both.
    """
    points_mm, kinds = points_mm[:: len(points_mm) // _MOST_SAMPLES + 1], list(map(Intensities.of, images))
    samples = [values_at(image, points_mm) for image in images]
    samples = [each[np.isfinite(each)] if np.isfinite(each).any() else np.ones(1) for each in samples]
    whole = [(kind.darkest, float(np.quantile(each, 0.998))) for kind, each in zip(kinds, samples, strict=True)]
    waters = [kind.water for kind in kinds if kind.water is not None]
    if len(waters) < len(images):
        return whole
    black_hu, white_hu = _SOFT_TISSUE_HU
    if np.mean(samples[0] - waters[0] < _LUNG_BELOW_HU) > _LEAST_LUNG_SHARE:
        black_hu, white_hu = (each - waters[0] for each in whole[0])
        white_hu = min(max(white_hu, _LUNG_BELOW_HU), _LUNG_WHITE_HU)
    return [(water + black_hu, water + white_hu) for water in waters]

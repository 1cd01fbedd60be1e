"""Turning planes into pictures. A picture is [row, column] or [channel, row, column], from 0 to 1."""

import base64
from io import BytesIO

import numpy as np
from PIL import Image

from neuralreg.report.scales import ColourScale, colour_ramp

_WHITE = 235
"""Less than the page's own, so that a picture keeps its edge."""
_MAP_LEVELS = 64
_MOST_ENLARGEMENT = 4


def windowed(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """From 0 to 1, with 0 for NaN."""
    return np.fmax((values - black) / ((white - black) or 1), 0).clip(0, 1)


def fusion(fixed: np.ndarray, moving: np.ndarray, one_modality: bool) -> np.ndarray:
    """Two windowed images in one picture, for Slicer's Fusion view. The report has the browser do likewise."""
    return (_green_and_magenta if one_modality else _orange_over_grey)(fixed, moving)


def _green_and_magenta(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """For one modality: grey where the two agree."""
    return np.stack([moving, fixed, moving])


def _orange_over_grey(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """For two modalities. The fixed image shows where it is bright, so the other stays readable below it."""
    opacity = 0.85 * fixed**1.5
    return np.stack([opacity * share for share in (1.0, 0.55, 0.0)]) + (1 - opacity) * 0.85 * moving


def grey_uri(picture: np.ndarray, size_mm: np.ndarray, pixels: int) -> str:
    """Encode a grey `picture` of this width and height, enlarged towards `pixels` along its longer side.

    A browser would enlarge it linearly, which looks hazy.
    """
    image = Image.fromarray((_WHITE * picture + 0.5).astype(np.uint8))
    size = np.clip(pixels * size_mm / size_mm.max(), image.size, _MOST_ENLARGEMENT * np.array(image.size))
    return _uri(image.resize(tuple(size.astype(int).tolist()), Image.Resampling.BICUBIC), "jpeg", quality=80)


def map_uri(values_mm: np.ndarray, scale: ColourScale) -> str:
    """Encode a plane of a map in the colours of its `scale`, and clear where it is NaN."""
    levels = np.rint((_MAP_LEVELS - 1) * windowed(values_mm, 0, scale.top_mm))
    image = Image.fromarray(np.where(np.isnan(values_mm), _MAP_LEVELS, levels).astype(np.uint8))
    image.putpalette(np.rint(255 * colour_ramp(scale.colours, _MAP_LEVELS)).astype(np.uint8).tobytes() + bytes(3))
    return _uri(image, "png", transparency=_MAP_LEVELS, compress_level=1)


def _uri(image: Image.Image, kind: str, **options: int) -> str:
    encoded = BytesIO()
    image.save(encoded, kind, **options)
    return f"data:image/{kind};base64," + base64.b64encode(encoded.getvalue()).decode()

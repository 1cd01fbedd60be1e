"""Turning planes into colour pictures. A picture is [channel, row, column] from 0 to 1, in RGB or grey."""

import base64
from io import BytesIO

import numpy as np
from PIL import Image

from neuralreg.report.scales import ColourScale, colour_ramp

_MAP_OPACITY = 0.55
_HATCH_PIXELS = 8
_LEVELS = 256


def map_over_grey(values_mm: np.ndarray, scale: ColourScale, grey: np.ndarray) -> np.ndarray:
    """Where the map is NaN the image is hatched, and gets no colour of the scale."""
    table = colour_ramp(scale.colours, _LEVELS).T.astype(np.float32)
    levels = np.rint((_LEVELS - 1) * windowed(values_mm, 0, scale.top_mm)).astype(np.intp)
    hatched = np.where(np.add.outer(*map(range, grey.shape)) % _HATCH_PIXELS, 0.4 * grey, 0.7)
    return np.where(np.isnan(values_mm), hatched, (_MAP_OPACITY * table).take(levels, 1) + (1 - _MAP_OPACITY) * grey)


def windowed(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """From 0 to 1, with 0 for NaN."""
    return np.fmax((values - black) / ((white - black) or 1), 0).clip(0, 1)


def fusion(fixed: np.ndarray, moving: np.ndarray, one_modality: bool) -> np.ndarray:
    """Two windowed images in one picture. Slicer's Fusion view is the same."""
    return (_green_and_magenta if one_modality else _orange_over_grey)(fixed, moving)


def _green_and_magenta(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """For one modality: grey where the two agree."""
    return np.stack([moving, fixed, moving])


def _orange_over_grey(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """For two modalities. The fixed image shows where it is bright, so the other stays readable below it."""
    opacity = 0.85 * fixed**1.5
    return np.stack([opacity * share for share in (1.0, 0.55, 0.0)]) + (1 - opacity) * 0.85 * moving


def data_uri(picture: np.ndarray) -> str:
    encoded = BytesIO()
    bands = [Image.fromarray(band) for band in np.rint(255 * picture).astype(np.uint8)]
    Image.merge("RGB" if len(bands) == 3 else "L", bands).save(encoded, "JPEG", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()

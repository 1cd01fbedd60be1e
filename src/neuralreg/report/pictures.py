"""Turning planes into colour pictures. A picture is [channel, row, column] from 0 to 1, in RGB or grey."""

import base64
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from PIL import Image, ImageColor

_MAP_OPACITY = 0.7
_HATCH_PIXELS = 8
_LEVELS = 256


@dataclass(frozen=True)
class ColourScale:
    """From 0 to `top_mm`. It rises in lightness, so that it survives a grey print."""

    top_mm: float
    colours: tuple[str, ...]

    def paint(self, values_mm: np.ndarray, grey: np.ndarray) -> np.ndarray:
        """A map over an image. Where it is NaN the image is hatched, and gets no colour of the scale."""
        stops = np.array([ImageColor.getrgb(colour) for colour in self.colours]) / 255
        steps = np.linspace(0, len(stops) - 1, _LEVELS)
        table = np.array([np.interp(steps, range(len(stops)), channel) for channel in stops.T], np.float32)
        levels = np.rint((_LEVELS - 1) * windowed(values_mm, 0, self.top_mm)).astype(np.intp)
        hatched = np.where(np.add.outer(*map(range, grey.shape)) % _HATCH_PIXELS, 0.4 * grey, 0.7)
        return np.where(
            np.isnan(values_mm), hatched, (_MAP_OPACITY * table).take(levels, 1) + (1 - _MAP_OPACITY) * grey
        )


def windowed(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """From 0 to 1, with 0 for NaN."""
    return np.fmax((values - black) / ((white - black) or 1), 0).clip(0, 1)


def green_and_magenta(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """For one modality: grey where the two agree."""
    return np.stack([moving, fixed, moving])


def orange_over_grey(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """For two modalities. The fixed image shows where it is bright, so the other stays readable below it."""
    opacity = 0.85 * fixed**1.5
    return np.stack([opacity * share for share in (1.0, 0.55, 0.0)]) + (1 - opacity) * 0.85 * moving


def data_uri(picture: np.ndarray) -> str:
    encoded = BytesIO()
    bands = [Image.fromarray(band) for band in np.rint(255 * picture).astype(np.uint8)]
    Image.merge("RGB" if len(bands) == 3 else "L", bands).save(encoded, "JPEG", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()

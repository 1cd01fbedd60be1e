"""Turning planes into colour pictures. Colours are RGB from 0 to 1."""

import base64
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from PIL import Image, ImageColor

_MAP_OPACITY = 0.7
_HATCH_PIXELS = 8


@dataclass(frozen=True)
class ColourScale:
    """From 0 to `top_mm`. It rises in lightness, so that it survives a grey print."""

    top_mm: float
    colours: tuple[str, ...]

    def paint(self, values_mm: np.ndarray, grey: np.ndarray) -> np.ndarray:
        """A map over an image. Where it is NaN the image is hatched, and gets no colour of the scale."""
        stops = np.array([ImageColor.getrgb(colour) for colour in self.colours]) / 255
        levels = np.linspace(0, self.top_mm, len(stops))
        colour = np.stack([np.interp(values_mm, levels, channel) for channel in stops.T], -1)
        hatched = np.where(np.indices(grey.shape).sum(0) % _HATCH_PIXELS == 0, 0.7, 0.4 * grey)
        blended = _MAP_OPACITY * colour + (1 - _MAP_OPACITY) * grey[..., None]
        return np.where(np.isnan(values_mm)[..., None], hatched[..., None], blended)


def windowed(values: np.ndarray, black: float, white: float) -> np.ndarray:
    return np.nan_to_num((values - black) / ((white - black) or 1)).clip(0, 1)


def in_grey(grey: np.ndarray) -> np.ndarray:
    return np.stack([grey] * 3, -1)


def green_and_magenta(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """For one modality: grey where the two agree."""
    return np.stack([moving, fixed, moving], -1)


def orange_over_grey(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """For two modalities. The fixed image shows where it is bright, so the other stays readable below it."""
    opacity = 0.85 * fixed[..., None] ** 1.5
    return opacity * np.array([1.0, 0.55, 0.0]) + (1 - opacity) * 0.85 * moving[..., None]


def data_uri(picture: np.ndarray) -> str:
    encoded = BytesIO()
    Image.fromarray(np.rint(255 * picture).astype(np.uint8)).save(encoded, "JPEG", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()

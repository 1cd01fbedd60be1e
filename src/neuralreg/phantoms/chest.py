"""The anatomy of a chest at the end of exhalation, as functions of position.

Positions are LPS mm: +x is the patient's left, +y the back and +z the head. They are given as (3, ...), so that
each coordinate is contiguous. Shapes are signed distances in mm, negative inside, and exact only near their surface.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

AIR_HU, LUNG_HU, FAT_HU, MUSCLE_HU, BLOOD_HU, LIVER_HU, MARROW_HU, BONE_HU = -1000, -830, -95, 35, 60, 80, 230, 600
BOUNDS_MM = np.array([[-168.0, -117.0, -132.0], [168.0, 120.0, 144.0]])

_CARINA_MM = (-2.0, 8.0, 52.0)
_RIGHT_HILUM_MM, _LEFT_HILUM_MM = (-48.0, 14.0, 26.0), (54.0, 24.0, 28.0)
_NODULE_MM, _NODULE_RADIUS_MM = (-88.0, 34.0, -8.0), 9.0
_TWIGS_PER_LUNG = 1400


@dataclass(frozen=True)
class Vessel:
    """One straight piece of a vessel tree. Its end is a branching point unless it is a last twig."""

    start_mm: np.ndarray
    end_mm: np.ndarray
    radius_mm: float


def lung_distance(position: np.ndarray) -> np.ndarray:
    """Give the signed distance to the lungs. The right is larger and stands higher; the heart notches the left."""
    x, y, z = position
    right = _ellipsoid(position, (-42, 4, -45), (92, 88, 172))
    left = _ellipsoid(position, (44, 6, -45), (88, 86, 168))
    mediastinum = 19 + 7 * np.tanh((y - 25) / 20) - np.abs(x - 2)
    organs = np.minimum(np.minimum(_heart(position), _aorta(position)), _spine(position) - 5)
    outside = np.maximum(np.maximum(mediastinum, _diaphragm_height(x, y) - z), np.maximum(2 - organs, _cage(position)))
    return np.maximum(np.minimum(right, left), outside)


def render(position: np.ndarray, lung_hu: np.ndarray, edge_mm: float) -> np.ndarray:
    """CT numbers at the positions. `lung_hu` fills the lungs, and surfaces fade over `edge_mm`."""
    hu = np.full(position.shape[1:], AIR_HU, np.float32)
    for distance, value in _layers(position, lung_hu):
        hu += np.clip(0.5 - distance / edge_mm, 0, 1) * (value - hu)
    return hu


def grow_vessels(rng: np.random.Generator) -> list[Vessel]:
    """A tree in each lung, grown by halving the lung again and again and heading for the middle of each half."""
    candidates = rng.uniform(BOUNDS_MM[0], BOUNDS_MM[1], size=(20 * _TWIGS_PER_LUNG, 3))
    targets = candidates[lung_distance(candidates.T) < -1]
    vessels: list[Vessel] = []

    def branch(start: np.ndarray, supplied: np.ndarray) -> None:
        centred = supplied - supplied.mean(0)
        longest_axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        on_one_side = centred @ longest_axis > 0
        for half in supplied[on_one_side], supplied[~on_one_side]:
            is_twig = len(half) < 4
            end = start + (1.0 if is_twig else 0.5) * (half.mean(0) - start)
            vessels.append(Vessel(start, end, 0.62 * len(half) ** 0.3))
            if not is_twig:
                branch(end, half)

    branch(np.array(_RIGHT_HILUM_MM), targets[targets[:, 0] < 0])
    branch(np.array(_LEFT_HILUM_MM), targets[targets[:, 0] > 0])
    return vessels


def _layers(position: np.ndarray, lung_hu: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray | float]]:
    """Each shape with its CT number, in the order of painting."""
    x, y, z = position
    cage, spine = _cage(position), _spine(position)
    skin = _ellipsoid(position[:2], (0, 2), (158, 109))
    yield skin, FAT_HU
    yield skin + 8, MUSCLE_HU
    yield cage + 2, FAT_HU
    below_diaphragm = np.maximum(z - _diaphragm_height(x, y), cage + 3)
    yield np.maximum(below_diaphragm, _ellipsoid(position, (-62, -2, -72), (100, 100, 85))), LIVER_HU
    yield np.maximum(below_diaphragm, _ellipsoid(position, (96, 42, -100), (30, 38, 45))), BLOOD_HU  # spleen
    yield _ellipsoid(position, (62, -14, -98), (36, 34, 32)), MUSCLE_HU  # stomach
    yield _ellipsoid(position, (62, -24, -90), (22, 15, 15)), AIR_HU  # its gas
    yield lung_distance(position), lung_hu
    yield np.minimum(_heart(position), _aorta(position)), BLOOD_HU
    yield _ellipsoid(position, _NODULE_MM, (_NODULE_RADIUS_MM,) * 3), MUSCLE_HU
    airways = np.minimum(_tube(position, _CARINA_MM, _RIGHT_HILUM_MM), _tube(position, _CARINA_MM, _LEFT_HILUM_MM))
    yield np.minimum(airways - 5.5, _tube(position, _CARINA_MM, (0, -14, 190)) - 8.5), AIR_HU
    # Ribs slope down towards the front, where they end in cartilage.
    ribs = np.hypot(1.5 * (cage - 7), _distance_to_multiple(z - 0.3 * y, 27)) - 6.5
    yield np.maximum(ribs, -72 - y), BONE_HU
    yield _ellipsoid(position, (0, -88, 30), (16, 6, 85)), MARROW_HU  # sternum
    between_discs = 2.5 - _distance_to_multiple(z, 27)
    yield np.maximum(np.minimum(spine, _ellipsoid(position[:2], (0, 88), (13, 15))), between_discs), BONE_HU
    yield np.maximum(spine + 3, between_discs + 2), MARROW_HU
    yield _ellipsoid(position[:2], (0, 85), (7, 7)), MUSCLE_HU  # spinal canal


def _cage(position: np.ndarray) -> np.ndarray:
    """The inner face of the chest wall, which narrows towards the neck."""
    x, y, z = position
    narrowing = 1 - 0.4 * (np.maximum(z, 0) / 140) ** 2
    return _ellipsoid(np.stack([x / narrowing, (y - 4) / np.sqrt(narrowing)]), (0, 0), (133, 86))


def _diaphragm_height(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    right_dome = -38 - ((x + 62) ** 2 + (y + 10) ** 2) / 150
    left_dome = -56 - ((x - 62) ** 2 + (y + 8) ** 2) / 170
    return np.maximum(right_dome, left_dome)


def _heart(position: np.ndarray) -> np.ndarray:
    x, y, z = position
    # Sheared so that the apex points left, forwards and down.
    return _ellipsoid(np.stack([x, y + 0.25 * x, z + 0.25 * x]), (20, -26, -14), (60, 44, 48))


def _aorta(position: np.ndarray) -> np.ndarray:
    ascending, top, descending = (-4, -28, 20), (4, -20, 72), (26, 38, 74)
    arch = np.minimum(_tube(position, ascending, top), _tube(position, top, descending))
    return np.minimum(arch, _tube(position, descending, (16, 34, -200))) - 12


def _spine(position: np.ndarray) -> np.ndarray:
    return _ellipsoid(position[:2], (0, 60), (19, 17))


def _ellipsoid(position: np.ndarray, centre: tuple[float, ...], radii: tuple[float, ...]) -> np.ndarray:
    squares = sum(
        ((along - middle) / radius) ** 2 for along, middle, radius in zip(position, centre, radii, strict=True)
    )
    return (np.sqrt(squares) - 1) * min(radii)


def _tube(position: np.ndarray, start: tuple[float, ...], end: tuple[float, ...]) -> np.ndarray:
    """The distance to a line segment."""
    offsets = [along - first for along, first in zip(position, start, strict=True)]
    steps = [last - first for first, last in zip(start, end, strict=True)]
    projection = sum(offset * step for offset, step in zip(offsets, steps, strict=True))
    fraction = np.clip(projection / sum(step**2 for step in steps), 0, 1)
    return np.sqrt(sum((offset - fraction * step) ** 2 for offset, step in zip(offsets, steps, strict=True)))


def _distance_to_multiple(value: np.ndarray, period: float) -> np.ndarray:
    return np.abs(value - period * np.rint(value / period))

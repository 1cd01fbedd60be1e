"""A chest CT at inhalation (fixed) and exhalation (moving), with the true motion between them."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.phantoms import chest

_SPACING_RANGE_MM = (1.0, 10.0)
_LANDMARK_COUNT = 100
_NOISE_HU = 12.0
_TEXTURE_HU, _TEXTURE_CELL_MM = 45.0, 6.0
_PARTICLE_MM3 = 1.5


@dataclass(frozen=True, eq=False)
class BreathingPhantom:
    """Two int16 CTs in HU on one grid, their lung masks, and exactly corresponding vessel branching points."""

    fixed: sitk.Image
    moving: sitk.Image
    fixed_mask: sitk.Image
    moving_mask: sitk.Image
    fixed_landmarks: Landmarks
    moving_landmarks: Landmarks

    @staticmethod
    def fixed_to_moving(points_mm: ArrayLike) -> np.ndarray:
        """Map `points_mm` (n, 3) in LPS mm through the true motion, from inhalation to exhalation."""
        points = np.asarray(points_mm, float)
        return points + _exhalation_mm(points.T).T


def breathing_phantom(spacing_mm: float = 3.0, seed: int = 0) -> BreathingPhantom:
    """Make a chest CT at inhalation and at exhalation.

    Args:
        spacing_mm: The voxel size, from 1 to 10 mm.
        seed: Changes the vessels, texture, landmarks and noise, but not the organs or the motion.
    """
    finest, coarsest = _SPACING_RANGE_MM
    if not finest <= spacing_mm <= coarsest:
        raise InputError(f"phantom spacing: {spacing_mm} mm is out of range; choose {finest:g} to {coarsest:g} mm")
    rng = np.random.default_rng(seed)
    grid = Grid.around(chest.BOUNDS_MM, spacing_mm, np.eye(3), margin_mm=0)
    vessels = chest.grow_vessels(rng)
    fixed_points = _moving_to_fixed(_branching_points(vessels, rng))
    blood = _fill_with_particles(vessels, rng)
    texture = rng.standard_normal(np.ceil(np.ptp(chest.BOUNDS_MM, axis=0) / _TEXTURE_CELL_MM).astype(int))

    # The anatomy is defined at exhalation, so the fixed image reads it through the true map and needs no inverse.
    voxels = (np.indices(grid.shape)[::-1] * spacing_mm + grid.origin_mm[:, None, None, None]).astype(np.float32)
    fixed, fixed_mask = _scan(grid, voxels + _exhalation_mm(voxels), _moving_to_fixed(blood), texture, rng)
    moving, moving_mask = _scan(grid, voxels, blood, texture, rng)
    moving_points = BreathingPhantom.fixed_to_moving(fixed_points)
    return BreathingPhantom(fixed, moving, fixed_mask, moving_mask, Landmarks(fixed_points), Landmarks(moving_points))


def _exhalation_mm(position: np.ndarray) -> np.ndarray:
    """The displacement (3, ...) at positions (3, ...): the diaphragm rises, the chest wall falls, the spine rests."""
    x, y, z = position
    towards_base = 0.5 - 0.5 * np.tanh((z - 15) / 65)
    off_spine = 1 - 0.9 * np.exp(-((x / 42) ** 2) - ((y - 75) / 48) ** 2)
    inside_wall = np.exp(-((x / 175) ** 4) - ((y - 10) / 125) ** 4)
    rise = (15 - 1.2 * np.tanh(x / 50)) * towards_base * inside_wall
    narrowing = -0.022 * x * (0.4 + 0.6 * towards_base) + 1.2 * np.sin(z / 32 + y / 45)
    flattening = 0.028 * (75 - y) + 1.2 * np.sin(x / 36 - z / 50)
    return off_spine * np.stack([narrowing, flattening, rise])


def _moving_to_fixed(points_mm: np.ndarray) -> np.ndarray:
    """Invert the motion by fixed-point iteration, which converges since no strain comes near 1."""
    target = estimate = np.ascontiguousarray(points_mm.T, np.float32)
    for _ in range(6):
        estimate = target - _exhalation_mm(estimate)
    return estimate.T.astype(float)


def _branching_points(vessels: list[chest.Vessel], rng: np.random.Generator) -> np.ndarray:
    points = np.unique([vessel.start_mm for vessel in vessels], axis=0)
    well_inside = points[chest.lung_distance(points.T) < -9]
    return rng.choice(well_inside, _LANDMARK_COUNT, replace=False)


def _fill_with_particles(vessels: list[chest.Vessel], rng: np.random.Generator) -> np.ndarray:
    """Fill the vessels with points (n, 3) of equal volume, so that those thinner than a voxel do not alias."""
    starts, ends = np.array([[vessel.start_mm, vessel.end_mm] for vessel in vessels]).transpose(1, 0, 2)
    radii = np.array([vessel.radius_mm for vessel in vessels])
    volumes = np.pi * radii**2 * np.linalg.norm(ends - starts, axis=1)
    counts = np.ceil(volumes / _PARTICLE_MM3).astype(int)
    owner = np.repeat(np.arange(len(vessels)), counts)
    along = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
    across = rng.standard_normal((len(owner), 3))
    across *= (radii[owner] * np.cbrt(rng.random(len(owner))) / np.linalg.norm(across, axis=1))[:, None]
    return starts[owner] + along[:, None] * (ends - starts)[owner] + across


def _blood_fraction(grid: Grid, particles_mm: np.ndarray) -> np.ndarray:
    """The share of each voxel that the particles fill, each spread linearly over its eight neighbours."""
    indices = grid.to_index(particles_mm)[:, ::-1]
    first = np.floor(indices).astype(int)
    filled = np.zeros(np.prod(grid.shape))
    for corner in np.ndindex(2, 2, 2):
        neighbours = first + corner
        weights = np.prod(1 - np.abs(indices - neighbours), axis=1)
        filled += np.bincount(np.ravel_multi_index(tuple(neighbours.T), grid.shape, mode="clip"), weights, filled.size)
    return np.minimum(filled * _PARTICLE_MM3 / grid.spacing_mm.prod(), 1).reshape(grid.shape)


def _scan(
    grid: Grid, anatomy_position: np.ndarray, blood_mm: np.ndarray, texture: np.ndarray, rng: np.random.Generator
) -> tuple[sitk.Image, sitk.Image]:
    """A CT and its lung mask, given the place in the anatomy (3, k, j, i) that each voxel shows."""
    from scipy.ndimage import map_coordinates

    edge_mm = 1.3 * float(grid.spacing_mm[0])
    lung_distance = chest.lung_distance(anatomy_position)
    near_lung = lung_distance < edge_mm
    lung_hu = np.full(grid.shape, chest.LUNG_HU, np.float32)
    cells = anatomy_position[:, near_lung] / _TEXTURE_CELL_MM
    lung_hu[near_lung] += _TEXTURE_HU * map_coordinates(texture, cells, order=1, mode="grid-wrap")
    lung_hu += _blood_fraction(grid, blood_mm) * (chest.BLOOD_HU - lung_hu)
    hu = chest.render(anatomy_position, lung_hu, edge_mm) + _NOISE_HU * rng.standard_normal(grid.shape, np.float32)
    return grid.image(np.rint(hu).clip(-1024).astype(np.int16)), grid.image((lung_distance < 0).astype(np.uint8))

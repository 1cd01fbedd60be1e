"""The resting anatomy of the peristalsis phantom, with the contrast of a balanced gradient echo after a drink.

Positions are LPS mm, as (..., 3). The loops wind in the coronal plane y = 0.
"""

import numpy as np

from neuralreg.geometry.grid import Grid

LUMEN, WALL, MESENTERY, MUSCLE, FAT = 900.0, 170.0, 430.0, 200.0, 620.0

_CAVITY_RADII_MM = np.array([150.0, 175.0])
_LUMEN_RADIUS_MM, _WALL_MM, _FOLD_PERIOD_MM = 8.5, 2.8, 10.0
_CLEARANCE_MM = 27.0  # between the middles of two loops
_ATTEMPTS = 1500


def cavity_radius_squared(points_mm: np.ndarray) -> np.ndarray:
    """0 in the middle of the abdomen and 1 at its wall, which is a rounded rectangle."""
    x, z = points_mm[..., 0] / float(_CAVITY_RADII_MM[0]), points_mm[..., 2] / float(_CAVITY_RADII_MM[1])
    return np.hypot(x * x, z * z)


def voxel_positions(grid: Grid) -> np.ndarray:
    """Give the centres of all voxels as [k, j, i, 3], in single precision."""
    return grid.to_world(np.moveaxis(np.indices(grid.shape)[::-1], 0, -1)).astype(np.float32)


def wind_loops(rng: np.random.Generator) -> list[np.ndarray]:
    """Lay out winding centrelines (n, 3) with points 1 mm apart. Ever shorter ones are tried, and kept if they fit."""
    from scipy.spatial.distance import cdist

    loops: list[np.ndarray] = []
    taken = np.empty((0, 3))
    for length_mm in np.geomspace(260, 60, _ATTEMPTS):
        loop = _meander(np.arange(length_mm), rng)
        if cavity_radius_squared(loop).max() < 0.8 and np.all(cdist(loop[::4], taken) > _CLEARANCE_MM):
            loops.append(loop)
            taken = np.vstack([taken, loop[::4]])
    return loops


def render(grid: Grid, loops: list[np.ndarray], edge_mm: float, rng: np.random.Generator) -> np.ndarray:
    """The signal [k, j, i], with edges about `edge_mm` wide."""
    from scipy.spatial import KDTree

    def inside(distance_mm: np.ndarray) -> np.ndarray:
        return 0.5 - 0.5 * np.tanh(2 * distance_mm / edge_mm)

    voxels = voxel_positions(grid)
    beyond_cavity_mm = (np.sqrt(cavity_radius_squared(voxels)) - 1) * float(_CAVITY_RADII_MM.mean())
    fine, coarse = _texture(voxels, 5, rng), _texture(voxels, 16, rng)
    vessels = np.exp(-((coarse / 0.16) ** 2))  # thin sheets, where the coarse texture changes sign
    signal = MESENTERY * (1 + 0.12 * fine + 0.1 * coarse - 0.4 * vessels)
    signal += inside(-beyond_cavity_mm) * (MUSCLE * (1 + 0.15 * fine) - signal)
    signal += inside(9 - beyond_cavity_mm) * (FAT * (1 + 0.06 * fine) - signal)
    signal *= inside(np.abs(voxels[..., 0]) - 172 - 8 * np.cos(voxels[..., 2] / 55 + 3))

    reach_mm = _LUMEN_RADIUS_MM + _WALL_MM + 2 * edge_mm + 1
    distance, along = KDTree(np.concatenate(loops)).query(voxels, distance_upper_bound=reach_mm)
    near = np.isfinite(distance)
    distance, along = distance[near], along[near]
    beyond_lumen_mm = distance - _LUMEN_RADIUS_MM * (1 + 0.1 * np.sin(along / 13))
    folds = (0.5 + 0.5 * np.cos(2 * np.pi * along / _FOLD_PERIOD_MM + 1.5 * np.sin(along / 9) + fine[near])) ** 3
    contents = LUMEN * (1 + 0.04 * coarse[near]) * (1 - 0.7 * folds * np.minimum(distance / 6, 1) ** 2)
    signal[near] += inside(beyond_lumen_mm - _WALL_MM) * (WALL - signal[near])
    signal[near] += inside(beyond_lumen_mm) * (contents - signal[near])
    return signal


def _meander(along_mm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a centreline whose heading swings to and fro, never so far that the loop meets itself."""
    swing, rise = 2 * np.pi * (along_mm / rng.uniform(140, 210, (2, 1)) + rng.random((2, 1)))
    heading = rng.uniform(0, 2 * np.pi) + rng.uniform(1.1, 1.55) * np.sin(swing) + rng.uniform(-1, 1) * along_mm / 250
    in_plane = np.cumsum([np.cos(heading), np.sin(heading)], axis=1)
    x, z = in_plane - in_plane.mean(axis=1, keepdims=True) + (rng.uniform(-0.8, 0.8, 2) * _CAVITY_RADII_MM)[:, None]
    return np.column_stack([x, 4 * np.sin(rise), z])


def _texture(voxels_mm: np.ndarray, cell_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise with a spread of about a half, which does not depend on the grid."""
    from scipy.ndimage import map_coordinates

    cells = rng.standard_normal(np.ceil(np.array([400, 60, 400]) / cell_mm).astype(int), np.float32)
    return map_coordinates(cells, np.moveaxis(voxels_mm, -1, 0) / cell_mm, order=1, mode="grid-wrap")

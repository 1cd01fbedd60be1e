"""Cine MRI of the small bowel in a thin coronal slab, with its true motion.

Positions are LPS mm, as (..., 3): x and z lie in the slab, and y runs through it. The anatomy is defined at rest, and
each frame reads it through a map in closed form: first the contractions, then the drift.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.phantoms import bowel

_SPACING_RANGE_MM = (1.0, 5.0)
_SLAB_MM = np.array([400.0, 400.0, 35.0])
_THINNEST_SLICE_MM = 2.5
_CORONAL = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_NOISE = 22.0

_NODE_STRIDE, _MARKER_STRIDE = 5, 10  # in points along a loop, whose points lie 1 mm apart
_REACH_MM = 8.0
_SQUEEZE, _SLIDE_MM = 1.05, 0.7
_DRIFT_WAVES, _DRIFT_MM, _DRIFT_S = 6, 5.2, 15.0


@dataclass(frozen=True, eq=False)
class Motion:
    """Contraction waves that travel along each loop, and a drift that grows with time and then levels off."""

    nodes_mm: np.ndarray
    tangents: np.ndarray
    wave_phase: np.ndarray
    wave_rate: np.ndarray
    """The contraction wave's phase at each node is in radians, and its rate in radians a second."""
    drift_wavevectors: np.ndarray
    drift_phases: np.ndarray
    drift_mm: np.ndarray

    def carry(self, points_mm: np.ndarray, from_s: float, to_s: float) -> np.ndarray:
        """Find where the tissue that lies at `points_mm` (n, 3) at time `from_s` lies at time `to_s`."""
        return self.place(self._to_rest(from_s)(points_mm), to_s)

    def place(self, at_rest_mm: np.ndarray, time_s: float) -> np.ndarray:
        """Find where the points `at_rest_mm` (n, 3) of the resting anatomy lie at `time_s`."""
        return _solve(self._to_rest(time_s), at_rest_mm)

    def rest_positions(self, grid: Grid, time_s: float) -> np.ndarray:
        """Find the resting place [k, j, i, 3] of each voxel of `grid` at `time_s`. The grid must be coronal."""
        nodes, weights = self._contractions(time_s)
        voxels = bowel.voxel_positions(grid)
        along_i = _gaussian(voxels[0, 0, :, 0, None] - nodes[:, 0])
        along_j = _gaussian(voxels[0, :, 0, 2, None] - nodes[:, 2])
        along_k = _gaussian(voxels[:, 0, 0, 1, None] - nodes[:, 1])
        sums = np.stack([(along_k[:, None] * along_j * weight) @ along_i.T for weight in weights.T], axis=-1)
        return self._undo_drift(_undo_contractions(voxels, sums.astype(np.float32)), time_s)

    def _to_rest(self, time_s: float) -> Callable[[np.ndarray], np.ndarray]:
        from scipy.spatial.distance import cdist

        nodes, weights = self._contractions(time_s)
        return lambda points: self._undo_drift(
            _undo_contractions(points, _gaussian(cdist(points, nodes)) @ weights), time_s
        )

    def _contractions(self, time_s: float) -> tuple[np.ndarray, np.ndarray]:
        """The drifted nodes (n, 3), and their weights (n, 4) as `_undo_contractions` takes them."""
        nodes = _solve(lambda points: self._undo_drift(points, time_s), self.nodes_mm)
        phase = self.wave_phase - self.wave_rate * time_s
        squeeze = _SQUEEZE * (0.5 + 0.5 * np.cos(phase))[:, None] ** 3
        slide = _SLIDE_MM * np.sin(phase)[:, None] * self.tangents
        per_node = _NODE_STRIDE / (np.sqrt(2 * np.pi) * _REACH_MM)
        return nodes, per_node * np.hstack([squeeze, slide - squeeze * nodes])

    def _undo_drift(self, points_mm: np.ndarray, time_s: float) -> np.ndarray:
        wavevectors, phases, amplitudes = (
            each.astype(points_mm.dtype) for each in (self.drift_wavevectors, self.drift_phases, self.drift_mm)
        )
        growth = float(np.tanh(time_s / _DRIFT_S))
        off_the_wall = np.exp(-(bowel.cavity_radius_squared(points_mm)[..., None] ** 3))
        return points_mm + growth * off_the_wall * (np.sin(points_mm @ wavevectors.T + phases) @ amplitudes)


@dataclass(frozen=True, eq=False)
class PeristalsisPhantom:
    """int16 frames on one grid, and markers 10 mm apart along the middle of each loop."""

    frames: tuple[sitk.Image, ...]
    centrelines: Landmarks
    """The markers on frame 0. "loop2-5" is the fifth point of the second loop."""
    segments: np.ndarray
    """The loop of each point, from 0."""
    true_points_mm: np.ndarray
    """The markers' true positions, (frame, point, 3)."""
    motion: Motion


def peristalsis_phantom(
    times_s: Sequence[float] = range(16), spacing_mm: float = 1.4, seed: int = 0
) -> PeristalsisPhantom:
    """Make a cine MRI of moving bowel loops. The spacing and the times change neither the loops nor their motion.

    Args:
        times_s: The time of each frame.
        spacing_mm: The pixel size, from 1 to 5 mm. Slices are as thick, but at least 2.5 mm.
        seed: Changes the loops, texture, motion and noise.
    """
    finest, coarsest = _SPACING_RANGE_MM
    if not finest <= spacing_mm <= coarsest:
        raise InputError(f"phantom spacing: {spacing_mm} mm is out of range; choose {finest:g} to {coarsest:g} mm")
    if not (len(times_s) and np.isfinite(times_s).all()):
        raise InputError("phantom times: there are none, or one is no number; give seconds, such as 0, 1, 5")
    rng = np.random.default_rng(seed)
    loops = bowel.wind_loops(rng)
    motion = _random_motion(loops, rng)
    grid = _slab(np.array([spacing_mm, spacing_mm, max(spacing_mm, _THINNEST_SLICE_MM)]), _SLAB_MM)
    # Thicker than the slab, since tissue drifts into it.
    anatomy_grid = _slab(np.full(3, min(spacing_mm, _THINNEST_SLICE_MM)), _SLAB_MM + np.array([0, 0, 12]))
    anatomy = bowel.render(anatomy_grid, loops, edge_mm=max(1.6, 0.8 * spacing_mm), rng=rng)
    frames = tuple(_scan(grid, anatomy, anatomy_grid.to_index(motion.rest_positions(grid, t)), rng) for t in times_s)

    markers = [loop[_MARKER_STRIDE // 2 :: _MARKER_STRIDE] for loop in loops]
    labels = [f"loop{n}-{point + 1}" for n, loop in enumerate(markers, 1) for point in range(len(loop))]
    segments = np.repeat(np.arange(len(loops)), [len(loop) for loop in markers])
    true_points = np.array([motion.place(np.concatenate(markers), t) for t in times_s])
    return PeristalsisPhantom(frames, Landmarks(true_points[0], labels), segments, true_points, motion)


def _random_motion(loops: list[np.ndarray], rng: np.random.Generator) -> Motion:
    """Draw waves 70 to 110 mm long that pass 8 to 12 times a minute, and a drift of shears, which keep volume."""
    phases, rates = [], []
    for loop in loops:
        along_mm = np.arange(0, len(loop), _NODE_STRIDE)
        phases.append(2 * np.pi * (along_mm / rng.uniform(70, 110) + rng.random()))
        rates.append(np.full(len(along_mm), 2 * np.pi * rng.uniform(8, 12) / 60))
    nodes = np.concatenate([loop[::_NODE_STRIDE] for loop in loops])
    tangents = np.concatenate([np.gradient(loop, axis=0)[::_NODE_STRIDE] for loop in loops])

    angles = np.pi * (np.arange(_DRIFT_WAVES) + rng.random(_DRIFT_WAVES)) / _DRIFT_WAVES
    heading = np.column_stack([np.cos(angles), np.zeros(_DRIFT_WAVES), np.sin(angles)])
    across = np.column_stack([-np.sin(angles), rng.uniform(-0.35, 0.35, _DRIFT_WAVES), np.cos(angles)])
    wavevectors = 2 * np.pi * heading / rng.uniform(130, 210, (_DRIFT_WAVES, 1))
    offsets = rng.uniform(0, 2 * np.pi, _DRIFT_WAVES)
    return Motion(
        nodes, tangents, np.concatenate(phases), np.concatenate(rates), wavevectors, offsets, _DRIFT_MM * across
    )


def _gaussian(distance_mm: np.ndarray) -> np.ndarray:
    # Capped, because products of vanishing numbers are slow to compute.
    return np.exp(-np.minimum(0.5 * (distance_mm / _REACH_MM) ** 2, 50))


def _undo_contractions(points_mm: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """x + Σ gaussian × (squeeze × (x − node) + slide), given the sums (..., 4) of squeeze and of all else."""
    return points_mm + sums[..., :1] * points_mm + sums[..., 1:]


def _solve(function: Callable[[np.ndarray], np.ndarray], targets_mm: np.ndarray) -> np.ndarray:
    """The points that a map sends to the targets. The steps are damped because a contraction may double lengths."""
    points = np.array(targets_mm, float)
    for _ in range(200):
        miss = function(points) - targets_mm
        if np.abs(miss).max() < 1e-4:
            return points
        points -= 0.6 * miss
    raise RuntimeError("the phantom's motion could not be inverted")


def _slab(spacing_mm: np.ndarray, extent_mm: np.ndarray) -> Grid:
    size = np.rint(extent_mm / spacing_mm).astype(int)
    return Grid(tuple(size.tolist()), spacing_mm, -_CORONAL @ (spacing_mm * (size - 1) / 2), _CORONAL)


def _scan(grid: Grid, anatomy: np.ndarray, indices: np.ndarray, rng: np.random.Generator) -> sitk.Image:
    """A magnitude image, with Rician noise, whose voxels show the anatomy at `indices` (k, j, i, 3)."""
    from scipy.ndimage import map_coordinates

    signal = map_coordinates(anatomy, np.moveaxis(indices, -1, 0)[::-1], order=1, mode="nearest")
    real, imaginary = _NOISE * rng.standard_normal((2, *grid.shape), np.float32)
    return grid.image(np.rint(np.hypot(signal + real, imaginary)).astype(np.int16))

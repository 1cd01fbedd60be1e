"""Letting the images decide the detail where guides have moved the field, and asking them about each guide."""

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.resampling import occupied_box
from neuralreg.mending.arrays import blurred, box_around, centres, lengths, ramp, sample, slopes, spread
from neuralreg.mending.evidence import Evidence
from neuralreg.mending.field import Field

_STEPS, _RATE, _DAMPING = 8, 4.0, 0.3
_WINDOW_CELLS, _STEP_BLUR_CELLS = 1.5, 2.0
_CONVINCING = 0.55, 0.8
"""The local correlations from which the images begin to count, and count fully."""
_TELLING_GAIN = 0.02, 0.15
_PATCH_VOXELS = 5


def add_detail(field: Field, earlier: Field, evidence: Evidence) -> np.ndarray:
    """Take smoothed Gauss-Newton steps wherever the field has left the `earlier` one and the images then agree.

    Returns how far the images confirm the new field, from 0 to 1 on its grid: they agree, and better than they did.
    """
    confirmed = np.zeros(field.grid.shape, np.float32)
    moved = ramp(lengths(field.values - earlier.values), 0.7 * evidence.tolerance_mm, 1.6 * evidence.tolerance_mm)
    moved = ramp(blurred(moved, _STEP_BLUR_CELLS), 0.03, 0.3)  # the error often reaches further than the pull
    if (box := occupied_box(moved, 2)) is None:
        return confirmed
    grid = field.grid.part(box)
    points_mm, values = centres(grid), field.values[box]
    fixed = _smoothed(evidence.fixed, grid.corners_mm(), field.cell_mm)
    moving = _smoothed(evidence.moving, apply_affine(field.linear, (points_mm + values)[::4, ::4, ::4]), field.cell_mm)
    if fixed is None or moving is None:
        return confirmed
    own, moving_grid = _evened(sample(*fixed, points_mm)), moving[1].moved(np.linalg.inv(field.linear))
    weights, whole = moved[box] * np.isfinite(evidence.bound_on(grid)), tuple(slice(0, n) for n in grid.shape)
    own_slopes, free = slopes(own, grid), weights > 0
    strength = blurred(lengths(own_slopes) ** 2, _STEP_BLUR_CELLS, 2)
    gain = _RATE / (strength + _DAMPING * np.average(strength, weights=weights[::2, ::2, ::2] + 1e-9) + 1e-9)
    warped = sample(moving[0], moving_grid, points_mm + values)
    for _ in range(_STEPS):
        seen = _evened(warped)
        correlation = blurred(own * seen, _STEP_BLUR_CELLS + 0.5, 2)
        # Two modalities may show one edge with opposite signs.
        trust = spread(np.sign(correlation) * ramp(np.abs(correlation), *_CONVINCING), 2, whole)
        # Weighted too, or what may not move would push its neighbours ever further.
        misfit = (own * np.abs(trust) - seen * trust) * weights
        step_mm = blurred(own_slopes * misfit[..., None], _STEP_BLUR_CELLS, 2) * gain[..., None]
        step_mm /= np.maximum(lengths(step_mm) / (0.4 * field.cell_mm), 1)[..., None]
        values += spread(step_mm, 2, whole) * weights[..., None]
        warped[free] = sample(moving[0], moving_grid, points_mm[free] + values[free])
    after = np.abs(blurred(own * _evened(warped), _STEP_BLUR_CELLS + 0.5, 2))
    warped[free] = sample(moving[0], moving_grid, points_mm[free] + earlier.values[box][free])
    before = np.abs(blurred(own * _evened(warped), _STEP_BLUR_CELLS + 0.5, 2))
    confirmed[box] = spread(ramp(after, *_CONVINCING) * ramp(after - before, *_TELLING_GAIN), 2, whole) * weights
    return confirmed


def agreement_at(points_mm: np.ndarray, partners_mm: np.ndarray, field: Field, evidence: Evidence) -> np.ndarray:
    """How well the images agree around points (n, 3) and their partners: a correlation's size, from 0 to 1.

    The moving patch is centred on the partner, and takes only its shape from the field.
    """
    steps = np.moveaxis(np.indices([2 * _PATCH_VOXELS + 1] * 3), 0, -1) - _PATCH_VOXELS
    found = []
    for point_mm, shift_mm in zip(points_mm, partners_mm - field.mapped(points_mm), strict=True):
        patch_mm = point_mm + steps * evidence.voxel_mm
        both = []
        for image, places_mm in ((evidence.fixed, patch_mm), (evidence.moving, field.mapped(patch_mm) + shift_mm)):
            part = _smoothed(image, places_mm, evidence.voxel_mm)
            both.append(_evened(sample(*part, places_mm)).ravel() if part else np.zeros(steps[..., 0].size))
        found.append(abs(both[0] @ both[1]) / (np.linalg.norm(both[0]) * np.linalg.norm(both[1]) + 1e-9))
    return np.array(found)


def _smoothed(image: sitk.Image, points_mm: np.ndarray, cell_mm: float) -> tuple[np.ndarray, Grid] | None:
    """The part of an image around the points, averaged down to about that cell size. None if they miss it."""
    if (box := box_around(points_mm.reshape(-1, 3), Grid.of(image), 3 * cell_mm)) is None:
        return None
    grid, values = Grid.of(image).part(box), sitk.GetArrayViewFromImage(image)[box].astype(np.float32)
    values = np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    factors = np.clip(cell_mm / grid.spacing_mm / 1.3, 1, np.array(grid.size) // 2).astype(int)
    if factors.max() > 1:
        small = sitk.BinShrink(grid.image(values), factors.tolist())
        grid, values = Grid.of(small), sitk.GetArrayFromImage(small)
    return blurred(values, 0.4 * cell_mm / float(grid.spacing_mm.max())), grid


def _evened(values: np.ndarray) -> np.ndarray:
    """With mean 0 and deviation 1 in every window, but for faint noise."""
    detail = values - blurred(values, _WINDOW_CELLS)
    power = blurred(detail * detail, _WINDOW_CELLS)
    return detail / np.sqrt(power + 0.01 * power.mean() + 1e-20)

"""Bringing a structure's two outlines together, and keeping a structure rigid."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.resampling import mask_corners_mm, resample_mask
from neuralreg.mending.arrays import blurred, box_around, centres, fade, lengths, ramp, sample, slopes, thinned
from neuralreg.mending.field import Field
from neuralreg.mending.guides import Outline, fit_rigid
from neuralreg.quality.anatomy import samples_mm

_MOST_DISTANCE_VOXELS = 400_000
_MOST_FLOW_CELLS = 40_000
_STEPS_PER_WIDTH = 12
_RIGID_REACH_CELLS = 5


def match_outline(field: Field, outline: Outline) -> None:
    """Flow the field, from wide steps to narrow ones, until the two surfaces meet. Short steps do not fold."""
    fixed_mm = mask_corners_mm(outline.fixed)
    moving_mm = apply_affine(np.linalg.inv(field.linear), mask_corners_mm(outline.moving))
    centre_mm = fixed_mm.mean(0)
    seen_mm = moving_mm - field.at(centre_mm)
    gap_mm = float(np.abs(np.r_[seen_mm.min(0) - fixed_mm.min(0), seen_mm.max(0) - fixed_mm.max(0)]).max())
    width_mm = max(gap_mm, 2 * field.cell_mm)
    distances = [_signed_distances(mask, width_mm) for mask in (outline.fixed, outline.moving)]
    other = distances[1][0], distances[1][1].moved(np.linalg.inv(field.linear))
    while width_mm > 0.7 * field.cell_mm:
        if box := box_around(np.r_[fixed_mm, seen_mm], field.grid, 2.5 * width_mm + 3 * field.cell_mm):
            grid = field.grid.part(box)
            stride = int(
                np.clip(round((np.prod(grid.size) / _MOST_FLOW_CELLS) ** (1 / 3)), 1, width_mm / field.cell_mm + 0.5)
            )
            coarse, points_mm = thinned(grid, stride), centres(grid)
            flow_mm = _flow(field, coarse, distances[0], other, width_mm / (stride * field.cell_mm))
            flow_mm = sample(flow_mm, coarse, points_mm) if stride > 1 else flow_mm
            field.values[box] = flow_mm + field.at(points_mm + flow_mm)
        width_mm, seen_mm = width_mm / 2, fixed_mm


def dice(field: Field, outline: Outline) -> float:
    """The overlap of the two outlines through the field, on the fixed mask's voxels and beyond them."""
    moving_mm = samples_mm(sitk.GetArrayViewFromImage(outline.moving), Grid.of(outline.moving))
    both_mm = np.r_[mask_corners_mm(outline.fixed), _carried_back(field, moving_mm)]
    grid = _extended(Grid.of(outline.fixed), both_mm, 2 * field.cell_mm)
    own, other = resample_mask(outline.fixed, grid), resample_mask(outline.moving, grid, field.fixed_to_moving())
    return float(2 * (own & other).sum() / (own.sum() + other.sum()))


def rigid_pieces(field: Field, side: str, mask: sitk.Image) -> list[np.ndarray]:
    """Points (n, 3) in the fixed image that fill each separate piece of a mask, largest piece first."""
    grid = Grid.of(mask)
    pieces, _ = ndimage.label(sitk.GetArrayViewFromImage(mask) > 0, np.ones((3, 3, 3)))
    stride, found = max(int(field.cell_mm / 2 / grid.spacing_mm.max()), 1), []
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        points_mm = grid.part(box).points_mm(pieces[box] == number, stride)
        if len(points_mm) * stride**3 * grid.spacing_mm.prod() >= field.cell_mm**3:
            found.append(points_mm if side == "fixed" else _carried_back(field, points_mm))
    return sorted(found, key=len, reverse=True)


def keep_rigid(field: Field, pieces: list[np.ndarray]) -> None:
    """Give each piece the rigid motion that is nearest to the field's, and blend that into the tissue around it."""
    poses = [np.linalg.inv(field.linear) @ fit_rigid(each, field.mapped(each)) for each in pieces]
    worst_mm = max(deviation_mm(field, each) for each in pieces)
    reach_mm = max(_RIGID_REACH_CELLS * field.cell_mm, 4 * worst_mm)
    if (box := box_around(np.concatenate(pieces), field.grid, reach_mm + 2 * field.cell_mm)) is None:
        return
    grid = field.grid.part(box)
    owner, points_mm = np.zeros(grid.shape, int), centres(grid)
    for number, piece_mm in reversed(list(enumerate(pieces, 1))):
        cells = np.floor(grid.to_index(piece_mm)).astype(int)
        for corner in np.ndindex(2, 2, 2):  # all that interpolation within the piece reads
            owner[tuple((cells + corner).clip(0, np.array(grid.size) - 1).T[::-1])] = number
    inside, change_mm = owner > 0, np.zeros((*grid.shape, 3), np.float32)
    matrices = np.array(poses)[owner[inside] - 1]
    targets_mm = np.einsum("nab,nb->na", matrices[:, :3, :3], points_mm[inside]) + matrices[:, :3, 3]
    change_mm[inside] = exact_mm = targets_mm - points_mm[inside] - field.values[box][inside]
    away_mm, nearest = ndimage.distance_transform_edt(~inside, grid.spacing_mm[::-1], return_indices=True)
    change_mm = change_mm[tuple(nearest)] * (1 - ramp(away_mm, 0, reach_mm))[..., None]
    for _ in range(3):
        change_mm = blurred(change_mm, 1)
        change_mm[inside] = exact_mm
    field.values[box] += change_mm * fade(grid.shape, 1)[..., None]


def deviation_mm(field: Field, points_mm: np.ndarray) -> float:
    """How far the field moves any of the points (n, 3) from the best rigid motion of them all."""
    mapped_mm = field.mapped(points_mm)
    return float(lengths(apply_affine(fit_rigid(points_mm, mapped_mm), points_mm) - mapped_mm).max())


def _carried_back(field: Field, moving_mm: np.ndarray) -> np.ndarray:
    targets_mm = apply_affine(np.linalg.inv(field.linear), moving_mm)
    return targets_mm + field.inverse_at(targets_mm, -field.at(targets_mm))


def _flow(
    field: Field, grid: Grid, own: tuple[np.ndarray, Grid], other: tuple[np.ndarray, Grid], sigma_cells: float
) -> np.ndarray:
    """A displacement on `grid`, to come before the field, that evens out the distances from the two surfaces."""
    cell_mm, points_mm = float(grid.spacing_mm.mean()), centres(grid)
    own_mm = _distances_at(own, points_mm)
    # The other distances are carried to this grid once, and only the small flow is then followed.
    other_mm = _distances_at(other, points_mm + field.at(points_mm))
    own_band, own_slopes = np.exp(-((own_mm / cell_mm).clip(-5, 5) ** 2)), _unit(slopes(own_mm, grid))
    flow_mm, rim = np.zeros_like(points_mm), fade(grid.shape, max(1.5 * sigma_cells, 2))[..., None]
    for _ in range(_STEPS_PER_WIDTH):
        seen_mm = sample(other_mm, grid, points_mm + flow_mm)
        band = np.exp(-((seen_mm / cell_mm).clip(-5, 5) ** 2))
        # Each surface moves along the other's slope, which points the way even if they do not overlap.
        pull = _unit(slopes(seen_mm, grid)) * own_band[..., None] + own_slopes * band[..., None]
        weights = blurred(own_band + band, sigma_cells)
        step_mm = blurred(pull * (own_mm - seen_mm)[..., None], sigma_cells)
        step_mm *= rim / (weights + 0.3 * weights.max() + 1e-20)[..., None] * 1.5
        step_mm /= max(float(lengths(step_mm).max()) / (0.35 * sigma_cells * cell_mm), 1)
        flow_mm = step_mm + sample(flow_mm, grid, points_mm + step_mm)
    return flow_mm


def _extended(grid: Grid, points_mm: np.ndarray, margin_mm: float) -> Grid:
    """The voxels of a grid, continued beyond it, that lie around the points (n, 3)."""
    indices, margin = grid.to_index(points_mm), margin_mm / grid.spacing_mm + 2
    low, high = np.floor(indices.min(0) - margin).astype(int), np.ceil(indices.max(0) + margin).astype(int)
    return grid.part(tuple(map(slice, low[::-1].tolist(), high[::-1].tolist())))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(lengths(vectors), 0.5)[..., None]


def _distances_at(distances: tuple[np.ndarray, Grid], points_mm: np.ndarray) -> np.ndarray:
    """Beyond their grid, distances go on growing."""
    values, grid = distances
    indices = grid.to_index(points_mm)
    beyond_mm = lengths((indices - indices.clip(0, np.array(grid.size) - 1)) * grid.spacing_mm)
    return sample(values, grid, points_mm) + beyond_mm.astype(np.float32)


def _signed_distances(mask: sitk.Image, margin_mm: float) -> tuple[np.ndarray, Grid]:
    """The distance from a mask's surface in mm, negative inside, on a grid of bounded size around it."""
    grid = _extended(Grid.of(mask), mask_corners_mm(mask), margin_mm)
    cell_mm = float(np.prod(grid.size * grid.spacing_mm) / _MOST_DISTANCE_VOXELS) ** (1 / 3)
    grid = grid.with_size(np.minimum(np.ceil(grid.size * grid.spacing_mm / cell_mm), grid.size).astype(int))
    inside, spacing_mm = resample_mask(mask, grid), grid.spacing_mm[::-1]
    out_mm, in_mm = (ndimage.distance_transform_edt(each, spacing_mm) for each in (~inside, inside))
    return (out_mm - in_mm + np.where(inside, 0.5, -0.5) * spacing_mm.min()).astype(np.float32), grid

"""Redrawing a region on the slices of another scan, through a transform.

Each slice stands for a slab. Its outline encloses the area that the carried region has on average through that slab,
so a structure keeps its volume however its ends fall between the slices.
"""

from typing import Any

import numpy as np
import SimpleITK as sitk
from contourpy import ContourGenerator, contour_generator
from scipy import ndimage, optimize, spatial

from neuralreg.geometry.contours import Contours
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.slices import Slices
from neuralreg.geometry.structures import Mask, Region
from neuralreg.geometry.transforms import map_points

FULL = 240
"""The value of a voxel that the region fills."""
_PIXELS_ACROSS = 96
_PLANES_THROUGH = 24
"""A small region is sampled with at least this many pixels across it, and planes through it."""
_FINE_ENOUGH_MM = 0.8
"""For a large region. Partly filled pixels place its outline to a fraction of this."""
_LARGE_VOXELS = 2_000_000
_MARGIN_MM = 3.0
_AREA_TOLERANCE = 0.004
_NEGLIGIBLE_SHARE = 0.003
"""Up to this much of the volume is left out where it would only make specks on a further slice."""
_DENSE_POINTS = 120


def filled_shares(region: Region, slices: Slices) -> sitk.Image:
    """How much of each voxel a `region` that is not empty fills, from 0 to `FULL`, finely enough for these `slices`."""
    step_mm = min(slices.thickness_mm, np.ptp(region.corners_mm() @ slices.normal) / _PLANES_THROUGH)
    if isinstance(region, Mask):
        # Finer planes, so that interpolation leaves each slab its own outline.
        grid = region.box_grid
        repeats = np.maximum(1, np.rint(np.abs(slices.normal @ grid.direction) * grid.spacing_mm / step_mm)).astype(int)
        shares = region.inside * np.uint8(FULL)
        for axis, count in enumerate(repeats[::-1]):
            shares = shares.repeat(count, axis)
        grid = grid.with_size(repeats * grid.size)
    else:
        assert isinstance(region, Contours)
        grid = _grid_in_planes(region, _pixel_mm(region.corners_mm() @ region.axes.T, slices), step_mm)
        fineness = 2 if np.prod(grid.size) > _LARGE_VOXELS else 4
        inside = region.mask_on(grid.with_size(np.array([fineness, fineness, 1]) * grid.size)).whole().view(np.uint8)
        shares = sum(inside[:, j::fineness, i::fineness] for j, i in np.ndindex(fineness, fineness))
        shares *= np.uint8(FULL // fineness**2)
    return grid.padded(np.ones(3, int)).image(np.pad(shares, 1))


def carried_outlines(
    shares: sitk.Image, volume_mm3: float, slices: Slices, forward: sitk.Transform, backward: sitk.Transform
) -> tuple[list[np.ndarray], float]:
    """Closed polygons (n, 3) in LPS mm, with a keyhole leading to each hole, and the volume in mm³ of their slabs.

    Args:
        shares: From `filled_shares`.
        volume_mm3: The exact volume of the region. Sampling can miss it by a few percent for a thin wall.
        slices: Where to draw.
        forward: Maps the region's points to the slices' side.
        backward: Its inverse.
    """
    if not (carried := _carried_shares(shares, slices, forward, backward)):
        return [], 0
    grid, values = Grid.of(carried), sitk.GetArrayViewFromImage(carried)
    # How much of each fine plane lies in each slab.
    edges = slices.grid.to_index(grid.to_world(np.outer(np.arange(grid.size[2] + 1) - 0.5, [0, 0, 1])))[:, 2]
    borders = slices.borders[:, None]
    weights = (np.diff(edges.clip(borders[:-1], borders[1:])) / np.diff(borders, axis=0)).astype(np.float32)
    sampled_mm3 = sitk.GetArrayViewFromImage(shares).sum(dtype=np.int64) * np.linalg.det(Grid.of(shares).index_to_world)
    areas = weights @ values.sum((1, 2), np.int64) * volume_mm3 / (abs(sampled_mm3) or 1)
    polygons, volume = [], 0.0
    for index in _worth_drawing(areas):
        used = np.flatnonzero(weights[index] > 1e-4)
        patches = _outlines(np.tensordot(weights[index, used] / FULL, values[used], 1), areas[index])
        k = (slices.places[index] - edges[0]) / (edges[1] - edges[0]) - 0.5
        polygons += [grid.to_world(np.insert(_with_keyholes(*rings), 2, k, axis=1)) for rings in patches]
        volume += _area(patches) * float(borders[index + 1, 0] - borders[index, 0])
    return polygons, volume * float(grid.spacing_mm[:2].prod()) * slices.thickness_mm


def _pixel_mm(corners_mm: np.ndarray, slices: Slices) -> float:
    """The pixel size for a region with these corners, whose first two coordinates lie in the planes."""
    width, height, _ = np.ptp(corners_mm, axis=0)
    finest, coarsest = max(width, height) / 2000, max(slices.grid.spacing_mm[:2].min(), _FINE_ENOUGH_MM)
    return float(max(finest, min(coarsest, np.sqrt(width * height) / _PIXELS_ACROSS)))


def _grid_in_planes(contours: Contours, pixel_mm: float, step_mm: float) -> Grid:
    """A grid whose planes divide the slabs of the `contours` evenly."""
    corners = contours.corners_mm() @ contours.axes.T
    thickness_mm = np.median(np.diff(contours.slabs_mm))
    spacing = np.array([pixel_mm, pixel_mm, thickness_mm / max(1, round(thickness_mm / step_mm))])
    size = np.ceil(np.ptp(corners, axis=0) / spacing - 0.01).astype(int).clip(1)
    return Grid(tuple(size.tolist()), spacing, (corners.min(0) + spacing / 2) @ contours.axes, contours.axes.T)


def _carried_shares(
    shares: sitk.Image, slices: Slices, forward: sitk.Transform, backward: sitk.Transform
) -> sitk.Image | None:
    """Resample onto a box of fine planes that is empty at its sides. None if the region misses the slices."""
    source, scan = Grid.of(shares), slices.grid
    lattice = np.stack(np.meshgrid(*[np.linspace(0, n - 1, 13) for n in source.size]), -1).reshape(-1, 3)
    landed = scan.to_index(map_points(forward, source.to_world(lattice)))
    source_step_mm = 1 / np.linalg.norm(source.world_to_index[:3, :3] @ slices.normal)
    steps = np.append(
        _pixel_mm(landed * scan.spacing_mm, slices) / scan.spacing_mm[:2],
        1 / max(1, round(slices.thickness_mm / source_step_mm)),
    )
    first, last = np.floor(slices.borders[0] + 0.501), np.ceil(slices.borders[-1] + 0.499)
    margin_mm = _MARGIN_MM
    while True:
        margin = margin_mm / scan.spacing_mm
        # From a voxel's corner, so that the fine planes divide the slabs evenly.
        low, high = np.floor(landed.min(0) - margin + 0.5), np.ceil(landed.max(0) + margin + 0.5)
        low[2], high[2] = max(low[2], first), min(high[2], last)
        if high[2] <= low[2]:
            return None
        size = tuple(np.rint((high - low) / steps).astype(int).tolist())
        box = Grid(size, scan.spacing_mm * steps, scan.to_world(low - 0.5 + steps / 2), scan.direction)
        carried = resample(shares, box, backward, fill=0)
        values = sitk.GetArrayViewFromImage(carried)
        ends = [0] * bool(low[2] > first) + [-1] * bool(high[2] < last)
        if not (values[ends].any() or values[:, [0, -1]].any() or values[..., [0, -1]].any()):
            return carried
        margin_mm *= 3


def _worth_drawing(areas: np.ndarray) -> np.ndarray:
    """The slices with any area, but for end slices into which the region only just reaches."""
    padded = np.pad(areas, 1)
    before, after = padded[:-2], padded[2:]
    is_end = np.minimum(before, after) == 0
    is_faint = is_end & (areas < 0.1 * np.maximum(before, after))
    order = np.flatnonzero(is_faint)[np.argsort(areas[is_faint])]
    dropped = order[areas[order].cumsum() <= _NEGLIGIBLE_SHARE * areas.sum()]
    return np.setdiff1d(np.flatnonzero(areas > 0.05), dropped)


def _outlines(shares: np.ndarray, area: float) -> list[list[np.ndarray]]:
    """Patches, as `_above` gives them, that enclose this `area` of the pixels with the highest `shares`."""
    outlines = _above(_tracer(shares), 0.5)
    if abs(_area(outlines) - area) > _AREA_TOLERANCE * area:
        # Where a flat end fills part of the slab, all shares are equal. The blur prefers their middle.
        width = int(np.sqrt(np.count_nonzero(shares)) / 2) | 1
        ranks = shares + 0.2 * ndimage.uniform_filter(ndimage.uniform_filter(shares, width), width) * (shares > 0)
        tracer = _tracer(ranks)

        def excess(level: float) -> float:
            share = _area(_above(tracer, level)) / area - 1
            return share * (abs(share) > _AREA_TOLERANCE / 2)

        low, high = 1e-4 * ranks.max(), ranks.max()
        outlines = _above(tracer, optimize.brentq(excess, low, high, xtol=1e-5 * high) if excess(low) > 0 else low)
    return outlines


def _tracer(values: np.ndarray) -> ContourGenerator:
    return contour_generator(z=values, fill_type="OuterOffset")


def _above(tracer: ContourGenerator, level: float) -> list[list[np.ndarray]]:
    """For each patch above the `level`, its outer ring (n, 2) and then its holes', which run the other way round."""
    filled: Any = tracer.filled(level, np.inf)
    patches = [np.split(each, ends[1:-1]) for each, ends in zip(*filled, strict=True)]
    return [[ring[: -1 : 1 + (len(ring) > _DENSE_POINTS)] for ring in rings] for rings in patches]


def _area(patches: list[list[np.ndarray]]) -> float:
    rings = [ring.T for rings in patches for ring in rings]
    return abs(sum(x[:-1] @ y[1:] - x[1:] @ y[:-1] + x[-1] * y[0] - x[0] * y[-1] for x, y in rings)) / 2


def _with_keyholes(outer: np.ndarray, *holes: np.ndarray) -> np.ndarray:
    """Join holes to the outline by channels of no width. Programs differ on what separate nested polygons mean."""
    for hole in holes:
        distances, nearest = spatial.KDTree(outer).query(hole)
        start = distances.argmin()
        at = nearest[start]
        outer = np.concatenate([outer[: at + 1], hole[start:], hole[: start + 1], outer[at:]])
    return outer

"""The planes that a page shows. Only these are resampled, so that a huge image costs little."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid

FRAME_HEIGHT = 1000
"""A picture's height in the units of its drawing."""
_MOST_PIXELS = 512
_SAMPLES_AN_AXIS = 48

# As radiologists and Slicer show them: the LPS directions that run to the right, down and through the planes, and the
# letters at the left, right, top and bottom edge.
_VIEWS = {
    "Axial": ((1, 0, 0), (0, 1, 0), (0, 0, 1), "RLAP"),
    "Coronal": ((1, 0, 0), (0, 0, -1), (0, 1, 0), "RLSI"),
    "Sagittal": ((0, 1, 0), (0, 0, -1), (1, 0, 0), "APSI"),
}


@dataclass(frozen=True, eq=False)
class Box:
    """A box along the patient's axes, in LPS mm."""

    low_mm: np.ndarray
    high_mm: np.ndarray

    @classmethod
    def around(cls, points_mm: np.ndarray, margin_mm: float = 0) -> "Box":
        return cls(points_mm.min(0) - margin_mm, points_mm.max(0) + margin_mm)

    @classmethod
    def cube(cls, middle_mm: np.ndarray, width_mm: float) -> "Box":
        return cls.around(middle_mm[None], width_mm / 2)

    @property
    def size_mm(self) -> np.ndarray:
        return self.high_mm - self.low_mm

    def close_up(self, narrowest_mm: float) -> "Box":
        """A cube that shows this box with some of what surrounds it."""
        width_mm = max(float(self.size_mm.max()) + narrowest_mm / 2, narrowest_mm)
        return Box.cube((self.low_mm + self.high_mm) / 2, width_mm)

    def within(self, other: "Box") -> "Box":
        return Box(*(each.clip(other.low_mm, other.high_mm) for each in (self.low_mm, self.high_mm)))

    def along(self, direction: np.ndarray) -> np.ndarray:
        """Its first and last coordinate (2, 3) along the columns of `direction`, which are the patient's axes."""
        return np.sort([self.low_mm @ direction, self.high_mm @ direction], 0)


@dataclass(frozen=True, eq=False)
class Stack:
    """Parallel planes along the patient's axes, whatever those of the images are, and the frame they are drawn in."""

    name: str
    letters: str
    grid: Grid
    """i runs to the right, j down, and k through the planes."""
    shown: int
    """The plane that is seen first, and printed."""
    frame_width: int

    def cut(self, image: sitk.Image, *, nearest: bool = False) -> np.ndarray:
        """Resample an image onto the planes, as floats [plane, row, column] that are NaN beyond it."""
        to_index = Grid.of(image).world_to_index @ self.grid.index_to_world
        axes = np.abs(to_index[:3, :3]).argmax(0)
        steps, size = to_index[axes, range(3)], self.grid.size
        tables = [to_index[axis, 3] + step * np.arange(n) for axis, step, n in zip(axes, steps, size, strict=True)]
        is_parallel = len(set(axes)) == 3 and (np.abs(to_index[:3, :3]).sum(0) - np.abs(steps)) @ size < 0.01
        if is_parallel and (nearest or all(np.abs(each - np.rint(each)).max() < 0.01 for each in tables)):
            return _picked(sitk.GetArrayViewFromImage(image).transpose(2 - axes[::-1]), tables[::-1])
        interpolator = sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear
        geometry = (each.ravel().tolist() for each in (self.grid.origin_mm, self.grid.spacing_mm, self.grid.direction))
        cut = sitk.Resample(image, size, sitk.Transform(), interpolator, *geometry, np.nan, sitk.sitkFloat32)
        return sitk.GetArrayFromImage(cut)

    def coarsened(self, most_pixels: int) -> "Stack":
        """The same planes, with at most this many pixels along a side."""
        size = np.append(np.minimum(self.grid.size[:2], most_pixels), self.grid.size[2])
        return replace(self, grid=self.grid.with_size(size))

    def only_shown(self) -> "Stack":
        width, height, _ = self.grid.size
        box = slice(self.shown, self.shown + 1), slice(0, height), slice(0, width)
        return replace(self, grid=self.grid.part(box), shown=0)

    @property
    def size_mm(self) -> np.ndarray:
        """The width and height of a plane."""
        return (self.grid.spacing_mm * self.grid.size)[:2]

    @cached_property
    def units_per_mm(self) -> float:
        return float(np.min([self.frame_width, FRAME_HEIGHT] / self.size_mm))

    @cached_property
    def image_box(self) -> list[float]:
        """The left, top, width and height of the planes within the frame."""
        size = self.size_mm * self.units_per_mm
        return np.r_[([self.frame_width, FRAME_HEIGHT] - size) / 2, size].round(1).tolist()

    def to_frame(self, points_mm: np.ndarray) -> np.ndarray:
        """Where points (..., 3) are drawn, as (..., 2)."""
        from_corner_mm = (self.grid.to_index(points_mm)[..., :2] + 0.5) * self.grid.spacing_mm[:2]
        return self.image_box[:2] + from_corner_mm * self.units_per_mm

    @cached_property
    def scale_bar_mm(self) -> float:
        """A round length of up to a quarter of the frame's height."""
        most_mm = FRAME_HEIGHT / 4 / self.units_per_mm
        power = 10.0 ** np.floor(np.log10(most_mm))
        return float(power * max(each for each in (1, 2, 5) if each * power <= most_mm * 1.001))

    def position(self, plane: int) -> tuple[str, float]:
        """The letter and the distance in mm that place a `plane`, as in Slicer's data probe."""
        axis = int(self.grid.direction[:, 2].argmax())
        at_mm = float(self.grid.to_world(np.array([0, 0, plane]))[axis])
        return ("RL", "AP", "IS")[axis][at_mm > 0], abs(at_mm)


def stacks_through(
    point_mm: np.ndarray, seen: Box, voxels: Grid, steps: int = 1, stepped: Box | None = None, aspect: float = 1
) -> list[Stack]:
    """Make an axial, a coronal and a sagittal stack, whose shown planes meet at the voxel nearest to a point.

    Where `voxels` runs along the patient's axes, each pixel lies on a voxel, so that nothing blurs it.

    Args:
        point_mm: The point, in LPS.
        seen: What the planes frame.
        voxels: The grid of the image that is to be shown.
        steps: The most planes in a stack.
        stepped: What the planes are spread over, if not all that is seen.
        aspect: The frame's width over its height.
    """
    anchor_mm, stacks = voxels.to_world(np.rint(voxels.to_index(point_mm))), []
    for name, (*axes, letters) in _VIEWS.items():
        direction = np.column_stack(axes).astype(float)
        voxel_mm = 1 / np.linalg.norm(voxels.world_to_index[:3, :3] @ direction, axis=0)
        ends = seen.along(direction) - anchor_mm @ direction
        ends[:, 2] = (stepped or seen).along(direction)[:, 2] - anchor_mm @ direction[:, 2]
        spacing = voxel_mm * np.maximum(1, np.ceil((ends[1] - ends[0]) / voxel_mm / _MOST_PIXELS))
        spacing[2] = voxel_mm[2] * max(1, np.ceil((ends[1, 2] - ends[0, 2]) / (steps + 0.5) / voxel_mm[2]))
        first = np.minimum(np.ceil(ends[0] / spacing - 1e-3), 0)
        last = np.maximum(np.floor(ends[1] / spacing + 1e-3), 0)
        while last[2] - first[2] >= steps:
            first[2], last[2] = (first[2] + 1, last[2]) if -first[2] > last[2] else (first[2], last[2] - 1)
        size = tuple((last - first + 1).astype(int).tolist())
        grid = Grid(size, spacing, anchor_mm + direction @ (first * spacing), direction)
        stacks.append(Stack(name, letters, grid, int(-first[2]), round(aspect * FRAME_HEIGHT)))
    return stacks


def estimated_points(estimate_mm: sitk.Image) -> np.ndarray:
    """A sample (n, 3) of the region where a map is not NaN, in LPS mm. If there is none, the map's corners."""
    grid, values = _thinned(estimate_mm)
    points = grid.points_mm(~np.isnan(values))
    return points if len(points) else grid.corners_mm()


def densest_point(points_mm: np.ndarray) -> np.ndarray:
    """Where the three planes meet that each cut many of the points."""
    return np.array([_densest(along) for along in points_mm.T])


def highest_point(estimate_mm: sitk.Image) -> np.ndarray | None:
    """Find roughly where a map peaks, in LPS mm. None if it is NaN throughout."""
    grid, values = _thinned(estimate_mm)
    return None if np.isnan(values).all() else grid.points_mm(values == np.nanmax(values))[0]


def _picked(voxels: np.ndarray, tables: list[np.ndarray]) -> np.ndarray:
    """Pick the voxels nearest to the indices that `tables` list for each axis, far more quickly than ITK does."""
    indices = [np.floor(each + 0.5).astype(np.intp) for each in tables]
    inside = [each.clip(0, length - 1) for each, length in zip(indices, voxels.shape, strict=True)]
    picked = np.stack([voxels[plane][inside[1]][:, inside[2]] for plane in inside[0]], dtype=np.float32)
    for axis in range(3):
        np.moveaxis(picked, axis, 0)[indices[axis] != inside[axis]] = np.nan
    return picked


def _thinned(image: sitk.Image) -> tuple[Grid, np.ndarray]:
    grid = Grid.of(image)
    strides = np.array(grid.size) // _SAMPLES_AN_AXIS + 1
    values = sitk.GetArrayViewFromImage(image)[:: strides[2], :: strides[1], :: strides[0]]
    return Grid(values.shape[::-1], grid.spacing_mm * strides, grid.origin_mm, grid.direction), values


def _densest(coordinates_mm: np.ndarray) -> float:
    """Find the middle of the narrowest span that holds a third of the values. The mean would fall between two lungs."""
    ordered, count = np.sort(coordinates_mm), len(coordinates_mm) // 3
    spans = ordered[count:] - ordered[: len(ordered) - count]
    narrowest = np.flatnonzero(spans <= spans.min() + 1e-6)
    return float(ordered[narrowest[len(narrowest) // 2] + count // 2])

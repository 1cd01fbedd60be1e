"""Named, coloured regions that may overlap, each kept no larger than its own box."""

import colorsys
import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid


@dataclass(frozen=True, eq=False)
class Mask:
    """The voxels of a region, cropped to their box.

    Args:
        inside: Whether each voxel of the box belongs to the region, [k, j, i]. It has no elements if none does.
        start: The index (i, j, k) of the box's first voxel on `grid`.
        grid: The whole grid.
    """

    inside: np.ndarray
    start: tuple[int, ...]
    grid: Grid

    @classmethod
    def cropped(cls, inside: np.ndarray, grid: Grid, start: tuple[int, ...] = (0, 0, 0)) -> "Mask":
        """Crop a boolean array `inside` [k, j, i], whose first voxel is at `start` (i, j, k) on `grid`."""
        if not inside.any():
            return cls(np.zeros((0, 0, 0), bool), (0, 0, 0), grid)
        outline = inside.max(0)
        used = [np.flatnonzero(each) for each in (outline.any(0), outline.any(1), inside.any((1, 2)))]
        box = tuple(slice(each[0], each[-1] + 1) for each in used[::-1])
        return cls(inside[box].copy(), tuple(int(at + each[0]) for at, each in zip(start, used, strict=True)), grid)

    @property
    def box(self) -> tuple[slice, ...]:
        """Where `inside` lies in an array of the whole grid."""
        return tuple(slice(at, at + length) for at, length in zip(self.start[::-1], self.inside.shape, strict=True))

    @property
    def box_grid(self) -> Grid:
        """The grid of `inside` alone."""
        origin_mm = self.grid.to_world(np.array(self.start))
        return Grid(self.inside.shape[::-1], self.grid.spacing_mm, origin_mm, self.grid.direction)

    @property
    def volume_mm3(self) -> float:
        return float(np.count_nonzero(self.inside) * abs(np.linalg.det(self.grid.index_to_world)))

    def whole(self) -> np.ndarray:
        """The region as a boolean [k, j, i] array of the whole grid."""
        voxels = np.zeros(self.grid.shape, bool)
        voxels[self.box] = self.inside
        return voxels

    def image(self, margin: int = 2) -> sitk.Image:
        """The box as an image of 0 and 1, with a `margin` of this many empty voxels around it."""
        return self.box_grid.padded(np.full(3, margin)).image(np.pad(self.inside, margin).view(np.uint8))

    def corners_mm(self) -> np.ndarray:
        """The outer corners of the box, (8, 3), or none if the region is empty."""
        corners = np.array(list(itertools.product(*[(-0.5, n - 0.5) for n in self.inside.shape[::-1]])))
        return self.box_grid.to_world(corners) if self.inside.size else np.empty((0, 3))

    def overlaps(self, other: "Mask") -> bool:
        """Whether this and an `other` mask on the same grid share a voxel."""
        shared = [range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(self.box, other.box, strict=True)]
        if not all(shared):
            return False
        mine, theirs = (
            mask.inside[
                tuple(slice(each.start - at, each.stop - at) for each, at in zip(shared, mask.start[::-1], strict=True))
            ]
            for mask in (self, other)
        )
        return bool((mine & theirs).any())

    def mask_on(self, grid: Grid) -> "Mask":
        """The region on another `grid`, interpolated linearly and cut at one half."""
        if grid.matches(self.grid):
            return Mask(self.inside, self.start, grid)
        box = empty_box(self.corners_mm(), grid)
        if not box.inside.size:
            return box
        target = box.box_grid.place(sitk.Image(box.box_grid.size, sitk.sitkUInt8))
        shares = sitk.Resample(self.image(), target, sitk.Transform(), sitk.sitkLinear, 0, sitk.sitkFloat32)
        return Mask.cropped(sitk.GetArrayViewFromImage(shares) >= 0.5, grid, box.start)


def empty_box(corners_mm: np.ndarray, grid: Grid) -> Mask:
    """A blank mask on `grid` whose box holds every voxel centre between the `corners_mm` (n, 3)."""
    indices = grid.to_index(corners_mm)
    low = np.clip(np.floor(indices.min(0, initial=np.inf)), 0, grid.size).astype(int)
    high = np.clip(np.ceil(indices.max(0, initial=-np.inf)) + 1, low, grid.size).astype(int)
    size = (high - low) * (high > low).all()
    return Mask(np.zeros(size[::-1], bool), tuple(low.tolist()), grid)


class Region(Protocol):
    """A part of space: a `Mask`, or `Contours`."""

    @property
    def volume_mm3(self) -> float: ...

    def corners_mm(self) -> np.ndarray:
        """The corners of a box around the region, (8, 3), or none if it is empty."""

    def mask_on(self, grid: Grid) -> Mask:
        """The voxels of `grid` whose centres lie in the region."""


@dataclass(frozen=True, eq=False)
class Structure:
    name: str
    colour: tuple[int, ...]
    """Red, green and blue, from 0 to 255."""
    region: Region
    number: int = 0
    """Its number in its file."""
    kind: str = ""
    """What a planning system takes it for, such as "PTV", "ORGAN" or "EXTERNAL"."""
    points_mm: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    """Single points, such as an isocentre, (n, 3)."""
    lines_mm: tuple[np.ndarray, ...] = ()
    """Open lines, such as wires and catheters, each (n, 3)."""


@dataclass(frozen=True, eq=False)
class StructureSet:
    structures: tuple[Structure, ...]
    grid: Grid | None
    """The grid on which they were drawn, if it is known."""
    frame_of_reference: str
    path: Path


def default_colour(number: int) -> tuple[int, ...]:
    """A colour for a structure that states none. Those of neighbouring numbers differ clearly."""
    return tuple(round(255 * each) for each in colorsys.hsv_to_rgb(0.382 * number % 1, 0.7, 0.95))

"""The outlines of structures on a stack of planes, as SVG paths."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.resampling import mask_corners_mm, occupied_box, resample
from neuralreg.geometry.transforms import far_field_matrix, map_points
from neuralreg.quality.anatomy import samples_mm
from neuralreg.report.planes import Box, Stack

_INSIDE = 255
_SAMPLES = 150
_HALF_STEPS = 12
_PIXELS_ACROSS = 56
_PIXELS_A_VOXEL = 3


@dataclass(frozen=True, eq=False)
class Shape:
    """A mask, as it is seen through a transform."""

    mask: sitk.Image
    world_to_mask: sitk.Transform | None
    points_mm: np.ndarray
    """A sample (n, 3) of its inside."""
    box: Box

    @classmethod
    def of(cls, mask: sitk.Image) -> "Shape | None":
        """Keep the box around what is not 0 in `mask`. None if it is empty."""
        voxels = sitk.GetArrayViewFromImage(mask)
        if (box := occupied_box(voxels)) is None or not (inside := np.pad(voxels[box] > 0, 1)).any():
            return None
        grid = Grid.of(mask).part(box).padded(np.ones(3, int))
        cropped = grid.image(inside.view(np.uint8) * np.uint8(_INSIDE))
        return cls(cropped, None, samples_mm(inside, grid)[:_SAMPLES], Box.around(mask_corners_mm(cropped)))

    @property
    def volume_ml(self) -> float:
        """The volume of the mask, before any transform."""
        return float(np.count_nonzero(sitk.GetArrayViewFromImage(self.mask)) * np.prod(self.mask.GetSpacing()) / 1000)

    def carried(self, world_to_mask: sitk.Transform) -> "Shape":
        """See the mask through a transform. That is inverted roughly, only to know where to look."""
        targets_mm = np.vstack([self.points_mm, mask_corners_mm(self.mask)])
        back = np.linalg.inv(far_field_matrix(world_to_mask))
        found_mm = apply_affine(back, targets_mm)
        for _ in range(_HALF_STEPS):
            found_mm += (targets_mm - map_points(world_to_mask, found_mm)) @ back[:3, :3].T / 2
        return Shape(self.mask, world_to_mask, found_mm[: len(self.points_mm)], Box.around(found_mm))

    def paths(self, stack: Stack) -> list[str]:
        """Draw the outline on each plane of the `stack`, in its frame. A plane that misses it gets no text."""
        paths, grid = [""] * stack.grid.size[2], stack.grid
        voxel_mm = np.array(self.mask.GetSpacing())
        margin_mm = voxel_mm.max() + 0.1 * self.box.size_mm.max()  # a deformed shape can bulge out of its box
        ends = grid.to_index(np.array([self.box.low_mm - margin_mm, self.box.high_mm + margin_mm]))
        low, high = ends.min(0).clip(0, None), ends.max(0).clip(None, np.array(grid.size) - 1)
        low[2], high[2] = np.ceil(low[2]), np.floor(high[2])
        if np.any(high < low):
            return paths
        extent_mm = (high - low) * grid.spacing_mm
        pixel_mm = max(extent_mm[:2].max() / _PIXELS_ACROSS, voxel_mm.min() / _PIXELS_A_VOXEL)
        spacing_mm = np.array([pixel_mm, pixel_mm, grid.spacing_mm[2]])
        size = tuple((np.rint(extent_mm / spacing_mm).astype(int) + 1).tolist())
        lattice = Grid(size, spacing_mm, grid.to_world(low), grid.direction)
        shares = sitk.GetArrayFromImage(resample(self.mask, lattice, self.world_to_mask, fill=0))
        segments = _crossings(shares - np.float32(_INSIDE / 2))
        drawn = np.rint(stack.to_frame(lattice.to_world(segments))).astype(int)
        drawn[:, 1] -= drawn[:, 0]
        for plane in range(size[2]):
            own = drawn[segments[:, 0, 2] == plane]
            paths[int(low[2]) + plane] = "M%d %dl%d %d" * len(own) % tuple(own.ravel().tolist())
        return paths


def _crossings(values: np.ndarray) -> np.ndarray:
    """Marching squares: the segments (n, 2, 3), as indices (i, j, k), along which planes [k, j, i] pass through 0."""
    inside = values > 0
    upper_left = inside[:, :-1, :-1]
    differs = (
        (upper_left != inside[:, :-1, 1:]) | (upper_left != inside[:, 1:, 1:]) | (upper_left != inside[:, 1:, :-1])
    )
    around = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 1], [0, 1, 0]])
    corners = np.argwhere(differs)[:, None] + around
    here = values[tuple(np.moveaxis(corners, -1, 0))]
    there = np.roll(here, -1, 1)
    # A square is crossed on two sides or on four, and those follow each other here.
    square, side = np.nonzero((here > 0) != (there > 0))
    share = here[square, side] / (here - there)[square, side]
    points = corners[square, side] + share[:, None] * (np.roll(around, -1, 0) - around)[side]
    return points[:, ::-1].reshape(-1, 2, 3)

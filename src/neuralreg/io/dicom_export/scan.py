"""The DICOM scan whose patient, study and frame of reference a new object joins."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydicom import Dataset

from neuralreg.geometry.content_hash import Reordering
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.slices import Slices
from neuralreg.io.dicom.objects import text_of
from neuralreg.io.volumes.nifti import is_sheared


@dataclass(frozen=True, eq=False)
class Scan:
    """A scan without its pixels.

    Args:
        headers: Its files' headers, in slice order. A multi-frame scan may have only one.
        grid: The grid on which it is read. Slices at uneven distances do not lie on its planes.
    """

    headers: list[Dataset]
    grid: Grid

    @property
    def frame_of_reference(self) -> str:
        return text_of(self.headers[0].get("FrameOfReferenceUID"))

    @cached_property
    def has_a_file_per_slice(self) -> bool:
        return len(self.headers) > 1 and all("ImagePositionPatient" in each for each in self.headers)

    @cached_property
    def slices(self) -> Slices:
        if not self.has_a_file_per_slice:
            return Slices.even(self.grid)
        positions_mm = np.array([each.ImagePositionPatient for each in self.headers], float)
        return Slices(self.grid, self.grid.to_index(positions_mm)[:, 2])

    @property
    def axes(self) -> np.ndarray:
        """The directions of a row, of a column and of the normal on both, as columns."""
        row, column, _ = self.grid.direction.T
        return np.column_stack([row, column, np.cross(row, column)])

    def stacked_like_slices(self, grid: Grid) -> Grid:
        """The same voxels, with their axes in the order and the sense that are closest to this scan's."""
        return Reordering.between(grid.direction, self.axes).of_grid(grid)

    def rectangular(self, grid: Grid) -> Grid:
        """Like `stacked_like_slices`, but a sheared `grid`, which RT objects cannot hold, gets one around it."""
        grid = self.stacked_like_slices(grid)
        if not is_sheared(grid.direction):
            return grid
        return Grid.around(grid.corners_mm(), grid.spacing_mm, self.axes, 0)

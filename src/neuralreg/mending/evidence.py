"""What is known of a result before it is mended: its images, its error bound and its scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import mask_corners_mm, resample
from neuralreg.mending.arrays import lengths, thinned
from neuralreg.preparation.intensities import Intensities
from neuralreg.preparation.scans import Scale

BOUND_PER_DEVIATION = 2.8
"""95% of a normal error in 3D is shorter than this many deviations of one component."""
_LUNG_EDGE_HU = -350


@dataclass(frozen=True, eq=False)
class Evidence:
    fixed: sitk.Image
    moving: sitk.Image
    error_bound_mm: sitk.Image
    voxel_mm: float
    has_lungs: bool
    """Whether lungs slide along the rest, so that a guide in one must not move the other."""
    shared_error: float
    """The share of the error's variance that is one offset of the whole region."""

    @cached_property
    def estimated(self) -> sitk.Image:
        """A coarse mask of the region that was registered."""
        grid = Grid.of(self.error_bound_mm)
        grid = thinned(grid, max(min(grid.size) // 32, 1))
        return grid.image(np.isfinite(self.bound_on(grid)).view(np.uint8))

    @property
    def is_estimated(self) -> np.ndarray:
        return sitk.GetArrayViewFromImage(self.estimated) > 0

    @cached_property
    def scale(self) -> Scale:
        corners_mm = mask_corners_mm(self.estimated)
        return Scale(
            self.voxel_mm, max(float(lengths(corners_mm[[1, 2, 4]] - corners_mm[0]).max()), 60 * self.voxel_mm)
        )

    @property
    def click_mm(self) -> float:
        """The deviation of a guide's error along each axis: 0.6 mm in a person."""
        return min(0.6 * self.scale.resolution_mm, max(0.6, 0.2 * self.voxel_mm))

    @property
    def tolerance_mm(self) -> float:
        """How far a guide may end from its partner, since it was placed no better."""
        return 2.3 * self.click_mm

    def bound_on(self, grid: Grid) -> np.ndarray:
        return sitk.GetArrayFromImage(resample(self.error_bound_mm, grid, fill=np.nan, nearest=True))

    def air_on(self, grid: Grid) -> np.ndarray:
        """[k, j, i]: 1 where a chest CT is as dark as lung, and 0 in any other image."""
        intensities = Intensities.of(self.fixed) if self.has_lungs else None
        if intensities is None or intensities.water is None:
            return np.zeros(grid.shape, np.float32)
        values = sitk.GetArrayFromImage(resample(self.fixed, grid, fill=intensities.background, nearest=True))
        return ((values - np.float32(intensities.water)) * intensities.hu_per_value < _LUNG_EDGE_HU).astype(np.float32)

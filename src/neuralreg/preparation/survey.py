"""A first, coarse look at an image: what it shows, and where."""

from functools import cached_property

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample_mask, shrink_to
from neuralreg.preparation.intensities import Intensities

_SURVEY_VOXELS = 500_000


class Survey:
    """The body and lungs on a coarse copy of an image, each found only when it is first needed."""

    def __init__(self, image: sitk.Image) -> None:
        self.intensities = Intensities.of(image)
        self.image, self.valid = self.intensities.without_padding(image)

    @cached_property
    def _coarse(self) -> sitk.Image:
        return self.in_hounsfield_if_ct(shrink_to(self.image, _SURVEY_VOXELS))

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self._coarse)

    @cached_property
    def values(self) -> np.ndarray:
        return sitk.GetArrayFromImage(self._coarse)

    @cached_property
    def body(self) -> np.ndarray:
        from neuralreg.preparation.foreground import find_body, find_ct_body  # scipy takes 0.2 s to import

        if self.intensities.is_ct:
            return find_ct_body(self.values, self.grid)
        return find_body(self.values, self.grid, self.intensities.background)

    @cached_property
    def aerated(self) -> np.ndarray:
        """A mask of the lungs' parts that hold air. It is empty unless this is a CT."""
        from neuralreg.preparation.lungs import find_aerated

        return find_aerated(self.values, self.grid) if self.intensities.is_ct else np.zeros(self.grid.shape, bool)

    @cached_property
    def solid(self) -> np.ndarray:
        """A mask of the lungs' vessels and tumours."""
        from neuralreg.preparation.lungs import find_solid

        return find_solid(self.aerated, self.grid)

    @cached_property
    def is_chest_ct(self) -> bool:
        """Whether this is a scan of the lungs, and not of a neck, an abdomen or a whole body that shows some lung."""
        from neuralreg.preparation.lungs import is_chest

        return self.intensities.is_ct and is_chest(self.aerated, self.body, self.values, self.grid)

    def is_mostly_lung(self, mask: sitk.Image) -> bool:
        inside = self.values[resample_mask(mask, self.grid)]
        return bool(self.intensities.is_ct and np.sum((inside > -980) & (inside < -500)) > 0.5 * inside.size)

    def in_hounsfield_if_ct(self, image: sitk.Image) -> sitk.Image:
        shifted = sitk.Cast(image, sitk.sitkFloat32) - (self.intensities.water or 0)
        return shifted if self.intensities.hu_per_value == 1 else shifted * self.intensities.hu_per_value

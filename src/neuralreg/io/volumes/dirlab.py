"""The headerless `.img` volumes of DIR-Lab's 4DCT set."""

import math
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.refusals import DAMAGED, naming_input

GEOMETRIES = {
    1: (256, 94, 0.97),
    2: (256, 112, 1.16),
    3: (256, 104, 1.15),
    4: (256, 99, 1.13),
    5: (256, 106, 1.10),
    6: (512, 128, 0.97),
    7: (512, 136, 0.97),
    8: (512, 128, 0.97),
    9: (512, 128, 0.97),
    10: (512, 120, 0.97),
}
"""By case: pixels along a side, slices, and the pixel size in mm."""
SLICE_MM = 2.5
_STORED_VALUE_OF_WATER = 1024


def read_dirlab_image(path: Path, case: int) -> sitk.Image:
    """The image at `path` in HU, on the grid of `case` (1 to 10). The first slice is the most cranial."""
    side, slices, pixel_mm = GEOMETRIES[case]
    grid = Grid((side, side, slices), np.array([pixel_mm, pixel_mm, SLICE_MM]), np.zeros(3), np.diag([1.0, 1.0, -1.0]))
    with naming_input("image", path):
        if path.stat().st_size != 2 * math.prod(grid.size):
            raise InputError(f"it does not hold case {case}'s {side} × {side} × {slices} voxels, so {DAMAGED}")
        return grid.image(np.fromfile(path, "<i2").reshape(grid.shape) - np.int16(_STORED_VALUE_OF_WATER))

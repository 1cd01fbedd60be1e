"""Converting a RAS placement, as NIfTI and MINC use, to an LPS grid."""

from collections.abc import Sequence

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import RAS_TO_LPS


def grid_from_ras(size: Sequence[int], steps_mm: np.ndarray, origin_mm: np.ndarray) -> Grid:
    """Column n of the 3 × 3 `steps_mm` is the RAS step along index axis n; `origin_mm` is the first voxel's centre."""
    spacing = np.linalg.norm(steps_mm, axis=0)
    if not (np.isfinite([*spacing, *origin_mm]).all() and abs(np.linalg.det(steps_mm)) > 0):
        raise InputError("its header gives no valid voxel size and position; export it again from the original scan")
    return Grid(tuple(size), spacing, RAS_TO_LPS * origin_mm, RAS_TO_LPS[:, None] * steps_mm / spacing)

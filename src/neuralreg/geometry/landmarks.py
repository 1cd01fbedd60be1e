"""Named points in physical space."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Points (n, 3) in LPS mm, with one label each."""

    points_mm: np.ndarray
    labels: tuple[str, ...]

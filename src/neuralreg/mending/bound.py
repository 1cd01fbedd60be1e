"""The error bound after a mending: lower near guides and where the images agree anew, and higher where neither is."""

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import occupied_box, resample
from neuralreg.mending.arrays import blurred, box_around
from neuralreg.mending.evidence import BOUND_PER_DEVIATION, Evidence
from neuralreg.mending.points import Certainty

_BOUND_PER_CHANGE = 1.1
_KEPT_UNDER_BRIDGE = 0.4
"""The share of the squared bound that stays where the field it spoke of was replaced."""
_FLOOR_CLICKS = 1.5


def mended_bound(
    evidence: Evidence, grid: Grid, change_mm: np.ndarray, certainty: Certainty | None, confirmed: np.ndarray
) -> sitk.Image:
    """The arrays lie on `grid`. The new bound lies on the old one's, and is NaN where that is.

    Where the images have `confirmed` the change, the bound is no higher than is usual in this result.
    """
    explained, replaced = (certainty.explained, certainty.replaced) if certainty else (np.zeros_like(change_mm),) * 2
    lost = 1 - (1 - explained) * (1 - (1 - _KEPT_UNDER_BRIDGE) * replaced)
    added = (1 - explained) * (_BOUND_PER_CHANGE * np.maximum(change_mm, blurred(change_mm, 1))) ** 2
    whole, coarse = (
        Grid.of(evidence.error_bound_mm),
        occupied_box((lost + confirmed > 0.02) | (added > 0.2 * evidence.click_mm**2), 1),
    )
    if coarse is None or (box := box_around(grid.part(coarse).corners_mm(), whole, 0)) is None:
        return evidence.error_bound_mm
    lost, added, confirmed = (
        sitk.GetArrayFromImage(resample(grid.image(each.astype(np.float32)), whole.part(box), fill=0))
        for each in (lost, added, confirmed)
    )
    bound_mm = sitk.GetArrayFromImage(evidence.error_bound_mm)
    old = bound_mm[box] ** 2
    floor = np.minimum(old, (_FLOOR_CLICKS * BOUND_PER_DEVIATION * evidence.click_mm) ** 2)
    new = old - lost * (old - floor) + added
    usual = float(np.nanmedian(evidence.bound_on(grid))) ** 2
    bound_mm[box] = np.sqrt(new - confirmed * (new - usual).clip(0))
    return whole.image(bound_mm)

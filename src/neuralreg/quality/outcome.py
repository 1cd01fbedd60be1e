"""What an engine hands over."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk

from neuralreg.quality.record import Details, Measurements
from neuralreg.quality.verdict import Check, Verdict, judge


@dataclass(frozen=True)
class Outcome:
    """An engine's answer, made without landmarks, labels or structures."""

    fixed_to_moving: sitk.Transform
    moving_to_fixed: sitk.Transform
    uncertainty_mm: sitk.Image
    error_bound_mm: sitk.Image
    """Both maps lie on the engine's working grid, and are NaN where nothing was estimated."""
    tolerance_mm: float
    """The mean landmark error that a good result stays under."""
    measurements: Measurements
    checks: list[Check]
    details: Details
    warm_start: dict[str, np.ndarray] = field(default_factory=dict)
    """The networks that an INR fit can hand to the next frame of a series."""
    guide_checks: list[Check] = field(default_factory=list)
    """Those of a mending, which the next mending makes anew."""
    notes: tuple[str, ...] = ()
    """What the fit did to an input."""
    left_out: sitk.Image | None = None
    """What the engine found in the fixed image and left out, as labels of `LEFT_OUT`."""

    @property
    def resolution_mm(self) -> float:
        """The finest detail that the fit works with. The default tolerance follows from it."""
        return self.measurements.get("resolution_mm") or self.measurements["voxel_mm"]

    @property
    def verdict(self) -> Verdict:
        return judge(self.checks)[0]


def retried_if_failed(first: Outcome, try_again: Callable[[], Outcome]) -> Outcome:
    """Retry a failed fit, and take the retry only if it is `ok`: a more robust fit looks better even when as wrong."""
    if first.verdict is not Verdict.FAILED:
        return first
    second = try_again()
    better = second if second.verdict is Verdict.OK else first
    return replace(better, details={**better.details, "retried": True})

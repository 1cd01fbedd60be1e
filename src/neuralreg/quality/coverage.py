"""How much of what is carried through a result lies where nothing was estimated. Imports without torch.

A result's maps are NaN outside the region that was registered. The transform only continues smoothly there.
"""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import listed
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import map_points
from neuralreg.preparation.survey import Survey
from neuralreg.preparation.warping import Content
from neuralreg.quality.anatomy import label_samples_mm, samples_mm
from neuralreg.quality.maps import values_at

LOW_DOSE = 0.1
"""Doses below this share of the maximum do not count. It is the usual cut-off when doses are compared."""
_RIM_SHARE = 0.05
"""Up to this much lies outside only because two outlines of one body never quite agree."""
_LABEL_SAMPLES = 40_000


@dataclass(frozen=True)
class Coverage:
    """The part of an image, a label map, a dose or a point list that lies outside the registered region."""

    outside_share: float
    labels_outside: tuple[int, ...] = ()
    """The labels of a label map that lie mostly outside."""
    negligible_share: float = _RIM_SHARE

    def sentence(self, name: str) -> str:
        """A warning about the thing called `name`, such as "the dose". It is empty if there is nothing to warn of."""
        if self.outside_share <= self.negligible_share and not self.labels_outside:
            return ""
        share = "Under 1%" if self.outside_share < 0.01 else f"{self.outside_share:.0%}"
        text = f"{share} of {name} lies outside the region that was registered, where no motion was estimated."
        if not self.labels_outside:
            return text
        return f"{text} Labels that lie mostly outside: {listed(self.labels_outside)}."


def bounds_at(points_mm: np.ndarray, error_bound_mm: sitk.Image) -> np.ndarray:
    """Look up the error bound in mm at fixed points (n, 3): NaN outside the registered region, or if unplaced."""
    placed, bounds = np.isfinite(points_mm).all(1), np.full(len(points_mm), np.nan)
    bounds[placed] = values_at(error_bound_mm, points_mm[placed])
    return bounds


def point_coverage(
    points_mm: np.ndarray, error_bound_mm: sitk.Image, to_fixed: sitk.Transform | None = None
) -> Coverage:
    """Find the share of the placed points (n, 3) that lies outside. A single one earns a warning.

    `to_fixed` maps them to the fixed side, where the error bound lies. It is None if they are there already.
    """
    placed_mm = points_mm[np.isfinite(points_mm).all(1)]
    outside = np.isnan(values_at(error_bound_mm, placed_mm if to_fixed is None else map_points(to_fixed, placed_mm)))
    return Coverage(float(outside.mean()) if len(outside) else 0.0, negligible_share=0.0)


def image_coverage(
    image: sitk.Image, content: Content, error_bound_mm: sitk.Image, to_fixed: sitk.Transform | None = None
) -> Coverage:
    """Find the share of an image's content that lies outside. `to_fixed` is as for `point_coverage`."""

    def share(points_mm: np.ndarray) -> float:
        return point_coverage(points_mm, error_bound_mm, to_fixed).outside_share

    coverage = Coverage(share(content_samples_mm(image, content)))
    if content is not Content.LABELS:
        return coverage
    labels = label_samples_mm(image, most_in_all=_LABEL_SAMPLES)
    return replace(coverage, labels_outside=tuple(label for label, each in labels.items() if share(each) > 0.5))


def content_samples_mm(image: sitk.Image, content: Content) -> np.ndarray:
    """Spread points (n, 3) in LPS mm over the labelled voxels, the dose above `LOW_DOSE`, or else the body."""
    voxels = sitk.GetArrayViewFromImage(image)
    if content is Content.LABELS:
        return samples_mm((voxels > 0) | (voxels < 0), Grid.of(image))
    if content is Content.DOSE:
        return samples_mm(voxels > LOW_DOSE * voxels.max(where=np.isfinite(voxels), initial=0), Grid.of(image))
    survey = Survey(image)
    return samples_mm(survey.body, survey.grid) if np.ptp(survey.values) else np.empty((0, 3))

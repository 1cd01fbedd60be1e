"""An image as a fit sees it: blurred, with its contrast evened out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from neuralreg.fields.similarity import INTENSITY_LIMIT
from neuralreg.fields.volume import Volume
from neuralreg.preparation.scans import Scan

NOISE_FLOOR = 0.05
"""Local contrast below this share of the region's contrast is not amplified."""
_OVERVIEW_VOXELS = 125_000
"""At least so many lie in the region."""


@dataclass(frozen=True)
class ScanTensors:
    """A `Scan` on a device. Intensities have mean 0 and deviation 1 in the region."""

    intensity: Volume
    region: Volume
    valid: Volume
    usable: Volume
    """What a comparison may look at: the user's mask, or else all that is valid, so that the body's outline counts."""
    overview: Volume
    """The intensities on coarser voxels, so that a wide blur need not go over all of a fine scan."""
    slice_axis: int

    @classmethod
    def of(cls, scan: Scan, device: torch.device) -> "ScanTensors":
        intensity, region, valid = (
            Volume.from_image(each, device) for each in (scan.intensity, scan.region, scan.valid)
        )
        inside = region.gathered(intensity.values)
        intensity = intensity.holding((intensity.values - inside.mean()).div_(inside.std()))
        spacing_mm = region.grid.spacing_mm
        coarsest_mm = (inside.numel() * spacing_mm.prod() / _OVERVIEW_VOXELS) ** (1 / 3)
        strides = np.maximum(coarsest_mm // spacing_mm, 1).astype(int)
        overview = intensity.blurred(0.5 * spacing_mm * np.sqrt(strides**2 - 1), strides=strides)
        return cls(intensity, region, valid, region if scan.region_name == "mask" else valid, overview, scan.slice_axis)

    def moved(self, world_to_world: np.ndarray) -> "ScanTensors":
        volumes: Any = {
            name: each.moved(world_to_world) for name, each in vars(self).items() if isinstance(each, Volume)
        }
        return replace(self, **volumes)

    def near(self, other: "ScanTensors", reach_mm: float) -> "ScanTensors":
        """Cut this scan's region down to what lies within about `reach_mm` of the other's region."""
        region = other.region.blurred(reach_mm / 4, decimate=True)
        margin = np.ceil(reach_mm / region.grid.spacing_mm).astype(int) + 1
        padded = Volume(pad(region.values, np.repeat(margin, 2).tolist()), region.grid.padded(margin))
        nearness = padded.blurred(reach_mm / 3)
        is_near = nearness.sample(self.region.points_where_set())[0] > 0.002 * nearness.values.max()
        return replace(self, region=self.region.only_where(is_near))

    def blurred(self, blur_mm: float) -> Volume:
        """The blurred intensities, on voxels as large as that allows."""
        had_mm = 0.5 * np.sqrt(np.abs(self.overview.grid.spacing_mm**2 - self.intensity.grid.spacing_mm**2))
        if blur_mm < 0.8 * had_mm.max():
            return self.intensity.blurred(blur_mm, decimate=True)
        return self.overview.blurred(np.sqrt(np.maximum(blur_mm**2 - had_mm**2, 0)), decimate=True)

    def global_contrast(self, blur_mm: float) -> Volume:
        """Blurred intensities, squeezed into the range that mutual information expects."""
        blurred = self.blurred(blur_mm)
        return blurred.holding(soft_clip(blurred.values / 2))

    def local_contrast(self, blur_mm: float, window_mm: float, fade_mm: float) -> Volume:
        """Intensities with mean 0 and deviation 1 in every window, fading to 0 outside the region.

        A global correlation of two such images acts as a local one, in which a faint vessel counts like a bright edge.
        """
        image = self.blurred(blur_mm)
        region = self.region.blurred(
            blur_mm, strides=np.rint(image.grid.spacing_mm / self.region.grid.spacing_mm).astype(int)
        )
        weights = region.values + 1e-3
        per_weight = image.holding(weights).blurred(window_mm).values.reciprocal_()

        def local_mean(values: Tensor) -> Tensor:
            return image.holding(values * weights).blurred(window_mm).values.mul_(per_weight)

        detail = image.values - local_mean(image.values)
        contrast = local_mean(detail.square()).add_(NOISE_FLOOR**2).rsqrt_().mul_(detail)
        # The fade keeps what slides past the region, such as ribs along a lung, from pulling on it.
        return image.holding(soft_clip(contrast).mul_(region.blurred(fade_mm).values))


def soft_clip(values: Tensor) -> Tensor:
    """Limit values to ± `INTENSITY_LIMIT` with a tanh, computed through the sigmoid, which is ten times faster."""
    return (values * (2 / INTENSITY_LIMIT)).sigmoid_().sub_(0.5).mul_(2 * INTENSITY_LIMIT)

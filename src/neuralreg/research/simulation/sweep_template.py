"""A real ultrasound sweep, taken apart into what simulated pairs borrow from it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from torch import Tensor

from neuralreg.preparation.scans import Scan

_TEXTURE_LIMIT = 0.25
"""The limit on the texture, in log intensity."""
_SULCUS_SHARE, _TUMOUR_SHARE = 0.13, 0.25
_FEWEST_SULCUS_VOXELS = 25
_CORTEX_MM = 2.8


class SweepAnatomy(NamedTuple):
    """A real sweep's image, and shares from 0 to 1 that are model-labelled from it, so that an MR can be drawn."""

    image: Tensor
    sulcus: Tensor
    white: Tensor
    tumour: Tensor
    labelled: Tensor
    """1 near those sulci and tumours, and 0 where the sweep shows no anatomy."""


@dataclass(frozen=True, eq=False)
class SweepTemplate:
    """Tensors are [k, j, i] on 1 mm voxels; positions and directions are (i, j, k)."""

    fan: Tensor
    texture: Tensor
    """The speckle, as log intensity with mean 0. Sulci are erased, lest the encoder learn to ignore real ones."""
    gain: Tensor
    beam: np.ndarray
    probe: np.ndarray
    """The centre of the 3% of the fan that lies first along the beam."""
    anatomy: SweepAnatomy | None = None

    @classmethod
    def from_sweep(cls, sweep: Scan) -> "SweepTemplate":
        """Measure the template of a `sweep` that `prepare_sweep` has resampled to 1 mm."""
        image, fan = sitk.GetArrayFromImage(sweep.intensity), sitk.GetArrayFromImage(sweep.region) > 0
        image = image / image[fan].mean()
        # Outside the fan its nearest voxel is repeated, so that the edge does not look like anatomy.
        nearest = tuple(ndimage.distance_transform_edt(~fan, return_distances=False, return_indices=True))
        logarithm, inner = np.log(image + 0.1)[nearest], ndimage.binary_erosion(fan, iterations=3)
        inner = inner if inner.any() else fan
        detail = logarithm - ndimage.gaussian_filter(logarithm, 1.5)
        beam, probe = _beam_and_probe(detail, fan, inner)

        sulcus, tumour = _sulci(logarithm, inner), _bright_masses(logarithm, inner, beam)
        from_sulcus_mm = ndimage.distance_transform_edt(sulcus < 0.4)
        white = np.clip(0.5 + (ndimage.gaussian_filter(from_sulcus_mm, 1) - _CORTEX_MM) / 1.5, 0, 1)
        labelled = np.clip(12 * ndimage.gaussian_filter(sulcus + 0.3 * tumour, 3), 0, 1)
        anatomy = SweepAnatomy(*map(_tensor, (image, sulcus, white, tumour, labelled)))
        texture = _TEXTURE_LIMIT * np.tanh(detail / _TEXTURE_LIMIT) * np.clip(from_sulcus_mm / 2 - 0.5, 0, 1) * inner
        gain = np.exp(ndimage.gaussian_filter(logarithm, 6))
        return cls(_tensor(fan), _tensor(texture), _tensor(gain), beam, probe, anatomy)

    @classmethod
    def plain(cls) -> "SweepTemplate":
        """Make a straight sweep of a linear probe with even speckle, for when no real sweep is at hand."""
        k, j, i = torch.meshgrid(*[torch.arange(64.0)] * 3, indexing="ij")
        fan = ((i - 32).abs() < 22) & ((j - 32).abs() < 14 + 0.3 * k) & (k > 2) & (k < 58)
        texture = 0.12 * torch.randn(fan.shape, generator=torch.Generator().manual_seed(0))
        return cls(fan.float(), texture, torch.exp(-k / 120), np.array([0.0, 0, 1]), np.array([32.0, 32, 3]))


def _tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def _beam_and_probe(detail: np.ndarray, fan: np.ndarray, inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ultrasound resolves best along its beam, and a sweep widens away from the probe."""
    gradients = np.stack(np.gradient(detail)[::-1], -1)[inner]
    beam = np.linalg.eigh(gradients.T @ gradients).eigenvectors[:, -1].astype(float)
    positions = np.argwhere(fan)[:, ::-1]
    depth = positions @ beam
    if depth.mean() < np.quantile(depth, [0.005, 0.995]).mean():
        beam, depth = -beam, -depth
    return beam, positions[depth <= np.quantile(depth, 0.03)].mean(0)


def _sulci(logarithm: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Find thin bright sheets and lines."""
    slopes = np.gradient(ndimage.gaussian_filter(logarithm, 0.7))
    hessians = np.stack([np.stack(np.gradient(slope), -1)[inner] for slope in slopes], -1)
    ridges = np.zeros_like(logarithm)
    ridges[inner] = -np.linalg.eigvalsh(hessians)[:, 0]
    level = np.quantile(ridges[inner], 1 - _SULCUS_SHARE)
    parts, _ = ndimage.label(ridges > level)
    is_large = (np.bincount(parts.ravel()) >= _FEWEST_SULCUS_VOXELS)[parts] & (parts > 0)
    return np.clip((ridges / (level + 1e-6) - 0.7) / 1.2, 0, 1) * ndimage.binary_dilation(is_large)


def _bright_masses(logarithm: np.ndarray, inner: np.ndarray, beam: np.ndarray) -> np.ndarray:
    """Find what is thick, and bright for its depth, as a glioma is."""
    masses = ndimage.gaussian_filter(ndimage.grey_opening(logarithm, 4), 1.2)
    depth_mm = np.tensordot(beam[::-1], np.indices(inner.shape), 1)
    masses -= 0.7 * np.polyval(np.polyfit(depth_mm[inner], masses[inner], 1), depth_mm)
    shares = np.clip(0.5 + (masses - np.quantile(masses[inner], 1 - _TUMOUR_SHARE)) / 0.25, 0, 1)
    return shares * ndimage.gaussian_filter(inner * 1.0, 1.5)

"""Smoothing a scan whose noise would pass for detail, such as a low-dose CT."""

import numpy as np
import SimpleITK as sitk

_QUIET_BELOW, _NOISY_ABOVE = 0.04, 0.08
"""The noise's deviation, as a share of the range of intensities. Ordinary CT and MR stay under 0.03."""
_MOST_BLUR_VOXELS = 0.7
_CORNER_SIGNS = np.array([1, -1, -1, 1, -1, 1, 1, -1]) / 8**0.5


def denoised(image: sitk.Image) -> sitk.Image:
    """The float `image` itself if it is quiet, and otherwise blurred by under a voxel."""
    sigma_voxels = np.interp(noise_share(image), [_QUIET_BELOW, _NOISY_ABOVE], [0, _MOST_BLUR_VOXELS])
    if not sigma_voxels:
        return image
    return sitk.DiscreteGaussian(image, float(sigma_voxels) ** 2, useImageSpacing=False)


def noise_share(image: sitk.Image) -> float:
    """Estimate the noise from the finest Haar wavelet, in which edges are rare, as a share of the values' range."""
    voxels = sitk.GetArrayViewFromImage(image)
    cubes = np.lib.stride_tricks.sliding_window_view(voxels, (2, 2, 2))[::3, ::5, ::5].reshape(-1, 8)
    cubes = cubes[np.ptp(cubes, axis=1) > 0]  # padding and clipped air hold no noise
    if not len(cubes):
        return 0.0
    low, high = np.quantile(cubes, [0.01, 0.99])
    return float(np.median(np.abs(cubes @ _CORNER_SIGNS)) / 0.6745 / (high - low + 1e-30))

"""Telling whether two scans show tissue with the same contrast."""

import torch

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.similarity import normalised_cross_correlation

SAME_CONTRAST_ABOVE = 0.75


def contrast_agreement(fixed: ScanTensors, moving: ScanTensors, extent_mm: float, generator: torch.Generator) -> float:
    """Score two roughly aligned scans from -1 (inverted contrast) to 1 (the same contrast).

    The score is the balance of signs among local correlations. Weak correlations hardly count, so it depends little on
    how well the scans are aligned.
    """
    points = fixed.region.points_where_set()
    centres = points[torch.randint(len(points), (512,), generator=generator).to(points.device)]
    patches = centres[:, None] + extent_mm / 25 * torch.randn(512, 64, 3, generator=generator).to(points.device)
    inside = fixed.region.sample_nearest(patches) * moving.region.sample_nearest(patches)
    first, second = (scan.global_contrast(extent_mm / 100).sample(patches) for scan in (fixed, moving))
    strength = normalised_cross_correlation(first, second, inside) ** 3 * inside.mean(-1)
    return float(strength.sum() / (strength.abs().sum() + 1e-9))

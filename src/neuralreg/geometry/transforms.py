"""Transforms map physical points; everything else derives from that."""

import numpy as np
import SimpleITK as sitk


def map_points(transform: sitk.Transform, points_mm: np.ndarray) -> np.ndarray:
    """Send points (n, 3) through an ITK transform."""
    return np.array([transform.TransformPoint(point) for point in points_mm.tolist()]).reshape(-1, 3)

"""One displacement field for a chest, from those of the lungs and of the body along whose wall they slide."""

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.volume import Volume, transform_points
from neuralreg.preparation.parts import Part

_SEAM_CELLS = 0.85
"""The blend's σ, in the field's cells. A narrower seam folds, and a wider one drags the ribs."""
_BONE_FROM_HU, _BONE_AT_HU = 100, 180
_BONE_HOLD = 8
"""How much more firmly bone keeps to the body's map than soft tissue does."""
_SURFACE_STEPS = 2
_SURFACE_DAMPING = 0.3
"""A share of the seam's mean edge strength. Where edges are much weaker than that, nothing moves."""


def joined(
    body: Volume, lungs: Volume, body_linear: np.ndarray, lung_linear: np.ndarray, lung_region: Volume, scans: Part
) -> Volume:
    """The u with which body_linear(x + u(x)) follows the lungs' map inside them and the body's outside.

    Both fields lie on one grid, each before its own 4 × 4 linear map. `scans` are the body's, in HU.
    """
    centres, device = body.centres(), body.values.device
    fixed, moving = (Volume.from_image(scan.intensity, device) for scan in (scans.fixed, scans.moving))
    valid = [Volume.from_image(scan.valid, device) for scan in (scans.fixed, scans.moving)]
    sigma_mm = max(_SEAM_CELLS * body.grid.spacing_mm.max(), lung_region.grid.spacing_mm.prod() ** (1 / 3) / 2)
    bone = fixed.holding(((fixed.values - _BONE_FROM_HU) / (_BONE_AT_HU - _BONE_FROM_HU)).clamp(0, 1))
    # Beyond a scan the edge value continues, so a lung that the field of view cuts does not slide along the cut.
    near_lung, near_bone = (each.blurred(sigma_mm).sample(centres).clamp(0, 1) for each in (lung_region, bone))
    weights = near_lung / (near_lung + (1 - near_lung) * (1 + _BONE_HOLD * near_bone))
    inner = rebased(centres.view(-1, 3), lungs.values.flatten(1).T, lung_linear, body_linear)
    field = body.holding(body.values.lerp(inner.T.reshape(body.values.shape), weights))
    to_fixed = np.linalg.inv(body_linear)
    images, masks = (fixed, moving.moved(to_fixed)), (valid[0], valid[1].moved(to_fixed))
    return _with_surfaces_matched(field, weights, images, masks, 1.2 * sigma_mm)


def rebased(points_mm: Tensor, displacements_mm: Tensor, own_linear: np.ndarray, other_linear: np.ndarray) -> Tensor:
    """For the map own_linear(x + u) at points (n, 3), the v with which other_linear(x + v) is the same map."""
    change = points_mm.new_tensor(np.linalg.inv(other_linear) @ own_linear)
    return transform_points(change, points_mm + displacements_mm) - points_mm


def _with_surfaces_matched(
    field: Volume, weights: Tensor, images: tuple[Volume, Volume], valid: tuple[Volume, Volume], sigma_mm: float
) -> Volume:
    """The seam is at the edge of both fits, where each is weakest, yet diaphragm and heart have their outline there.

    A few damped Gauss-Newton steps on the intensities move it across those outlines, by a fraction of a voxel.
    """
    fixed, moving = (each.holding(each.values.clamp(max=_BONE_FROM_HU)) for each in images)  # soft tissue alone
    seam = field.holding(((weights > 0.005) & (weights < 0.92)).float())
    points, reach_mm = seam.points_where_set(), sigma_mm / 3
    axes = reach_mm * torch.eye(3, device=points.device)
    slopes = (fixed.sample(points + axes[:, None]) - fixed.sample(points - axes[:, None]))[0] / (2 * reach_mm)
    slopes, wanted = slopes * valid[0].sample_nearest(points), fixed.sample(points)
    strength = seam.scattered(slopes.square().sum(0, keepdim=True)).blurred(sigma_mm).values
    # The lungs' own vessels know better, so the steps die away inside them.
    gain = (3 * (1 - weights)).clamp(max=1) / (strength + _SURFACE_DAMPING * seam.gathered(strength).mean() + 1e-6)
    for _ in range(_SURFACE_STEPS):
        mapped = points + seam.gathered(field.values).T
        misfit = (wanted - moving.sample(mapped)) * valid[1].sample_nearest(mapped)
        step_mm = seam.scattered(slopes * misfit).blurred(sigma_mm).values * gain
        field = field.holding(field.values + step_mm.clamp(-reach_mm, reach_mm))
    return field

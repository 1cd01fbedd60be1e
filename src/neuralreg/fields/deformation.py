"""The one form in which every result is delivered: a field that fades to zero, then a linear map."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor
from torch.nn.functional import pad

from neuralreg.fields import displacement
from neuralreg.fields.inverse import inverse_of
from neuralreg.fields.volume import Volume
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import affine_transform, chain, displacement_on, field_transform
from neuralreg.runtime.progress import Reporter

_MOST_VOXELS, _MOST_VOXELS_OF_BOTH = 2_000_000, 4_150_000
"""ITK stores 24 bytes a voxel, which keeps a transform and its inverse under 100 MB together."""
_OUTER_SHARE = 0.05
_SHEAR_SHARE = 0.3
"""Motion along a face cannot fold, and needs this share of the room."""
_FADE_PER_DISPLACEMENT = 2.5
"""The fade's steepest slope is 1.5 / width, so this leaves at least 40% of a voxel's volume."""


@dataclass(frozen=True, eq=False)
class Deformation:
    """T(x) = linear(x + field(x)) maps fixed to moving points. All fields lie in the fixed frame."""

    linear: np.ndarray
    field: Volume
    inverse_fields: tuple[Volume, ...]
    """One after the other, they undo the field."""
    repair_mm: Volume
    """How far each point's target was moved to remove folds."""

    @classmethod
    def complete(
        cls, linear: np.ndarray, field: Volume, known: Tensor, report: Reporter, least_fade_mm: float = 0
    ) -> "Deformation":
        """Pad, fade, unfold and invert a field that was fitted where `known` [1, k, j, i] is true, and extended."""
        if not field.values.isfinite().all():
            raise FloatingPointError("the fit diverged")
        fitted_mm = field.holding(known.float()).points_where_set()[::17]
        widths = _fade_widths(on_faces(field), field.grid)
        widths = np.maximum(widths, (least_fade_mm / field.grid.spacing_mm).astype(int))
        values = pad(field.values, np.repeat(widths, 2).tolist(), "replicate")
        field = displacement.faded(Volume(values, field.grid.padded(widths)), widths.tolist())
        field, repair_mm = displacement.unfolded(field, report)
        inverse = inverse_of(field, fitted_mm, _MOST_VOXELS_OF_BOTH - field.values[0].numel(), report)
        return cls(linear, field, inverse, field.holding(repair_mm[None]))

    @classmethod
    def approximating(
        cls, transform: sitk.Transform, linear: np.ndarray, domain: Grid, spacing_mm: float, report: Reporter
    ) -> "Deformation":
        """Approximate any ITK transform within `domain`. Far from there the result is the 4 × 4 `linear`."""
        device = torch.device(report.device)
        residual = chain(transform, affine_transform(np.linalg.inv(linear)))
        probe = Grid.around(domain.corners_mm(), 4 * spacing_mm, domain.direction, 0)
        grid = field_grid(domain.corners_mm(), domain, spacing_mm, displacement_on(residual, probe).reshape(-1, 3))
        field = Volume(torch.tensor(displacement_on(residual, grid), device=device).permute(3, 0, 1, 2), grid)
        # Beyond the domain a given field may drop to zero at once.
        known = Volume.from_array(np.ones(domain.shape, bool), domain, device).sample_nearest(field.centres())
        return cls.complete(linear, field.holding(displacement.extended(field.values, known > 0)), known > 0, report)

    def fixed_to_moving(self) -> sitk.Transform:
        return chain(_itk_field(self.field), affine_transform(self.linear))

    def moving_to_fixed(self) -> sitk.Transform:
        return chain(affine_transform(np.linalg.inv(self.linear)), *map(_itk_field, self.inverse_fields))


def field_grid(corners_mm: np.ndarray, fixed: Grid, spacing_mm: float, displacements_mm: np.ndarray) -> Grid:
    """A grid around these corners, fine enough, yet within the size limit once padded for such displacements (n, 3)."""
    while True:
        grid = Grid.around(corners_mm, spacing_mm, fixed.perpendicular_axes, 2 * spacing_mm)
        if np.prod(grid.padded(_fade_widths(displacements_mm, grid) + 2).size) <= _MOST_VOXELS:
            return grid
        spacing_mm *= 1.03


def on_faces(field: Volume) -> np.ndarray:
    """Displacements (3, 3) that need as much room to fade as those on the field's six faces do."""
    axes, needs = field.grid.perpendicular_axes, []
    for axis in range(3):
        faces = torch.stack([field.values.select(3 - axis, end) for end in (0, -1)], -1).flatten(1)
        largest = np.abs(faces.T.cpu().numpy() @ axes).max(0)
        needs.append(max(largest[axis], _SHEAR_SHARE * largest.max()))
    return np.diag(needs) @ axes.T


def at_faces(points_mm: np.ndarray, displacements_mm: np.ndarray, grid: Grid) -> np.ndarray:
    """The displacements (n, 3), less their part along each grid axis on which their point is not among the outermost.

    This foretells `on_faces`: motion deep inside a region needs no room to fade beyond it.
    """
    along = points_mm @ grid.perpendicular_axes
    is_outer = np.minimum(along - along.min(0), along.max(0) - along) < _OUTER_SHARE * np.ptp(along, axis=0)
    return (displacements_mm @ grid.perpendicular_axes * is_outer) @ grid.perpendicular_axes.T


def _fade_widths(displacements_mm: np.ndarray, grid: Grid) -> np.ndarray:
    """Find how many voxels (i, j, k) a fade needs so as not to fold, from the largest displacement along each axis."""
    largest = np.abs(displacements_mm @ grid.world_to_index[:3, :3].T).max(0)
    return np.ceil(_FADE_PER_DISPLACEMENT * largest).astype(int) + 3


def _itk_field(field: Volume) -> sitk.Transform:
    return field_transform(field.values.permute(1, 2, 3, 0).cpu().numpy(), field.grid)

"""The one form in which every result is delivered: a field that fades to zero, then a linear map."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor
from torch.nn.functional import pad

from neuralreg.fields import displacement
from neuralreg.fields.volume import Volume
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import affine_transform, chain, displacement_on, field_transform
from neuralreg.runtime.progress import Reporter

_MOST_VOXELS = 2_000_000
"""ITK stores 24 bytes a voxel, which keeps a transform and its inverse under 100 MB together."""
_GOOD_INVERSE_CELLS, _TOLERATED_INVERSE_CELLS = 0.017, 0.028
_OUTER_SHARE = 0.05
_FADE_PER_DISPLACEMENT = 2.5
"""The fade's steepest slope is 1.5 / width, so this leaves at least 40% of a voxel's volume."""


@dataclass(frozen=True, eq=False)
class Deformation:
    """T(x) = linear(x + field(x)) maps fixed to moving points. Both fields lie in the fixed frame."""

    linear: np.ndarray
    field: Volume
    inverse_field: Volume
    repair_mm: Volume
    """How far each point's target was moved to remove folds."""

    @classmethod
    def complete(
        cls,
        linear: np.ndarray,
        field: Volume,
        known: Tensor,
        report: Reporter,
        least_fade_mm: float = 0,
        *,
        still_outside: bool = False,
    ) -> "Deformation":
        """Extend, pad, fade, unfold and invert a field that is valid only where `known` [1, k, j, i] is true."""
        if not field.values.isfinite().all():
            raise FloatingPointError("the fit diverged")
        fitted = field.holding(known.float())
        fitted_mm = fitted.points_where_set()[::17]
        displacements_mm = fitted.gathered(field.values).T.cpu().numpy()
        if still_outside:
            displacements_mm = at_faces(fitted.points_where_set().cpu().numpy(), displacements_mm, field.grid)
        widths = _fade_widths(displacements_mm, field.grid)
        widths = np.maximum(widths, (least_fade_mm / field.grid.spacing_mm).astype(int))
        padding = np.repeat(widths, 2).tolist()
        values = displacement.extended(pad(field.values, padding), pad(known, padding))
        field = displacement.faded(Volume(values, field.grid.padded(widths)), widths.tolist())
        field, repair_mm = displacement.unfolded(field, report)
        return cls(linear, field, _inverse(field, fitted_mm, report), field.holding(repair_mm[None]))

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
        return cls.complete(linear, field, known > 0, report)

    def fixed_to_moving(self) -> sitk.Transform:
        return chain(_itk_field(self.field), affine_transform(self.linear))

    def moving_to_fixed(self) -> sitk.Transform:
        return chain(affine_transform(np.linalg.inv(self.linear)), _itk_field(self.inverse_field))


def field_grid(corners_mm: np.ndarray, fixed: Grid, spacing_mm: float, displacements_mm: np.ndarray) -> Grid:
    """A grid around these corners, fine enough, yet within the size limit once padded for such displacements (n, 3)."""
    while True:
        grid = Grid.around(corners_mm, spacing_mm, fixed.perpendicular_axes, 2 * spacing_mm)
        if np.prod(grid.padded(_fade_widths(displacements_mm, grid) + 2).size) <= _MOST_VOXELS:
            return grid
        spacing_mm *= 1.03


def at_faces(points_mm: np.ndarray, displacements_mm: np.ndarray, grid: Grid) -> np.ndarray:
    """The displacements (n, 3), less their part along each grid axis on which their point is not among the outermost.

    Lungs move far, but the body around them hardly does, so their motion needs no room to fade beyond it.
    """
    along = points_mm @ grid.perpendicular_axes
    is_outer = np.minimum(along - along.min(0), along.max(0) - along) < _OUTER_SHARE * np.ptp(along, axis=0)
    return (displacements_mm @ grid.perpendicular_axes * is_outer) @ grid.perpendicular_axes.T


def _inverse(field: Volume, fitted_mm: Tensor, report: Reporter) -> Volume:
    """Invert the field, on a finer grid if sliding or compressed tissue makes the inverse too rough for its own."""
    # Between the voxels too, where interpolation is at its worst.
    scatter = torch.rand(fitted_mm.shape, generator=torch.Generator().manual_seed(0)).to(fitted_mm.device) - 0.5
    points_mm = fitted_mm + scatter * float(field.grid.spacing_mm.min())
    mapped_mm = field.displace(points_mm)

    def miss_cells(inverse: Volume) -> float:
        return float((inverse.displace(mapped_mm) - points_mm).norm(dim=1).mean() / field.grid.spacing_mm.max())

    def best_of(exact: Volume) -> Volume:
        return min(exact, displacement.sharpened(exact), key=miss_cells)

    inverse = best_of(displacement.inverted(field, report))
    miss, voxels = miss_cells(inverse), field.values[0].numel()
    refinement = min(((2 * _MOST_VOXELS - voxels) / voxels) ** (1 / 3), miss / _GOOD_INVERSE_CELLS, 2)
    if miss < _TOLERATED_INVERSE_CELLS or refinement < 1.15:
        return inverse
    size = (refinement * (np.array(field.grid.size) - 1)).astype(int)
    spacing_mm = field.grid.spacing_mm * (np.array(field.grid.size) - 1) / (size - 1)
    finer = Volume(field.values[:, :0], replace(field.grid, size=tuple(size.tolist()), spacing_mm=spacing_mm))
    return best_of(displacement.inverted_from(field, finer.holding(inverse.sample(finer.centres())), report))


def _fade_widths(displacements_mm: np.ndarray, grid: Grid) -> np.ndarray:
    """Find how many voxels (i, j, k) a fade needs so as not to fold, from the largest displacement along each axis."""
    largest = np.abs(displacements_mm @ grid.world_to_index[:3, :3].T).max(0)
    return np.ceil(_FADE_PER_DISPLACEMENT * largest).astype(int) + 3


def _itk_field(field: Volume) -> sitk.Transform:
    return field_transform(field.values.permute(1, 2, 3, 0).cpu().numpy(), field.grid)

"""A delivered transform, opened so that parts of its field can be changed."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import affine_transform, chain, far_field_matrix, field_transform, parts_of
from neuralreg.mending.arrays import Box, blurred, centres, fade, lengths, sample

_SAFE_DETERMINANT = 0.045
"""Just under what a fit leaves, so that the cells which it has smoothed are left alone."""
_INVERSE_TOLERANCE_CELLS = 1 / 150


@dataclass(frozen=True, eq=False)
class Field:
    """T(x) = linear(x + u(x)). `values` holds u as [k, j, i, 3] in LPS mm, and is changed in place."""

    linear: np.ndarray
    values: np.ndarray
    grid: Grid

    @classmethod
    def of(cls, transform: sitk.Transform) -> "Field":
        """Copy the field of a result's transform."""
        return replace(_fields_of(transform, most=1)[0], linear=far_field_matrix(transform))

    @property
    def cell_mm(self) -> float:
        return float(self.grid.spacing_mm.mean())

    def copy(self) -> "Field":
        return replace(self, values=self.values.copy())

    def at(self, points_mm: np.ndarray) -> np.ndarray:
        """u at points (..., 3)."""
        return sample(self.values, self.grid, points_mm)

    def mapped(self, points_mm: np.ndarray) -> np.ndarray:
        """T at points (..., 3)."""
        return apply_affine(self.linear, points_mm + self.at(points_mm))

    def wanted(self, fixed_mm: np.ndarray, moving_mm: np.ndarray) -> np.ndarray:
        """The u that would send these fixed points (n, 3) to these moving points."""
        return apply_affine(np.linalg.inv(self.linear), moving_mm) - fixed_mm

    def fixed_to_moving(self) -> sitk.Transform:
        return chain(field_transform(self.values, self.grid), affine_transform(self.linear))

    def determinants(self, box: Box) -> np.ndarray:
        """det(I + ∇u) for each cell between eight voxels of the box: the lower of two opposite corners."""
        matrix = self.grid.world_to_index[:3, :3].astype(np.float32)
        u = np.tensordot(matrix, self.values[box], (1, 3))
        edges = [np.diff(u, axis=axis) for axis in (3, 2, 1)]
        for axis, edge in enumerate(edges):
            edge[axis] += 1
        both = []
        for s in (slice(-1), slice(1, None)):
            (a, b, c), (d, e, f), (g, h, m) = edges[0][:, s, s], edges[1][:, s, :, s], edges[2][:, :, s, s]
            both.append(a * (e * m - f * h) - b * (d * m - f * g) + c * (d * h - e * g))
        return np.minimum(*both)

    def unfold(self, box: Box) -> None:
        """Smooth the field within the box wherever it folds or nearly does."""
        for attempt in range(40):
            cells = np.argwhere(self.determinants(box) < _SAFE_DETERMINANT) + [each.start for each in box]
            if not len(cells):
                return
            sigma = 1.2**attempt
            reach = int(3 * sigma) + 3
            low, high = (cells.min(0) - reach).clip(0), np.minimum(cells.max(0) + reach + 2, self.grid.shape)
            box = tuple(map(slice, low.tolist(), high.tolist()))
            unsafe = np.zeros(high - low, np.float32)
            unsafe[tuple((cells - low).T)] = 1
            share = (blurred(unsafe, sigma) * 30 * 1.5**attempt).clip(None, 1) * fade(unsafe.shape, 2)
            self.values[box] += share[..., None] * (blurred(self.values[box], sigma) - self.values[box])

    def inverse_at(self, targets_mm: np.ndarray, guesses_mm: np.ndarray) -> np.ndarray:
        """For points y (n, 3), the v with x = y + v and x + u(x) = y, by secant steps from the guesses."""
        found, active = guesses_mm.copy(), np.arange(len(targets_mm))
        misses, rates = found + self.at(targets_mm + found), np.ones(len(found), np.float32)
        for _ in range(80):
            unsettled = lengths(misses) > _INVERSE_TOLERANCE_CELLS * self.cell_mm
            if not unsettled.any():
                break
            active, previous, rates = active[unsettled], misses[unsettled], rates[unsettled]
            shifts = found[active] = found[active] - rates[:, None] * previous
            misses = shifts + self.at(targets_mm[active] + shifts)
            gain = 1 - (previous * misses).sum(1) / (previous * previous).sum(1)
            rates = (rates / gain.clip(0.5)).clip(0.05, 2)
        return found

    def inverse_around(self, moving_mm: np.ndarray) -> sitk.Transform:
        """An inverse that holds only in the box around these moving points (n, 3)."""
        back = np.linalg.inv(self.linear)
        grid = Grid.around(apply_affine(back, moving_mm), self.cell_mm, self.grid.direction, 2 * self.cell_mm)
        targets_mm = centres(grid).reshape(-1, 3)
        inverse = self.inverse_at(targets_mm, -self.at(targets_mm))
        return chain(affine_transform(back), field_transform(inverse.reshape(*grid.shape, 3), grid))

    def moving_to_fixed(self, earlier: sitk.Transform, changed: np.ndarray) -> sitk.Transform:
        """The inverse, from the `earlier` one. Only what lands on `changed` [k, j, i] is worked out anew."""
        first, *finer = _fields_of(earlier)
        targets_mm = centres(first.grid)
        stale = self._marked(changed, targets_mm + first.values)
        first.values[stale] = self.inverse_at(targets_mm[stale], first.values[stale])
        for fine in finer:  # it goes on from the coarse first field, whose change reaches a little further
            reached_mm = centres(fine.grid)
            stale = self._marked(blurred(changed.astype(np.float32), 2) > 1e-4, reached_mm + fine.values)
            reached_mm = reached_mm[stale]
            back_mm = first.inverse_at(reached_mm, self.at(reached_mm))
            rest_mm = back_mm + self.inverse_at(reached_mm + back_mm, -back_mm)
            fine.values[stale] = rest_mm * fade(fine.grid.shape, 2)[stale, None]
        fields = (field_transform(each.values, each.grid) for each in (first, *finer))
        return chain(affine_transform(np.linalg.inv(self.linear)), *fields)

    def _marked(self, marks: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
        """The `marks` [k, j, i] at the voxels nearest to points (..., 3)."""
        cells = np.rint(self.grid.to_index(points_mm)).astype(int).clip(0, np.array(self.grid.size) - 1)
        return marks[cells[..., 2], cells[..., 1], cells[..., 0]]


def _fields_of(transform: sitk.Transform, most: int = 2) -> list[Field]:
    """Copies of a result's fields in the order in which they apply, each as a map of its own."""
    fields = [each.Downcast() for each in parts_of(transform) if not each.IsLinear()][::-1]
    if not 0 < len(fields) <= most or not all(isinstance(each, sitk.DisplacementFieldTransform) for each in fields):
        raise InputError("result: its transform is not as a registration delivers it; register again")
    images = [each.GetDisplacementField() for each in fields]
    return [Field(np.eye(4), sitk.GetArrayViewFromImage(each).astype(np.float32), Grid.of(each)) for each in images]

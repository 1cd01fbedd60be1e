"""The inverse of a delivered field, to a tenth of a millimetre where it was fitted, within a limit on its size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields import displacement
from neuralreg.fields.volume import Volume
from neuralreg.runtime.progress import Reporter

_TOLERATED_CELLS, _PROMISED_MM = 0.035, 0.09
_FADE_CELLS = 2
_FINEST_PARTS_PER_CELL = 2.2
_ORDER = 1.25
"""The error of a rough field's inverse falls as this power of its spacing."""


def inverse_of(field: Volume, fitted_mm: Tensor, most_voxels: int, report: Reporter) -> tuple[Volume, ...]:
    """Fields that, one after the other, undo this one. They are judged around the points `fitted_mm` (n, 3).

    One is enough unless sliding or compressed tissue makes the inverse too rough for the field's own grid. Then a
    coarse one undoes most of the motion, and a fine one over the fitted points alone undoes the rest.
    """
    # Between the voxels too, where interpolation is at its worst.
    cell_mm = float(field.grid.spacing_mm.max())
    scatter = torch.rand(fitted_mm.shape, generator=torch.Generator().manual_seed(0)).to(fitted_mm.device) - 0.5
    points_mm = fitted_mm + scatter * cell_mm
    mapped_mm = field.displace(points_mm)

    def miss_mm(inverse: Sequence[Volume]) -> float:
        return float((displacement.through(inverse, mapped_mm) - points_mm).norm(dim=1).mean())

    def best_of(*earlier: Volume, last: Volume) -> tuple[Volume, ...]:
        return min((*earlier, last), (*earlier, displacement.sharpened(last)), key=miss_mm)

    exact = displacement.inverted(field, report)
    single = best_of(last=exact)
    excess = miss_mm(single) / min(_TOLERATED_CELLS * cell_mm, _PROMISED_MM)
    if excess < 1:
        return single
    coarse = _without_rim(exact.blurred(cell_mm, strides=2))
    indices = field.grid.to_index(fitted_mm.cpu().numpy())
    low, cells = np.floor(indices.min(0)) - _FADE_CELLS - 1, np.ptp(indices, axis=0) + 2 * _FADE_CELLS + 2
    affordable = ((most_voxels - coarse.values[0].numel()) / np.prod(cells + 2)) ** (1 / 3)
    parts = min(1.25 * excess ** (1 / _ORDER), affordable, _FINEST_PARTS_PER_CELL)
    size, spacing_mm = tuple((parts * cells + 2).astype(int).tolist()), field.grid.spacing_mm / parts
    grid = replace(field.grid, size=size, spacing_mm=spacing_mm, origin_mm=field.grid.to_world(low))
    fine = displacement.inverted_from([field, coarse], Volume(field.values.new_zeros(3, *grid.shape), grid), report)
    return min(single, best_of(coarse, last=displacement.faded(fine, [round(parts * _FADE_CELLS)] * 3)), key=miss_mm)


def _without_rim(field: Volume) -> Volume:
    """Zero at its edge, where ITK and Slicer continue a field differently."""
    values = torch.nn.functional.pad(field.values, [1] * 6)
    return Volume(values, field.grid.padded(np.ones(3, int)))

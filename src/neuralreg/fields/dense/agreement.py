"""How well two scans' local structure agrees under a displacement field, whatever their modalities."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.dense import features
from neuralreg.fields.volume import Volume

_CELLS_PER_BREADTH = 56
_WINDOW_CELLS, _NARROW_WINDOW_CELLS = 4, 1.5
_CONVINCING, _CLEAR_LEAD = 0.6, 0.05
_MOST_TO_GAIN = 0.4
_NO_DEMAND, _FULL_DEMAND = 0.2, 0.35
"""Of the disagreement under the linear map, the share that deforming removes where it does best."""


@dataclass(frozen=True)
class Witness:
    """The fixed scan's self-similarity, against which any alignment of the moving scan can be held."""

    structure: Volume
    inside: Tensor

    @classmethod
    def of(cls, fixed: ScanTensors, voxel_mm: float) -> "Witness":
        cell_mm = max(features.breadth_mm(fixed.region) / _CELLS_PER_BREADTH, voxel_mm)
        cells = features.lattice(fixed.region, cell_mm, fixed.region.grid.perpendicular_axes)
        inside = fixed.region.sample_nearest(cells.centres())
        return cls(cells.holding(_structure(features.intensities(fixed, cells), inside)), inside)

    def overall(self, moving: ScanTensors, field: Volume | None) -> float:
        """The correlation over the region, less for a small overlap, in which chance does better."""
        return self._overall(self._sums(moving, field))

    def _overall(self, sums: Tensor) -> float:
        return _correlation(sums) * float(sums[3].sum() / self.inside.sum()) ** 0.5

    def demand_for(self, moving: ScanTensors, field: Volume) -> tuple[float, float]:
        """How much of a field the images ask for, from 0 to 1, and their `overall` agreement under all of it.

        A fit always finds something to gain, even between two contrasts of a rigid head. Real motion shows in that
        somewhere it removes a good part of the disagreement, by a measure that the networks did not optimise.
        """
        before, after = self._sums(moving, None), self._sums(moving, field)
        if _correlation(after) <= _correlation(before) - 0.01:
            return 0.0, self._overall(after)
        gain = ((self._local(after) - self._local(before)) * self.inside).max()
        removed = float(gain) / min(1.001 - _correlation(before), _MOST_TO_GAIN)
        return float(np.interp(removed, [_NO_DEMAND, _FULL_DEMAND], [0, 1])), self._overall(after)

    def preference(self, moving: ScanTensors, rival: Volume, field: Volume) -> tuple[Volume, float]:
        """1 where the field `rival` lines the scans up well and clearly better than `field`, and otherwise 0.

        Beside that comes the `overall` agreement under `field`.
        """
        sums = [self._sums(moving, each) for each in (rival, field)]
        new, old = (self._local(each, _NARROW_WINDOW_CELLS) for each in sums)
        shares = ((new - old.clamp(min=_CONVINCING)) / _CLEAR_LEAD).clamp(0, 1)
        return self.structure.holding(shares[None]), self._overall(sums[1])

    def _local(self, sums: Tensor, window_cells: float = _WINDOW_CELLS) -> Tensor:
        """The correlation [k, j, i] in a window around each cell. It is near 0 where there is little to see."""
        floor = 0.1 * sums[1].sum() / (sums[3].sum() + 1)
        window_mm = window_cells * self.structure.grid.spacing_mm[0]
        product, own, other = self.structure.holding(sums[:3]).blurred(window_mm).values
        return product * ((own + floor) * (other + floor) + 1e-12).rsqrt()

    def _sums(self, moving: ScanTensors, field: Volume | None) -> Tensor:
        cells, own = self.structure, self.structure.values
        points_mm = field.displace(cells.centres()) if field else cells.centres()
        other = _structure(features.intensities(moving, cells, points_mm), self.inside)
        terms = [(own * other).sum(0), own.square().sum(0), other.square().sum(0), self.inside[0]]
        return torch.stack(terms) * (self.inside * moving.usable.sample_nearest(points_mm))


def _correlation(sums: Tensor) -> float:
    product, own, other, _ = sums.sum((1, 2, 3))
    return float(product * (own * other + 1e-9).rsqrt())


def _structure(image: Volume, inside: Tensor) -> Tensor:
    """Self-similarity, less what all cells share, such as the grain of thick slices."""
    values = features.self_similarity(image)
    values -= (values * inside).sum((1, 2, 3), keepdim=True) / (inside.sum() + 1)
    return values.sub_(values.mean(0))

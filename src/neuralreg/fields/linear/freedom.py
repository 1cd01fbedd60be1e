"""The small changes that a linear map may make, as rows of 12 numbers: a flattened 3 × 4 matrix."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

RIGID, SCALED, AFFINE = 6, 7, 12
"""How many of the changes are allowed: shifts and turns, then one size, then stretch and shear."""


@cache
def changes() -> Tensor:
    """(12, 12), orthonormal, in the order that `RIGID`, `SCALED` and `AFFINE` count them."""
    rows = torch.zeros(12, 3, 4, dtype=torch.float64)
    for axis, (first, second) in enumerate(((1, 2), (2, 0), (0, 1))):
        rows[axis, axis, 3] = 1
        rows[3 + axis, first, second], rows[3 + axis, second, first] = 1, -1
        rows[7 + axis, first, second] = rows[7 + axis, second, first] = 1
    for row, diagonal in ((6, (1, 1, 1)), (10, (1, -1, 0)), (11, (1, 1, -2))):
        rows[row, :, :3] = torch.diag(torch.tensor(diagonal))
    return torch.nn.functional.normalize(rows.flatten(1), dim=1)


def distortion(maps: Tensor) -> Tensor:
    """How far maps (map, 4, 4) are from rigid, as amounts (map, 12) of the `changes`."""
    stretches, axes = torch.linalg.eigh(maps[:, :3, :3].mT @ maps[:, :3, :3])
    strain = (axes * stretches.log()[:, None] / 2) @ axes.mT
    return torch.nn.functional.pad(strain, (0, 1)).flatten(1) @ changes().T


def changed(maps: Tensor, amounts: Tensor) -> Tensor:
    """Maps (map, 4, 4) that first make these amounts (map, n) of the first n `changes`."""
    generators = (amounts @ changes()[: amounts.shape[1]]).view(-1, 3, 4)
    return maps @ torch.linalg.matrix_exp(torch.nn.functional.pad(generators, (0, 0, 0, 1)))


def nearest_rigid(maps: Tensor, centre_mm: Tensor) -> Tensor:
    """Maps (map, 4, 4) without their stretch and shear, which take the centre where they did."""
    left, _, right = torch.linalg.svd(maps[:, :3, :3])
    rigid = maps.clone()
    rigid[:, :3, :3] = left @ right
    rigid[:, :3, 3] += (maps - rigid)[:, :3, :3] @ centre_mm.cpu().double()
    return rigid


def mean_map(matrices: Sequence[np.ndarray], changes: int, points_mm: Tensor) -> np.ndarray:
    """The mean of 4 × 4 maps that are much alike. If `changes` is `RIGID`, the rigid map nearest it at the points."""
    mean = np.mean(matrices, 0)
    return nearest_rigid(torch.from_numpy(mean)[None], points_mm.mean(0))[0].numpy() if changes == RIGID else mean

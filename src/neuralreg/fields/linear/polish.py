"""Making a linear map that is right to a voxel or two as exact as the images allow."""

from functools import partial

import numpy as np
import torch

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.linear.patches import Patches, Seen
from neuralreg.fields.volume import Volume, transform_points
from neuralreg.preparation.scans import Scale
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import side_by_side

_PATCHES, _BINS, _STEPS = 3500, 200, 12
_LOCAL_WEIGHT = 0.03
"""Between two contrasts a patch's best match lies a little to one side, so mutual information leads here."""
_GRAIN_VOXELS = 0.6
"""Sizes the patches and the steps. The images are not blurred, which would shift edges between unlike tissues."""
_RESTRAINT = 0.002
"""Enough to hold a stretch that the images say nothing about, as across a thin slab."""


def polished_each_way(
    scans: tuple[ScanTensors, ScanTensors], scale: Scale, matrix: np.ndarray, changes: int, seed: int, report: Reporter
) -> list[np.ndarray]:
    """Two 4 × 4 maps from fixed to moving points: one fitted on the fixed region, and one on the moving region."""
    grain_mm = _GRAIN_VOXELS * scale.voxel_mm
    seen = [Seen(scan.global_contrast(0), scan.usable) for scan in scans]
    tasks = [
        partial(_polished, seen[side], seen[1 - side], scans[side].region, start, changes, grain_mm, seed + side)
        for side, start in enumerate((matrix, np.linalg.inv(matrix)))
    ]
    there, back = side_by_side(tasks, report)
    return [there, np.linalg.inv(back)]


def _polished(
    own: Seen,
    other: Seen,
    region: Volume,
    matrix: np.ndarray,
    changes: int,
    grain_mm: float,
    seed: int,
    report: Reporter,
) -> np.ndarray:
    generator, points_mm = torch.Generator().manual_seed(seed), region.points_where_set()
    points_mm = points_mm[:: len(points_mm) // 50_000 | 1]
    is_shared = other.usable.sample_nearest(transform_points(points_mm.new_tensor(matrix), points_mm))[0] > 0
    if is_shared.sum() < 100:
        return matrix
    points_mm = points_mm[is_shared]
    patches = Patches.of(own, other, points_mm, grain_mm, _PATCHES, _BINS, generator)
    report(0.3)
    *_, (maps, _) = patches.path(torch.from_numpy(matrix)[None], changes, _STEPS, _RESTRAINT, _LOCAL_WEIGHT)
    return maps[0].numpy()

"""The linear maps under which two scans match best, from any start."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.linear import freedom
from neuralreg.fields.linear.patches import Patches, Seen
from neuralreg.fields.linear.starts import turned_starts, upright_starts
from neuralreg.preparation.scans import Scale
from neuralreg.runtime.progress import Reporter

_UPRIGHT_KEPT, _TURNED_KEPT, _FINALISTS = 10, 6, 4
_DISTINCT_PER_EXTENT = 0.04
_TURNED_PRIOR = 0.8
"""Headers seldom lie, and a trunk turned over looks much like itself, so a far turn's score counts this much."""
_AFFINE_GAIN = 1.04
"""Stretching must raise the score this many times, or the scans are taken to be of one size."""
_RESTRAINT = 0.1


class Candidate(NamedTuple):
    matrix: np.ndarray
    """4 × 4, from fixed to moving points."""
    score: float
    """From 0 to 1, with the `prior` taken in."""
    changes: int = freedom.RIGID
    prior: float = 1.0


@dataclass(frozen=True)
class LinearSearch:
    """Two scans in one frame, where the identity is the start that the user gave."""

    fixed: ScanTensors
    moving: ScanTensors
    scale: Scale
    generator: torch.Generator

    def candidates(self, changes: int, report: Reporter) -> tuple[Candidate, list[Candidate]]:
        """The start as it is, and the distinct maps that were found. The first of those is the start's own descendant.

        `changes` is `freedom.RIGID` or `freedom.AFFINE`.
        """
        if self._is_better_reversed:
            given, backwards = self.reversed().candidates(changes, report)
            return given, [each._replace(matrix=np.linalg.inv(each.matrix)) for each in backwards]
        own_mm, other_mm, extent_mm = _points(self.fixed), _points(self.moving), self.scale.extent_mm
        start = torch.eye(4, dtype=torch.float64)[None]
        coarse, maps = self.patches(extent_mm / 24, 64), [start]
        for starts, kept in (
            (torch.cat([start, upright_starts(own_mm, other_mm, may_scale=changes > freedom.RIGID)]), _UPRIGHT_KEPT),
            (turned_starts(own_mm, other_mm), _TURNED_KEPT),
        ):
            report(len(maps) / 5)
            moved = coarse.improved(starts, freedom.RIGID, 5)
            maps.append(_distinct(moved[coarse.scores(moved).argsort(descending=True)], own_mm, extent_mm, kept))

        report(0.7)
        middle = self.patches(extent_mm / 40, 256)
        moved = middle.improved(torch.cat(maps), min(changes, freedom.SCALED), 6, _RESTRAINT)
        moved = middle.improved(moved, changes, 8, _RESTRAINT)
        order = 1 + (middle.scores(moved) * _priors(moved))[1:].argsort(descending=True)
        moved = _distinct(torch.cat([moved[:1], moved[order]]), own_mm, extent_mm, _FINALISTS)

        fine = self.patches(extent_mm / 80, 1024)
        moved = fine.improved(moved, changes, 10, _RESTRAINT / 2)
        moved = _distinct(moved, own_mm, extent_mm, _FINALISTS)
        kinds = torch.full((len(moved),), changes)
        if changes > freedom.RIGID:
            rigid = fine.improved(_nearest_rigid(moved, own_mm.mean(0)), freedom.RIGID, 6)
            unstretched = fine.scores(moved) < _AFFINE_GAIN * fine.scores(rigid)
            moved[unstretched], kinds[unstretched] = rigid[unstretched], freedom.RIGID
        priors = _priors(moved)
        found = map(Candidate, moved.numpy(), *(each.tolist() for each in (fine.scores(moved) * priors, kinds, priors)))
        return Candidate(np.eye(4), float(fine.scores(start))), list(found)

    def polished(self, matrix: np.ndarray, changes: int) -> np.ndarray:
        """A 4 × 4 map that is right to a voxel or two, made as exact as the images allow."""
        maps = torch.from_numpy(matrix)[None]
        blur_mm = max(self.scale.extent_mm / 200, 0.7 * self.scale.voxel_mm)
        return self.patches(blur_mm, 6000).improved(maps, changes, 10)[0].numpy()

    @property
    def _is_better_reversed(self) -> bool:
        """Whether most of the fixed scan's patches would miss the moving one."""
        return _volume_mm3(self.fixed) > 1.5 * _volume_mm3(self.moving)

    def reversed(self) -> "LinearSearch":
        return LinearSearch(self.moving, self.fixed, self.scale, self.generator)

    def patches(self, blur_mm: float, count: int) -> Patches:
        own, other = (Seen(scan.global_contrast(blur_mm), scan.usable) for scan in (self.fixed, self.moving))
        return Patches.of(own, other, self.fixed.region.points_where_set(), blur_mm, count, self.generator)


def _priors(maps: Tensor) -> Tensor:
    matrices = maps[:, :3, :3]
    is_turned = matrices.diagonal(dim1=1, dim2=2).sum(1) < 2 * matrices.det().abs() ** (1 / 3)  # by over 60°
    return torch.where(is_turned, _TURNED_PRIOR, 1.0)


def _distinct(maps: Tensor, points_mm: Tensor, extent_mm: float, most: int) -> Tensor:
    """The first few maps that differ from all before them."""
    probes = torch.nn.functional.pad(points_mm[:: len(points_mm) // 32 + 1].cpu().double(), (0, 1), value=1)
    mapped, kept = maps @ probes.T, [0]
    for index in range(1, len(maps)):
        if len(kept) == most:
            break
        if (mapped[kept] - mapped[index]).norm(dim=1).mean(1).min() > _DISTINCT_PER_EXTENT * extent_mm:
            kept.append(index)
    return maps[kept]


def _nearest_rigid(maps: Tensor, centre_mm: Tensor) -> Tensor:
    left, _, right = torch.linalg.svd(maps[:, :3, :3])
    rigid = maps.clone()
    rigid[:, :3, :3] = left @ right
    rigid[:, :3, 3] += (maps - rigid)[:, :3, :3] @ centre_mm.cpu().double()
    return rigid


def _points(scan: ScanTensors) -> Tensor:
    points_mm = scan.region.points_where_set()
    return points_mm[:: len(points_mm) // 20_000 | 1]


def _volume_mm3(scan: ScanTensors) -> float:
    return float(len(scan.region.points_where_set()) * scan.region.grid.spacing_mm.prod())

"""The linear maps under which two scans match best, from any start."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.linear import freedom
from neuralreg.fields.linear.patches import Patches, Seen
from neuralreg.fields.linear.starts import mirrors, turned_starts, upright_starts
from neuralreg.preparation.scans import Scale
from neuralreg.runtime.progress import Reporter

_PATCHES, _BINS = (64, 256, 1024), (16, 25, 40)
_BLURS_PER_EXTENT, _SHARPER_BLURS_PER_EXTENT = (24, 40, 80), (36, 48, 80)
_WEAK_SCORE = 0.07
"""Below this the search is made again with less blur, under which two contrasts have more in common."""
_UPRIGHT_KEPT, _TURNED_KEPT, _FINALISTS = 10, 12, 4
_FEWEST_RIVALS, _HOPELESS_BELOW = 1, 0.4
"""A map with less than this share of the best score is not improved further."""
_DISTINCT_PER_EXTENT = 0.04
_TURNED_PRIOR = 0.8
"""Headers seldom lie, and a trunk turned over looks much like itself, so a far turn's score counts this much."""
_AFFINE_GAIN = 1.04
"""Stretching must raise the score this many times, or the scans are taken to be of one size."""
_GAIN_PER_VOLUME = 0.5
"""A stretch is in doubt if the score's logarithm gains less than this share of the volume's."""
_RESTRAINT = 0.1


class Candidate(NamedTuple):
    matrix: np.ndarray
    """4 × 4, from fixed to moving points."""
    score: float
    """From 0 to 1, with the `prior` taken in."""
    changes: int = freedom.RIGID
    prior: float = 1.0
    rigid: "Candidate | None" = None
    """The same without its stretch, if that is in doubt: it may only stand in for a deformation."""

    def inverted(self) -> "Candidate":
        return self._replace(matrix=np.linalg.inv(self.matrix), rigid=self.rigid and self.rigid.inverted())


@dataclass(frozen=True)
class LinearSearch:
    """Two scans in one frame, where the identity is the start that the user gave."""

    fixed: ScanTensors
    moving: ScanTensors
    scale: Scale
    generator: torch.Generator
    blurs_per_extent: tuple[int, int, int] = _BLURS_PER_EXTENT

    def candidates(self, changes: int, report: Reporter, *, is_wide: bool = True) -> tuple[Candidate, list[Candidate]]:
        """The start as it is, and the distinct maps that were found. The first of those is the start's own descendant.

        `changes` is `freedom.RIGID` or `freedom.AFFINE`. Unless the search `is_wide`, it finds only that first one.
        """
        if self._reversed:
            given, found = self._reversed.candidates(changes, report, is_wide=is_wide)
            return given, [each.inverted() for each in found]
        first = self._found(changes, report, is_wide)
        if not is_wide or _best_score(first) >= _WEAK_SCORE:
            return first
        sharper = replace(self, blurs_per_extent=_SHARPER_BLURS_PER_EXTENT)
        return max(first, sharper._found(changes, report.begin(report.stage, 1, 1), is_wide), key=_best_score)

    def _found(self, changes: int, report: Reporter, is_wide: bool) -> tuple[Candidate, list[Candidate]]:
        own_mm, extent_mm, (_, middle, fine) = self._own_mm, self.scale.extent_mm, self._levels
        start = torch.eye(4, dtype=torch.float64)[None]
        moved = torch.cat([start, *(self._promising(changes, report) if is_wide else ())])

        report(0.7)
        for patches, own_changes, steps, restraint, kept in (
            (middle, min(changes, freedom.SCALED), 5, _RESTRAINT, 2 * _FINALISTS),
            (middle, changes, 9, _RESTRAINT, _FINALISTS),
            (fine, changes, 9, _RESTRAINT / 2, _FINALISTS),
        ):
            moved, scores = patches.improved(moved, own_changes, steps, restraint)
            scores = scores * _priors(moved)
            order = 1 + scores[1:].argsort(descending=True)
            order = order[: max(_FEWEST_RIVALS, int((scores[1:] > _HOPELESS_BELOW * scores.max()).sum()))]
            moved = _distinct(torch.cat([moved[:1], moved[order]]), own_mm, extent_mm, kept)
        found = self._scored(moved, changes)
        if changes > freedom.RIGID:
            rigid, _ = fine.improved(freedom.nearest_rigid(moved, own_mm.mean(0)), freedom.RIGID, 6)
            found = list(map(_stretched_if_needed, found, self._scored(rigid, freedom.RIGID)))
        return Candidate(np.eye(4), float(fine.scores(start))), found

    def _scored(self, maps: Tensor, changes: int) -> list[Candidate]:
        each = zip(maps.numpy(), self._levels[-1].scores(maps).tolist(), _priors(maps).tolist(), strict=True)
        return [Candidate(matrix, score * prior, changes, prior) for matrix, score, prior in each]

    def rival_share(self, matrix: np.ndarray, others: list[np.ndarray]) -> float:
        """The best score of the `others` that differ from this 4 × 4 map, as a share of its own."""
        if self._reversed:
            return self._reversed.rival_share(np.linalg.inv(matrix), list(np.linalg.inv(others)))
        maps = _distinct(
            torch.from_numpy(np.stack([matrix, *others])), self._own_mm, self.scale.extent_mm, len(others) + 1
        )
        own, *rivals = self._levels[-1].scores(maps).tolist()
        return max(rivals, default=0) / (own + 1e-6)

    def mirror_share(self, matrix: np.ndarray, changes: int) -> float:
        """The score of this 4 × 4 map's best mirror image, as a share of its own."""
        if self._reversed:
            return self._reversed.mirror_share(np.linalg.inv(matrix), changes)
        own, (coarse, middle, fine) = torch.from_numpy(matrix), self._levels
        mirrored = mirrors(_points(self.moving), self.moving.region.grid.perpendicular_axes) @ own
        mirrored, scores = middle.improved(coarse.improved(mirrored, freedom.RIGID, 8)[0], freedom.RIGID, 8)
        _, mirrored_score = fine.improved(mirrored[scores.argmax()][None], changes, 10, _RESTRAINT / 2)
        return float(mirrored_score / (fine.scores(own[None]) + 1e-6))

    def _promising(self, changes: int, report: Reporter) -> Iterator[Tensor]:
        """The best few upright maps, and then the best few turned ones, after a few coarse steps from each start."""
        own_mm, other_mm, (coarse, middle, _) = self._own_mm, _points(self.moving), self._levels
        upright = upright_starts(own_mm, other_mm, may_scale=changes > freedom.RIGID)
        for done, starts, kept in (
            (0.2, torch.cat([torch.eye(4).to(upright)[None], upright]), _UPRIGHT_KEPT),
            (0.4, turned_starts(own_mm, other_mm), _TURNED_KEPT),
        ):
            report(done)
            moved, _ = coarse.improved(starts, freedom.RIGID, 4)
            scores = middle.scores(moved)  # coarse patches see little but the outline, which a head has at any turn
            yield _distinct(moved[scores.argsort(descending=True)], own_mm, self.scale.extent_mm, kept)

    @cached_property
    def _reversed(self) -> "LinearSearch | None":
        """The search from the other side, if most of the fixed scan's patches would miss the moving one."""
        is_larger = _volume_mm3(self.fixed) > 1.5 * _volume_mm3(self.moving)
        return LinearSearch(self.moving, self.fixed, self.scale, self.generator) if is_larger else None

    @cached_property
    def _own_mm(self) -> Tensor:
        return _points(self.fixed)

    @cached_property
    def _levels(self) -> list[Patches]:
        """Coarse, middle and fine."""
        levels = []
        for blurs_per_extent, count, bins in zip(self.blurs_per_extent, _PATCHES, _BINS, strict=True):
            blur_mm = self.scale.extent_mm / blurs_per_extent
            own, other = (Seen(scan.global_contrast(blur_mm), scan.usable) for scan in (self.fixed, self.moving))
            levels.append(Patches.of(own, other, self._own_mm, blur_mm, count, bins, self.generator))
        return levels


def _stretched_if_needed(affine: Candidate, rigid: Candidate) -> Candidate:
    gain, volume = affine.score / (rigid.score + 1e-9), abs(np.linalg.det(affine.matrix))
    if gain < _AFFINE_GAIN:
        return rigid
    return affine._replace(rigid=rigid) if gain < max(volume, 1 / volume) ** _GAIN_PER_VOLUME else affine


def _best_score(candidates: tuple[Candidate, list[Candidate]]) -> float:
    return max(each.score for each in candidates[1])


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


def _points(scan: ScanTensors) -> Tensor:
    points_mm = scan.region.points_where_set()
    return points_mm[:: len(points_mm) // 20_000 | 1]


def _volume_mm3(scan: ScanTensors) -> float:
    return float(len(scan.region.points_where_set()) * scan.region.grid.spacing_mm.prod())

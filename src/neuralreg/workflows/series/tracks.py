"""Points carried through a series, and how well several seeds agree on them (section 4.5 of the paper)."""

import re
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Tracks:
    """The points' positions in LPS mm in every frame. A frame without a result, and an unplaced point, are NaN.

    So are the uncertainty and the bound of a point outside the registered region, whose motion is only a guess.
    """

    labels: tuple[str, ...]
    reference: int
    seed_points_mm: np.ndarray
    """(seed, frame, point, 3). The first seed's transforms are the delivered ones."""
    seed_uncertainty_mm: np.ndarray
    """(seed, frame, point)"""
    error_bound_mm: np.ndarray
    """(frame, point)"""

    @property
    def points_mm(self) -> np.ndarray:
        """(frame, point, 3). A `failed` frame's points are there too, so check its verdict."""
        return self.seed_points_mm[0]

    @property
    def uncertainty_mm(self) -> np.ndarray:
        """(frame, point)"""
        return self.seed_uncertainty_mm[0]

    @property
    def motion_mm(self) -> np.ndarray:
        """(frame, point): the distance from the place in the reference frame."""
        return np.linalg.norm(self.points_mm - self.points_mm[self.reference], axis=-1)

    @property
    def consensus_mm(self) -> np.ndarray | None:
        """(frame, point, 3): the median over the seeds. None with one seed."""
        return np.median(self.seed_points_mm, 0) if len(self.seed_points_mm) > 1 else None

    @property
    def discrepancy_mm(self) -> np.ndarray | None:
        """(frame, point): the median distance of the seeds from the consensus. None with one seed."""
        return np.median(self._distances_mm(), 0) if len(self.seed_points_mm) > 1 else None

    def uncertainty_against_discrepancy(self) -> np.ndarray:
        """Fig. 9, as (n, 2): for each seed, frame and curve, the mean uncertainty and distance from the consensus.

        Labels that differ only in a final number, as "loop-1" and "loop-2" do, make one curve.
        """
        pairs = np.delete(np.stack([self.seed_uncertainty_mm, self._distances_mm()], -1), self.reference, 1)
        curves = np.array([re.sub(r"\d+$", "", label) for label in self.labels])
        pairs = np.where(np.isfinite(pairs).all(-1, keepdims=True), pairs, np.nan)
        means = np.stack([known_mean(pairs[:, :, curves == curve], 2) for curve in np.unique(curves)]).reshape(-1, 2)
        return means[np.isfinite(means[:, 0])]

    @property
    def uncertainty_correlation(self) -> float | None:
        """Pearson's r over `uncertainty_against_discrepancy`. None with one seed, or too few values."""
        pairs = self.uncertainty_against_discrepancy()
        return float(np.corrcoef(pairs.T)[0, 1]) if len(pairs) > 2 and pairs.std(0).all() else None

    def _distances_mm(self) -> np.ndarray:
        return np.linalg.norm(self.seed_points_mm - np.median(self.seed_points_mm, 0), axis=-1)


def known_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Like `nanmean`, without its warning where nothing is known."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.isfinite(values).sum(axis)

"""The order of a mending: points, the images' detail, outlines, and last what must stay rigid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import occupied_box
from neuralreg.geometry.transforms import is_rigid
from neuralreg.mending import structures
from neuralreg.mending.arrays import centres, lengths, ramp, thinned
from neuralreg.mending.detail import add_detail, agreement_at
from neuralreg.mending.evidence import Evidence
from neuralreg.mending.field import Field
from neuralreg.mending.guides import Guides, fit_rigid
from neuralreg.mending.points import STRIDE, Certainty, Pull, crossing, hold
from neuralreg.quality.maps import values_at
from neuralreg.quality.record import GuidePoint, GuideStructure, RigidPiece, without_list_names
from neuralreg.runtime.progress import Reporter

_CLEAR_AGREEMENT, _AGREEMENT_LOST = 0.5, 0.3
"""A guide contradicts the images if they agreed this well around it, and lose this much by it."""
_MISSED_TOLERANCES = 2
_RIGID_ROUNDS, _RIGID_VOXELS = 6, 0.05
_FIT_WORTH_GUIDES = 0.5
"""A linear map weighs as much as this many guides."""


class Steering:
    """Makes `field` from the `earlier` one. `known` are the guides of earlier mendings."""

    def __init__(self, earlier: Field, guides: Guides, evidence: Evidence, known: Sequence[GuidePoint]) -> None:
        self.field, self.coarse_grid = earlier.copy(), thinned(earlier.grid, STRIDE)
        self.confirmed = np.zeros(self.coarse_grid.shape, np.float32)
        """How far the images confirm the change, from 0 to 1."""
        self.points: list[GuidePoint] = []
        self.outlines: list[GuideStructure] = []
        self.rigid: list[RigidPiece] = []
        self._earlier, self._guides, self._evidence, self._known = earlier, guides, evidence, known
        pairs, nowhere = guides.points, np.empty((0, 3))
        self._fixed_mm: np.ndarray = pairs.fixed_mm if pairs else nowhere
        self._moving_mm: np.ndarray = pairs.moving_mm if pairs else nowhere
        self._wanted_mm = earlier.wanted(self._fixed_mm, self._moving_mm)
        pulls_mm = self._wanted_mm - earlier.at(self._fixed_mm)
        self._used = ~crossing(self._fixed_mm, self._wanted_mm, pulls_mm, evidence)
        self._smoothed = np.zeros(len(self._used), bool)
        self._allowed_mm = np.full(len(self._used), _MISSED_TOLERANCES * evidence.tolerance_mm)
        self._pull: Pull | None = None
        self._pieces: list[np.ndarray] = []

    def bend(self, report: Reporter) -> None:
        field, evidence = self.field, self._evidence
        held = self._fixed_mm[self._used], self._wanted_mm[self._used]
        if self._used.any():
            self._pull = Pull(field, evidence, *held)
            self._pull.apply()
            report(0.2)
            self.confirmed = add_detail(field, self._earlier, evidence)[::STRIDE, ::STRIDE, ::STRIDE]
        for outline in self._guides.outlines:
            report(0.5)
            structures.match_outline(field, outline)
        for _ in range(2):
            hold(field, *held, evidence.tolerance_mm)
            self._unfold()
            if np.all(lengths(field.at(held[0]) - held[1]) <= evidence.tolerance_mm):
                break  # or else smoothing a fold away has moved a guide
        for side, mask in self._guides.rigid:
            if not (pieces := structures.rigid_pieces(field, side, mask)):
                raise InputError(
                    f"{side} rigid structure: every piece is under {field.cell_mm:.1f} mm; draw a larger one"
                )
            self._pieces += pieces
        for _ in range(_RIGID_ROUNDS * bool(self._pieces)):
            structures.keep_rigid(field, self._pieces)
            self._unfold()
            if all(structures.deviation_mm(field, each) < _RIGID_VOXELS * evidence.voxel_mm for each in self._pieces):
                break  # or else smoothing a fold away, as beside a sliding lung, has bent a piece
        report(0.7)

    def turn(self) -> None:
        """Move a linear map as a whole. A rigid one stays rigid."""
        estimated, used = self._evidence.estimated, self._used
        region_mm = Grid.of(estimated).points_mm(self._evidence.is_estimated)
        fixed_mm = np.r_[self._fixed_mm[used], region_mm]
        moving_mm = np.r_[self._moving_mm[used], self._earlier.mapped(region_mm)]
        # Guides that are off by no more than clicks are, such as those of a start, must not spoil a precise fit.
        pulls_mm = lengths(self._earlier.mapped(self._fixed_mm) - self._moving_mm)[used]
        tolerance_mm = self._evidence.tolerance_mm
        worth = ramp(np.array(pulls_mm.sum() / max(used.sum(), 1)), tolerance_mm, 2 * tolerance_mm)
        weights = np.r_[np.full(used.sum(), worth), np.full(len(region_mm), _FIT_WORTH_GUIDES / len(region_mm))]
        if is_rigid(self._earlier.linear):
            linear = fit_rigid(fixed_mm, moving_mm, weights)
        else:
            roots, linear = np.sqrt(weights)[:, None], np.eye(4)
            linear[:3] = np.linalg.lstsq(np.c_[fixed_mm, np.ones(len(roots))] * roots, moving_mm * roots, None)[0].T
        self.field = replace(self.field, linear=linear)
        # A linear map cannot follow each guide, and its bound says by how much.
        self._allowed_mm = np.fmax(self._allowed_mm, values_at(self._evidence.error_bound_mm, self._fixed_mm))

    def judge(self) -> None:
        """Measure each guide before and after."""
        both = self._earlier, self.field
        if pairs := self._guides.points:
            before_mm, after_mm = (lengths(each.mapped(self._fixed_mm) - self._moving_mm) for each in both)
            is_missed, shown = after_mm > self._allowed_mm, without_list_names(pairs.labels)
            found = np.select(
                [~self._used | (is_missed & self._smoothed), is_missed, self._contradict(before_mm)],
                ["folds", "missed", "contradicts"],
                "",
            )
            for n, label in enumerate(pairs.labels):
                self.points.append(
                    {
                        "label": shown[label],
                        "fixed_mm": self._fixed_mm[n].tolist(),
                        "moving_mm": self._moving_mm[n].tolist(),
                        "before_mm": float(before_mm[n]),
                        "after_mm": float(after_mm[n]),
                        "finding": str(found[n]) or None,
                    }
                )
        for outline in self._guides.outlines:
            before, after = (structures.dice(each, outline) for each in both)
            self.outlines.append({"name": outline.name, "dice_before": before, "dice_after": after})
        for piece_mm in self._pieces:
            before, after = (structures.deviation_mm(each, piece_mm) for each in both)
            centre_mm = piece_mm.mean(0).tolist()
            self.rigid.append({"position_mm": centre_mm, "deviation_before_mm": before, "deviation_after_mm": after})

    def change_mm(self) -> np.ndarray:
        """How far the target of each voxel of `coarse_grid` has moved."""
        points_mm = centres(self.coarse_grid)
        new, old = (
            (points_mm + each.values[::STRIDE, ::STRIDE, ::STRIDE]) @ each.linear[:3, :3].T + each.linear[:3, 3]
            for each in (self.field, self._earlier)
        )
        return lengths(new - old).astype(np.float32)

    def certainty(self) -> Certainty | None:
        """A guide adds to it only once, and only if there is nothing to say against it."""
        known = [each["fixed_mm"] + each["moving_mm"] for each in self._known]
        counted = [
            not each["finding"]
            and not any(np.allclose(each["fixed_mm"] + each["moving_mm"], old, 0, 0.05) for old in known)
            for each in self.points
        ]
        return self._pull.certainty(np.array(counted)[self._used]) if self._pull else None

    def _unfold(self) -> None:
        if box := occupied_box(lengths(self.field.values - self._earlier.values) > 0, 2):
            before_mm = self.field.at(self._fixed_mm)
            self.field.unfold(box)
            self._smoothed |= lengths(self.field.at(self._fixed_mm) - before_mm) > self._evidence.click_mm

    def _contradict(self, before_mm: np.ndarray) -> np.ndarray:
        pulls = before_mm > _MISSED_TOLERANCES * self._evidence.tolerance_mm
        if self._pull:  # an artefact makes the images agree in the wrong place, and the motion around it tells
            pulls[self._used] &= ~self._pull.restores()
        # Not through the mended field: the images have pulled that back, all but at the guide itself.
        fixed_mm = self._fixed_mm[pulls]
        partners_mm = self._earlier.mapped(fixed_mm), self._moving_mm[pulls]
        before, after = (agreement_at(fixed_mm, each, self._earlier, self._evidence) for each in partners_mm)
        pulls[pulls.copy()] = (before > _CLEAR_AGREEMENT) & (before - after > _AGREEMENT_LOST)
        return pulls

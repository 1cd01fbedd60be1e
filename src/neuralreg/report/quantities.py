"""The figures on a page, with enough digits for a mouse as for a patient."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neuralreg.quality import wording
from neuralreg.quality.record import QualityControl


@dataclass(frozen=True)
class Lengths:
    """Writes lengths with a further decimal for each power of ten by which `voxel_mm` is finer than a patient's."""

    voxel_mm: float

    def __call__(
        self, mm: float | None, decimals: int = 1, unit: str = "\u00a0mm", otherwise: str = wording.NOT_MEASURED
    ) -> str:
        return wording.filled_for(f"{{mm:z.{decimals}f}}{unit}", {"mm": mm}, self.voxel_mm, otherwise)

    def position(self, lps_mm: ArrayLike) -> str:
        return wording.describe_position(lps_mm, wording.extra_decimals(self.voxel_mm))


def mean_dice(qc: QualityControl) -> tuple[float, float] | None:
    """Average the Dice of the labels in `qc`, before and after. None if no labels were given."""
    overlaps = np.array([(each["dice_before"], each["dice_after"]) for each in qc.get("labels") or ()], float)
    return (float(overlaps[:, 0].mean()), float(overlaps[:, 1].mean())) if len(overlaps) else None

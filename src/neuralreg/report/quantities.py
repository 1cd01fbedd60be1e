"""The figures on a page, with enough digits for a mouse as for a patient."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neuralreg.quality import wording
from neuralreg.quality.record import QualityControl
from neuralreg.report.scales import FINEST_HUMAN_VOXEL_MM


@dataclass(frozen=True)
class Lengths:
    """Writes lengths with a further decimal for each power of ten by which `voxel_mm` is finer than a patient's."""

    voxel_mm: float

    @property
    def _finer(self) -> int:
        return max(0, math.ceil(math.log10(FINEST_HUMAN_VOXEL_MM / self.voxel_mm)))

    def __call__(
        self, mm: float | None, decimals: int = 1, unit: str = "\u00a0mm", otherwise: str = wording.NOT_MEASURED
    ) -> str:
        return wording.filled(f"{{mm:z.{decimals + self._finer}f}}{unit}", {"mm": mm}, otherwise)

    def position(self, lps_mm: ArrayLike) -> str:
        return wording.describe_position(lps_mm, self._finer)


def volume(ml: float | None) -> str:
    """Write a volume to three digits or more, in mm³ if it is below 0.1 ml."""
    if ml is None or not 0 < ml < math.inf:
        return "0 ml" if ml == 0 else wording.NOT_MEASURED
    size, unit = (ml, "ml") if ml >= 0.1 else (1000 * ml, "mm³")
    return f"{size:.{max(0, 2 - math.floor(math.log10(size)))}f} {unit}"


def mean_dice(qc: QualityControl) -> tuple[float, float] | None:
    """Average the Dice of the labels in `qc`, before and after. None if no labels were given."""
    overlaps = np.array([(each["dice_before"], each["dice_after"]) for each in qc.get("labels") or ()], float)
    return (float(overlaps[:, 0].mean()), float(overlaps[:, 1].mean())) if len(overlaps) else None

"""The checks that both engines share. Imports without torch."""

import numpy as np

from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.quality import thresholds
from neuralreg.quality.record import LabelOverlap, Measurements
from neuralreg.quality.verdict import Check


def transform_checks(found: Measurements, resolution_mm: float) -> list[Check]:
    """Check the folds and the inverse that `measure_transform` measured."""
    return [
        thresholds.REPAIRED.check(found["repaired_share"]),
        thresholds.FOLDED.check(found["folded_share"]),
        thresholds.INVERSE.check(found["inverse_error_mm"] / resolution_mm, mm=found["inverse_error_mm"]),
    ]


def landmark_checks(errors: LandmarkErrors, tolerance_mm: float) -> list[Check]:
    """Whether the landmarks end far apart, or further apart than they began: on average, or a good part of them."""
    before_mm, after_mm = float(errors.before_mm.mean()), float(errors.after_mm.mean())
    spoiled_share = float(np.mean(errors.after_mm - errors.before_mm > tolerance_mm))
    return [
        thresholds.LANDMARK_ERROR.check(after_mm / tolerance_mm, mm=after_mm),
        thresholds.LANDMARK_LOSS.check((after_mm - before_mm) / tolerance_mm, before=before_mm, after=after_mm),
        thresholds.LANDMARKS_SPOILED.check(spoiled_share, mm=tolerance_mm),
    ]


def label_checks(labels: list[LabelOverlap]) -> list[Check]:
    """Whether the labels overlap less than they did: on average, or the one that lost most."""
    before, after = np.array([(each["dice_before"], each["dice_after"]) for each in labels]).T
    worst = (before - after).argmax()
    facts = {"label": labels[worst]["label"], "before": before[worst], "after": after[worst]}
    return [
        thresholds.MEAN_DICE_LOSS.check(before.mean() - after.mean(), before=before.mean(), after=after.mean()),
        *([thresholds.DICE_LOSS.check(before[worst] - after[worst], **facts)] if len(labels) > 1 else []),
    ]

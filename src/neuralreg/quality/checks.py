"""The checks that both engines share. Imports without torch."""

from math import inf

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.geometry.transforms import far_field_matrix, is_rigid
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


def two_people_checks(fixed_to_moving: sitk.Transform, found: Measurements) -> list[Check]:
    """Whether the transform changes sizes by more than one body does. No fit is chosen or retried by these."""
    stretches = np.linalg.svd(far_field_matrix(fixed_to_moving)[:3, :3], compute_uv=False)
    return [
        thresholds.SIZE_CHANGE.check(float(np.maximum(stretches, 1 / stretches).max() - 1)),
        thresholds.VOLUME_CHANGE.check(found.get("resized_share") or 0),
    ]


def left_out_checks(fixed_to_moving: sitk.Transform, found: Measurements, limit_mm: float) -> list[Check]:
    """Whether a rigid or an affine model leaves more motion out than a good result's error, `limit_mm`."""
    if (motion_mm := found.get("left_out_motion_mm")) is None:
        return []
    model = "rigid" if is_rigid(far_field_matrix(fixed_to_moving)) else "affine"
    return [thresholds.LEFT_OUT_MOTION.check(motion_mm / limit_mm, mm=motion_mm, model=model)]


def landmark_checks(errors: LandmarkErrors, limit_mm: float, tolerance_mm: float = inf) -> list[Check]:
    """Whether the landmarks end far apart, or further apart than they began: on average, or a good part of them.

    A good result stays under `limit_mm`. To miss a stricter `tolerance_mm` asks for review, but is not wrong.
    """
    before_mm, after_mm = float(errors.before_mm.mean()), float(errors.after_mm.mean())
    spoiled_share = float(np.mean(errors.after_mm - errors.before_mm > limit_mm))
    is_only_over_tolerance = tolerance_mm < after_mm <= limit_mm
    return [
        thresholds.LANDMARK_ERROR.check(after_mm / limit_mm, mm=after_mm),
        thresholds.LANDMARKS_OVER.check(is_only_over_tolerance, mm=tolerance_mm),
        thresholds.LANDMARK_LOSS.check((after_mm - before_mm) / limit_mm, before=before_mm, after=after_mm),
        thresholds.LANDMARKS_SPOILED.check(spoiled_share, mm=limit_mm),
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

"""Placing a pair of landmarks with the mouse during a review."""

import numpy as np

from walkthroughs.common import register_small_pair, world_points


def run(user):
    demo, result = register_small_pair(user)
    before = user.logic.landmark_errors(result)
    count, point_ras = len(before.labels), world_points(demo["fixed_landmarks"])[:2].mean(0)
    assert f"of {count} pairs, paired by label" in user.read("landmarks_summary")

    for side in ("fixed", "moving"):  # the same place on the fixed and on the aligned image, so without any error
        user.press(f"landmarks_{side}_place")
        user.click_at(point_ras)
    after = user.logic.landmark_errors(result)
    assert f"of {count + 1} pairs, paired by label" in user.read("landmarks_summary"), user.read("landmarks_summary")
    assert np.allclose(after.after_mm[:count], before.after_mm, atol=0.01) and after.after_mm[count] < 1, after
    assert user.reach("landmarks_table").rowCount == count + 1

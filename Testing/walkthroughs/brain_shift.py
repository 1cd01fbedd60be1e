"""The walk-through of docs/brain-shift.md, and then a later sweep."""

import numpy as np

from neuralreg.phantoms.brain import brain_shift_phantom
from neuralreg_slicer.conversion.markups import add_markups
from neuralreg_slicer.conversion.volumes import add_volume
from walkthroughs.common import decide, follow, landmark_distance_mm


def run(user):
    user.load_sample("BrainShiftPhantom")
    user.open_module("MRUSBrainShift")
    assert user.sees("fixed", "moving", "job_apply")
    user.apply()
    [first] = user.logic.results()
    assert user.sees("pair_verdict", "view_before", "pair_accept") and "Brain shift:" in user.read("pair_details")
    user.press("view_before")
    before = user.picture()
    user.press("view_after")
    assert np.abs(user.picture() - before).mean() > 0.5
    decide(user, "pair")
    followers = [first.get(role) for role in ("moving", "structures", "moving_landmarks")]
    follow(user, *followers)
    assert landmark_distance_mm(first) < first.record["landmarks"]["mean_before_mm"] / 2

    later = brain_shift_phantom(shift_mm=9.0)
    user.go_to("Register")
    user.choose("fixed", add_volume(later.us, "Later sweep"))
    user.choose("fixed_landmarks", add_markups(later.us_landmarks, "Later sweep's landmarks", "fixed"))
    user.choose("earlier_result", first.node)
    user.apply()
    second = user.logic.results()[1]
    follow(user, *followers)
    errors = second.record["landmarks"]
    assert errors["mean_after_mm"] < errors["mean_before_mm"] / 2, errors
    assert abs(landmark_distance_mm(second) - errors["mean_after_mm"]) < 0.5, "The MR must be corrected only once"

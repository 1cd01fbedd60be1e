"""The walk-through of docs/mending.md: placing a pair of guides with the mouse, Refine and undo."""

import numpy as np

from walkthroughs.common import register_small_pair, world_points
from walkthroughs.user import pause


def run(user):
    demo, first = register_small_pair(user)
    spot_ras = world_points(demo["fixed_landmarks"])[0]
    mend(user, first, (spot_ras, spot_ras * [-1, 1, 1]))

    user.close_scene()
    user.load_sample("BrainShiftPhantom")
    user.open_module("MRUSBrainShift")
    user.apply()
    [first] = user.logic.results()
    spots_ras = world_points(first.get("fixed_landmarks"))
    mend(user, first, (spots_ras[0], spots_ras[np.linalg.norm(spots_ras - spots_ras[0], axis=1).argmax()]))


def mend(user, first, spots_ras):
    for number, (spot, offset) in enumerate(zip(spots_ras, ([7, 0, 0], [0, 6, 0]), strict=True), 2):
        earlier = user.logic.results()[-1]
        user.press("guides_place")
        user.click_at(spot)
        assert "Now click the same spot" in user.read("guides_hint"), user.read("guides_hint")
        user.click_at(spot + offset)
        assert f"Pairs placed: {number - 1}" in user.read("guides_hint"), user.read("guides_hint")
        before = user.picture("Red")
        user.press("guides_refine")
        assert not user.control("guides_status").text, user.control("guides_status").text
        result = user.logic.results()[-1]
        assert len(user.logic.results()) == number and result.get("refine") is earlier.node
        assert np.abs(user.picture("Red") - before).max() > 20 and user.sees("guides_place", "guides_undo")
        guide = result.record["guides"]["points"][-1]
        assert guide["before_mm"] > 4 > guide["after_mm"], guide
        drawn_apart = world_points(result.get("fixed_guides")) - world_points(result.get("moving_guides"))
        assert np.linalg.norm(drawn_apart[-1]) < 4, "The guides are drawn where the new run puts them"
    assert "Left out, because they guided" in user.read("landmarks_summary")

    for _ in range(2):
        user.press("guides_undo")
    pause()
    assert user.logic.results() == [first] and user.sees_an_image() and not user.control("guides_undo").enabled
    user.press("guides_remove")
    assert "Pairs placed: 1" in user.read("guides_hint")

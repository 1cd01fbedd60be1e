"""Accepting, rejecting, a decision that goes stale, and the report."""

from walkthroughs.common import REVIEWER, decide, export, register_small_pair, world_points
from walkthroughs.user import pause


def run(user):
    demo, _result = register_small_pair(user)
    user.enter("pair_reviewer", "")
    user.press("pair_accept")
    assert "Enter your name" in user.read("pair_decision_status")
    decide(user, "pair", comment="Vessels <b>line up</b>")
    user.go_to("Use")
    user.enter("pair_case_label", "Case 7")
    report = export(user, "pair")
    assert all(text in report for text in ("Case 7", REVIEWER, "Vessels &lt;b&gt;line up"))

    user.go_to("Review")
    demo["moving_landmarks"].SetNthControlPointPosition(0, *(world_points(demo["moving_landmarks"])[0] + 5))
    pause()
    assert "STALE" in user.read("pair_decision")
    decide(user, "pair", "reject")
    assert "STALE" not in user.read("pair_decision")

"""Stating a tolerance, as in docs/reference/checks.md, and finding where it is exceeded."""

from walkthroughs.common import load_small_pair


def run(user):
    demo = load_small_pair(user)
    user.choose("structures", demo["moving_mask"])
    user.enter("tolerance", 2.5)
    user.press("different_subjects")
    user.apply()
    [result] = user.logic.results()
    assert result.record["settings"]["different_subjects"] and user.read("pair_verdict").startswith("REVIEW")
    details = user.read("pair_details")
    assert "Tolerance: 2.5 mm" in details and "over the tolerance in" in details, details
    user.press("view_next")
    assert user.sees_an_image()

"""Cancelling a series, its frames without a result, and deleting one that is still running."""

from walkthroughs.common import choose_quick_settings, delete_run
from walkthroughs.user import pause, wait_until


def run(user):
    user.open_module("INRRegistration")
    user.logic.load_series_demo(spacing_mm=6.0, frame_count=8)
    choose_quick_settings(user)
    user.press("job_apply")
    wait_until(user.logic.series_results, 300)
    user.go_to("Review")
    delete_run(user, "series")
    assert not user.control("job_cancel").enabled and not user.logic.series_results()

    user.press("job_apply")
    wait_until(user.logic.series_results, 300)
    user.press("job_cancel")
    user.go_to("Review")
    user.press("series_uncertainty")
    check_missing_frame(user)
    user.save_and_reload()
    check_missing_frame(user)


def check_missing_frame(user):
    [result] = user.logic.series_results()
    result.show_frame(0)
    assert user.sees_an_image()
    result.show_frame([frame.has_result for frame in result.frames].index(False))
    pause()
    assert "NOT REGISTERED" in user.read("series_verdict") and not user.picture().any()

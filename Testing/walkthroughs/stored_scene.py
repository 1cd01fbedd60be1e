"""A scene of the first release: reviewing it, saving it anew, and deleting its runs."""

import slicer

from walkthroughs.common import SPECIMENS, data_nodes, delete_run, export, landmark_distance_mm
from walkthroughs.user import pause


def run(user):
    user.open_module("INRRegistration")
    user.load_scene(SPECIMENS / "scene.mrb")
    check_both_runs(user)
    user.save_and_reload()
    check_both_runs(user)

    delete_run(user, "series")
    turn_to(user, "pair")
    delete_run(user, "pair")
    assert all(name.startswith("Phantom") for name in data_nodes()), data_nodes()


def turn_to(user, mode):
    user.go_to("Register")
    user.choose("mode", mode)
    user.go_to("Review")


def check_both_runs(user):
    [pair], [series] = user.logic.results(), user.logic.series_results()
    turn_to(user, "pair")
    assert user.read("pair_verdict").startswith("OK") and user.read("pair_decision").startswith("Accepted")
    assert abs(landmark_distance_mm(pair) - 0.26) < 0.05
    user.press("view_fusion")
    assert user.sees_an_image() and "The vessels line up." in export(user, "pair")

    turn_to(user, "series")
    user.press("series_corrected")
    series.show_frame(1)
    slicer.util.resetSliceViews()  # the scene's own views were never turned to its small images
    assert user.sees_an_image()
    series.show_frame(2)
    pause()
    assert "FAILED" in user.read("series_verdict") and not user.picture().any()

"""Ctrl+S with its defaults, in Fusion and after Follow, and loading that scene."""

from walkthroughs.common import data_nodes, decide, folder_name, follow, landmark_distance_mm, register_small_pair


def run(user):
    demo, result = register_small_pair(user)
    decide(user, "pair")
    follow(user, demo["moving_landmarks"], demo["moving_mask"])
    user.go_to("Review")
    user.press("view_fusion")
    nodes, distance_mm = data_nodes(), landmark_distance_mm(result)

    user.save_and_reload()
    [result] = user.logic.results()
    assert data_nodes() == nodes and folder_name(result.transformNode) == result.name
    assert abs(landmark_distance_mm(result) - distance_mm) < 0.1
    assert user.control("view_fusion").checked and user.sees_an_image()
    assert user.read("pair_decision").startswith("Accepted")
    user.go_to("Use")
    user.press("follow_undo")
    assert result.get("moving_landmarks").GetParentTransformNode() is None

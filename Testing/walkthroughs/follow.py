"""Follow in both directions, and Undo."""

from walkthroughs.common import follow, landmark_distance_mm, register_small_pair


def run(user):
    demo, result = register_small_pair(user)
    before_mm, after_mm = (result.record["landmarks"][f"mean_{when}_mm"] for when in ("before", "after"))
    for direction, side in (("fixed", "moving"), ("moving", "fixed")):
        nodes = demo[f"{side}_landmarks"], demo[f"{side}_mask"]
        follow(user, *nodes, onto=direction)
        assert abs(landmark_distance_mm(result) - after_mm) < 0.3 < before_mm - after_mm
        user.press("follow_undo")
        assert abs(landmark_distance_mm(result) - before_mm) < 0.001
        for node in nodes:
            assert node.GetParentTransformNode() is None
            user.control("follow_nodes").uncheck(node)

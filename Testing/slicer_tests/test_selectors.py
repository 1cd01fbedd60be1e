"""Signals that Slicer's node selectors send although the user chose nothing."""

from neuralreg_slicer.review import screen
from slicer_tests import scenes
from slicer_tests.scenes import pick
from standins.pythonqt import unwrap


def test_a_run_that_code_selects_leaves_the_views_alone(panel, logic, view):
    """Slicer's selector signals `nodeActivated` for `setCurrentNode` too."""
    selector = panel.result_box.selector
    result = scenes.add_result(*scenes.add_pair())
    screen.leave()
    logic.getParameterNode().SetNodeReferenceID("result", result.node.GetID())
    assert panel.result_box.result == result and screen.shown() is None
    pick(selector, result.node)
    assert screen.shown().result == result


def test_the_chosen_segment_survives_a_signal_for_the_same_node(panel):
    """Slicer's selector signals `currentNodeChanged` whenever its text or its row changes."""
    selector, contours = panel.masks["fixed_mask"], scenes.add_balls(scenes.add_pair()[0], a=(0, 0, 0), b=(9, 0, 0))
    pick(selector.nodes, contours)
    selector.segments.currentIndex = 2
    unwrap(selector.nodes).emit_signal("currentNodeChanged(vtkMRMLNode*)", contours)
    assert selector.mask == (contours, "id1")

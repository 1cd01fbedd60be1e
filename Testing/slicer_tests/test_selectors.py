"""What Slicer's node selectors do although the user chose nothing."""

import pytest
import slicer

from neuralreg_slicer.review import screen
from slicer_tests import scenes
from slicer_tests.scenes import pick
from standins import widgets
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


@pytest.mark.parametrize("module", ["panel", "brain_panel"])
def test_no_selector_moves_on_from_a_deleted_node(request, module):
    panel = request.getfixturevalue(module)
    selectors = unwrap(panel.steps.bar).window().findChildren(widgets.qMRMLNodeComboBox)
    inputs = [each for each in selectors if not each.required_attributes and each.isEnabled()]
    assert len(inputs) > 14
    for selector in inputs:
        node_class = selector.nodeTypes[-1].replace("MarkupsNode", "ModelNode")  # the former is abstract
        nodes = [slicer.mrmlScene.AddNewNodeByClass(node_class) for _ in range(3)]
        if isinstance(selector, widgets.qMRMLCheckableNodeComboBox):
            selector.check(nodes[1])
        else:
            selector.pick(nodes[1])
        slicer.mrmlScene.RemoveNode(nodes[1])
        assert selector.currentNode() is None and not getattr(selector, "checked", ()), selector.objectName()


def test_a_deleted_list_or_run_is_not_replaced_in_the_review(panel, reviewed):
    slicer.mrmlScene.RemoveNode(reviewed.get("fixed_landmarks"))
    assert panel.result_box.landmark_box.selectors["fixed"].currentNode() is reviewed.get("fixed_landmarks") is None
    scenes.add_result(*scenes.add_pair())
    slicer.mrmlScene.RemoveNode(reviewed.node)
    assert panel.result_box.result is None


def test_a_closed_section_counts_what_is_chosen_in_it(panel):
    section, contours = panel.masks["fixed_mask"].widget.parentWidget(), scenes.add_balls(scenes.add_pair()[0])
    pick(panel.masks["fixed_mask"].nodes, contours)
    assert section.text == "Masks and starting point (1 chosen)"
    slicer.mrmlScene.RemoveNode(contours)
    assert section.text == "Masks and starting point"

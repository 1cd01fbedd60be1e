"""A rigid result in the scene: linear transform nodes that survive saving."""

import numpy as np
import pytest
import slicer

from slicer_tests import scenes

LINEAR = "vtkMRMLLinearTransformNode"
pytestmark = pytest.mark.slow


def test_the_panel_s_rigid_model_gives_a_linear_node_that_undoes_a_pose(panel, logic, tmp_path):
    demo = logic.load_demo(8.0)
    copy = slicer.vtkSlicerVolumesLogic.CloneVolume(slicer.mrmlScene, demo["fixed"], "copy")
    scenes.put_under(scenes.load_transform(scenes.rigid()), copy)
    panel.choices["model"].currentIndex = panel.choices["model"].findData("rigid")
    logic.register(demo["fixed"], copy, **panel.chosen_settings())
    scenes.save_and_reload(tmp_path)

    [result] = logic.results()
    assert result.verdict == "ok" and result.transformNode.GetClassName() == LINEAR
    found = [result.transformNode.GetTransformFromParent().TransformPoint(point) for point in scenes.POINTS_RAS]
    assert np.array(found) == pytest.approx(scenes.map_ras(scenes.rigid().GetInverse(), scenes.POINTS_RAS), abs=1)


def test_a_rigid_series_plays_through_one_linear_node(logic):
    result = logic.register_series(logic.load_series_demo(8.0, 2)["sequence"], model="rigid")
    proxy = result.browser.GetProxyNode(result.get("transform"))
    result.browser.SetSelectedItemNumber(1)
    assert proxy.GetClassName() == LINEAR and result.browser.GetProxyNode(result.get("transform")) is proxy
    stored = slicer.util.arrayFromTransformMatrix(result.get("transform").GetNthDataNode(1))
    assert slicer.util.arrayFromTransformMatrix(proxy) == pytest.approx(stored) and not np.allclose(stored, np.eye(4))

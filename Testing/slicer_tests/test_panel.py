"""The real panel code, behind the PythonQt stand-in."""

import json
from pathlib import Path

import numpy as np
import pytest
import qt
import slicer
from PySide6 import QtWidgets

from neuralreg.settings import Preset, Region, Similarity
from slicer_tests import scenes
from slicer_tests.scenes import pick
from standins import application, sample_data, widgets
from standins.pythonqt import unwrap


def choose(combo, value):
    assert combo.findData(value) >= 0
    combo.currentIndex = combo.findData(value)


def choose_pair(panel):
    fixed, moving = scenes.add_pair()
    pick(panel.selectors["fixed"], fixed)
    pick(panel.selectors["moving"], moving)
    return fixed, moving


def root_of(panel):
    return unwrap(panel.job_box.apply_button).window()


def test_apply_says_why_it_is_disabled(panel):
    def obstacle():
        assert panel.job_box.apply_button.enabled == (not panel.job_box.obstacle_label.visible)
        return panel.job_box.obstacle_label.text

    assert obstacle() == "Choose the fixed image and the moving image."
    fixed, moving = choose_pair(panel)
    assert obstacle() == ""
    pick(panel.selectors["moving"], fixed)
    assert obstacle() == "Choose two different volumes."
    pick(panel.selectors["moving"], moving)
    for box in panel.outputs.values():
        box.checked = False
    assert "at least one output" in obstacle()
    pick(panel.selectors["fixed_landmarks"], scenes.add_points())
    assert "both landmark lists" in obstacle()
    slicer.mrmlScene.RemoveNode(moving)
    assert obstacle() == "Choose the fixed image and the moving image."


def test_every_setting_is_offered(panel):
    for keyword, choices in {"preset": Preset, "similarity": Similarity, "region": Region}.items():
        combo = panel.choices[keyword]
        assert [combo.itemData(row) for row in range(combo.count)] == list(choices)


def test_every_control_has_a_tool_tip(either_panel):
    kinds = QtWidgets.QPushButton, QtWidgets.QCheckBox, QtWidgets.QComboBox, QtWidgets.QLineEdit, QtWidgets.QSlider
    for control in (child for kind in kinds for child in root_of(either_panel).findChildren(kind)):
        while control and not control.toolTip():  # Qt shows the nearest ancestor's
            control = control.parentWidget()
        assert control


@pytest.mark.parametrize("module_name", ["INRRegistration", "MRUSBrainShift"])
def test_every_text_goes_through_translation(monkeypatch, module_name):
    monkeypatch.setattr(unwrap(slicer.app), "translate", lambda context, text: f"«{text}»")
    widget = application.open_panel(module_name)
    root = root_of(widget.panel)
    labelled = root.findChildren(QtWidgets.QLabel) + root.findChildren(QtWidgets.QAbstractButton)
    texts = [child.text() for child in labelled] + [child.toolTip() for child in root.findChildren(QtWidgets.QWidget)]
    texts += [combo.itemText(row) for combo in widget.panel.choices.values() for row in range(combo.count)]
    application.close_panel(widget)
    assert len(set(texts)) > 50
    assert [text for text in texts if text and not text.startswith("«")] == []


def test_settings_and_results_survive_saving(panel, tmp_path):
    fixed, moving = choose_pair(panel)
    pick(panel.masks["fixed_exclude"].nodes, scenes.add_balls(fixed, lungs=(0, 0, 0), tumour=(5, 5, 5)))
    choose(panel.masks["fixed_exclude"].segments, "id1")
    choose(panel.choices["preset"], "accurate")
    panel.numbers["seed"].value = 7
    panel.switches["prealign"].checked = panel.outputs["warped"].checked = False
    panel.name_edit.text = name = 'Zoë; "50%" <b> & more'
    landmarks = scenes.add_landmark_pair(errors_ras=np.array([0, 0.3, 0.4]))
    result = scenes.add_result(fixed, moving, verdict="review", reasons=[name], **landmarks)
    pick(panel.result_box.selector, result.node)
    panel.result_box.view_box.threshold_slider.value = 0.75
    panel.result_box.view_box.opacity_slider.value = 0.25
    assert slicer.util.saveScene(str(tmp_path / "scene.mrb"))

    slicer.mrmlScene.Clear()
    assert (panel.choices["preset"].currentData, panel.numbers["seed"].value, panel.name_edit.text) == (
        "default",
        0,
        "",
    )
    assert panel.selectors["fixed"].currentNode() is None and not panel.result_box.verdict_label.visible
    scenes.add_pair()  # so that the loaded nodes must take other IDs
    slicer.util.loadScene(str(tmp_path / "scene.mrb"))

    result = panel.result_box.result
    assert [panel.selectors[role].currentNode() for role in ("fixed", "moving")] == [
        result.get("fixed"),
        result.get("moving"),
    ]
    assert result.get("fixed").GetStorageNode(), "the loaded volume, not the one that took its ID"
    assert panel.masks["fixed_exclude"].mask == (slicer.util.getNode("contours"), "id1")
    assert (panel.choices["preset"].currentData, panel.numbers["seed"].value, panel.name_edit.text) == (
        "accurate",
        7,
        name,
    )
    assert not panel.switches["prealign"].checked and not panel.outputs["warped"].checked
    assert panel.job_box.apply_button.enabled
    assert (result.verdict, result.reasons) == ("review", (name,))
    assert panel.result_box.verdict_label.text.startswith("REVIEW")
    assert (panel.result_box.view_box.threshold_slider.value, panel.result_box.view_box.opacity_slider.value) == (
        0.75,
        0.25,
    )
    assert panel.result_box.landmark_box.table.item(0, 2).text() == "0.50"


def test_the_panel_gives_the_logic_what_it_shows(panel, monkeypatch):
    contours = scenes.add_balls(choose_pair(panel)[1], lungs=(0, 0, 0))
    pick(panel.masks["moving_mask"].nodes, contours)
    choose(panel.masks["moving_mask"].segments, "id0")
    choose(panel.choices["similarity"], "nmi")
    panel.numbers["seed"].value = 3
    requests = []

    def read_request(worker, task, arguments):
        requests.append(json.dumps(arguments))
        raise MemoryError

    monkeypatch.setattr("neuralreg_slicer.jobs.process.Worker.run", read_request)
    panel.job_box.apply_button.click()

    for expected in ('"similarity": "nmi"', '"seed": 3', '"moving_mask": "moving_mask.nrrd"'):
        assert expected in requests[0]
    assert "Something went wrong: MemoryError" in panel.job_box.status_label.text
    assert panel.job_box.apply_button.enabled


def test_a_deleted_segment_is_refused_and_not_replaced(panel):
    contours = scenes.add_balls(choose_pair(panel)[0], lungs=(0, 0, 0), tumour=(5, 5, 5))
    selector = panel.masks["fixed_mask"]
    pick(selector.nodes, contours)
    choose(selector.segments, "id1")
    contours.GetSegmentation().GetSegment("id1").SetName("lesion")
    assert selector.segments.currentText == "lesion"
    contours.RemoveSegment("id1")
    assert selector.segments.currentText == "(deleted segment)"
    scenes.press_apply(panel)
    assert "0 segments" in panel.job_box.status_label.text


@pytest.mark.slow
def test_progress_shows_and_cancel_stops(panel, logic):
    logic.load_demo(8.0)
    choose(panel.choices["device"], "cpu")
    box = panel.job_box
    box.apply_button.click()
    assert box.cancel_button.enabled and not box.apply_button.enabled and not box.check_button.enabled
    scenes.wait_until(lambda: "left" in box.status_label.text or not box.job)
    assert "on cpu" in box.status_label.text and box.progress_bar.visible and box.progress_bar.value > 0
    box.cancel_button.click()
    assert box.status_label.text == "Cancelled."
    assert box.apply_button.enabled and not box.progress_bar.visible and not logic.results()


def test_a_name_in_a_message_stays_text(panel):
    moving = choose_pair(panel)[1]
    moving.SetName("<img src=x>{name}")
    panel.job_box.apply_button.click()
    slicer.mrmlScene.RemoveNode(moving)
    assert '"<img src=x>{name}" was deleted' in panel.job_box.status_label.text
    assert panel.job_box.status_label.textFormat == qt.Qt.PlainText


def test_unloading_the_module_stops_its_job(panel):
    choose_pair(panel)
    panel.job_box.apply_button.click()
    job = panel.job_box.job
    panel.cleanup()
    assert not job.running


@pytest.mark.slow
def test_check_set_up_runs_the_real_worker(panel):
    nodes = scenes.node_ids()
    panel.job_box.check_button.click()
    scenes.wait_until(lambda: not panel.job_box.job)
    assert panel.job_box.status_label.text.startswith("The set-up works. PyTorch 2.")
    assert scenes.node_ids() == nodes


def test_check_set_up_names_a_broken_torch(panel, monkeypatch, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('libtorch_cpu is damaged')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    panel.job_box.check_button.click()
    scenes.wait_until(lambda: not panel.job_box.job)
    assert "libtorch_cpu is damaged" in panel.job_box.status_label.text


@pytest.mark.slow
def test_check_set_up_for_brain_shift_loads_the_shipped_weights(brain_panel, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        f"import neuralreg.brainshift.weights as weights\nweights.SHIPPED = {str(tmp_path / 'lost.npz')!r}"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    brain_panel.job_box.check_button.click()
    scenes.wait_until(lambda: not brain_panel.job_box.job)
    assert "lost.npz" in brain_panel.job_box.status_label.text


def test_follow_and_undo_buttons(panel):
    fixed, moving = scenes.add_pair()
    points, box = scenes.add_points(), panel.result_box.follow_box
    pick(panel.result_box.selector, scenes.add_result(fixed, moving).node)
    assert not box.follow_button.enabled and not box.undo_button.enabled
    box.nodes.check(points)
    choose(box.direction, "moving")
    box.follow_button.click()
    expected = scenes.map_ras(scenes.known_transform(), scenes.POINTS_RAS)
    assert scenes.world_points(points) == pytest.approx(expected, abs=1e-3)
    assert box.status_label.text.startswith("Following: points\n")
    box.undo_button.click()
    assert points.GetParentTransformNode() is None and not box.undo_button.enabled
    box.nodes.check(moving)
    box.follow_button.click()
    assert '"moving" already lies there' in box.status_label.text
    pick(panel.result_box.selector, scenes.add_result(fixed, moving).node)
    assert box.direction.currentData == "fixed", "another run starts from the usual direction"


def test_a_failed_result_says_so_and_asks_before_anything_follows(panel):
    result, points = scenes.add_result(*scenes.add_pair(), verdict="failed", reasons=["It folds."]), scenes.add_points()
    pick(panel.result_box.selector, result.node)
    assert panel.result_box.verdict_label.text == "FAILED: do not use this result."
    assert panel.result_box.details_label.text.startswith("• It folds.")
    panel.result_box.follow_box.nodes.check(points)
    for answer in (False, True):
        widgets.ctkMessageBox.answers.append(answer)
        panel.result_box.follow_box.follow_button.click()
        assert (points.GetParentTransformNode() is not None) == answer


def test_deleting_an_output_disables_its_controls(panel):
    result = scenes.add_result(*scenes.add_pair())
    pick(panel.result_box.selector, result.node)
    assert panel.result_box.view_box.threshold_slider.enabled
    slicer.mrmlScene.RemoveNode(result.errorBoundVolume)
    slicer.app.processEvents()
    assert not panel.result_box.view_box.threshold_slider.enabled


@pytest.mark.parametrize(("module", "sample"), [("panel", "BreathingPhantom"), ("brain_panel", "BrainShiftPhantom")])
@pytest.mark.slow
def test_sample_data_generates_the_demo_and_chooses_it(request, module, sample):
    panel = request.getfixturevalue(module)
    [source] = [each for each in slicer.modules.sampleDataSources["NeuralRegistration"] if each.sampleName == sample]
    assert sample_data.downloadSample(sample).IsA("vtkMRMLScalarVolumeNode")
    assert panel.selectors["moving"].currentNode().GetName().startswith("Phantom")
    assert panel.selectors["fixed_landmarks"].currentNode() and panel.job_box.apply_button.enabled
    assert Path(source.thumbnailFileName).is_file()

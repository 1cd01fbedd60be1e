"""The panel's three steps: which one shows, that nothing in them jumps, and their keys."""

import shutil
from collections import Counter
from functools import partial

import pytest
import slicer
from PySide6 import QtCore, QtTest, QtWidgets

from neuralreg_slicer.review import screen
from neuralreg_slicer.review.colours import VERDICT_RGB
from neuralreg_slicer.review.views import View
from neuralreg_slicer.widgets.steps import Step
from slicer_tests import scenes
from slicer_tests.scenes import pick
from slicer_tests.test_packaging import run_script
from slicer_tests.test_panel import choose_pair, root_of
from standins import application, widgets
from standins.application import CHECKOUT
from standins.pythonqt import unwrap, wrap

HEIGHT_ON_A_LAPTOP = 410
"""What Slicer leaves to a module in a window of 1366 by 768, with the Data Probe open."""


def buttons(panel):
    return root_of(panel).findChildren(QtWidgets.QPushButton)


def test_before_a_run_no_review_is_in_sight(either_panel):
    for step in (Step.REVIEW, Step.USE):
        either_panel.steps.go_to(step)
        assert [button.objectName() for button in buttons(either_panel) if button.isVisible()] == ["pair_delete"]


def test_every_button_has_a_name_of_its_own(either_panel):
    names = Counter(button.objectName() for button in buttons(either_panel))
    assert "" not in names and max(names.values()) == 1 and names.keys() >= {"job_apply", "pair_accept", "view_fusion"}


def test_the_step_follows_the_work(panel, logic):
    result = scenes.add_result(*choose_pair(panel))
    assert panel.steps.current is Step.REGISTER
    logic.getParameterNode().SetNodeReferenceID("result", result.node.GetID())
    assert panel.result_box.verdict_label.visible and not panel.job_box.apply_button.visible
    logic.load_demo(10.0)
    assert panel.job_box.apply_button.visible and not panel.result_box.verdict_label.visible


def test_the_review_fits_a_laptop_and_nothing_jumps(panel, reviewed, view):
    root, box = root_of(panel), panel.result_box
    root.resize(root.minimumSizeHint().width(), HEIGHT_ON_A_LAPTOP)

    def places():
        slicer.app.processEvents()
        shown = [box.verdict_label, *box.view_box.buttons.values(), box.decision_box.accept_button]
        assert all(unwrap(each).visibleRegion().boundingRect().size() == unwrap(each).size() for each in shown)
        return root.size(), [unwrap(each).mapTo(root, QtCore.QPoint()) for each in shown]

    first = places()
    assert root.height() == HEIGHT_ON_A_LAPTOP
    for each in (View.ERROR_BOUND, View.FIXED):  # the longest explanation, and the shortest
        box.view_box.buttons[each].click()
        assert places() == first
    reviewed.node.SetName("A very long name " * 20)
    slicer.mrmlScene.RemoveNode(reviewed.get("moving"))
    assert places() == first and box.verdict_label.text.startswith("CHANGED")


def test_an_error_looks_like_one_and_hides_the_older_run(panel, reviewed):
    moving = choose_pair(panel)[1]
    panel.job_box.apply_button.click()
    panel.steps.go_to(Step.REVIEW)
    slicer.mrmlScene.RemoveNode(moving)
    label = panel.job_box.status_label
    assert label.visible and "was deleted" in label.text and str(VERDICT_RGB["failed"]) in label.styleSheet
    assert not panel.result_box.verdict_label.visible and screen.shown() is None
    slicer.mrmlScene.Clear()
    assert not label.visible


def test_the_keys_work_in_the_review_but_not_while_typing(panel, reviewed, view):
    root, edit = root_of(panel), unwrap(panel.result_box.decision_box.comment_edit)
    root.activateWindow()
    assert QtTest.QTest.qWaitForWindowActive(root)

    def press(key, widget=root):
        widget.setFocus()
        QtTest.QTest.keyClick(widget, key)
        return screen.shown().view

    panel.result_box.view_box.buttons[View.CHECKERBOARD].click()
    assert [press("k"), press("k"), press("k", edit), edit.text()] == [View.FLICKER, *[View.CHECKERBOARD] * 2, "k"]
    press("n")
    assert slicer.util.getNodesByClass("vtkMRMLCrosshairNode")[0].GetCrosshairRAS() == pytest.approx((15, -6, 9))
    panel.steps.go_to(Step.REGISTER)
    assert press("k") is View.CHECKERBOARD


def test_a_view_that_cannot_be_made_says_so_whichever_tab_was_open(panel, reviewed):
    box = panel.result_box
    slicer.mrmlScene.RemoveNode(reviewed.uncertaintyVolume)
    box.tabs.currentIndex = 3
    box.view_box.buttons[View.UNCERTAINTY].click()
    label = box.view_box.explanation_label
    assert label.visible and str(VERDICT_RGB["failed"]) in label.styleSheet


def test_the_data_probe_is_folded_unless_the_user_opens_it(monkeypatch):
    window = QtWidgets.QWidget()
    probe = widgets.ctkCollapsibleButton(window)
    probe.setObjectName("DataProbeCollapsibleWidget")
    monkeypatch.setattr(slicer.util, "mainWindow", lambda: wrap(window))
    module, folded = application.open_panel("MRUSBrainShift"), []
    user_opens_it = partial(setattr, probe, "collapsed", False)
    for action in (module.enter, module.exit, module.enter, user_opens_it, module.exit, module.enter):
        action()
        folded.append(probe.collapsed)
    application.close_panel(module)
    assert folded == [True, False, True, False, False, False]


def test_delete_asks_first(panel, logic, reviewed):
    panel.result_box.delete_button.click()
    assert logic.results() == [reviewed]
    widgets.ctkMessageBox.answers.append(True)
    panel.result_box.delete_button.click()
    assert logic.results() == [] and panel.steps.current is Step.REGISTER


def test_export_adds_html_and_asks_before_that_replaces_a_file(panel, tmp_path):
    pick(panel.result_box.selector, scenes.add_result(*scenes.add_pair()).node)
    (report := tmp_path / "case 1.2.html").write_text("older")
    for replace in (False, True):
        widgets.QFileDialog.answers.append(tmp_path / "case 1.2")
        widgets.ctkMessageBox.answers.append(replace)
        panel.result_box.decision_box.export_button.click()
        assert ("Automatic verdict" in report.read_text(encoding="utf-8")) == replace
    assert list(tmp_path.iterdir()) == [report]


NEW_LINES = {
    "inputs.py": {
        "SHARED_INPUTS = (": """
    *_for_each_side("pins", Kind.POINTS, "pins", "Points that pin."),
    Input("atlas", Kind.FILE, "atlas", "An atlas."),""",
    },
    "settings.py": {
        '    PAPER = "paper"': '\n    VERY_SLOW = "very-slow"',
        '"Speed against accuracy.")': """
    keep_bones: bool = _setting(False, "Keep bones rigid.")
    stiffness: float = _setting(0.25, "How stiff tissue is.")""",
    },
}
USE_THE_NEW_CONTROLS = """
import slicer
from standins.application import open_panel
widget = open_panel("INRRegistration")
panel, demo = widget.panel, widget.logic.load_demo(10.0)
panel.selectors["fixed_pins"].setCurrentNode(demo["fixed_landmarks"])
panel.paths["atlas"].currentPath = "atlas.nrrd"
panel.switches["keep_bones"].click()
panel.choices["preset"].currentText = "Very slow"
print(panel.selectors["fixed_pins"].toolTip, panel.switches["keep_bones"].text)
print(widget.logic.getParameterNode().GetParameter("keep_bones"))

def read_request(worker, task, arguments):
    print(json.dumps(arguments))
    raise OSError

import json
import neuralreg_slicer.jobs.process
neuralreg_slicer.jobs.process.Worker.run = read_request
panel.job_box.apply_button.click()
"""


@pytest.mark.slow
def test_a_new_input_setting_and_choice_reach_the_worker_with_no_edit_to_the_panel(tmp_path):
    for folder in ("src", "INRRegistration"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.npz"))
    for name, additions in NEW_LINES.items():
        path = tmp_path / "src/neuralreg" / name
        for line, addition in additions.items():
            path.write_text(path.read_text().replace(line, line + addition))
    words, stored, request = run_script(
        tmp_path, USE_THE_NEW_CONTROLS, "--additional-module-path", tmp_path / "INRRegistration"
    )
    assert (words, stored) == ("Points that pin. Keep bones", "True")
    for expected in (
        '"fixed_pins": {',
        'atlas.nrrd"',
        '"keep_bones": true',
        '"stiffness": 0.25',
        '"preset": "very-slow"',
    ):
        assert expected in request

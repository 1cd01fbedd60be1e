"""The report that a result in the scene exports."""

import pytest
import slicer
from packaging.version import Version

from neuralreg_slicer.errors import SetupError
from neuralreg_slicer.jobs import torch_setup
from slicer_tests import scenes
from slicer_tests.scenes import pick
from standins import widgets


def test_the_report_holds_the_review_as_text_and_no_node_name(panel, reviewed, tmp_path):
    reviewed.get("moving").SetName("Doe^Jane")
    scenes.decide(panel, comment="<script>x</script>")
    panel.result_box.decision_box.label_edit.text = "Case <7>"
    report = scenes.export(panel, tmp_path / "répört.html")
    assert "A. Reviewer" in report and "&lt;script&gt;x" in report and "Case &lt;7&gt;" in report
    assert "Doe^Jane" not in report and "stale" not in report.lower().partition("</style>")[2]

    reviewed.get("moving_landmarks").SetNthControlPointPosition(2, 1, 2, 3)
    report = scenes.export(panel, tmp_path / "again.html")
    slicer.app.processEvents()
    assert "stale" in report.lower().partition("</style>")[2]
    assert f"{float(panel.result_box.landmark_box.table.item(0, 2).text()):.2f} mm at most" in report


def test_a_cleared_case_label_stays_out_of_the_report(panel, tmp_path):
    result = scenes.add_result(*scenes.add_pair())
    result.remember("record", result.record | {"case_label": "Doe^Jane"})
    pick(panel.result_box.selector, result.node)
    assert "Doe^Jane" in scenes.export(panel, tmp_path / "labelled.html")
    panel.result_box.decision_box.label_edit.text = ""
    assert "Doe^Jane" not in scenes.export(panel, tmp_path / "report.html")


def test_the_report_says_when_its_landmark_errors_are_old(panel, reviewed, tmp_path):
    assert "last that could be measured" not in scenes.export(panel, tmp_path / "fresh.html")
    reviewed.get("fixed_landmarks").AddControlPoint([1, 2, 3])
    assert "last that could be measured" in scenes.export(panel, tmp_path / "report.html")


def test_export_asks_before_it_installs_jinja(logic, reviewed, tmp_path, monkeypatch):
    installed = []
    monkeypatch.setattr(torch_setup, "_installed", lambda package: Version("0"))
    monkeypatch.setattr(slicer.util, "pip_install", installed.append)
    with pytest.raises(SetupError, match="Jinja2"):
        logic.export_report(reviewed, tmp_path / "report.html")
    widgets.ctkMessageBox.answers.append(True)
    logic.export_report(reviewed, tmp_path / "report.html")
    assert installed == ["jinja2"] and (tmp_path / "report.html").exists()


def test_export_says_what_is_missing_and_writes_nothing(panel, tmp_path):
    pick(panel.result_box.selector, scenes.add_result(*scenes.add_pair(), outputs=["transform"]).node)
    widgets.QFileDialog.answers.append(tmp_path / "report.html")
    panel.result_box.decision_box.export_button.click()
    assert "no uncertainty maps" in panel.result_box.decision_box.export_label.text and not list(tmp_path.iterdir())

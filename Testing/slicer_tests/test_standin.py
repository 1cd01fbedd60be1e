"""The stand-in refuses what PythonQt refuses, and what the real CTK and Slicer classes do not offer."""

from functools import partial

import ctk
import pytest
import qt
import slicer


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda: qt.QLabel("a").text(), TypeError),
        (lambda: qt.QComboBox().count(), TypeError),
        (lambda: qt.QLabel(text="a"), ValueError),
        (lambda: setattr(qt.QLabel(), "txet", "a"), AttributeError),
        (lambda: setattr(qt.QComboBox(), "count", 3), AttributeError),
        (lambda: qt.QSpinBox().valueChanged[int], TypeError),
        (lambda: qt.QPushButton().connect("clikced()", print), ValueError),
        (lambda: bytes(qt.QByteArray(b"a")), TypeError),
        (lambda: ctk.ctkCollapsibleButton().setCollapsed(True), AttributeError),
        (lambda: ctk.ctkSliderWidget().setRange(0, 1), AttributeError),
        (lambda: slicer.qMRMLNodeComboBox().setNodeTypes([]), AttributeError),
        (lambda: slicer.qMRMLNodeComboBox().currentText, AttributeError),
        (lambda: slicer.qMRMLNodeComboBox().pick, AttributeError),
    ],
)
def test_misuse_is_refused(misuse, error):
    with pytest.raises(error):
        misuse()


def test_assigning_to_a_property_sets_it():
    label = qt.QLabel()
    label.enabled = False
    assert not label.isEnabled()


def test_a_slot_gets_the_arguments_that_pythonqt_gives():
    button, calls = qt.QPushButton(), []
    button.clicked.connect(partial(lambda *arguments: calls.append(arguments)))
    button.clicked.connect(lambda value="default": calls.append(value))
    button.clicked.connect(lambda: calls.append("none"))
    button.click()
    assert calls == [(False,), False, "none"]

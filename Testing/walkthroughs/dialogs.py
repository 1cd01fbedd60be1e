"""Answering modal dialogs. One that nobody expects is closed, and counts as a failure."""

import traceback
from contextlib import contextmanager

import qt
import slicer


class Dialogs:
    def __init__(self):
        self._answers, self._surprises, self._answered = [], [], None
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._look)
        self._timer.start(100)

    @contextmanager
    def answered_by(self, answer):
        """The block must open a dialog, which `answer` is called with and must close."""
        self._answers.append(answer)
        try:
            yield
            assert not self._answers, "No dialog opened"
        finally:
            self._answers.clear()

    def take_surprises(self):
        surprises, self._surprises = self._surprises, []
        return surprises

    def _look(self):
        dialog = slicer.app.activeModalWidget()
        if dialog and dialog is not self._answered and not dialog.inherits("QProgressDialog"):
            self._answered = dialog
            # Not from this timer: Qt holds it back until it returns, and an answer may open another dialog.
            qt.QTimer.singleShot(0, lambda: self._answer(dialog))

    def _answer(self, dialog):
        try:
            assert self._answers, f"A dialog was not expected: {_text_of(dialog)}"
            self._answers.pop()(dialog)
            assert not dialog.isVisible(), f"A dialog stayed open: {_text_of(dialog)}"
        except Exception:
            self._surprises.append(traceback.format_exc())
            dialog.reject()
        self._answered = None


def ok(dialog):
    dialog.button(qt.QMessageBox.Ok).click()


def cancel(dialog):
    dialog.button(qt.QMessageBox.Cancel).click()


def choosing(path):
    """An answer to a file dialog."""

    def answer(dialog):
        slicer.util.findChild(dialog, "fileNameEdit").text = str(path)
        dialog.accept()

    return answer


def saving_into(folder):
    """An answer to Slicer's Save dialog that leaves its ticks alone. It writes separate files, as for a new scene."""

    def answer(dialog):
        scene_format = slicer.util.findChild(dialog, "FileWidget").cellWidget(0, 1)
        scene_format.currentIndex = scene_format.findData(".mrml")
        slicer.util.findChild(dialog, "DirectoryButton").directory = str(folder)
        slicer.util.findChild(dialog, "ButtonBox").button(qt.QDialogButtonBox.Save).click()

    return answer


def _text_of(dialog):
    return " ".join([dialog.windowTitle, *(label.text for label in dialog.findChildren(qt.QLabel))])

"""Reading the application's log, which gathers what Qt, VTK, ITK and Python report."""

import logging
import re
from collections import Counter
from pathlib import Path

import slicer
import vtk

ENTRY_START = re.compile(r"^(?=\[[A-Z]+\]\[)", re.MULTILINE)
ERROR_LEVELS = ("[ERROR]", "[CRITICAL]", "[FATAL]")
MOST_SHOWN = 12


class Log:
    def __init__(self):
        """Begins at the log's present end. It first logs errors of its own, to be sure that it would see some."""
        self._path, self._bytes_read = Path(slicer.app.errorLogModel().filePath), 0
        logging.error("A trial error from Python")
        vtk.vtkOutputWindow.GetInstance().DisplayErrorText("A trial error from VTK")
        errors = "".join(self._new_entries(ERROR_LEVELS)[0])
        assert "from Python" in errors and "from VTK" in errors, f"Errors do not reach {self._path}"
        slicer.util.mainWindow().errorLogWidget().userViewed()  # which puts out the status bar's red light

    def news(self):
        """The errors and the warnings since the last call, with repeats counted."""
        return [_summary(entries) for entries in self._new_entries(ERROR_LEVELS, "[WARNING]")]

    def _new_entries(self, *levels):
        slicer.app.processEvents()
        new = self._path.read_bytes()[self._bytes_read :]
        self._bytes_read += len(new)
        entries = ENTRY_START.split(new.decode("utf-8", "replace"))
        return [[entry for entry in entries if entry.startswith(each)] for each in levels]


def _summary(entries):
    alike = Counter(re.sub(r" [\d.]+ [\d:]+ \[[^]]*\]| \(0x\w+\)", "", entry).strip() for entry in entries)
    return [text if count == 1 else f"{count} times: {text}" for text, count in alike.items()][:MOST_SHOWN]

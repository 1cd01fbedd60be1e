"""Starting and ending a worker process, and handing it work."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from neuralreg_slicer.errors import WorkerError
from neuralreg_slicer.jobs import worker

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_READ_AT_START = ("PATH", "PYTHON", "CUDA_", "OMP_", "MKL_", "ITK_")
"""The beginnings of the names of environment variables that a running worker would not see change."""


class Worker:
    """A process that runs one task after another, each in a new `folder`. While it waits, it has no files.

    `preparation` is a "module:function" that it calls first.
    """

    def __init__(self, folder: Path, preparation: str = "") -> None:
        python = shutil.which("PythonSlicer")
        if python is None:
            raise WorkerError(_("The registration could not start: PythonSlicer was not found. Reinstall Slicer."))
        self.folder, self._surroundings = folder, _surroundings()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115  # it goes with the process, even after a crash
        # Not among the arguments, which other users can read: whoever makes that folder gives the worker its task.
        orders = {"owner_pid": os.getpid(), "folder": str(self.folder), "preparation": preparation}
        try:
            self.process = subprocess.Popen(
                [python, worker.__file__],
                cwd=self.folder.parent,
                env=os.environ | {worker.ORDERS_VARIABLE: json.dumps(orders)},
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                creationflags=NO_WINDOW,
            )
        except OSError as error:
            self._output.close()
            raise WorkerError(_("The registration could not start: {cause}").format(cause=error)) from error

    @property
    def is_as_good_as_new(self) -> bool:
        return self.process.poll() is None and self._surroundings == _surroundings()

    def run(self, task: str, arguments: dict[str, Any]) -> None:
        """Start a task on the files in `folder`, which then names the next task's folder."""
        folder, self.folder = self.folder, new_folder_name()
        request = {"task": task, "arguments": arguments, "next_folder": str(self.folder)}
        (folder / worker.REQUEST_FILE).write_text(json.dumps(request), encoding="utf-8")
        (folder / worker.MESSAGES_FILE).touch()

    def end(self) -> str:
        """Returns all that it printed. PythonSlicer is only a launcher, so its children must end with it."""
        if sys.platform == "win32":
            if self.process.poll() is None:
                command = ["taskkill", "/F", "/T", "/PID", str(self.process.pid)]
                subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, creationflags=NO_WINDOW)
                self.process.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):  # already gone; macOS says so with the second
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        with self._output as output:
            output.seek(0)
            return output.read().decode(errors="replace")


def new_folder_name() -> Path:
    return Path(slicer.app.temporaryPath, f"neuralreg-{uuid.uuid4().hex}").absolute()


def _surroundings() -> tuple[str, dict[str, str]]:
    variables = {name: value for name, value in os.environ.items() if name.startswith(_READ_AT_START)}
    return slicer.app.temporaryPath, variables

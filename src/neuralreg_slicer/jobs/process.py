"""Starting and ending the worker process."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from slicer.i18n import tr as _

from neuralreg_slicer.errors import WorkerError
from neuralreg_slicer.jobs import worker

OUTPUT_FILE = "output.log"
NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def start_worker(folder: Path) -> subprocess.Popen:
    python = shutil.which("PythonSlicer")
    if python is None:
        raise WorkerError(_("The registration could not start: PythonSlicer was not found. Reinstall Slicer."))
    try:
        with (folder / OUTPUT_FILE).open("wb") as output:
            return subprocess.Popen(
                [python, worker.__file__],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                creationflags=NO_WINDOW,
            )
    except OSError as error:
        raise WorkerError(_("The registration could not start: {cause}").format(cause=error)) from error


def end_worker(process: subprocess.Popen) -> None:
    """PythonSlicer is only a launcher, so its children must end with it."""
    if sys.platform == "win32":
        if process.poll() is None:
            command = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, creationflags=NO_WINDOW)
            process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):  # already gone; macOS says so with the second
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()

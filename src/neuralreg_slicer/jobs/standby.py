"""One worker that waits with torch loaded, because loading it takes as long as a quick registration."""

import atexit
from contextlib import suppress

import qt
import slicer

from neuralreg_slicer.errors import WorkerError
from neuralreg_slicer.jobs.process import Worker, new_folder_name

IDLE_LIMIT_S = 300
_waiting: list[Worker] = []


def take() -> Worker | None:
    """The waiting worker, if there is one. The caller must end it or give it back to `keep`."""
    if _waiting and _waiting[0].is_as_good_as_new:
        return _waiting.pop()
    dismiss()
    return None


def keep(worker: Worker) -> None:
    dismiss()
    _waiting.append(worker)
    _idle_timer.start(round(1000 * IDLE_LIMIT_S))


def warm_up() -> None:
    """Have a worker waiting, for `IDLE_LIMIT_S` from now. If none can start, a run will say why."""
    with suppress(WorkerError):
        keep(_waiting.pop() if _waiting else Worker(new_folder_name(), "neuralreg_slicer.jobs.tasks:load_engines"))


def dismiss() -> None:
    if _waiting:
        _waiting.pop().end()


_idle_timer = qt.QTimer(slicer.app)
_idle_timer.setSingleShot(True)
_idle_timer.connect("timeout()", dismiss)
slicer.app.connect("aboutToQuit()", dismiss)
atexit.register(dismiss)  # a script may end without that signal

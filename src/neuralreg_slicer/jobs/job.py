"""One run of the worker, watched from Slicer's event loop."""

import json
import logging
import shutil
import time
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from neuralreg.errors import Cancelled, InputError
from neuralreg.runtime.progress import Progress
from neuralreg_slicer.errors import WorkerError
from neuralreg_slicer.jobs import standby
from neuralreg_slicer.jobs.process import Worker, new_folder_name
from neuralreg_slicer.jobs.torch_setup import has_usable_torch
from neuralreg_slicer.jobs.worker import MESSAGES_FILE
from neuralreg_slicer.scene import Node, all_or_nothing

POLL_INTERVAL_MS = 25
SILENCE_LIMIT_S = 300  # the first import of torch can take minutes behind a virus scanner
LOCKED_FILES_DELAY_MS = 2000
MIN_FRACTION_FOR_ESTIMATE = 0.05

logger = logging.getLogger(__name__)
_running: set["WorkerJob"] = set()


@dataclass(frozen=True)
class JobProgress(Progress):
    seconds_left: float | None


class WorkerJob[T]:
    """A task in a worker process. It starts at once. However it ends, it leaves no file or stray node.

    A worker that has finished or refused its task waits for the next. Any other is ended.

    `task` is "module:function", run in the worker. `prepare(folder)` writes its files and returns its keyword
    arguments. `collect(folder, value)` turns its files and return value into the job's result. Removing one of
    `inputs`, closing the scene or quitting cancels the job. `on_done(job)` is called once, whatever the outcome.

    `collect_part(folder, value)` takes each part that the task sends ahead. Its nodes stay, however the job ends.
    """

    def __init__(
        self,
        task: str,
        prepare: Callable[[Path], dict[str, Any]],
        collect: Callable[[Path, Any], T],
        inputs: Container[Node] = (),
        on_progress: Callable[[JobProgress], None] | None = None,
        on_done: Callable[["WorkerJob[T]"], None] | None = None,
        collect_part: Callable[[Path, Any], None] = lambda folder, value: None,
    ) -> None:
        self.error: Exception | None = None
        self._value: T | None = None
        self._collect, self._collect_part, self._inputs = collect, collect_part, inputs
        self._on_progress, self._on_done = on_progress, on_done
        self._bytes_read = self._silent_polls = 0
        self._first_report: tuple[float, float] | None = None
        self._event_loop = qt.QEventLoop()

        worker = standby.take()
        self._folder = worker.folder if worker else new_folder_name()
        try:
            self._folder.mkdir(0o700)  # private, because it will hold the patient's images
            arguments = prepare(self._folder)
            self._worker = worker = worker or Worker(self._folder)
            worker.run(task, arguments)
        except BaseException:
            if worker:
                worker.end()
            self._remove_folder()
            raise
        self._watch()

    @property
    def running(self) -> bool:
        return self in _running

    def cancel(self, reason: str = "") -> None:
        self._fail(Cancelled(reason or _("Cancelled.")))

    def result(self) -> T:
        """Wait for the end, with the window live. Returns the result, or raises why there is none."""
        if self.running:
            self._event_loop.exec_()
        if self.running:  # only the application's exit ends that loop early
            _stop_all()
        if self.error:
            raise self.error
        return cast(T, self._value)

    def _watch(self) -> None:
        @vtk.calldata_type(vtk.VTK_OBJECT)
        def on_node_removed(caller: object, event: str, node: Node) -> None:
            if node in self._inputs:
                self.cancel(_('Stopped, because "{name}" was deleted.').format(name=node.GetName()))

        def on_scene_closed(caller: object, event: str) -> None:
            self.cancel(_("Stopped, because the scene was closed."))

        scene = slicer.mrmlScene
        self._observer_tags = [
            scene.AddObserver(scene.NodeRemovedEvent, on_node_removed),
            scene.AddObserver(scene.StartCloseEvent, on_scene_closed),
        ]
        self._timer = qt.QTimer(slicer.app)  # owned by Qt, so that it is not destroyed inside its own signal
        self._timer.connect("timeout()", self._poll)
        self._timer.start(POLL_INTERVAL_MS)
        _running.add(self)

    def _stop(self) -> None:
        _running.remove(self)
        self._timer.stop()
        self._timer.deleteLater()
        for tag in self._observer_tags:
            slicer.mrmlScene.RemoveObserver(tag)

    def _poll(self) -> None:
        exit_code = self._worker.process.poll()  # before reading, so that a worker's last words are not missed
        try:
            messages = self._new_messages()
        except OSError as error:
            self._fail(WorkerError(_("The registration's temporary files were lost: {cause}").format(cause=error)))
            return
        # Polls are counted, not seconds, so a sleeping computer or a busy Slicer is not taken for a silent worker.
        self._silent_polls = 0 if messages else self._silent_polls + 1
        for message in messages:
            if message["kind"] == "part" and self.running:
                self._take_part(message["value"])
        if not self.running:
            return
        if messages and messages[-1]["kind"] not in ("progress", "alive", "part"):
            self._conclude(messages[-1])
        elif exit_code is not None:
            text = _(
                "The registration stopped unexpectedly (exit code {code}). The system may have ended it for lack of "
                "memory: close other programs or crop the volumes. Slicer's error log has the details."
            )
            self._fail(WorkerError(text.format(code=exit_code)))
        elif self._silent_polls * POLL_INTERVAL_MS > SILENCE_LIMIT_S * 1000:
            text = _("The registration gave no sign of life for {seconds} seconds and was stopped. Try Check set-up.")
            self._fail(WorkerError(text.format(seconds=SILENCE_LIMIT_S)))
        elif reports := [message for message in messages if message["kind"] == "progress"]:
            self._report(reports[-1])

    def _new_messages(self) -> list[dict[str, Any]]:
        with (self._folder / MESSAGES_FILE).open("rb") as stream:
            stream.seek(self._bytes_read)
            whole_lines = [line for line in stream if line.endswith(b"\n")]
        self._bytes_read += sum(map(len, whole_lines))
        return [json.loads(line) for line in whole_lines]

    def _report(self, message: dict[str, Any]) -> None:
        now, fraction = time.monotonic(), message["fraction"]
        self._first_report = self._first_report or (now, fraction)
        elapsed_s, gained = now - self._first_report[0], fraction - self._first_report[1]
        seconds_left = elapsed_s * (1 - fraction) / gained if gained >= MIN_FRACTION_FOR_ESTIMATE else None
        if self._on_progress:
            self._on_progress(JobProgress(message["stage"], fraction, message["device"], seconds_left))

    def _take_part(self, value: Any) -> None:
        try:
            with all_or_nothing():
                self._collect_part(self._folder, value)
        except Exception as error:
            logger.exception("A part of the worker's result could not be used")
            self._fail(error)

    def _conclude(self, message: dict[str, Any]) -> None:
        if message["kind"] != "done":
            self._fail(_explain(message["kind"], message["text"]), keep_worker=message["kind"] == "refused")
            return
        self._stop()
        standby.keep(self._worker)
        try:
            with all_or_nothing():
                self._value = self._collect(self._folder, message["value"])
        except Exception as error:
            logger.exception("The worker's result could not be used")
            self.error = error
        self._finish()

    def _fail(self, error: Exception, *, keep_worker: bool = False) -> None:
        if not self.running:
            return
        self._stop()
        self.error = error
        if keep_worker:
            standby.keep(self._worker)
        else:
            output = self._worker.end()
            if isinstance(error, WorkerError):
                logger.error("%s\n%s", error, output)
        self._finish()

    def _finish(self) -> None:
        self._remove_folder()
        del self._collect, self._collect_part, self._inputs  # a job left in the console must not keep images alive
        self._event_loop.quit()
        if self._on_done:
            self._on_done(self)

    def _remove_folder(self) -> None:
        remove = partial(shutil.rmtree, self._folder, ignore_errors=True)
        remove()
        if self._folder.exists():  # Windows keeps a killed process's files locked for a moment
            qt.QTimer.singleShot(LOCKED_FILES_DELAY_MS, lambda: remove())


def expect_a_job() -> None:
    """Load torch in a worker meanwhile. This asks nothing and installs nothing."""
    if not _running and has_usable_torch():
        standby.warm_up()


def _stop_all() -> None:
    for job in list(_running):
        job.cancel(_("Stopped, because Slicer is closing."))


slicer.app.connect("aboutToQuit()", _stop_all)


def _explain(kind: str, cause: str) -> Exception:
    if kind == "refused":
        return InputError(cause)
    texts = {
        "out_of_memory": _(
            "The registration ran out of memory. Close other programs, crop the volumes, or on a small graphics card "
            "choose the CPU under Advanced. ({cause})"
        ),
        "not_installed": _(
            "A Python package is missing or damaged: {cause}. If it is PyTorch, reinstall it in the PyTorch Utils "
            "module."
        ),
        "crashed": _("The registration failed: {cause}. Slicer's error log has the details."),
    }
    return WorkerError(texts[kind].format(cause=cause.rstrip(".")))

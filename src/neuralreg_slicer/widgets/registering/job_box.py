"""The Apply, Cancel and Check set-up buttons, with the running job's progress and its outcome."""

import math
from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from neuralreg_slicer.jobs.job import JobProgress, WorkerJob
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget


class JobBox(VTKObservationMixin):
    """`start_run` and `start_check` take the keywords `on_progress` and `on_done`, and start a job.

    `on_result` is called when a run has finished, and `on_error` when a job has gone wrong.
    """

    def __init__(
        self,
        layout: Widget,
        start_run: Callable[..., WorkerJob],
        start_check: Callable[..., WorkerJob],
        on_result: Callable[[], None],
        on_error: Callable[[], None],
    ) -> None:
        super().__init__()
        self.job: WorkerJob | None = None
        self.is_busy = self._was_cancelled = False
        self._on_result, self._on_error = on_result, on_error
        self._obstacle = ""
        self.apply_button = controls.button(_("Apply"), "", lambda: self._start(start_run))
        tool_tip = _("Stop now. Nothing is kept, but for the finished frames of a series.")
        self.cancel_button = controls.button(_("Cancel"), tool_tip, self.cancel)
        tool_tip = _("Run a tiny registration to see whether this computer is ready. The scene is not changed.")
        self.check_button = controls.button(_("Check set-up"), tool_tip, lambda: self._start(start_check))
        self.obstacle_label = controls.plain_label()
        self.progress_bar = qt.QProgressBar()
        self.status_label = controls.plain_label()
        font = self.apply_button.font
        font.setBold(True)
        self.apply_button.font = font
        buttons = layouts.side_by_side(self.apply_button, self.cancel_button, self.check_button, stretch=(2, 1, 1))
        # The buttons come last, at the panel's lower edge, where no message can shift them.
        layouts.stack(layout, self.status_label, self.obstacle_label, self.progress_bar, buttons)
        controls.name("job", apply=self.apply_button, cancel=self.cancel_button, check=self.check_button)
        controls.name("job", status=self.status_label, obstacle=self.obstacle_label, progress=self.progress_bar)
        # A message may name a node of the last case.
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.EndCloseEvent, lambda *event: self._say(""))
        self._refresh()

    def set_obstacle(self, reason: str) -> None:
        """Why Apply cannot be pressed, or nothing if it can."""
        self._obstacle = reason
        self._refresh()

    def cancel(self) -> None:
        if self.job:
            self._was_cancelled = True
            self.job.cancel()

    def _start(self, start: Callable[..., WorkerJob]) -> None:
        self.is_busy = True  # before there is a job: installing torch lets clicks through
        self._was_cancelled, self.progress_bar.value = False, 0
        self._say(_("Starting..."))
        try:
            with slicer.util.WaitCursor():
                self.job = start(on_progress=self._on_progress, on_done=self._on_done)
        except Exception as error:
            self.is_busy = False
            self._report(error)
        self._refresh()

    def _on_progress(self, status: JobProgress) -> None:
        self.progress_bar.value = round(100 * status.fraction)
        text = _("{stage}, on {device}.").format(stage=status.stage, device=status.device)
        if status.seconds_left is not None:
            text += " " + _time_left(status.seconds_left)
        self._say(text)

    def _on_done(self, job: WorkerJob) -> None:
        self.job, self.is_busy = None, False
        if self._was_cancelled:
            self._say(str(job.error))
        elif job.error:
            self._report(job.error)
        elif isinstance(outcome := job.result(), str):
            self._say(outcome)
        else:
            self._say("")  # a registration speaks through its verdict
            self._on_result()

    def _report(self, error: Exception) -> None:
        controls.show_error(self.status_label, error)
        self._refresh()
        self._on_error()

    def _say(self, text: str) -> None:
        controls.show_text(self.status_label, text)
        self._refresh()

    def _refresh(self) -> None:
        self.apply_button.enabled = not self.is_busy and not self._obstacle
        busy_reason = _("Wait for the running job, or cancel it.") if self.is_busy else ""
        self.apply_button.toolTip = busy_reason or self._obstacle or _("Start the registration.")
        self.cancel_button.enabled = self.job is not None
        self.check_button.enabled = not self.is_busy
        self.progress_bar.visible = self.is_busy
        controls.show_text(self.obstacle_label, "" if self.is_busy else self._obstacle)


def _time_left(seconds: float) -> str:
    if seconds < 90:
        return _("About {seconds} s left.").format(seconds=math.ceil(seconds))
    return _("About {minutes} min left.").format(minutes=round(seconds / 60))

"""The Apply, Cancel and Check set-up buttons, with the running job's progress and its outcome."""

import math
from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _

from neuralreg_slicer.jobs.job import JobProgress, WorkerJob
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget


class JobBox:
    """`start_run` and `start_check` take the keywords `on_progress` and `on_done`, and start a job."""

    def __init__(
        self, layout: Widget, start_run: Callable[..., WorkerJob], start_check: Callable[..., WorkerJob]
    ) -> None:
        self.job: WorkerJob | None = None
        self._is_busy = False
        self._obstacle = ""
        self.apply_button = controls.button(_("Apply"), "", lambda: self._start(start_run))
        tool_tip = _("Stop now. Nothing is kept, but for the finished frames of a series.")
        self.cancel_button = controls.button(_("Cancel"), tool_tip, self.cancel)
        tool_tip = _("Run a tiny registration to see whether this computer is ready. The scene is not changed.")
        self.check_button = controls.button(_("Check set-up"), tool_tip, lambda: self._start(start_check))
        self.obstacle_label = controls.plain_label()
        self.progress_bar = qt.QProgressBar()
        self.status_label = controls.plain_label()
        layout.addWidget(controls.side_by_side(self.apply_button, self.cancel_button, self.check_button))
        for widget in (self.obstacle_label, self.progress_bar, self.status_label):
            layout.addWidget(widget)
        self._refresh()

    def set_obstacle(self, reason: str) -> None:
        """Why Apply cannot be pressed, or nothing if it can."""
        self._obstacle = reason
        self._refresh()

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def _start(self, start: Callable[..., WorkerJob]) -> None:
        self._is_busy = True  # before there is a job: installing torch lets clicks through
        self.progress_bar.value = 0
        self._say(_("Starting..."))
        try:
            with slicer.util.WaitCursor():
                self.job = start(on_progress=self._on_progress, on_done=self._on_done)
        except Exception as error:
            self._is_busy = False
            self._say(controls.describe_error(error))
        self._refresh()

    def _on_progress(self, status: JobProgress) -> None:
        self.progress_bar.value = round(100 * status.fraction)
        text = _("{stage}, on {device}.").format(stage=status.stage, device=status.device)
        if status.seconds_left is not None:
            text += " " + _time_left(status.seconds_left)
        self._say(text)

    def _on_done(self, job: WorkerJob) -> None:
        self.job, self._is_busy = None, False
        if job.error:
            self._say(controls.describe_error(job.error))
        else:
            outcome = job.result()
            self._say(outcome if isinstance(outcome, str) else "")  # a registration speaks through its verdict

    def _say(self, text: str) -> None:
        controls.show_text(self.status_label, text)
        self._refresh()

    def _refresh(self) -> None:
        self.apply_button.enabled = not self._is_busy and not self._obstacle
        busy_reason = _("Wait for the running job, or cancel it.") if self._is_busy else ""
        self.apply_button.toolTip = busy_reason or self._obstacle or _("Start the registration.")
        self.cancel_button.enabled = self.job is not None
        self.check_button.enabled = not self._is_busy
        self.progress_bar.visible = self._is_busy
        controls.show_text(self.obstacle_label, "" if self._is_busy else self._obstacle)


def _time_left(seconds: float) -> str:
    if seconds < 90:
        return _("About {seconds} s left.").format(seconds=math.ceil(seconds))
    return _("About {minutes} min left.").format(minutes=round(seconds / 60))

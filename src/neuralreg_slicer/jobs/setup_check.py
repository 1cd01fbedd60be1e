"""A tiny registration in the real worker, to tell whether this computer is ready."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from neuralreg_slicer.engines import EngineDisplay
from neuralreg_slicer.errors import SetupError
from neuralreg_slicer.jobs import standby
from neuralreg_slicer.jobs.job import WorkerJob
from neuralreg_slicer.jobs.torch_setup import ensure_torch

MAX_REMAINING_ERROR = 0.7


def start_setup_check(
    engine: EngineDisplay, device: str, on_progress: Callable | None, on_done: Callable | None
) -> WorkerJob:
    """The job's result is a sentence for the user. The scene is not touched."""
    ensure_torch()
    standby.dismiss()  # only a new worker shows what is installed now
    task, arguments = "neuralreg_slicer.jobs.tasks:check_setup", {"with_weights": "weights" in engine.keywords}
    return WorkerJob(task, lambda folder: arguments | {"device": device}, _judge, (), on_progress, on_done)


def _judge(folder: Path, facts: dict[str, Any]) -> str:
    before_mm, after_mm = facts["mean_before_mm"], facts["mean_after_mm"]
    summary = _("PyTorch {torch} on {device} took a test phantom's error from {before:.1f} mm to {after:.1f} mm.")
    summary = summary.format(**facts, before=before_mm, after=after_mm)
    if not after_mm < MAX_REMAINING_ERROR * before_mm:
        text = _("The set-up gives wrong answers. {summary} Choose the CPU under Advanced, or reinstall PyTorch.")
        raise SetupError(text.format(summary=summary))
    return _("The set-up works. {summary}").format(summary=summary)

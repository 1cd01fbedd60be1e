"""A tiny registration in the real worker, to tell whether this computer is ready."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from neuralreg_slicer.engines import Engine
from neuralreg_slicer.errors import SetupError
from neuralreg_slicer.jobs.job import JobProgress, WorkerJob
from neuralreg_slicer.jobs.torch_setup import ensure_torch

MAX_REMAINING_ERROR = 0.7


def start_setup_check(
    engine: Engine,
    device: str,
    on_progress: Callable[[JobProgress], None] | None,
    on_done: Callable[[WorkerJob[str]], None] | None,
) -> WorkerJob[str]:
    """The job's result is a sentence for the user. The scene is not touched."""
    ensure_torch()
    task, arguments = "neuralreg_slicer.jobs.tasks:check_setup", {"with_weights": "weights" in engine.own_roles}
    return WorkerJob(task, lambda folder: arguments | {"device": device}, _judge, (), on_progress, on_done)


def _judge(folder: Path, facts: dict[str, Any]) -> str:
    summary = _("PyTorch {torch} on {device} took a test phantom's error from {before_mm:.1f} mm to {after_mm:.1f} mm.")
    summary = summary.format(**facts)
    if not facts["after_mm"] < MAX_REMAINING_ERROR * facts["before_mm"]:
        text = _("The set-up gives wrong answers. {summary} Choose the CPU under Advanced, or reinstall PyTorch.")
        raise SetupError(text.format(summary=summary))
    return _("The set-up works. {summary}").format(summary=summary)

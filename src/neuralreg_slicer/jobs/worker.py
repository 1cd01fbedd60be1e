"""The child process: runs the task that `request.json` names, and appends its reports to `messages.jsonl`.

Its working directory is the job's folder, and file names are relative, because SimpleITK on Windows may not open a
path with non-ASCII characters. Only the standard library is imported up front, so a broken package gets reported.
"""

import json
import os
import pkgutil
import shutil
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from neuralreg.runtime.progress import Progress

REQUEST_FILE = "request.json"
MESSAGES_FILE = "messages.jsonl"
REPORT_INTERVAL_S = 0.1
OWNER_CHECK_INTERVAL_S = 0.25
# torch and ITK report a failed allocation as a plain RuntimeError.
OUT_OF_MEMORY_PHRASES = ("out of memory", "not enough memory", "allocate memory", "bad_alloc", "bad allocation")


class Channel:
    """The worker's line to Slicer. Its two public callbacks fit `neuralreg.register`."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._stage = ""
        self._due: dict[str, float] = {}

    def on_progress(self, progress: "Progress") -> None:
        if self._is_due("progress") or progress.stage != self._stage:
            self._stage = progress.stage
            self.send("progress", stage=progress.stage, fraction=float(progress.fraction), device=progress.device)

    def is_cancelled(self) -> bool:
        """Never: Slicer cancels by ending the process. That the engine asks shows that it is not stuck."""
        if self._is_due("alive"):
            self.send("alive")
        return False

    def send(self, kind: str, **content: Any) -> None:
        print(json.dumps({"kind": kind, **content}), file=self._stream, flush=True)

    def _is_due(self, kind: str) -> bool:
        now = time.monotonic()
        if now < self._due.get(kind, now):
            return False
        self._due[kind] = now + REPORT_INTERVAL_S
        return True


def failure_kind(error: Exception) -> str:
    if isinstance(error, MemoryError) or any(phrase in str(error).lower() for phrase in OUT_OF_MEMORY_PHRASES):
        return "out_of_memory"
    if isinstance(error, ImportError):
        return "not_installed"
    # By name, because the failure may be that neuralreg cannot be imported.
    return "refused" if any(base.__name__ == "InputError" for base in type(error).__mro__) else "crashed"


def wait_for_exit(pid: int) -> None:
    if sys.platform == "win32":  # where signal 0 would be a Ctrl+C
        import _winapi

        _winapi.WaitForSingleObject(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid), _winapi.INFINITE)
        return
    while True:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return
        time.sleep(OWNER_CHECK_INTERVAL_S)


def exit_with_owner(owner_pid: int, folder: Path) -> None:
    """A Slicer that crashed cannot end this process or remove the patient's images, so do both here."""
    wait_for_exit(owner_pid)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def main() -> None:
    request = json.loads(Path(REQUEST_FILE).read_text(encoding="utf-8"))
    threading.Thread(target=exit_with_owner, args=(request["owner_pid"], Path.cwd()), daemon=True).start()
    with Path(MESSAGES_FILE).open("a", encoding="utf-8") as stream:
        channel = Channel(stream)
        try:
            task = pkgutil.resolve_name(request["task"])
            channel.send("done", value=task(channel, **request["arguments"]))
        except Exception as error:
            traceback.print_exc()
            channel.send(failure_kind(error), text=str(error) or type(error).__name__)


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[2])  # the packages that Slicer itself is using, wherever they lie
    main()

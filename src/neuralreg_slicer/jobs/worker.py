"""The child process: waits for a job's folder, runs its `request.json`, and reports in its `messages.jsonl`.

A task's working directory is that folder, and file names are relative, because SimpleITK on Windows may not open a
path with non-ASCII characters. Only the standard library is imported up front, so a broken package gets reported.
"""

import contextlib
import ctypes
import gc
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
"""Slicer makes it last, once the rest of the folder is whole."""
ORDERS_VARIABLE = "NEURALREG_WORKER"
REQUEST_CHECK_INTERVAL_S = 0.025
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


def exit_with_owner(owner_pid: int, folders: list[Path]) -> None:
    """A Slicer that crashed cannot end this process or remove the patient's images, so do both here."""
    wait_for_exit(owner_pid)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def run(request: dict[str, Any], folder: Path) -> None:
    with (folder / MESSAGES_FILE).open("a", encoding="utf-8") as stream:
        channel = Channel(stream)
        try:
            with contextlib.chdir(folder):  # Windows cannot remove a working directory
                value = pkgutil.resolve_name(request["task"])(channel, **request["arguments"])
            channel.send("done", value=value)
        except Exception as error:
            traceback.print_exc()
            channel.send(failure_kind(error), text=str(error) or type(error).__name__)


def give_memory_back() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def main() -> None:
    orders = json.loads(os.environ[ORDERS_VARIABLE])
    folders = [Path(orders["folder"])]
    threading.Thread(target=exit_with_owner, args=(orders["owner_pid"], folders), daemon=True).start()
    if orders["preparation"]:
        with contextlib.suppress(Exception):  # a task will meet the same error, and report it
            pkgutil.resolve_name(orders["preparation"])()
    while True:
        folder = folders[-1]
        while not (folder / MESSAGES_FILE).exists():
            time.sleep(REQUEST_CHECK_INTERVAL_S)
        request = json.loads((folder / REQUEST_FILE).read_text(encoding="utf-8"))
        folders.append(Path(request["next_folder"]))
        run(request, folder)
        give_memory_back()


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[2])  # the packages that Slicer itself is using, wherever they lie
    main()

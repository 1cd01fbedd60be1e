"""One run at a time in a series' folder: a second would take the first one's frames for its own."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neuralreg.errors import InputError

LOCK_FILE = ".series.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system lets go when the process ends, however it does. The empty file stays, since removing it would race."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOCK_FILE).open("ab") as file:
        try:
            _lock(file.fileno())
        except (BlockingIOError, PermissionError):
            raise InputError(
                f"output folder {folder}: another run is writing to it; wait for that, or choose another folder"
            ) from None
        except OSError:
            pass  # some clusters' file systems have no locks
        yield


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

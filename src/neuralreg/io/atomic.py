"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SCRATCH_PREFIX = ".partial-"


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same file name, which replaces `path` if the block ends without an exception.

    Missing folders are made. An interrupt or a full disk leaves the earlier file, or none.
    """
    target = Path(path)
    # Beside the target, because a rename is atomic only within one file system.
    with scratch_folder(target.parent) as folder:
        yield folder / target.name
        (folder / target.name).replace(target)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a new hidden folder in `parent`, and delete it afterwards."""
    # Not mkdtemp: from Python 3.12 it makes the path absolute, which ITK may be unable to spell, and on Windows it
    # hides the files from other users and hangs in a read-only folder.
    folder = parent / f"{SCRATCH_PREFIX}{secrets.token_hex(4)}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make these `moves`, each from a source to a destination, or else take them all back."""
    started = []
    try:
        for source, destination in moves:
            started.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(started):
            if not source.exists():
                destination.rename(source)
        raise

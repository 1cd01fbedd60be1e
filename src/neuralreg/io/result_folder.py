"""The files of a result folder, and replacing them all or not at all."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from neuralreg.errors import InputError
from neuralreg.io.refusals import naming_input

FORMAT_VERSION = 1
TRANSFORM = "transform.h5"
INVERSE = "inverse.h5"
WARPED = "warped.nrrd"
UNCERTAINTY = "uncertainty.nrrd"
ERROR_BOUND = "error_bound.nrrd"
LANDMARKS = "landmarks.csv"
RECORD = "result.json"
FILES = (TRANSFORM, INVERSE, WARPED, UNCERTAINTY, ERROR_BOUND, LANDMARKS, RECORD)
"""The record comes last: a folder is a result exactly when it holds one."""


def check_destination(folder: str | os.PathLike[str], *, overwrite: bool) -> None:
    """Refuse a folder that a result could not, or must not, be written to. Call it before long work."""
    path = Path(folder).absolute()
    with naming_input("output folder", folder):
        nearest = next(each for each in (path, *path.parents) if each.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file; choose another name")
        if not os.access(nearest, os.W_OK):
            raise InputError("you may not write there; choose another folder")
        taken = [name for name in FILES if (path / name).exists()]
        if taken and not overwrite:
            raise InputError(f"it already holds {taken[-1]}; choose another folder, or give --overwrite")


@contextmanager
def replacing_result(folder: str | os.PathLike[str], *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder whose files then become the result. Other files in `folder` are left alone."""
    check_destination(folder, overwrite=overwrite)
    target = Path(folder)
    is_new = not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target))
    try:
        (scratch / "earlier").mkdir()
        yield scratch
        check_destination(folder, overwrite=overwrite)
        moves = [(target / name, scratch / "earlier" / name) for name in FILES[::-1] if (target / name).exists()]
        _move_all(moves + [(scratch / name, target / name) for name in FILES if (scratch / name).exists()])
    finally:
        shutil.rmtree(scratch)
        if is_new and not any(target.iterdir()):
            target.rmdir()


def read_record(folder: str | os.PathLike[str]) -> dict[str, Any]:
    with naming_input("result folder", folder):
        if not Path(folder, RECORD).is_file():
            raise InputError(f"it holds no {RECORD}; give a folder that neuralreg wrote")
        try:
            record: dict[str, Any] = json.loads(Path(folder, RECORD).read_bytes())
            version = int(record["format_version"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"its {RECORD} is damaged; copy the folder again") from None
        if version > FORMAT_VERSION:
            raise InputError(f"it has format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade")
        return record


def _move_all(moves: list[tuple[Path, Path]]) -> None:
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

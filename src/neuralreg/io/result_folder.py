"""The files of a result folder, and replacing them all or not at all."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from neuralreg.errors import InputError
from neuralreg.io.refusals import naming_input, refuse_to_replace_inputs
from neuralreg.quality.verdict import Verdict
from neuralreg.record import described_grid

FORMAT_VERSION = 1
TRANSFORM = "transform.h5"
INVERSE = "inverse.h5"
WARPED = "warped.nrrd"
UNCERTAINTY = "uncertainty.nrrd"
ERROR_BOUND = "error_bound.nrrd"
LANDMARKS = "landmarks.csv"
REPORT = "report.html"
RECORD = "result.json"
DATA_FILES = (TRANSFORM, INVERSE, WARPED, UNCERTAINTY, ERROR_BOUND, LANDMARKS)
FILES = (*DATA_FILES, REPORT, RECORD)
"""The record comes last: a folder is a result exactly when it holds one."""
SCRATCH_PREFIX = ".partial-"


def check_destination(
    folder: str | os.PathLike[str], inputs: Iterable[Path | None] = (), *, overwrite: bool, names: Iterable[str] = FILES
) -> None:
    """Refuse a folder that these files could not, or must not, be written to. Call it before long work."""
    path = Path(folder).absolute()
    with naming_input("output folder", folder):
        nearest = next(each for each in (path, *path.parents) if each.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file; choose another name")
        if not os.access(nearest, os.W_OK):
            raise InputError("you may not write there; choose another folder")
        taken = [name for name in names if (path / name).exists()]
        if taken and not overwrite:
            raise InputError(f"it already holds {taken[-1]}; choose another folder, or give --overwrite")
    refuse_to_replace_inputs([path / name for name in taken], inputs)


@contextmanager
def replacing_result(folder: str | os.PathLike[str], *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder whose files then become the result. Other files in `folder` are left alone."""
    check_destination(folder, overwrite=overwrite)
    target = Path(folder)
    is_new = not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=target))
    try:
        (scratch / "earlier").mkdir()
        yield scratch
        check_destination(folder, overwrite=overwrite)
        names = dict.fromkeys([*_data_files_in(scratch), *FILES])
        moves = [(target / name, scratch / "earlier" / name) for name in reversed(names) if (target / name).exists()]
        _move_all(moves + [(scratch / name, target / name) for name in names if (scratch / name).exists()])
    finally:
        shutil.rmtree(scratch)
        if is_new and not any(target.iterdir()):
            target.rmdir()


def write_record(folder: Path, record: dict[str, Any]) -> None:
    """With the checksums of the data files, which must be in place."""
    files = {name: file_sha256(folder / name) for name in _data_files_in(folder)}
    (folder / RECORD).write_text(json.dumps({**record, "files": files}, indent=2, allow_nan=False) + "\n")


def checked_file(folder: str | os.PathLike[str], record: dict[str, Any], name: str) -> Path:
    """The path of a data file, if it is the very file that the record was written with."""
    path = Path(folder, name)
    with naming_input("result folder", folder):
        if not path.is_file():
            raise InputError(f"its {name} is missing; copy the whole folder again")
        if file_sha256(path) != record["files"].get(name):
            raise InputError(f"its {name} is damaged, edited or from another result; copy the whole folder again")
    return path


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_record(folder: str | os.PathLike[str]) -> dict[str, Any]:
    return read_versioned(folder, RECORD, FORMAT_VERSION, _check_layout)


def read_versioned(
    folder: str | os.PathLike[str], name: str, newest: int, check_layout: Callable[[dict[str, Any]], None]
) -> dict[str, Any]:
    """A folder's JSON record, if this release can read it. `check_layout` raises what a wrong layout would."""
    with naming_input("result folder", folder):
        if not Path(folder, name).is_file():
            raise InputError(f"it holds no {name}; give a folder that neuralreg wrote")
        try:
            record: dict[str, Any] = json.loads(Path(folder, name).read_bytes())
            version = int(record["format_version"])
            if version <= newest:
                check_layout(record)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"its {name} is damaged; copy the folder again") from None
        if version > newest:
            raise InputError(
                f"it has format version {version}, and this release reads up to {newest}; "
                "upgrade neuralreg, or the extension in Slicer"
            )
        return record


def _data_files_in(scratch: Path) -> list[str]:
    return sorted(path.name for path in scratch.iterdir() if path.is_file() and path.name not in (REPORT, RECORD))


def _check_layout(record: dict[str, Any]) -> None:
    """What every reader relies on. Any other measurement may be absent."""
    Verdict(record["qc"]["verdict"])
    for side in ("fixed", "moving"):
        described_grid(record["inputs"][side]).corners_mm()
        bytes.fromhex(record["inputs"][side]["sha256"])
    if not ({"engine", "landmarks", "settings"} <= record.keys() and record["files"].keys()):
        raise KeyError
    list(record["qc"]["reasons"])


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

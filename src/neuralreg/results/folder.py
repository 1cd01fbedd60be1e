"""The files of a result folder, and replacing them all or not at all."""

import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from neuralreg.errors import InputError
from neuralreg.geometry.content_hash import described_grid, file_sha256
from neuralreg.io.atomic import SCRATCH_PREFIX, scratch_folder
from neuralreg.io.refusals import naming_input, refuse_to_replace_inputs
from neuralreg.quality.record import Record
from neuralreg.quality.verdict import Verdict
from neuralreg.report.pages import is_own_page

_Content = TypeVar("_Content")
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


def check_destination(
    folder: str | os.PathLike[str], inputs: Iterable[Path | None] = (), *, overwrite: bool, landmarks: bool = False
) -> None:
    """Refuse a folder that a result could not, or must not, be saved to. Call it before long work.

    Args:
        folder: Where the result will go.
        inputs: Files that must survive the save.
        overwrite: Whether an earlier result may be replaced.
        landmarks: Whether the new result will have a table of landmarks.
    """
    names = [name for name in FILES if landmarks or name != LANDMARKS]
    with naming_input("output folder", folder):
        earlier = replaced_files(Path(folder), names)
    check_outputs(folder, names, earlier, inputs, overwrite=overwrite)


def check_outputs(
    folder: str | os.PathLike[str],
    names: Collection[str] = (),
    earlier: Collection[str] = (),
    inputs: Iterable[Path | None] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Refuse a folder that cannot be written, or where writing would destroy something.

    Args:
        folder: Where the files will go.
        names: The files that will be written.
        earlier: The files that an earlier run wrote. No other file is ever replaced.
        inputs: Files that must survive, even if an earlier run wrote them.
        overwrite: Whether the `earlier` files may be replaced.
    """
    path = Path(folder).absolute()
    with naming_input("output folder", folder):
        refuse_to_replace_inputs([path / name for name in (*names, *earlier)], inputs)
        nearest = next(each for each in (path, *path.parents) if each.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file; choose another name")
        if not os.access(nearest, os.W_OK):
            raise InputError("you may not write there; choose another folder")
        if foreign := [name for name in names if name not in earlier and (path / name).exists()]:
            raise InputError(f"its {foreign[0]} is not ours to replace; move that file, or choose another folder")
        if not overwrite and (taken := [name for name in earlier if (path / name).exists()]):
            raise InputError(f"it already holds {taken[0]}; choose another folder, or give --overwrite")


def replaced_files(folder: Path, new_names: Iterable[str], own_scratch: Path | None = None) -> list[str]:
    """Name the files of the result in `folder`, which a new result replaces. The record comes first.

    A damaged or half-saved result has no list of its files, so it is taken to own those among `new_names`. Any scratch
    folder but `own_scratch` is the sign of a half-saved one.
    """
    try:
        names = list(read_record(folder)["files"])
    except InputError:
        was_killed = any(each != own_scratch for each in unfinished_saves(folder))
        if not (was_killed or (folder / RECORD).exists() or (folder / TRANSFORM).exists()):
            return []
        names = list(new_names)
    names = [RECORD, *names, *[REPORT] * is_own_page(folder / REPORT)]
    return [name for name in dict.fromkeys(names) if Path(name).name == name and (folder / name).is_file()]


def unfinished_saves(folder: Path) -> list[Path]:
    """Find the scratch folders that a killed process left in `folder`."""
    return list(folder.glob(f"{SCRATCH_PREFIX}*"))


@contextmanager
def replacing_result(folder: str | os.PathLike[str], *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder whose files then become the result in `folder`. Other files there are left alone.

    An earlier result is replaced only with `overwrite`.
    """
    target = Path(folder)
    check_outputs(folder)
    is_new, leftovers = not target.exists(), unfinished_saves(target)
    try:
        with scratch_folder(target) as scratch:
            (scratch / "earlier").mkdir()
            yield scratch
            names = [*_data_files_in(scratch), *(name for name in (REPORT, RECORD) if (scratch / name).exists())]
            earlier = replaced_files(target, names, scratch)
            check_outputs(folder, names, earlier, overwrite=overwrite)
            moves = [(target / name, scratch / "earlier" / name) for name in earlier]
            _move_all(moves + [(scratch / name, target / name) for name in names])
    finally:
        if is_new and target.is_dir() and not any(target.iterdir()):
            target.rmdir()
    for leftover in leftovers:
        shutil.rmtree(leftover, ignore_errors=True)


def write_record(folder: Path, record: Record) -> None:
    """Write `record` as the `result.json` of `folder`, with the checksums of the data files that are there."""
    files = {name: file_sha256(folder / name) for name in _data_files_in(folder)}
    (folder / RECORD).write_text(json.dumps({**record, "files": files}, indent=2, allow_nan=False) + "\n")


def checked_file(folder: str | os.PathLike[str], record: Record, name: str) -> Path:
    """Return the path of the data file `name` in `folder`, if it has the checksum that `record` lists."""
    path = Path(folder, name)
    with naming_input("result folder", folder):
        if not path.is_file():
            raise InputError(f"its {name} is missing; copy the whole folder again")
        if file_sha256(path) != record["files"].get(name):
            raise InputError(f"its {name} is damaged, edited or from another result; copy the whole folder again")
    return path


def read_checked_record(folder: Path) -> Record:
    """Read the `result.json` of `folder`, and raise `InputError` unless every file that it lists is whole."""
    record = read_record(folder)
    for name in record["files"]:
        checked_file(folder, record, name)
    return record


def read_record(folder: str | os.PathLike[str]) -> Record:
    """Read the `result.json` of `folder`. Raises `InputError` if it is absent, damaged or of a newer format."""
    return read_versioned(folder, RECORD, FORMAT_VERSION, _check_layout)


def read_versioned(
    folder: str | os.PathLike[str], name: str, newest: int, check_layout: Callable[[_Content], None]
) -> _Content:
    """Read a JSON file that has a `format_version`, or raise `InputError`.

    Args:
        folder: The folder that holds the file.
        name: The file's name.
        newest: The highest version that this release reads.
        check_layout: Raises a `ValueError`, `LookupError` or `TypeError` if the content is not as it should be.
    """
    with naming_input("result folder", folder):
        if not Path(folder, name).is_file():
            raise InputError(f"it holds no {name}; give a folder that neuralreg wrote")
        try:
            record = json.loads(Path(folder, name).read_bytes())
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


def _check_layout(record: Record) -> None:
    """Check the keys that every reader relies on. Any other measurement may be absent."""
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

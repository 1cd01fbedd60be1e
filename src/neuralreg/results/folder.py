"""The files of a result folder, and reading them with their checksums and format version checked."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from neuralreg.errors import InputError
from neuralreg.geometry.content_hash import described_grid, file_sha256
from neuralreg.io.refusals import naming_input
from neuralreg.quality.record import Record
from neuralreg.quality.verdict import Verdict

FORMAT_VERSION = 1
TRANSFORM = "transform.h5"
INVERSE = "inverse.h5"
WARPED = "warped.nrrd"
UNCERTAINTY = "uncertainty.nrrd"
ERROR_BOUND = "error_bound.nrrd"
LEFT_OUT = "left_out.nrrd"
LANDMARKS = "landmarks.csv"
REPORT = "report.html"
RECORD = "result.json"
DATA_FILES = (TRANSFORM, INVERSE, WARPED, UNCERTAINTY, ERROR_BOUND, LEFT_OUT, LANDMARKS)
FILES = (*DATA_FILES, REPORT, RECORD)
"""The record comes last: a folder is a result exactly when it holds one."""


def write_record(folder: Path, record: Record) -> None:
    """Write `record` as the `result.json` of `folder`, with the checksums of the data files that are there."""
    files = {name: file_sha256(folder / name) for name in data_files_in(folder)}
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


def read_versioned[Content](
    folder: str | os.PathLike[str], name: str, newest: int, check_layout: Callable[[Content], None]
) -> Content:
    """Read a JSON file whose `format_version` is at most `newest`, or raise `InputError`.

    `check_layout` must raise a `ValueError`, `LookupError` or `TypeError` if the content is damaged.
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


def data_files_in(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if path.is_file() and path.name not in (REPORT, RECORD))


def _check_layout(record: Record) -> None:
    """Check the keys that every reader relies on. Any other measurement may be absent."""
    Verdict(record["qc"]["verdict"])
    for side in ("fixed", "moving"):
        described_grid(record["inputs"][side]).corners_mm()
        bytes.fromhex(record["inputs"][side]["sha256"])
    if not ({"engine", "landmarks", "settings"} <= record.keys() and record["files"].keys()):
        raise KeyError
    list(record["qc"]["reasons"])

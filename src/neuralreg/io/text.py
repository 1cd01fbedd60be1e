"""Reading text files, and writing tables in which users' text stays text."""

import csv
import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from neuralreg.errors import InputError
from neuralreg.io.atomic import atomic_write

MAX_FILE_BYTES = 64 * 2**20
# Leading apostrophes count too, so that `unescape_formula` restores every text exactly.
_FORMULA = re.compile(r"'*([\t\r]|\s*[=+\-@])")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?")


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"the file passes the limit of {MAX_FILE_BYTES >> 20} MB; check that it is the right one")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as CSV UTF-8)") from None


def quoted(text: str) -> str:
    """A piece of `text` from a file, in quotes and short enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def write_csv(
    path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Sequence[object]], *, preamble: str = ""
) -> None:
    """Write UTF-8, whole or not at all, after a verbatim `preamble`. None, NaN and infinity become empty cells.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    with atomic_write(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(preamble)
        csv.writer(file).writerows([_escape_formula(cell) for cell in row] for row in (header, *rows))


def unescape_formula(cell: str) -> str:
    """The text that `write_csv` was given for this cell."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _escape_formula(cell: object) -> str:
    text = "" if cell is None or (isinstance(cell, float) and not math.isfinite(cell)) else str(cell)
    return f"'{text}" if _is_formula(text) and not isinstance(cell, float) else text


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _SIGNED_NUMBER.fullmatch(text)

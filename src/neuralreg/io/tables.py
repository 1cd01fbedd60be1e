"""CSV files that are safe to open in a spreadsheet."""

import csv
import os
import re
from collections.abc import Iterable, Sequence

from neuralreg.io.atomic import atomic_write

# Leading apostrophes count too, so that `unescape_formula` restores every text exactly.
_FORMULA = re.compile(r"'*([\t\r]|\s*[=+\-@])")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?")


def write_csv(
    path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Sequence[object]], *, preamble: str = ""
) -> None:
    """Write UTF-8, whole or not at all. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Args:
        path: The file to write.
        header: The column names.
        rows: The cells. Numbers, also as text, are written as they are, and None as an empty cell.
        preamble: Text that comes first, verbatim.
    """
    with atomic_write(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(preamble)
        csv.writer(file).writerows([_escape_formula(cell) for cell in row] for row in (header, *rows))


def unescape_formula(cell: str) -> str:
    """The text that `write_csv` was given for this cell."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _escape_formula(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return f"'{text}" if _is_formula(text) and not isinstance(cell, float) else text


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _SIGNED_NUMBER.fullmatch(text)

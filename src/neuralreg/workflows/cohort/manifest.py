"""Reading a manifest as spreadsheets save it, and checking each of its rows."""

import difflib
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neuralreg.errors import InputError
from neuralreg.io.points.table_layout import numbered_rows, possible_headers
from neuralreg.io.refusals import naming_input
from neuralreg.io.text import quoted, read_text, unescape_formula
from neuralreg.workflows.cohort.cases import COLUMNS, STRUCTURE_PREFIX, CohortCase, parse_case
from neuralreg.workflows.cohort.folder import SUMMARY_FILES

_EXPECTED_LAYOUT = "give one case a row, under a header such as id,fixed,moving or id,mr,us"
# Results are copied between systems, so an id must be a plain folder name on all of them.
_UNSAFE_ID = re.compile(r"""[\x00-\x1f/\\:*?"<>|]|^[.=+\-@#']|\.$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)""")
_LONGEST_ID_BYTES = 200


@dataclass(frozen=True)
class BadRow:
    id: str
    message: str


@dataclass(frozen=True)
class Manifest:
    rows: tuple[CohortCase | BadRow, ...]
    ignored_columns: tuple[str, ...]


def read_manifest(path: Path, defaults: Mapping[str, Any]) -> Manifest:
    """Read the manifest at `path`, with `defaults` by column for empty cells.

    A bad row becomes a `BadRow`. `InputError` is raised only if the table as a whole cannot be read.
    """
    with naming_input("manifest", path):
        text = read_text(path)
        header_line, separator, names = _find_header(text)
        rows: list[CohortCase | BadRow] = []
        lines_by_id: dict[str, int] = {}
        for line, cells in numbered_rows(text, separator, header_line + 1, _EXPECTED_LAYOUT):
            if _is_comment(cells) or _column_names(cells) == names:
                continue
            filled = {name: unescape_formula(cell) for name, cell in zip(names, cells, strict=False) if cell}
            case_id = filled.get("id", "")
            try:
                if any(cells[len(names) :]):
                    raise InputError("it has more cells than the header; put quotes around one that holds a separator")
                _check_id(case_id, line, lines_by_id)
                used = {name: cell for name, cell in filled.items() if _is_known(name)}
                rows.append(parse_case(used, path.absolute().parent, defaults))
            except InputError as error:
                rows.append(BadRow(case_id, f"line {line}: {error}"))
        if not rows:
            raise InputError(f"it lists no case; {_EXPECTED_LAYOUT}")
    return Manifest(tuple(rows), tuple(name for name in names if name and not _is_known(name)))


def _find_header(text: str) -> tuple[int, str, list[str]]:
    for line, separator, cells in possible_headers(text):
        names = _column_names(cells)
        if {"id", "fixed", "moving"} <= set(names) or {"id", "mr", "us"} <= set(names):
            for name in filter(None, names):
                _check_column(name, names)
            return line, separator, names
    raise InputError(f"no header was found; {_EXPECTED_LAYOUT}")


def _column_names(cells: list[str]) -> list[str]:
    names = []
    for cell in cells:
        structure = re.fullmatch(r"structure\s*:\s*(.+)", cell, re.IGNORECASE)
        names.append(
            STRUCTURE_PREFIX + structure[1] if structure else re.sub(r"[\s_-]+", "_", cell.lower().lstrip("#- "))
        )
    while names and not names[-1]:
        names.pop()
    return names


def _is_known(name: str) -> bool:
    return name in COLUMNS or name.startswith(STRUCTURE_PREFIX)


def _check_column(name: str, names: list[str]) -> None:
    if _is_known(name):
        if names.count(name) > 1:
            raise InputError(f"the column {quoted(name)} appears twice; keep one")
    # To ignore a misspelt mask or setting would give a whole cohort a silently different result.
    elif meant := difflib.get_close_matches(name, COLUMNS - set(names), 1, 0.8):
        raise InputError(f"the column {quoted(name)} is unknown; correct it to {meant[0]}, or give it an unlike name")


def _is_comment(cells: list[str]) -> bool:
    """Tell whether a row is a comment. One such as "#12,…" may be a case, so it is not skipped."""
    return cells[0].startswith("# ") or (cells[0].startswith("#") and not any(cells[1:]))


def _check_id(case_id: str, line: int, lines_by_id: dict[str, int]) -> None:
    if not case_id:
        raise InputError("id: the cell is empty; give each case an id")
    # Windows and macOS take names that differ only in letter case or in how accents are typed for one folder.
    folded = unicodedata.normalize("NFC", case_id).casefold()
    if _UNSAFE_ID.search(folded) or folded in SUMMARY_FILES or len(case_id.encode()) > _LONGEST_ID_BYTES:
        raise InputError(f"id: {quoted(case_id)} cannot name a folder; use letters and digits, with - or _ between")
    if (first_line := lines_by_id.setdefault(folded, line)) != line:
        raise InputError(f"id: {quoted(case_id)} is taken by line {first_line}; give each case its own")

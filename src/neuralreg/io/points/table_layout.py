"""Where a table of points starts, what separates its cells, and which columns hold what."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from io import StringIO

from neuralreg.errors import InputError
from neuralreg.io.points.point_list import MM_SPACES, SPACES, VOXEL_SPACES, stated_space
from neuralreg.io.points.table_numbers import possible_values
from neuralreg.io.text import quoted

EXPECTED_LAYOUT = "give three coordinates a row, under a header such as label,l,p,s or label,r,a,s"

_SEPARATORS = "\t;|,"
_SPACES_BY_AXES = {"lps": ("lps",), "ras": ("ras",), "xyz": SPACES, "ijk": VOXEL_SPACES}
_SPACES_BY_UNIT = {"": SPACES, "mm": MM_SPACES, "px": VOXEL_SPACES, "voxel": VOXEL_SPACES, "voxels": VOXEL_SPACES}
_AXIS = re.compile(
    r"([lpsraxyzijk]|left|posterior|superior|right|anterior)"
    r"(?:[ _]?[(\[/] ?(\w+) ?[)\]]?|[ _](mm|cm|m|um|px|voxels?))?"
)
_LABEL_COLUMNS = ("label", "name", "landmark", "point", "id")
_SPACE_COMMENT = re.compile(r"coordinate ?system *[=:] *(\w+)", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_MAX_TITLE_LINES = 100
_MAX_LINE_LENGTH = 10_000


@dataclass(frozen=True)
class Layout:
    separator: str
    """A space stands for any run of white space."""
    axes: tuple[int, ...]
    """The columns of the three coordinates."""
    label: int | None
    spaces: tuple[str, ...] = SPACES
    names: tuple[str, ...] = ()
    """The header's column names, if there is a header."""
    first_line: int = 1
    """The number of the line at which the points start."""


def find_layout(text: str) -> Layout:
    """Work out the table's layout from its first lines."""
    top = _top_lines(text)
    # Spaces come second, or a title such as "Points as x y z" would pass for the header.
    searches: list[tuple[Callable[[str, list[str]], Layout | None], str]] = [
        (_header_layout, _SEPARATORS),
        (_header_layout, " "),
        (_bare_layout, _SEPARATORS + " "),
    ]
    for recognise, separators in searches:
        for (at, (number, line)), separator in itertools.product(enumerate(top), separators):
            if layout := recognise(separator, _split(line, separator)):
                for title_number, title in top[:at]:
                    _check_title(title_number, title, layout)
                    if layout.spaces == SPACES and (comment := _SPACE_COMMENT.search(title)):
                        layout = replace(layout, spaces=stated_space(comment[1]))
                return replace(layout, first_line=number + bool(layout.names))
    raise InputError(f"no table of points was found; {EXPECTED_LAYOUT}")


def possible_headers(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each line near the top of `text`, split by each separator: its number, that separator, and the cells."""
    for (number, line), separator in itertools.product(_top_lines(text), _SEPARATORS):
        yield number, separator, _split(line, separator)


def numbered_rows(text: str, separator: str, first_line: int, remedy: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number, from 1, and the trimmed cells of each row that is not empty. `remedy` ends a refusal."""
    lines = _csv_lines(itertools.islice(StringIO(text), first_line - 1, None), separator)
    # Strict, because a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line - 1
    try:
        for row in reader:
            line, cells = first_line - 1 + reader.line_num, [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
    except csv.Error as error:
        raise InputError(f"line {line + 1} is badly quoted or too long ({error}); {remedy}") from None


def _top_lines(text: str) -> list[tuple[int, str]]:
    filled = ((number, line[:_MAX_LINE_LENGTH]) for number, line in enumerate(StringIO(text), 1) if line.strip())
    return list(itertools.islice(filled, _MAX_TITLE_LINES))


def _csv_lines(lines: Iterable[str], separator: str) -> Iterable[str]:
    """The lines as the `csv` module needs them for this separator."""
    return (" ".join(line.split()) for line in lines) if separator == " " else lines


def column_names(cells: list[str]) -> tuple[str, ...]:
    """A header's `cells` in lower case, with each axis as its one letter, and without empty ones at the end."""
    names = [_name_and_unit(cell)[0] for cell in cells]
    while names and not names[-1]:
        names.pop()
    return tuple(names)


def is_comment(cells: list[str], separator: str) -> bool:
    """Whether these `cells`, split at `separator`, are a comment. Labels and error values can start with # too."""
    if separator == " " and cells[0] == "#":
        return True
    return (
        cells[0].startswith("#") and not _SPREADSHEET_ERROR.match(cells[0]) and not any(map(possible_values, cells[1:]))
    )


def _split(line: str, separator: str) -> list[str]:
    (cells,) = csv.reader(_csv_lines([line], separator), delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _name_and_unit(cell: str) -> tuple[str, str]:
    name = " ".join(cell.lstrip("#").lower().split())
    axis = _AXIS.fullmatch(name)
    return (axis[1][0], axis[2] or axis[3] or "") if axis else (name, "")


def _header_layout(separator: str, cells: list[str]) -> Layout | None:
    if separator == " ":
        # Between spaces, a comment mark or a unit stands apart but heads no column.
        cells = re.sub(r" (?=[(\[])", "", " ".join(cells).lstrip("# ")).split()
    names = column_names(cells)
    found = [axes for axes in _SPACES_BY_AXES if set(axes) <= set(names)]
    if not found:
        return None
    # A table may list other numbers beside the anatomical coordinates, which need no option and so win.
    axes = found[0]
    if found[:2] in (["lps", "ras"], ["xyz", "ijk"]) or any(names.count(axis) > 1 for axis in axes):
        raise InputError(f"the header {quoted(separator.join(cells))} has two sets of coordinates; keep only one")
    columns = tuple(names.index(axis) for axis in axes)
    spaces = _SPACES_BY_AXES[axes]
    for column in columns:
        spaces = tuple(space for space in spaces if space in _SPACES_BY_UNIT.get(_name_and_unit(cells[column])[1], ()))
        if not spaces:
            raise InputError(f"the column {quoted(cells[column])} has an unexpected unit; give l,p,s or r,a,s in mm")
    label = next((names.index(name) for name in _LABEL_COLUMNS if name in names), None)
    return Layout(separator, columns, label, spaces, names)


def _bare_layout(separator: str, cells: list[str]) -> Layout | None:
    """Recognise a row of three numbers, with or without a label. A fourth number would need a header."""
    axes = tuple(column for column, cell in enumerate(cells) if possible_values(cell))
    others = [column for column, cell in enumerate(cells) if cell and column not in axes]
    if len(axes) == 3 and axes[2] - axes[0] == 2 and len(others) <= 1 and not cells[0].startswith("#"):
        return Layout(separator, axes, others[0] if others else None)
    return None


def _check_title(number: int, line: str, layout: Layout) -> None:
    """Refuse a line above the table that may be a point or an unknown header, since skipping it would be wrong."""
    cells = [cell for cell in _split(line, layout.separator) if cell]
    if not cells or is_comment(cells, layout.separator):
        return
    numbers = sum(bool(possible_values(cell)) for cell in cells)
    if layout.names:
        suspect = numbers >= 3 and layout.separator != " "
    else:
        as_wide_as_a_point = len(cells) == 3 + (layout.label is not None)
        suspect = numbers >= 2 or as_wide_as_a_point
    if suspect:
        raise InputError(
            f"line {number}, {quoted(line.strip())}, is neither a point nor a known header; "
            f"correct or delete it, or {EXPECTED_LAYOUT}"
        )

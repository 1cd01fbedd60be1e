"""Tables of points: Slicer's CSV, spreadsheets' exports, and bare columns of numbers such as DIR-Lab's."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import Landmarks, check_point_count
from neuralreg.io.point_list import SPACES, UNPLACED, PointList, quoted, stated_space
from neuralreg.io.table_numbers import decimal_marks, readings, settle
from neuralreg.io.tables import unescape_formula, write_csv

_SEPARATORS = ("\t", ";", "|", ",", " ")
_SPACES_BY_AXES = {"lps": ("lps",), "ras": ("ras",), "xyz": SPACES, "ijk": ("voxel0", "voxel1")}
_LABEL_COLUMNS = ("label", "name", "landmark", "point", "id")
_PLACED_VALUES = {"defined": ("", "1", "true", "yes"), "positionstatus": ("", "2", "defined")}
_UNPLACED_VALUES = ("0", "1", "3", "false", "no", "undefined", "preview", "missing")
_BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_SUMMARY_LABELS = ("total", "sum", "mean", "average", "median")
_AXIS_WITH_UNIT = re.compile(r"([a-z])[ _]*(?:[(\[/] *([^)\]]*?) *[)\]]?|[ _](mm|cm|m|um|px|vox|voxels?))")
_SPACE_COMMENT = re.compile(r"coordinate ?system *[=:] *(\w+)", re.IGNORECASE)
_MAX_TITLE_LINES = 100
_MAX_LINE_LENGTH = 10_000
_ADD_HEADER = "give three coordinates a row, under a header such as label,l,p,s or label,r,a,s"


@dataclass(frozen=True)
class _Layout:
    separator: str
    axes: tuple[int, ...]
    """The columns of the three coordinates."""
    label: int | None
    spaces: tuple[str, ...] = SPACES
    names: tuple[str, ...] = ()
    """The header's column names, if there is one."""


def parse_table(text: str, unlisted_columns: tuple[str, ...] = ()) -> PointList:
    """`unlisted_columns` name cells that may follow those which the header lists."""
    layout, title, first_line = _find_layout(text)
    if layout.spaces == SPACES and (comment := _SPACE_COMMENT.search("\n".join(title))):
        layout = replace(layout, spaces=stated_space(comment[1]))
    header, layout = layout.names, replace(layout, names=layout.names + unlisted_columns)

    labels, points = [], []
    for line, cells in _rows(text, layout.separator, first_line):
        is_comment = cells[0].startswith("#") and not any(readings(cell) for cell in cells[1:])
        if is_comment or (header and _column_names(cells) == header):
            continue
        labels.append("" if layout.label is None else unescape_formula(_cell(cells, layout.label)))
        if labels[-1].lower().rstrip(":") in _SUMMARY_LABELS:
            raise InputError(f"line {line}, {quoted(labels[-1])}, looks like a summary; delete or rename the row")
        points.append((line, _coordinate_cells(line, cells, layout)))
        check_point_count(len(points))
    return PointList(_to_numbers(points), labels, layout.spaces)


def write_table(landmarks: Landmarks, path: Path) -> None:
    """As Slicer reads a control point table."""
    rows = [
        (label, *(point if placed else ("",) * 3), int(placed))
        for label, point, placed in zip(landmarks.labels, landmarks.points_mm.tolist(), landmarks.placed, strict=True)
    ]
    write_csv(path, ("label", "l", "p", "s", "defined"), rows)


def _rows(text: str, separator: str, first_line: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with its line number and without its empty last cells."""
    lines = itertools.islice(StringIO(text), first_line - 1, None)
    spaced = (" ".join(line.split()) for line in lines)
    reader = csv.reader(spaced if separator == " " else lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield first_line - 1 + reader.line_num, cells
    except csv.Error as error:
        line = first_line - 1 + reader.line_num
        raise InputError(f"line {line} is not a row of a table ({error}); {_ADD_HEADER}") from None


def _find_layout(text: str) -> tuple[_Layout, list[str], int]:
    """The layout, the lines above the table, and the number of the line at which its points start."""
    filled = ((number, line[:_MAX_LINE_LENGTH]) for number, line in enumerate(StringIO(text), 1) if line.strip())
    top = list(itertools.islice(filled, _MAX_TITLE_LINES))
    splits = [{separator: _split(line, separator) for separator in _SEPARATORS} for _, line in top]
    for find, header_lines in (_header_layout, 1), (_bare_layout, 0):
        for at, split in enumerate(splits):
            if layout := next(filter(None, itertools.starmap(find, split.items())), None):
                for (number, line), above in zip(top[:at], splits, strict=False):
                    _check_title(number, line, above, layout)
                return layout, [line for _, line in top[:at]], top[at][0] + header_lines
    raise InputError(f"no table of points was found; {_ADD_HEADER}")


def _split(line: str, separator: str) -> list[str]:
    return next(_rows(line, separator), (0, []))[1]


def _check_title(number: int, line: str, split: dict[str, list[str]], layout: _Layout) -> None:
    """Skipping a point or an unknown header as if it were a title would shift or scramble the points."""
    cells = [cell for cell in split[layout.separator] if cell]
    if not cells or cells[0].startswith("#"):
        return
    numbers = sum(bool(readings(cell)) for cell in cells)
    if layout.names:
        suspect = numbers >= 3 and layout.separator != " "
    else:
        width = 3 + (layout.label is not None)
        suspect = numbers >= 2 or (len(cells) == width and layout.separator != " ")
    if suspect:
        raise InputError(f"line {number}, {quoted(line.strip())}, is no point and no known header; {_ADD_HEADER}")


def _column_names(cells: list[str]) -> tuple[str, ...]:
    names = (cell.lstrip("# ").lower() for cell in cells)
    return tuple(match[1] if (match := _AXIS_WITH_UNIT.fullmatch(name)) else name for name in names)


def _header_layout(separator: str, cells: list[str]) -> _Layout | None:
    if separator == " ":
        # Between spaces, a comment mark or a unit stands apart but heads no column.
        cells = re.sub(r" (?=[(\[])", "", " ".join(cells).lstrip("# ")).split()
    names = _column_names(cells)
    found = [axes for axes in _SPACES_BY_AXES if set(axes) <= set(names)]
    if not found:
        return None
    # A table may list voxel indices beside the anatomical coordinates, which need no option and so win.
    axes = found[0]
    if found == ["xyz", "ijk"] or any(names.count(axis) > 1 for axis in axes):
        raise InputError(f"the header {quoted(separator.join(cells))} has two sets of coordinates; keep only one")
    columns = tuple(names.index(axis) for axis in axes)
    spaces = _SPACES_BY_AXES[axes]
    for column in columns:
        match = _AXIS_WITH_UNIT.fullmatch(cells[column].lstrip("# ").lower())
        unit = match and (match[2] or match[3])
        allowed = SPACES[:2] if unit == "mm" else SPACES[2:] if unit in ("px", "vox", "voxel", "voxels") else ()
        if unit and not (spaces := tuple(space for space in spaces if space in allowed)):
            raise InputError(f"the column {quoted(cells[column])} is not in mm; convert it to mm")
    label = next((names.index(name) for name in _LABEL_COLUMNS if name in names), None)
    return _Layout(separator, columns, label, spaces, names)


def _bare_layout(separator: str, cells: list[str]) -> _Layout | None:
    """Three numbers, with or without a label. With a fourth number, only a header tells which is which."""
    filled = [column for column, cell in enumerate(cells) if cell]
    axes = tuple(column for column in filled if readings(cells[column]))
    others = [column for column in filled if column not in axes]
    if len(axes) == 3 and axes[2] - axes[0] == 2 and len(others) <= 1 and not cells[0].startswith("#"):
        return _Layout(separator, axes, others[0] if others else None)
    return None


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _coordinate_cells(line: int, cells: list[str], layout: _Layout) -> list[str] | None:
    """None for a point that was never placed."""
    width = len(layout.names) or max(*layout.axes, layout.label or 0) + 1
    if len(cells) > width:
        raise InputError(
            f"line {line} has {len(cells)} cells, not {width}; "
            "put quotes around a label or a number that holds the separator"
        )
    for name, placed_values in _PLACED_VALUES.items():
        status = _cell(cells, layout.names.index(name)).lower() if name in layout.names else ""
        if status not in placed_values:
            if status not in _UNPLACED_VALUES:
                raise InputError(f"line {line} has {quoted(status)} as {name}; write {placed_values[1]} or 0")
            return None
    coordinates = [_cell(cells, column) for column in layout.axes]
    return None if all(cell.lower() in _BLANKS for cell in coordinates) else coordinates


def _to_numbers(points: list[tuple[int, list[str] | None]]) -> list[tuple[float, ...]]:
    read = {cell: readings(cell) for _, cells in points for cell in cells or ()}
    marks = decimal_marks(read.values())

    def value(line: int, cell: str) -> float:
        if not read[cell]:
            raise InputError(f"line {line} has {quoted(cell)} for a coordinate; write a number in mm or voxels")
        settled = settle(read[cell], marks)
        if settled is None:
            raise InputError(f"line {line}: {quoted(cell)} may have a decimal or a thousands mark; write it as 1234.5")
        return settled

    return [tuple(value(line, cell) for cell in cells) if cells else UNPLACED for line, cells in points]

"""Tables of points: Slicer's CSV, spreadsheets' exports, and bare columns of numbers such as DIR-Lab's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import Landmarks, check_point_count
from neuralreg.io.points.point_list import UNPLACED, PointList, is_placed
from neuralreg.io.points.table_layout import (
    EXPECTED_LAYOUT,
    Layout,
    column_names,
    find_layout,
    is_comment,
    numbered_rows,
)
from neuralreg.io.points.table_numbers import decimal_marks, possible_values, unambiguous_value
from neuralreg.io.text import quoted, unescape_formula, write_csv

_STATUS_COLUMNS = ("defined", "positionstatus")
_BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_UNITS_ROW = ("", "-", "mm")
_SUMMARY_LABELS = ("total", "sum", "mean", "average", "median")


def parse_table(text: str, unlisted_columns: tuple[str, ...] = ()) -> PointList:
    """The points in a table's `text`. `unlisted_columns` name cells that may follow those in the header."""
    layout = find_layout(text)
    names = layout.names + unlisted_columns
    status_column = next((name for name in _STATUS_COLUMNS if name in names), "")
    labels, points = [], []
    for line, cells in _point_rows(text, layout, len(names) or max(*layout.axes, layout.label or 0) + 1):
        label = "" if layout.label is None else unescape_formula(cells[layout.label])
        status = cells[names.index(status_column)] if status_column else ""
        if not status and (label.lower().rstrip(":") in _SUMMARY_LABELS or cells[0].startswith("# ")):
            raise InputError(f"line {line}, {quoted(label)}, may be a summary or a comment; delete or rename the row")
        coordinates = [cells[column] for column in layout.axes]
        blank = all(cell.lower() in _BLANKS for cell in coordinates)
        if blank and not status and (status_column or (layout.label is not None and not label)):
            raise _lacks_coordinates(line, cells)
        labels.append(label)
        points.append((line, coordinates if is_placed(status, status_column, f"line {line}") and not blank else None))
        check_point_count(len(points))
    return PointList(_to_numbers(points), labels, layout.spaces)


def write_table(landmarks: Landmarks, path: Path, error_bound_mm: np.ndarray | None = None) -> None:
    """Write a table that Slicer reads as control points."""
    rows = [
        (label, *point, int(placed))
        for label, point, placed in zip(landmarks.labels, landmarks.points_mm.tolist(), landmarks.placed, strict=True)
    ]
    header = ["label", "l", "p", "s", "defined"]
    if error_bound_mm is not None:
        header.append("error_bound_mm")
        rows = [(*row, round(bound, 4)) for row, bound in zip(rows, error_bound_mm.tolist(), strict=True)]
    write_csv(path, header, rows)


def _point_rows(text: str, layout: Layout, width: int) -> Iterator[tuple[int, list[str]]]:
    """The line number and the `width` cells of each row but the empty ones, comments, units and repeated headers."""
    for line, cells in numbered_rows(text, layout.separator, layout.first_line, EXPECTED_LAYOUT):
        if is_comment(cells, layout.separator) or column_names(cells) == layout.names:
            continue
        if len(cells) <= max(layout.axes):
            raise _lacks_coordinates(line, cells)
        if any(cells[width:]):
            raise InputError(
                f"line {line} has more than {width} cells; "
                "put quotes around a label or a number that holds the separator"
            )
        gives_units = line == layout.first_line and all(cell.strip("()[]").lower() in _UNITS_ROW for cell in cells)
        if not gives_units:
            yield line, cells + [""] * (width - len(cells))


def _lacks_coordinates(line: int, cells: list[str]) -> InputError:
    return InputError(f"line {line}, {quoted(cells[0])}, lacks coordinates; complete or delete it")


def _to_numbers(points: list[tuple[int, list[str] | None]]) -> list[tuple[float, ...]]:
    read = {cell: possible_values(cell) for _, cells in points for cell in cells or ()}
    marks = decimal_marks(read.values())

    def value(line: int, cell: str) -> float:
        if not read[cell]:
            raise InputError(f"line {line} has {quoted(cell)} for a coordinate; write a number in mm or voxels")
        settled = unambiguous_value(read[cell], marks)
        if settled is None:
            raise InputError(f"line {line}: {quoted(cell)} may have a decimal or a thousands mark; write it as 1234.5")
        return settled

    return [tuple(value(line, cell) for cell in cells) if cells else UNPLACED for line, cells in points]

"""Coordinates as spreadsheets write them: with a decimal point or comma, and perhaps with grouped thousands."""

import re
from collections.abc import Iterable

_FORMS = {
    mark: re.compile(
        rf"[+-]?(([0-9]+|[1-9][0-9]{{0,2}}([{grouping} '’][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)(e[+-]?[0-9]+)?"
    )
    for mark, grouping in ((".", ","), (",", "."))
}
# No scan lies ten metres from its origin, so 135,790 has a decimal comma. Only a number like 1,204 is in doubt.
_TOO_FAR_MM = 10_000


def possible_values(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark with which it is a coordinate. Empty if it is no number."""
    text = " ".join(cell.lower().replace("−", "-").removeprefix("'").removesuffix("mm").split())
    values = {
        mark: float(re.sub(rf"[^0-9e+\-{mark}]", "", text).replace(",", "."))
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }
    return {mark: value for mark, value in values.items() if abs(value) < _TOO_FAR_MM} or values


def decimal_marks(cells: Iterable[dict[str, float]]) -> set[str]:
    """The marks that a table is seen to use, from the possible values of its cells."""
    return {mark for cell in cells if len(cell) == 1 for mark in cell}


def unambiguous_value(cell: dict[str, float], marks: set[str]) -> float | None:
    """Choose among a cell's possible values by the table's decimal `marks`. None if it is still in doubt."""
    if len(set(cell.values())) == 1:
        return next(iter(cell.values()))
    if len(marks) == 1:
        return cell[next(iter(marks))]
    # Programs write 1.204 with a decimal point, and nothing in the table speaks against that.
    return cell["."] if not marks and abs(cell["."]) < abs(cell[","]) else None

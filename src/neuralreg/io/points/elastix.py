"""elastix point files: the word `point` (LPS mm) or `index` (voxels from 0), a count, then the coordinates."""

import re

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import check_point_count
from neuralreg.io.points.point_list import PointList

_START = re.compile(r"\s*(point|index)[ \t]*\n\s*([0-9]{1,9})\s", re.IGNORECASE)


def is_elastix(text: str) -> bool:
    return bool(_START.match(text))


def parse_elastix(text: str) -> PointList:
    kind, stated_count, *cells = text.split(maxsplit=2)
    count = int(stated_count)
    check_point_count(count)
    cells = "".join(cells).split(maxsplit=3 * count)
    if len(cells) != 3 * count:
        found = "more" if len(cells) > 3 * count else len(cells)
        raise InputError(f"it announces {count} points, or {3 * count} numbers, but holds {found}; correct the count")
    try:
        values = [float(cell) for cell in cells]
    except ValueError as error:
        raise InputError(f"{error}; give three numbers a line, with decimal points") from None
    coordinates = [tuple(values[at : at + 3]) for at in range(0, len(values), 3)]
    return PointList(coordinates, [""] * count, ("lps" if kind.lower() == "point" else "voxel0",))

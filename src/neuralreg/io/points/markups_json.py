"""Slicer's markups files, `.mrk.json`."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.io.atomic import atomic_write
from neuralreg.io.points.point_list import UNPLACED, PointList, descriptions, is_placed, stated_space
from neuralreg.io.text import quoted

# Slicer takes the format's version from this name, and does not fetch it.
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/"
    "Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
)
_MM_PER_UNIT = {"mm": 1.0, "um": 0.001}


def parse_markups(text: str) -> PointList:
    try:
        return _point_list([markup for markup in json.loads(text)["markups"] if markup.get("controlPoints")])
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno} is not valid JSON ({error.msg}); save it again from Slicer") from None
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        raise InputError("it is not laid out as a Slicer markups file; save the point list from Slicer") from None


def write_markups(landmarks: Landmarks, path: Path, error_bound_mm: np.ndarray | None = None) -> None:
    notes = descriptions(landmarks, error_bound_mm)
    points = [
        {"id": str(number), "label": label}
        | ({"description": note} if note else {})
        | ({"position": position, "positionStatus": "defined"} if placed else {"positionStatus": "undefined"})
        for number, (label, position, placed, note) in enumerate(
            zip(landmarks.labels, landmarks.points_mm.tolist(), landmarks.placed, notes, strict=True), 1
        )
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    with atomic_write(path) as scratch:
        scratch.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2) + "\n", encoding="utf-8")


def _point_list(markups: list[dict[str, Any]]) -> PointList:
    if not markups:
        return PointList([], [])
    if len(markups) > 1:
        raise InputError(f"it holds {len(markups)} point lists; save the one you need alone")
    (markup,) = markups
    unit = markup.get("coordinateUnits", "mm")
    unit = unit[0] if isinstance(unit, list) else unit  # a coded entry: value, scheme, meaning
    if unit not in _MM_PER_UNIT:
        raise InputError(f"its unit is {unit!r}; save the points in mm")
    points = markup["controlPoints"]
    # The schema's default makes a file without a coordinate system an LPS one.
    spaces = stated_space(markup.get("coordinateSystem", "LPS"))
    labels = [point.get("label") or "" for point in points]
    return PointList([_position_mm(point, _MM_PER_UNIT[unit]) for point in points], labels, spaces)


def _position_mm(point: dict[str, Any], unit_mm: float) -> tuple[float, ...]:
    where = f"the point {quoted(str(point.get('label', '')))}"
    position = point.get("position")
    if not (is_placed(point.get("positionStatus", ""), "positionstatus", where) and position):
        return UNPLACED
    try:
        return tuple(np.array(position, float).reshape(3) * unit_mm)
    except (TypeError, ValueError):
        raise InputError(f"{where} has {quoted(str(position))} as its position; give three numbers") from None

"""Slicer's older fiducial files, `.fcsv`: a table whose header and space are given in comments."""

import re
from pathlib import Path

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.io.points.point_list import PointList, descriptions
from neuralreg.io.points.point_table import parse_table
from neuralreg.io.text import write_csv

_COLUMNS = ("id", "x", "y", "z", "ow", "ox", "oy", "oz", "vis", "sel", "lock", "label", "desc", "associatedNodeID")
_COLUMNS_COMMENT = re.compile(r'^([ \t"]*)#[ \t]*columns[ \t]*=[ \t]*', re.IGNORECASE | re.MULTILINE)
# Slicer writes two columns more than it lists. The first is the position's status: 2 once it is placed.
_UNLISTED_COLUMNS = ("positionstatus", "autocreated")


def is_fcsv(text: str) -> bool:
    return bool(_COLUMNS_COMMENT.search(text))


def parse_fcsv(text: str) -> PointList:
    if not is_fcsv(text):
        raise InputError("it lacks the '# columns =' line; save it again from Slicer")
    return parse_table(_COLUMNS_COMMENT.sub(r"\1", text), unlisted_columns=_UNLISTED_COLUMNS)


def write_fcsv(landmarks: Landmarks, path: Path, error_bound_mm: np.ndarray | None = None) -> None:
    notes = descriptions(landmarks, error_bound_mm)
    rows = [
        (number, *(point if placed else (0, 0, 0)), 0, 0, 0, 1, 1, 1, 0, label, note, "", 2 if placed else 0, 0)
        for number, (label, point, placed, note) in enumerate(
            zip(landmarks.labels, landmarks.points_mm.tolist(), landmarks.placed, notes, strict=True), 1
        )
    ]
    preamble = "# Markups fiducial file version = 5.0\r\n# CoordinateSystem = LPS\r\n# columns = "
    write_csv(path, _COLUMNS, rows, preamble=preamble)

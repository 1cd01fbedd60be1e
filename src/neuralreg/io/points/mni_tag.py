"""MNI tag point files, `.tag`, which are in RAS mm."""

import re

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import check_point_count
from neuralreg.io.points.point_list import PointList
from neuralreg.io.text import quoted

_TOKEN = re.compile(r'"[^"]*"|[%#].*|[^\s;]+')
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_VOLUMES = re.compile(r"^[ \t]*Volumes[ \t]*=[ \t]*([12])\b", re.IGNORECASE | re.MULTILINE)
_POINTS = re.compile(r"^[ \t]*Points[ \t]*=", re.IGNORECASE | re.MULTILINE)


def parse_tag(text: str) -> list[PointList]:
    """A point list for each of the one or two volumes in a file's `text`."""
    volumes, start = _VOLUMES.search(text), _POINTS.search(text)
    if not (volumes and start):
        raise InputError("it lacks the 'Volumes = 1;' (or 2) and 'Points =' lines; give an MNI tag point file")
    width = 3 * int(volumes[1])
    rows, labels = [], []
    for number, line in enumerate(text[start.end() :].split("\n"), text.count("\n", 0, start.end()) + 1):
        tokens = [token for token in _TOKEN.findall(line) if token[0] not in "%#"]
        if not tokens:
            continue
        # After the coordinates may come a weight, a structure and a patient number, and then a label.
        has_label = len(tokens) in (width + 1, width + 4)
        labels.append(tokens.pop().strip('"') if has_label else "")
        plain_ids = all(token.lstrip("-").isdecimal() for token in tokens[width + 1 :])
        if not (len(tokens) in (width, width + 3) and all(map(_NUMBER.fullmatch, tokens)) and plain_ids):
            raise InputError(f"line {number}, {quoted(line.strip())}, is not {width} numbers and a label; correct it")
        rows.append(tuple(map(float, tokens[:width])))
        check_point_count(len(rows))
    return [PointList([row[at : at + 3] for row in rows], labels, ("ras",)) for at in range(0, width, 3)]

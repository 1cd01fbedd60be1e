"""Landmarks from and to files, in LPS mm."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.io.points.elastix import is_elastix, parse_elastix
from neuralreg.io.points.fcsv import is_fcsv, parse_fcsv, write_fcsv
from neuralreg.io.points.markups_json import parse_markups, write_markups
from neuralreg.io.points.mni_tag import parse_tag
from neuralreg.io.points.point_list import SPACES, PointList
from neuralreg.io.points.point_table import parse_table, write_table
from neuralreg.io.refusals import naming_input
from neuralreg.io.text import read_text

LandmarkSource = Landmarks | str | os.PathLike[str]

_WRITERS: dict[str, Callable[[Landmarks, Path, np.ndarray | None], None]] = {
    ".csv": write_table,
    ".mrk.json": write_markups,
    ".fcsv": write_fcsv,
}


def load_landmarks(
    source: LandmarkSource, role: str, *, grid: Grid | None = None, space: str | None = None
) -> Landmarks:
    """Read points into LPS mm, with a row of NaN for each that was never placed.

    Args:
        source: A file, or `Landmarks`, which are returned as they are.
        role: What the points are, such as "fixed landmarks". It starts each `InputError`.
        grid: The grid of the points' image, which voxel indices need.
        space: One of `SPACES`. It serves only a file that does not state its own.
    """
    with naming_input(role, source):
        if space is not None and space.lower() not in SPACES:
            raise InputError(f"{space!r} is not a space; give --landmark-space as one of {', '.join(SPACES)}")
        if isinstance(source, Landmarks):
            return source
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"a {type(source).__name__} does not say its space; give a path, or Landmarks in LPS mm")
        return _read(Path(source)).to_landmarks(space and space.lower(), grid)


def load_tag_pair(path: str | os.PathLike[str]) -> tuple[Landmarks, Landmarks]:
    """The two point lists of the `.tag` file at `path`, in LPS mm. In RESECT: the MR, then the ultrasound."""
    with naming_input("landmarks", path):
        first, *second = parse_tag(read_text(Path(path)))
        if not second:
            raise InputError("it holds the points of one volume; give a file with two, or one file for each image")
        return first.to_landmarks(), second[0].to_landmarks()


def write_landmarks(
    landmarks: Landmarks, path: str | os.PathLike[str], error_bound_mm: np.ndarray | None = None
) -> None:
    """Write points in LPS mm, whole or not at all, in the format that the suffix names.

    Each point's `error_bound_mm` becomes a column of a `.csv`, and the description in the other formats.
    """
    for suffix, write in _WRITERS.items():
        if Path(path).name.lower().endswith(suffix):
            return write(landmarks, Path(path), error_bound_mm)
    raise InputError(f"output points {path}: its format is unknown; end the name with one of {', '.join(_WRITERS)}")


def _read(path: Path) -> PointList:
    text, suffix = read_text(path), path.suffix.lower()
    if suffix == ".json":
        return parse_markups(text)
    if suffix == ".tag":
        first, *second = parse_tag(text)
        if second:
            raise InputError("it holds the points of two volumes, where one list is needed; save each list alone")
        return first
    if suffix == ".fcsv" or is_fcsv(text):
        return parse_fcsv(text)
    return parse_elastix(text) if is_elastix(text) else parse_table(text)

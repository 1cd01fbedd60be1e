"""Points as a file gives them, and their way into LPS mm."""

import math
import re
from dataclasses import dataclass

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import RAS_TO_LPS, Landmarks
from neuralreg.io.text import quoted

MM_SPACES, VOXEL_SPACES = ("lps", "ras"), ("voxel0", "voxel1")
SPACES = MM_SPACES + VOXEL_SPACES
UNPLACED = (math.nan,) * 3

# For each of Slicer's two fields, the values that mean placed, and those that mean not placed.
_STATUS_VALUES = {
    "defined": (("1", "true", "yes"), ("0", "false", "no")),
    "positionstatus": (("defined", "2"), ("undefined", "preview", "missing", "0", "1", "3")),
}


@dataclass(frozen=True)
class PointList:
    """Points as a file gives them. `spaces` lists the spaces they may be in: one if the file says, else several."""

    coordinates: list[tuple[float, ...]]
    labels: list[str]
    spaces: tuple[str, ...] = SPACES

    def to_landmarks(self, space: str | None = None, grid: Grid | None = None) -> Landmarks:
        as_given = Landmarks(self.coordinates, self.labels)
        if len(self.spaces) == 1:
            (space,) = self.spaces
        if space not in self.spaces:
            choices = f"{', '.join(self.spaces[:-1])} or {self.spaces[-1]}"
            raise InputError(f"the file does not say which space its numbers are in; give --landmark-space {choices}")
        if space == "lps":
            return as_given
        if space == "ras":
            return Landmarks(as_given.points_mm * RAS_TO_LPS, as_given.labels)
        if grid is None:
            raise InputError("its points are voxel indices, which need their image; give it, or give the points in mm")
        return Landmarks(grid.to_world(as_given.points_mm - (space == "voxel1")), as_given.labels)


def stated_space(name: str) -> tuple[str, ...]:
    """The space that a Slicer file names, in words or by its old number."""
    spaces = {"ras": "ras", "0": "ras", "lps": "lps", "1": "lps"}
    if name.lower() not in spaces:
        raise InputError(f"its coordinate system is {name!r}; save the points in LPS or RAS")
    return (spaces[name.lower()],)


def is_placed(status: str, field: str, where: str) -> bool:
    """Tell from the `status` in one of Slicer's fields whether a point is placed. `where` names it in messages."""
    value = re.sub(r"[.,]0+$", "", status.strip().lower())
    if not value:
        return True
    placed, unplaced = _STATUS_VALUES[field]
    if value not in placed + unplaced:
        raise InputError(f"{where} has {quoted(status)} as {field}; write {placed[0]} or {unplaced[0]}")
    return value in placed


def descriptions(landmarks: Landmarks, error_bound_mm: np.ndarray | None) -> list[str]:
    """For each of the `landmarks`, its `error_bound_mm` in words, as Slicer shows it beside the point."""
    if error_bound_mm is None:
        return [""] * len(landmarks)
    return [
        f"95% error bound: {bound:.2f} mm" if np.isfinite(bound) else "Outside the registered region" if placed else ""
        for bound, placed in zip(error_bound_mm, landmarks.placed, strict=True)
    ]

"""Carrying points, and the meshes and tracts that are made of them, through a result."""

import warnings
from pathlib import Path

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import RAS_TO_LPS, Landmarks
from neuralreg.geometry.transforms import map_points
from neuralreg.io.landmarks import LandmarkSource, load_landmarks
from neuralreg.io.refusals import naming_input
from neuralreg.io.shapes.files import read_shape
from neuralreg.io.shapes.shape import MovedPoints, Shape
from neuralreg.preparation.warping import warp_points
from neuralreg.quality.coverage import Coverage, bounds_at, point_coverage
from neuralreg.results.result import Result, ResultSource
from neuralreg.results.sides import Side, transform_from
from neuralreg.settings import parse_choice

_POINTS_AT_ONCE = 200_000
_CLEARLY_MORE = 0.25
"""A mesh is taken to be in RAS by mistake if this much more of it would then lie within its image."""


class CarriedPoints(Landmarks):
    """Points that were carried through a result."""

    error_bound_mm: np.ndarray
    """For each point, the result's 95% error bound there. NaN where nothing was estimated."""

    def __init__(self, points: Landmarks, error_bound_mm: np.ndarray) -> None:
        super().__init__(points.points_mm, points.labels)
        self.error_bound_mm = error_bound_mm


def apply_to_points(
    result: ResultSource, points: LandmarkSource, *, to: Side | str = Side.FIXED, space: str | None = None
) -> CarriedPoints:
    """Carry points from one side of a result to the other, and give each its error bound.

    Warns if some lie outside the region that was registered. Raises `InputError` if all lie outside their image.

    Args:
        result: A `Result`, or its folder.
        points: `Landmarks` in LPS mm, or a file.
        to: The side on which they arrive, `fixed` or `moving`.
        space: `lps`, `ras`, `voxel0` or `voxel1`, for a file that does not state its own.
    """
    carried, notes = carry_points(Result.of(result), points, parse_choice("to", to, Side), space)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return carried


def carry_points(
    result: Result, source: LandmarkSource, to: Side, space: str | None
) -> tuple[CarriedPoints, list[str]]:
    """Like `apply_to_points`, but it returns its warnings."""
    own_grid = result.grid(to.other)
    points = load_landmarks(source, "points", grid=own_grid, space=space)
    with naming_input("points", source):
        if points.placed.any() and not own_grid.contains(points.points_mm).any():
            raise InputError(f"all lie outside the {to.other} image; check --to, and whether they are in LPS or RAS")
    carried, error_bound = warp_points(points, transform_from(result, to.other)), result.error_bound
    fixed_mm = (carried if to is Side.FIXED else points).points_mm
    note = point_coverage(fixed_mm, error_bound).sentence("the point list")
    return CarriedPoints(carried, bounds_at(fixed_mm, error_bound)), [note] if note else []


def carry_shape(
    result: Result, source: Path, to: Side, target: Grid, space: str | None
) -> tuple[Shape, MovedPoints, list[str]]:
    """Read the mesh or tracts at `source`, and move their points to the side `to`, whose image has the grid `target`.

    `space` is `lps` or `ras`, for a file that states neither. The last value returned is a list of warnings.
    """
    own_grid, forward, notes = result.grid(to.other), transform_from(result, to.other), []
    with naming_input("input", source):
        shape = read_shape(source, space)
        inside, inside_if_ras = (own_grid.contains(shape.points_mm * flip).mean() for flip in (1, RAS_TO_LPS))
        if not shape.states_space and inside_if_ras > inside + _CLEARLY_MORE:
            raise InputError(f"it states no space, and fits the {to.other} image only in RAS; give --space ras or lps")
        if not inside:
            raise InputError(f"all of it lies outside the {to.other} image; check --to, and that it is in mm")
    if not shape.states_space:
        notes.append("The file states no space, so it was read as LPS, as Slicer does. If it is RAS, give --space ras.")
    pieces = np.array_split(shape.points_mm, len(shape.points_mm) // _POINTS_AT_ONCE + 1)
    moved_mm = np.concatenate([map_points(forward, each) for each in pieces])
    bounds = bounds_at(moved_mm if to is Side.FIXED else shape.points_mm, result.error_bound)
    notes.append(Coverage(float(np.isnan(bounds).mean())).sentence(f"the {shape.name}"))
    return shape, MovedPoints(moved_mm, bounds, target), list(filter(None, notes))

"""Sending further images and points through a saved result. Imports without torch."""

import os
from enum import StrEnum

import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.io import result_folder
from neuralreg.io.images import ImageSource, load_image
from neuralreg.io.landmarks import LandmarkSource, load_landmarks
from neuralreg.record import described_grid
from neuralreg.result import Result
from neuralreg.saved import SavedResult
from neuralreg.settings import parse_choice
from neuralreg.warping import Content, warp_image, warp_points

ResultSource = Result | str | os.PathLike[str]


class Side(StrEnum):
    FIXED = "fixed"
    MOVING = "moving"

    @property
    def other(self) -> "Side":
        return Side.MOVING if self is Side.FIXED else Side.FIXED


def apply_to_image(
    result: ResultSource,
    image: ImageSource,
    *,
    to: Side | str = Side.FIXED,
    grid: ImageSource | None = None,
    content: Content | str = Content.AUTO,
) -> sitk.Image:
    """Carry an image from the other side `to` this one: onto that side's grid, or onto that of the image `grid`."""
    side, content = parse_choice("to", to, Side), parse_choice("content", content, Content)
    target = _grid(result, side) if grid is None else Grid.of(load_image(grid, "grid image", allow_constant=True))
    return warp_image(load_image(image, "image", allow_constant=True), target, _transform_from(result, side), content)


def apply_to_points(
    result: ResultSource, points: LandmarkSource, *, to: Side | str = Side.FIXED, space: str | None = None
) -> Landmarks:
    """Carry points from the other side `to` this one. `space` serves a file that does not state its own."""
    source = parse_choice("to", to, Side).other
    landmarks = load_landmarks(points, "points", grid=_grid(result, source), space=space)
    return warp_points(landmarks, _transform_from(result, source))


def _transform_from(result: ResultSource, side: Side) -> sitk.Transform:
    if isinstance(result, Result):
        return result.fixed_to_moving if side is Side.FIXED else result.moving_to_fixed
    return SavedResult(result).transform(result_folder.TRANSFORM if side is Side.FIXED else result_folder.INVERSE)


def _grid(result: ResultSource, side: Side) -> Grid:
    record = result.record if isinstance(result, Result) else result_folder.read_record(result)
    return described_grid(record["inputs"][side])

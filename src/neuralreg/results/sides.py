"""The two sides of a result."""

from enum import StrEnum

import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import far_field_matrix, is_rigid
from neuralreg.io.images import ImageSource, load_image
from neuralreg.results.result import Result


class Side(StrEnum):
    FIXED = "fixed"
    MOVING = "moving"

    @property
    def other(self) -> "Side":
        return Side.MOVING if self is Side.FIXED else Side.FIXED


def transform_from(result: Result, side: Side) -> sitk.Transform:
    """The transform that maps the points of `side` to the other."""
    return result.fixed_to_moving if side is Side.FIXED else result.moving_to_fixed


def chosen_grid(image: ImageSource | None, default: Grid) -> Grid:
    """The grid of the `image` that the user gave as `--grid`, or else the `default`."""
    return default if image is None else Grid.of(load_image(image, "grid image", allow_constant=True))


def is_rigid_result(result: Result) -> bool:
    """Whether the `result` only turns and shifts."""
    return result.fixed_to_moving.IsLinear() and is_rigid(far_field_matrix(result.fixed_to_moving))

"""A structure as its file lists it, before its shape is worked out."""

import colorsys
from collections.abc import Callable
from typing import NamedTuple

from neuralreg.geometry.slices import Slices
from neuralreg.geometry.structures import Structure


class Listed(NamedTuple):
    name: str
    frame_of_reference: str
    read: Callable[[Slices | None], Structure]
    """Takes the slices of the scan that it was drawn on, if that is known."""


def default_colour(number: int) -> tuple[int, ...]:
    """A colour for a structure that states none. Those of neighbouring numbers differ clearly."""
    return tuple(round(255 * each) for each in colorsys.hsv_to_rgb(0.382 * number % 1, 0.7, 0.95))

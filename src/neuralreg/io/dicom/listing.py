"""A structure as its file lists it, before its shape is worked out."""

from collections.abc import Callable
from typing import NamedTuple

from neuralreg.geometry.slices import Slices
from neuralreg.geometry.structures import Structure


class Listed(NamedTuple):
    name: str
    frame_of_reference: str
    read: Callable[[Slices | None], Structure]
    """Takes the slices of the scan that it was drawn on, if that is known."""

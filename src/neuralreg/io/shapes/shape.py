"""A mesh or a set of tracts, seen as points that can be moved while all else in the file stays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid


@dataclass(frozen=True, eq=False)
class MovedPoints:
    points_mm: np.ndarray
    """(n, 3) in LPS."""
    error_bound_mm: np.ndarray
    """(n,), and NaN where nothing was estimated."""
    grid: Grid
    """The image among which they now lie."""


@dataclass(frozen=True, eq=False)
class Shape:
    name: str
    """What it is, such as "mesh"."""
    points_mm: np.ndarray
    """(n, 3) in LPS."""
    save: Callable[[MovedPoints, Path], list[str]]
    """Writes it with other points, and returns warnings."""
    states_space: bool = True
    """False if LPS was only assumed."""


@contextmanager
def needing_extra() -> Iterator[None]:
    """Import in this block a library that only the `meshes` extra installs."""
    try:
        yield
    except ImportError as error:
        raise InputError("this format needs a further library; in the checkout, run pip install '.[meshes]'") from error

"""Named points in physical space, their pairing, and the error of a transform at them."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from neuralreg.errors import InputError, listed
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import map_points

RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
"""Multiply by this to go from either frame to the other."""

MAX_POINTS = 100_000
MAX_COORDINATE_MM = 1e6

_RAS_OR_LPS = "so RAS and LPS are mixed up; correct the space that the file or --landmark-space states"


@dataclass(frozen=True, eq=False, init=False)
class Landmarks:
    """A read-only list of labelled points.

    Args:
        points_mm: (n, 3) in LPS mm. A row of NaN is a point that was never placed, kept so that rows still pair up.
        labels: One for each point. A missing label becomes the point's number, from 1.
    """

    points_mm: np.ndarray
    labels: tuple[str, ...]

    def __init__(self, points_mm: ArrayLike, labels: Iterable[str] | None = None) -> None:
        try:
            points = np.array(points_mm, float)
        except (TypeError, ValueError):
            raise InputError("the points are not a table of numbers; give three coordinates for each") from None
        if points.size == 0:
            raise InputError("there are no points; give at least one")
        if points.ndim != 2 or points.shape[1] != 3:
            raise InputError(f"the points have shape {points.shape}; give three coordinates for each, as (n, 3)")
        check_point_count(len(points))
        given = [""] * len(points) if labels is None else list(labels)
        if len(given) != len(points):
            raise InputError(f"there are {len(points)} points but {len(given)} labels; give one label for each")
        points.flags.writeable = False
        object.__setattr__(self, "points_mm", points)
        object.__setattr__(self, "labels", tuple(_tidy(label) or str(n) for n, label in enumerate(given, 1)))
        invalid = self.placed & ~np.all(np.abs(points) <= MAX_COORDINATE_MM, axis=1)
        if invalid.any():
            names = listed(_select(self.labels, invalid))
            raise InputError(f"a coordinate of {names} is missing or beyond {MAX_COORDINATE_MM:,.0f} mm; correct it")

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def placed(self) -> np.ndarray:
        """Whether each point has a position, (n,)."""
        return ~np.all(np.isnan(self.points_mm), axis=1)


@dataclass(frozen=True, eq=False)
class LandmarkErrors:
    """Positions (n, 3) in LPS mm, and the errors |T(fixed) − moving|, (n,). `mapped_mm` is T(fixed)."""

    labels: tuple[str, ...]
    fixed_mm: np.ndarray
    moving_mm: np.ndarray
    mapped_mm: np.ndarray

    @property
    def before_mm(self) -> np.ndarray:
        """The error before registration."""
        return np.linalg.norm(self.fixed_mm - self.moving_mm, axis=1)

    @property
    def after_mm(self) -> np.ndarray:
        return np.linalg.norm(self.mapped_mm - self.moving_mm, axis=1)


@dataclass(frozen=True, eq=False)
class LandmarkPairs:
    """Corresponding points (n, 3) in LPS mm, all placed, in the fixed list's order and under its labels."""

    labels: tuple[str, ...]
    fixed_mm: np.ndarray
    moving_mm: np.ndarray
    paired_by: Literal["label", "order"]
    notes: tuple[str, ...] = ()
    """Sentences for the user: points left out, points outside their image, doubts about the pairing."""

    def errors(self, fixed_to_moving: sitk.Transform) -> LandmarkErrors:
        """Measure the error of the transform `fixed_to_moving` at each pair."""
        return LandmarkErrors(self.labels, self.fixed_mm, self.moving_mm, map_points(fixed_to_moving, self.fixed_mm))


def check_point_count(count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"there are more than {MAX_POINTS:,} points, which is the limit; give fewer")


def pair_landmarks(
    fixed: Landmarks,
    moving: Landmarks,
    fixed_grid: Grid,
    moving_grid: Grid,
    *,
    names: tuple[str, str] = ("fixed", "moving"),
    noun: str = "landmarks",
    may_be_turned: bool = False,
) -> LandmarkPairs:
    """Pair two point lists by label when both have the same distinct labels, and by order when they share none.

    Labels that match only in part are refused. A pair with an unplaced point is left out.
    A point outside its image is kept, with a note.

    Args:
        fixed: The points on the fixed image.
        moving: The points on the moving image.
        fixed_grid: The fixed image's grid, to check that its points lie in it.
        moving_grid: The same for the moving image.
        names: What messages call the two images, such as ("ultrasound", "MR").
        noun: What messages call the points.
        may_be_turned: Whether to accept lists that match only after half a turn, as prone and supine scans do.
    """
    both = f"{names[0]} and {names[1]} {noun}"
    if len(fixed) != len(moving):
        raise InputError(
            f"{both}: the lists have {len(fixed)} and {len(moving)} points{_without_partner(fixed, moving)}; "
            "give each point a partner"
        )
    notes = _notes_on_list(fixed, fixed_grid, names[0], noun) + _notes_on_list(moving, moving_grid, names[1], noun)

    fixed_rows, moving_rows = _rows_by_label(fixed, moving)
    by_label = len(fixed_rows) == len(fixed) and fixed_rows.keys() == moving_rows.keys()
    partners = [moving_rows[label] for label in fixed_rows] if by_label else list(range(len(fixed)))
    is_alike = list(map(label_key, fixed.labels)) == list(map(label_key, moving.labels))
    if fixed_rows.keys() & moving_rows.keys() and not (by_label or is_alike):
        raise InputError(
            f"{both}: their labels match only in part{_without_partner(fixed, moving) or _repeated(fixed, moving)}; "
            "give each pair one label of its own in both lists, or remove all labels to pair by order"
        )

    usable = fixed.placed & moving.placed[partners]
    if not usable.any():
        raise InputError(f"{both}: no point is placed in both lists; place at least one pair")
    fixed_mm, moving_mm = fixed.points_mm[usable], moving.points_mm[partners][usable]
    if not may_be_turned and _match_only_when_turned(fixed_mm, moving_mm):
        raise InputError(f"{both}: the lists match only with x and y negated in one of them, {_RAS_OR_LPS}")
    labels = _select(fixed.labels, usable)
    return LandmarkPairs(labels, fixed_mm, moving_mm, "label" if by_label else "order", tuple(notes))


def label_key(label: str) -> str:
    """What is left of a label without the differences that pairing ignores."""
    return _tidy(label).casefold()


def _tidy(label: object) -> str:
    """Normalise accents and spaces, so that labels that look the same compare equal."""
    return " ".join(unicodedata.normalize("NFC", str(label)).replace("\0", "").split())


def _rows_by_label(*lists: Landmarks) -> list[dict[str, int]]:
    """Map each list's labels to their rows, ignoring letter case unless it is all that tells two points apart."""
    needs_case = any(len({label.casefold() for label in each.labels}) < len(set(each.labels)) for each in lists)
    return [{label if needs_case else label.casefold(): row for row, label in enumerate(each.labels)} for each in lists]


def _without_partner(fixed: Landmarks, moving: Landmarks) -> str:
    """Name the points that are in one list only, if the lists share any labels."""
    shared = set(map(label_key, fixed.labels)) & set(map(label_key, moving.labels))
    odd = [label for label in fixed.labels + moving.labels if label_key(label) not in shared]
    return f" (in one list only: {listed(odd)})" if shared and odd else ""


def _repeated(*lists: Landmarks) -> str:
    counts = [Counter(map(label_key, each.labels)) for each in lists]
    return f" (repeated: {listed(sorted({label for each in counts for label in each if each[label] > 1}))})"


def _notes_on_list(landmarks: Landmarks, grid: Grid, name: str, noun: str) -> list[str]:
    placed = landmarks.placed
    outside = placed & ~grid.contains(landmarks.points_mm)
    outside_if_turned = placed & ~grid.contains(landmarks.points_mm * RAS_TO_LPS)
    count, total = int(outside.sum()), int(placed.sum())
    # A stray point or two can fall inside by chance when turned, so they are no evidence of a mix-up.
    more_than_strays = count > total / 2 or count >= max(3, total / 10)
    if more_than_strays and outside_if_turned.sum() <= count / 5:
        raise InputError(
            f"{name} {noun}: {count} of {total} points lie outside the {name} image "
            f"but fit with x and y negated, {_RAS_OR_LPS}"
        )
    if count == total > 0:
        raise InputError(
            f"{name} {noun}: every point lies outside the {name} image; "
            "check that they belong to this image, and their space and unit"
        )
    findings = (
        (~placed, f"Left out, because not placed in the {name} {noun}"),
        (outside, f"Outside the {name} image, but still {'measured' if noun == 'landmarks' else 'used'}"),
    )
    return [f"{text}: {listed(_select(landmarks.labels, which))}." for which, text in findings if which.any()]


def _match_only_when_turned(fixed_mm: np.ndarray, moving_mm: np.ndarray) -> bool:
    """Tell whether one list is in RAS, which a test against an image centred on the scanner's axis would miss."""
    as_given, turned = (np.median(np.linalg.norm(fixed_mm * flip - moving_mm, axis=1)) for flip in (1, RAS_TO_LPS))
    return bool(len(fixed_mm) >= 3 and as_given > max(30.0, 4 * turned))


def _select(labels: Sequence[str], which: np.ndarray) -> tuple[str, ...]:
    return tuple(itertools.compress(labels, which))

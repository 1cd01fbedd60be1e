"""The frames of a series, in order, each read only when it is needed."""

import itertools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.images import ImageSource, load_image
from neuralreg.io.refusals import naming_input

FramesSource: TypeAlias = ImageSource | Sequence[ImageSource]

MAX_FRAMES = 1000


@dataclass(frozen=True)
class Frame:
    name: str
    """For the user to check the order by. It may name the patient, so it is never stored."""
    label: str
    """Built from numbers only, such as "30%", "1.5 s" or the frame's index, and so safe to store."""
    load: Callable[[], sitk.Image]
    """Gives what `load_image` gives, or raises `InputError` for this frame alone."""


@dataclass(frozen=True)
class Frames:
    frames: tuple[Frame, ...]
    left_out: tuple[str, ...] = ()
    """One sentence for each thing that was skipped, and why. Like a frame's name, it is for printing only."""


def find_frames(source: FramesSource) -> Frames:
    """Find 2 to `MAX_FRAMES` frames in a list of 3D images, in one 4D image, or in one DICOM folder."""
    sources = [source] if isinstance(source, str) or not isinstance(source, Sequence) else list(source)
    with naming_input("series", None):
        if not 2 <= len(sources) <= MAX_FRAMES:
            raise InputError(f"it has {len(sources)} frames; give 2 to {MAX_FRAMES:,}")
        _refuse_alphabetical_order(sources)
    return Frames(tuple(_listed_frame(index, each) for index, each in enumerate(sources)))


def _listed_frame(index: int, source: ImageSource) -> Frame:
    role = f"frame {index}"
    if isinstance(source, sitk.Image):
        return Frame(f"image {index}", str(index), partial(load_image, source, role))
    with naming_input(role, source):
        Path(source).stat()
    return Frame(os.fspath(source), str(index), partial(load_image, source, role))


def _refuse_alphabetical_order(sources: list[ImageSource]) -> None:
    """A shell expands frame* to frame1, frame10, frame2, or in some locales to frame10, frame1, frame2."""
    paths = [os.fspath(each) for each in sources if isinstance(each, str | os.PathLike)]
    steps = [(pair, _first_differing_numbers(*pair)) for pair in itertools.pairwise(paths)]
    numbered = [(pair, *numbers) for pair, numbers in steps if numbers]
    if all(first <= second or first.startswith(second) for _, first, second in numbered):
        for (earlier, later), first, second in numbered:
            if int(first) > int(second):
                raise InputError(
                    f"{earlier} comes before {later}, which is alphabetical order and not that of their numbers; "
                    "list the frames in order, as in frame{1..12}.nii.gz, or pad their numbers with zeros"
                )


def _first_differing_numbers(first: str, second: str) -> tuple[str, str] | None:
    """None if the names part ways anywhere but at a number."""
    for one, other in zip(re.split("([0-9]+)", first), re.split("([0-9]+)", second), strict=False):
        if one != other:
            return (one, other) if one.isdecimal() and other.isdecimal() else None
    return None

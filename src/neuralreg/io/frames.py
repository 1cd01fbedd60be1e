"""The frames of a series, in order, each read only when it is needed."""

import itertools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.dicom.frames import dicom_volumes
from neuralreg.io.images import ImageSource, check_image_source, is_dicom_source, load_image, reader_for
from neuralreg.io.refusals import naming_input
from neuralreg.io.volumes.metaimage import read_metaimage
from neuralreg.io.volumes.nifti import nifti_volumes
from neuralreg.io.volumes.nrrd_sequence import nrrd_volumes
from neuralreg.io.volumes.stored_volumes import StoredVolume, image_volumes
from neuralreg.io.volumes.voxel_limits import check_frame_count, count_frames

type FramesSource = ImageSource | Sequence[ImageSource]

_READERS: dict[str, Callable[[Path], list[StoredVolume]]] = {
    **dict.fromkeys([".nii", ".nii.gz"], nifti_volumes),
    **dict.fromkeys([".nrrd", ".nhdr"], nrrd_volumes),
    **dict.fromkeys([".mha", ".mhd"], lambda path: image_volumes(read_metaimage(path, count_frames))),
}


@dataclass(frozen=True)
class Frame:
    name: str
    """The file or DICOM series, shown so that the user can check the order. It may name the patient: never store it."""
    label: str
    """A phase, time or index such as "30%" or "1.5 s". It is built from numbers only, and so is safe to store."""
    load: Callable[[], sitk.Image]
    """Gives what `load_image` gives, or raises `InputError` for this frame alone."""


@dataclass(frozen=True)
class Frames:
    frames: tuple[Frame, ...]
    left_out: tuple[str, ...] = ()
    """One sentence for each thing that was skipped, and why. Like a frame's name, it is for printing only."""


def find_frames(source: FramesSource, *, series: str | None = None, allow_constant: bool = False) -> Frames:
    """Find the 2 to 1,000 frames of a series.

    Args:
        source: A list of 3D images, one 4D image, or one DICOM folder or multi-frame file.
        series: Picks among a folder's 4D sets, by the number, description or UID of any series in one.
        allow_constant: Whether to accept a frame whose voxels are all equal.
    """
    sources = as_list(source)
    only = sources[0] if len(sources) == 1 else None
    with naming_input("series", only):
        for each in sources:
            check_image_source(each)
        if series is not None and not (isinstance(only, str | os.PathLike) and is_dicom_source(Path(only))):
            raise InputError(f"it is not one DICOM folder, so it has no series {series!r}; leave out --series")
        if only is not None:
            return _frames_within(only, series, allow_constant)
        check_frame_count(len(sources))
        _refuse_alphabetical_order(sources)
    return Frames(tuple(_listed_frame(index, each, allow_constant) for index, each in enumerate(sources)))


def as_list(source: FramesSource) -> list[ImageSource]:
    return list(source) if isinstance(source, Sequence) and not isinstance(source, str) else [source]


def _frames_within(source: ImageSource, series: str | None, allow_constant: bool) -> Frames:
    left_out: list[str] = []
    if isinstance(source, sitk.Image):
        volumes, place = image_volumes(sitk.Image(source)), ""
    else:
        path, place = Path(source), f" of {os.fspath(source)}"
        is_dicom = is_dicom_source(path)
        volumes, left_out = dicom_volumes(path, series) if is_dicom else (reader_for(path, _READERS)(path), [])
    check_frame_count(len(volumes))
    labels = [volume.label for volume in volumes]
    if len(set(labels) - {""}) < len(volumes):
        labels = [str(index) for index in range(len(volumes))]
    frames = [
        Frame(volume.name, label, partial(_load_volume, volume, f"frame {index}{place}", allow_constant))
        for index, (volume, label) in enumerate(zip(volumes, labels, strict=True))
    ]
    return Frames(tuple(frames), tuple(left_out))


def _load_volume(volume: StoredVolume, role: str, allow_constant: bool) -> sitk.Image:
    with naming_input(role, None):
        image = volume.read()
    return load_image(image, role, allow_constant=allow_constant)


def _listed_frame(index: int, source: ImageSource, allow_constant: bool) -> Frame:
    role = f"frame {index}"
    load = partial(load_image, source, role, allow_constant=allow_constant)
    if isinstance(source, sitk.Image):
        return Frame(f"image {index}", str(index), load)
    with naming_input(role, source):
        Path(source).stat()
    return Frame(os.fspath(source), str(index), load)


def _refuse_alphabetical_order(sources: list[ImageSource]) -> None:
    """Refuse an order such as frame1, frame10, frame2, which a shell makes of frame*."""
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
    """Give the numbers at which two names first differ, or None if they first differ in something else."""
    for one, other in zip(re.split("([0-9]+)", first), re.split("([0-9]+)", second), strict=False):
        if one != other:
            return (one, other) if one.isdecimal() and other.isdecimal() else None
    return None

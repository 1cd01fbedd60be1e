"""A 4D image as one thing: read frame by frame, joined again, and written."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.atomic import atomic_write
from neuralreg.io.frames import Frame, find_frames
from neuralreg.io.images import ImageSource, load_volume
from neuralreg.io.notes import stated
from neuralreg.io.volumes.segmentation import is_segmentation
from neuralreg.io.volumes.writing import check_image_path, write_image

_LABELS = "neuralreg_frame_labels"
_LABEL = re.compile(r"(-?[\d.]+(?:e[-+]?\d+)?) ?(.*)")
_SECONDS = {"s": 1.0, "ms": 1e-3, "min": 60.0}


@dataclass(frozen=True)
class Sequence4D:
    frames: tuple[Frame, ...]
    step: float
    """The spacing along the fourth axis, in seconds if it is a time."""
    notes: tuple[str, ...]


def load_volume_or_frames(source: ImageSource, series: str | None) -> sitk.Image | Sequence4D:
    """Read a 3D image, perhaps of several channels, or else find the frames of a 4D one. `series` picks from DICOM."""
    try:
        volume = load_volume(source, series, "--series")
    except InputError as refusal:
        try:
            return _sequence(source, series)
        except InputError:
            raise refusal from refusal.__cause__
    if volume.GetNumberOfComponentsPerPixel() > 1 and not is_segmentation(volume):
        with suppress(InputError):  # ITK reads a list of frames as channels
            return _sequence(source, series)
    return volume


def joined(frames: list[sitk.Image], like: Sequence4D) -> sitk.Image:
    """One 4D image of `frames` that share a grid, with the times of `like`."""
    if len({each.GetPixelID() for each in frames}) > 1:
        frames = [sitk.Cast(each, sitk.sitkFloat32) for each in frames]
    image = sitk.JoinSeries(frames, 0, like.step)
    image.SetMetaData(_LABELS, ",".join(frame.label for frame in like.frames))
    return image


def write_sequence(image: sitk.Image, path: Path) -> None:
    """Write an `image` from `joined`. An NRRD file gets the list axis by which Slicer knows a volume sequence."""
    if check_image_path(path) != ".nrrd":
        return write_image(image, path, compress=True)
    import nrrd

    values, units = _values_and_units(stated(image, _LABELS).split(","))
    grid = Grid.of(image[:, :, :, 0])
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([grid.index_to_world[:3, :3].T, np.full(3, np.nan)]),
        "space origin": grid.origin_mm,
        "kinds": ["domain", "domain", "domain", "list"],
        "labels": ["", "", "", "time" if units[0] in _SECONDS else "frame"],
        "units": ["", "", "", units[0]],
        "encoding": "gzip",
        "axis 3 index type": "numeric",
        "axis 3 index values": " ".join(f"{value:g}" for value in values),
    }
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        nrrd.write(file, sitk.GetArrayViewFromImage(image), header, compression_level=1, index_order="C")


def _sequence(source: ImageSource, series: str | None) -> Sequence4D:
    found = find_frames(source, series=series, allow_constant=True)
    return Sequence4D(found.frames, _step(source, [frame.label for frame in found.frames]), found.left_out)


def _step(source: ImageSource, labels: list[str]) -> float:
    if isinstance(source, sitk.Image):
        return float(source.GetSpacing()[3])
    values, units = _values_and_units(labels)
    if units[0] in _SECONDS and values[-1] > values[0]:
        return _SECONDS[units[0]] * float(np.diff(values).mean())
    header = sitk.ImageFileReader()
    header.SetFileName(os.fspath(source))
    with suppress(RuntimeError, IndexError):
        header.ReadImageInformation()
        return float(header.GetSpacing()[3])
    return 1.0


def _values_and_units(labels: list[str]) -> tuple[list[float], list[str]]:
    """Split labels such as "1.5 s". Any others give way to the frames' numbers."""
    parts = [found for label in labels if (found := _LABEL.fullmatch(label))]
    if len(parts) < len(labels):
        return list(range(len(labels))), [""]
    return [float(each[1]) for each in parts], [each[2] for each in parts]

"""Deciding what to do with a folder that may already hold a series."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from neuralreg.errors import InputError
from neuralreg.io import result_folder
from neuralreg.io.frames import Frame
from neuralreg.io.refusals import naming_input, refuse_to_replace_inputs
from neuralreg.record import is_same_image
from neuralreg.series.folder import RECORD, SeriesFolder

_REMEDY = "choose another folder, or give --overwrite"


def claim(planned: SeriesFolder, frames: Sequence[Frame], inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Make the folder this series' own. Its finished frames are kept if they were made from the very same inputs."""
    result_folder.check_destination(planned.path, overwrite=True)
    if taken := planned.files():
        refuse_to_replace_inputs(taken, inputs)
        if overwrite:
            planned.clear()
        elif not (planned.path / RECORD).exists():
            raise InputError(f"output folder {planned.path}: it already holds {taken[0].name}; {_REMEDY}")
        else:
            _require_same_series(SeriesFolder.open(planned.path), planned, frames)
    planned.write_record()


def _require_same_series(earlier: SeriesFolder, planned: SeriesFolder, frames: Sequence[Frame]) -> None:
    changed = [key for key, value in planned.record.items() if key != "frames" and earlier.record.get(key) != value]
    if len(earlier.record["frames"]) != len(frames):
        changed.append("the number of frames")
    for index, frame in enumerate(() if changed else frames):
        if (record := earlier.frame_record(index)) and not is_same_image(record["inputs"]["moving"], frame.load()):
            changed.append(f"frame {index}")
    if changed:
        with naming_input("output folder", planned.path):
            raise InputError(f"it holds a series that differs in {', '.join(changed)}; {_REMEDY}")

"""Deciding what to do with a folder that may already hold a series."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from neuralreg.errors import InputError
from neuralreg.io import result_folder
from neuralreg.io.frames import Frame
from neuralreg.io.refusals import refuse_to_replace_inputs
from neuralreg.record import is_same_image
from neuralreg.series.folder import RECORD, SERIES_FILES, SeriesFolder
from neuralreg.series.lock import locked


@contextmanager
def claimed(
    planned: SeriesFolder, frames: Sequence[Frame], inputs: Iterable[Path], *, overwrite: bool
) -> Iterator[None]:
    """Hold the folder as this series' own. Its finished frames are kept if they were made from the very same inputs."""
    result_folder.check_destination(planned.path, overwrite=True)
    _refuse_foreign_files(planned)
    with locked(planned.path):
        refuse_to_replace_inputs(planned.files(), inputs)
        if overwrite:
            planned.clear()
        elif (planned.path / RECORD).exists():
            _require_same_series(planned, frames)
        planned.write_record()
        planned.drop_scratch()
        yield


def _refuse_foreign_files(planned: SeriesFolder) -> None:
    """A series writes its record first and never removes it, so without one these names are somebody else's."""
    if (planned.path / RECORD).exists():
        return
    for path in (*planned.frame_folders(), *(planned.path / name for name in SERIES_FILES)):
        if path.exists():
            raise _refusal(planned, f"it holds {path.name} but no {RECORD}, so that is not ours to replace")


def _require_same_series(planned: SeriesFolder, frames: Sequence[Frame]) -> None:
    try:
        earlier = SeriesFolder.open(planned.path)
    except InputError as error:
        raise InputError(f"{error}, or give --overwrite to start afresh") from None
    changed = [key for key, value in planned.record.items() if key != "frames" and earlier.record.get(key) != value]
    if len(earlier.record["frames"]) != len(frames):
        changed.append("the number of frames")
    if changed:
        raise _refusal(planned, f"it holds a series that differs in {', '.join(changed)}", "give --overwrite")
    replaced = [
        index
        for index, frame in enumerate(frames)
        if (record := earlier.frame_record(index)) and not is_same_image(record["inputs"]["moving"], frame.load())
    ]
    if replaced:
        raise _refusal(
            planned,
            f"it holds a series that differs in {', '.join(f'frame {index}' for index in replaced)}",
            f"delete {', '.join(planned.frame_folder(index).name for index in replaced)} from it to redo only that",
            "give --overwrite",
        )


def _refusal(planned: SeriesFolder, cause: str, *remedies: str) -> InputError:
    return InputError(f"output folder {planned.path}: {cause}; {', or '.join(['choose another folder', *remedies])}")

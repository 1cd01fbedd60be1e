"""Deciding what to do with a folder that may already hold a series."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from neuralreg.errors import InputError
from neuralreg.geometry.content_hash import is_same_image
from neuralreg.io.frames import Frame
from neuralreg.io.refusals import refuse_to_replace_inputs
from neuralreg.quality.record import changed_keys
from neuralreg.results.destination import check_outputs
from neuralreg.settings import Settings
from neuralreg.workflows.series.folder import INDEX_PAGE, LOCK_FILE, RECORD, TRACKS, SeriesFolder


@contextmanager
def locked_and_ready(
    planned: SeriesFolder, frames: Sequence[Frame], inputs: Sequence[Path], *, overwrite: bool
) -> Iterator[None]:
    """Lock the output folder and get it ready for the `planned` series, without ever replacing one of `inputs`.

    Finished frames are kept if they are whole and were made from these `frames`. `overwrite` deletes them all.
    """
    check_outputs(planned.path)
    # A series writes its record first and never removes it, so without one these names are somebody else's.
    if not (planned.path / RECORD).exists():
        for path in (*planned.frame_folders(), planned.path / TRACKS, planned.path / INDEX_PAGE):
            if path.exists():
                raise _refusal(planned, f"it holds {path.name} but no {RECORD}, so that is not ours to replace")
    with _locked(planned):
        earlier = planned.earlier_files()
        for folder, names in planned.outputs().items():
            check_outputs(folder, names, earlier.get(folder, ()), overwrite=True)
        refuse_to_replace_inputs([folder / name for folder, names in earlier.items() for name in names], inputs)
        if overwrite:
            planned.clear()
        elif (planned.path / RECORD).exists():
            _require_same_series(planned, frames)
        planned.write_record()
        yield


@contextmanager
def _locked(planned: SeriesFolder) -> Iterator[None]:
    """Allow one run at a time: a second would take the first one's frames for its own."""
    import filelock  # slow to import

    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(planned.path / LOCK_FILE, timeout=0))
        except filelock.Timeout:
            raise _refusal(
                planned, "another run is writing to it", f"wait for that (if none is, delete {LOCK_FILE})"
            ) from None
        except (OSError, NotImplementedError):
            pass  # some clusters' file systems have no locks
        yield


def _require_same_series(planned: SeriesFolder, frames: Sequence[Frame]) -> None:
    try:
        earlier = SeriesFolder.open(planned.path)
    except InputError as error:
        raise InputError(f"{error}, or give --overwrite to start afresh") from None
    if changed := changed_keys(_made_from(earlier), _made_from(planned), Settings):
        raise _refusal(planned, f"it holds a series that differs in {', '.join(changed)}", "give --overwrite")
    earlier.check_frames()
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


def _made_from(series: SeriesFolder) -> dict[str, Any]:
    skipped = "format_version", "frames", "settings", "label_names"
    inputs = {key: value for key, value in series.record.items() if key not in skipped}
    return {**inputs, **series.record["settings"], "the number of frames": len(series.record["frames"])}


def _refusal(planned: SeriesFolder, cause: str, *remedies: str) -> InputError:
    return InputError(f"output folder {planned.path}: {cause}; {', or '.join(['choose another folder', *remedies])}")

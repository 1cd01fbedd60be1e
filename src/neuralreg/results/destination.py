"""Writing into an output folder without destroying anything, and replacing a result whole or not at all."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from neuralreg.errors import InputError
from neuralreg.io.atomic import SCRATCH_PREFIX, move_all, scratch_folder
from neuralreg.io.refusals import naming_input, refuse_to_replace_inputs
from neuralreg.report.pages import is_own_page
from neuralreg.results.folder import FILES, LANDMARKS, RECORD, REPORT, TRANSFORM, data_files_in, read_record


def check_destination(
    folder: str | os.PathLike[str], inputs: Iterable[Path | None] = (), *, overwrite: bool, landmarks: bool = False
) -> None:
    """Refuse, before long work, a folder that a result cannot be saved to, or where it would replace an input.

    `landmarks` says whether the result will have a table of landmarks.
    """
    names = [name for name in FILES if landmarks or name != LANDMARKS]
    with naming_input("output folder", folder):
        earlier = replaced_files(Path(folder), names)
    check_outputs(folder, names, earlier, inputs, overwrite=overwrite)


def check_outputs(
    folder: str | os.PathLike[str],
    names: Collection[str] = (),
    earlier: Collection[str] = (),
    inputs: Iterable[Path | None] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Refuse a folder that cannot be written, or where writing the files `names` would destroy something.

    Only the `earlier` files, which an earlier run wrote, may be replaced: with `overwrite`, and never if among
    `inputs`.
    """
    path = Path(folder).absolute()
    with naming_input("output folder", folder):
        refuse_to_replace_inputs([path / name for name in (*names, *earlier)], inputs)
        nearest = next(each for each in (path, *path.parents) if each.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file; choose another name")
        if not os.access(nearest, os.W_OK):
            raise InputError("you may not write there; choose another folder")
        if foreign := [name for name in names if name not in earlier and (path / name).exists()]:
            raise InputError(f"its {foreign[0]} is not ours to replace; move that file, or choose another folder")
        if not overwrite and (taken := [name for name in earlier if (path / name).exists()]):
            raise InputError(f"it already holds {taken[0]}; choose another folder, or give --overwrite")


def replaced_files(folder: Path, new_names: Iterable[str], own_scratch: Path | None = None) -> list[str]:
    """Name the files of the result in `folder`, which a new result replaces. The record comes first.

    A damaged or half-saved result has no list of its files, so it is taken to own those among `new_names`. Any scratch
    folder but `own_scratch` is the sign of a half-saved one.
    """
    try:
        names = list(read_record(folder)["files"])
    except InputError:
        was_killed = any(each != own_scratch for each in unfinished_saves(folder))
        if not (was_killed or (folder / RECORD).exists() or (folder / TRANSFORM).exists()):
            return []
        names = list(new_names)
    names = [RECORD, *names, *[REPORT] * is_own_page(folder / REPORT)]
    return [name for name in dict.fromkeys(names) if Path(name).name == name and (folder / name).is_file()]


def unfinished_saves(folder: Path) -> list[Path]:
    """Find the scratch folders that a killed process left in `folder`."""
    return list(folder.glob(f"{SCRATCH_PREFIX}*"))


@contextmanager
def replacing_result(folder: str | os.PathLike[str], *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder whose files then become the result in `folder`. Other files there are left alone.

    An earlier result is replaced only with `overwrite`.
    """
    target = Path(folder)
    check_outputs(folder)
    is_new, leftovers = not target.exists(), unfinished_saves(target)
    try:
        with scratch_folder(target) as scratch:
            (scratch / "earlier").mkdir()
            yield scratch
            names = [*data_files_in(scratch), *(name for name in (REPORT, RECORD) if (scratch / name).exists())]
            earlier = replaced_files(target, names, scratch)
            check_outputs(folder, names, earlier, overwrite=overwrite)
            moves = [(target / name, scratch / "earlier" / name) for name in earlier]
            move_all(moves + [(scratch / name, target / name) for name in names])
    finally:
        if is_new and target.is_dir() and not any(target.iterdir()):
            target.rmdir()
    for leftover in leftovers:
        shutil.rmtree(leftover, ignore_errors=True)


def check_files(outputs: list[Path], inputs: Iterable[object], *, overwrite: bool) -> None:
    """Refuse `outputs` that are one file or a folder, that would replace one of the `inputs`, or that exist unasked."""
    refuse_to_replace_inputs(outputs, [Path(each) for each in inputs if isinstance(each, str | os.PathLike)])
    for output in outputs:
        if [each.resolve() for each in outputs].count(output.resolve()) > 1:
            raise InputError(f"output {output}: it is named twice; give each output a name of its own")
        if output.is_dir():
            raise InputError(f"output {output}: it is a folder; give the name of a file")
        if output.exists() and not overwrite:
            raise InputError(f"output {output}: it exists; choose another name, or give --overwrite")
        check_outputs(output.parent)

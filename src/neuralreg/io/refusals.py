"""Helpers for refusing an input. A reader states the cause and the remedy, and `naming_input` adds which input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from neuralreg.errors import InputError
from neuralreg.io.named_parts import split_names

DAMAGED = "the file is cut short or damaged; copy or export it again"


@contextmanager
def naming_input(role: str, source: object) -> Iterator[None]:
    """Prefix each `InputError` in the block with `role` and the path of `source`, and turn an `OSError` into one."""
    name = f"{role} {os.fspath(source)}" if isinstance(source, str | os.PathLike) else role

    def refusal(reason: object) -> InputError:
        return InputError(" ".join(f"{name}: {reason}".splitlines()))

    try:
        name.encode()  # SimpleITK aborts the whole process on a path that is not UTF-8
        yield
    except InputError as error:
        raise refusal(error) from error.__cause__
    except UnicodeEncodeError:
        raise refusal("its path, or this system's locale, is not UTF-8; rename it, or set a UTF-8 locale") from None
    except OSError as error:
        raise refusal(f"{error.strerror or error}; check the path and its permissions") from error


def refuse_to_replace_inputs(outputs: list[Path], inputs: Iterable[Path | None]) -> None:
    """Raise `InputError` if an output is the same file as an input."""
    for source in (split_names(each)[0] for each in inputs if each):
        if source.exists() and any(output.exists() and output.samefile(source) for output in outputs):
            raise InputError(f"output: it would replace the input {source}; choose another name")

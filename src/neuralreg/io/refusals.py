"""Readers state a cause and a remedy; this adds which input they are about."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from neuralreg.errors import InputError

DAMAGED = "the file is cut short or damaged; copy or export it again"


@contextmanager
def naming_input(role: str, source: object) -> Iterator[None]:
    """Start each refusal with the role and, for a file, its path, on one line. A file that will not open is refused."""
    name = f"{role} {os.fspath(source)}" if isinstance(source, str | os.PathLike) else role

    def refusal(reason: object) -> InputError:
        return InputError(" ".join(f"{name}: {reason}".splitlines()))

    try:
        yield
    except InputError as error:
        raise refusal(error) from error.__cause__
    except OSError as error:
        raise refusal(f"{error.strerror or error}; check the path and its permissions") from error

"""The exceptions that callers are expected to handle, and how an error is put into words."""

import re
from collections.abc import Iterable
from pathlib import Path

QUOTED = re.compile(r"""(?<!\w)(['"])((?:\\.|[^\\])*?)\1(?!\w)""")
"""Text that a message quotes from an input. The groups are the quotation mark and the text."""
_FROM_FIRST_PATH = re.compile(r"\s?(?<![\w.)])(/[^\s,]|[A-Za-z]:[\\/]|\\\\).*", re.DOTALL)
_OUT_OF_MEMORY = re.compile("out of memory|not enough memory|allocate memory|failed to allocate|bad.alloc", re.I)


class InputError(ValueError):
    """An input was refused. The message is one line that names the input, the cause and the remedy."""


class Cancelled(Exception):
    """The caller asked for the work to stop."""


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether `error` comes from a lack of memory, which ITK and torch raise as a plain `RuntimeError`."""
    cause: BaseException | None = error
    while cause and not (isinstance(cause, RuntimeError) and _OUT_OF_MEMORY.search(str(cause))):
        cause = cause.__context__
    return cause is not None or isinstance(error, MemoryError)


OUT_OF_MEMORY = "out of memory; close other programs, crop the images, or use a machine or device with more"


def listed(items: Iterable[object]) -> str:
    """List the first ten items for a message, with any text in quotes, and say how many more there are."""
    texts = list(map(repr, items))
    return ", ".join(texts[:10]) + (f" and {len(texts) - 10:,} more" if len(texts) > 10 else "")


def shareable(message: str, files: Iterable[Path] = ()) -> str:
    """Remove what may name a patient from a message, for a file that people pass on.

    Quoted text is left out, and the message ends at its first absolute path. The paths in `files` are only taken out,
    so that the cause after them stays. Never list a DICOM folder there: what is said about one can hold header text.
    """
    for path in files:
        message = message.replace(f" {path}:", ":")
    return _FROM_FIRST_PATH.sub(" … (the command prints the rest)", QUOTED.sub("…", message))

"""Self-contained HTML pages, in which every value stays text."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from neuralreg.io.atomic import atomic_write

if TYPE_CHECKING:
    import jinja2

_TEMPLATES = Path(__file__).with_name("templates")
_MARK = b"default-src 'none'; img-src data:; style-src 'unsafe-inline'"
"""Text in the head of every page that any release has written, by which such a page is recognised."""


def write_page(path: str | os.PathLike[str], template: str, **values: object) -> None:
    """Fill the named `template` with `values`, and write it to `path`, whole or not at all."""
    page = _environment().get_template(template).render(values)
    with atomic_write(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def is_own_page(path: Path) -> bool:
    """Tell whether `write_page` made the file at `path`."""
    return path.is_file() and _MARK in path.read_bytes()


@cache
def _environment() -> "jinja2.Environment":
    import jinja2  # slow to import

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        optimized=False,  # costs more than it saves, for a page that is filled once
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

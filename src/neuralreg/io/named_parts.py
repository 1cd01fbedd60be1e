"""Paths that pick structures from a file by name, as in `RS.dcm#Heart#Lung_L`."""

import os
import re
from pathlib import Path


def split_names(source: str | os.PathLike[str]) -> tuple[Path, list[str]]:
    """The file or folder in `source`, and the names after it. A path that exists is whole, even if it holds a #."""
    text = os.fspath(source)
    ends = [len(text), *reversed([mark.start() for mark in re.finditer("#", text) if mark.start()])]
    end = next((end for end in ends if os.path.exists(text[:end])), len(text))  # noqa: PTH110 (it never raises)
    return Path(text[:end]), text[end:].split("#")[1:]

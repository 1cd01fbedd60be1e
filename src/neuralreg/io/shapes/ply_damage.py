"""Telling a damaged PLY file, on which VTK's reader crashes the process."""

import re
from pathlib import Path

_BYTES = {"char": 1, "short": 2, "int": 4, "float": 4, "double": 8}


def is_damaged_ply(path: Path) -> bool:
    """Whether the file at `path` has odd characters, or is too short even if each face is a triangle."""
    header, _, body = path.read_bytes().partition(b"end_header")
    text, values, length = header.decode("latin-1"), 0, 0
    is_text = "format ascii" in text
    if re.search(rb"[^\s!-~]", re.sub(rb"(comment|obj_info).*", b"", header) + body * is_text):
        return True
    for count, properties in re.findall(r"^element \S+ (\d+)(.*?)(?=^element|\Z)", text, re.MULTILINE | re.DOTALL):
        for counter, kind in re.findall(r"^property (?:list (\S+) )?(\S+)", properties, re.MULTILINE):
            kinds = [counter, kind, kind, kind] if counter else [kind]
            values += int(count) * len(kinds)
            length += int(count) * sum(map(_size, kinds))
    return len(body.split()) < values if is_text else len(body) <= length


def _size(kind: str) -> int:
    bits = re.search(r"\d+", kind)
    return int(bits[0]) // 8 if bits else _BYTES.get(kind.removeprefix("u"), 1)

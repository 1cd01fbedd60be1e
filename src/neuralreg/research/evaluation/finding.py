"""Finding a data set's files by name, at any depth."""

import itertools
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from neuralreg.errors import InputError
from neuralreg.geometry.content_hash import file_sha256
from neuralreg.io.refusals import naming_input


@dataclass(frozen=True)
class FilePattern:
    example: str
    pattern: str
    """A regular expression for the whole name, in any letter case. Its first group is the case's number."""


@dataclass(frozen=True)
class CaseFiles:
    names: Mapping[str, FilePattern]
    found: dict[str, list[Path]]

    def one_of_each(self) -> dict[str, Path]:
        """Give the file for each role, or raise `InputError` if one is missing or two differ."""
        for role, name in self.names.items():
            paths = self.found.get(role, [])
            if not paths:
                raise InputError(f"it has no file named like {name.example}; unpack the whole case")
            if len(paths) > 1 and len(set(map(file_sha256, paths))) > 1:
                raise InputError(f"{' and '.join(map(str, paths))} differ; keep only the one that was distributed")
        return {role: self.found[role][0] for role in self.names}


def find_cases(folder: Path, names: Mapping[str, FilePattern], numbers: Collection[int]) -> dict[int, CaseFiles]:
    """Find the files with these `names` below `folder`, for each of the cases `numbers` that has any."""
    cases: dict[int, CaseFiles] = {}
    with naming_input("data set", folder):
        folder.stat()
        for parent, _, files in sorted(os.walk(folder, followlinks=True)):
            for file, (role, name) in itertools.product(sorted(files), names.items()):
                if (match := re.fullmatch(name.pattern, file, re.IGNORECASE)) and int(match[1]) in numbers:
                    case = cases.setdefault(int(match[1]), CaseFiles(names, {}))
                    case.found.setdefault(role, []).append(Path(parent, file))
        if not cases:
            example = next(iter(names.values())).example
            raise InputError(f"it holds no file named like {example}; give the folder in which the set was unpacked")
    return dict(sorted(cases.items()))

"""What a case was made from, to tell later whether it has changed. It holds no file names."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from neuralreg.geometry.content_hash import file_sha256
from neuralreg.io.named_parts import split_names
from neuralreg.io.refusals import naming_input
from neuralreg.io.volumes.itk_reader import read_volume
from neuralreg.quality.record import as_plain_json
from neuralreg.workflows.cohort.cases import STRUCTURE_PREFIX, CohortCase

_HEADERS_WITHOUT_VOXELS = {".mhd": "MetaImageIO", ".nhdr": "NrrdImageIO"}


def fingerprint(case: CohortCase) -> dict[str, Any]:
    """List the settings of `case` and hash its inputs by content, so that moving a file is no change."""
    files = {**case.files, **{STRUCTURE_PREFIX + name: path for name, path in case.structures.items()}}
    settings = {name: value for name, value in asdict(case.settings).items() if name != "device"}
    # A series may be picked by its description, which is DICOM text.
    options = {name: _sha256_of(text) for name, text in case.options.items()}
    digests = {name: _digest(name, path) for name, path in files.items()}
    return as_plain_json({"kind": case.kind, "label": case.label, **settings, **options, **digests})


def _digest(role: str, path: Path) -> str:
    file, names = split_names(path)
    if names:
        return _sha256_of([_digest(role, file), *names])
    with naming_input(role, path):
        if path.is_dir():
            files = (each for each in path.rglob("*") if each.is_file() and not each.name.startswith("."))
            return _sha256_of(sorted(map(file_sha256, files)))
        if image_io := _HEADERS_WITHOUT_VOXELS.get(path.suffix.lower()):
            return _sha256_of([file_sha256(path), sitk.Hash(read_volume(path, image_io))])
        return file_sha256(path)


def _sha256_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()

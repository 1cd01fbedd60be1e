"""The parts of `result.json`. It holds no file names or header text, which often name the patient."""

import hashlib
import json
import platform
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import QUOTED
from neuralreg.geometry.content_hash import Reordering, content_hash
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import LandmarkErrors, LandmarkPairs
from neuralreg.io.transforms.files import parts_of
from neuralreg.settings import BrainShiftSettings, Settings
from neuralreg.version import __version__

_LIST_NAME = re.compile(r"^.{3,}(?=-\d+$)")


class Timings(dict[str, float]):
    """Seconds for each stage."""

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        """Add the time that the block takes to `stage`."""
        start = time.perf_counter()
        yield
        self[stage] = round(self.get(stage, 0) + time.perf_counter() - start, 3)


def describe_image(image: sitk.Image) -> dict[str, Any]:
    """Describe `image` by its grid, its type and a hash of its voxels."""
    voxels = sitk.GetArrayViewFromImage(image)
    return {
        "size": list(image.GetSize()),
        "spacing_mm": list(image.GetSpacing()),
        "origin_mm": list(image.GetOrigin()),
        "direction": list(image.GetDirection()),
        "type": voxels.dtype.name,
        "sha256": content_hash(voxels, Grid.of(image).direction),
    }


def described_grid(description: dict[str, Any]) -> Grid:
    """Rebuild the grid from a `description` that `describe_image` made."""
    geometry = description["spacing_mm"], description["origin_mm"], np.reshape(description["direction"], (3, 3))
    return Grid(tuple(description["size"]), *map(np.array, geometry))


def is_same_image(description: dict[str, Any], image: sitk.Image) -> bool:
    """Tell whether `image` has the voxels and the position in `description`, whatever its axis order and type."""
    described, grid = described_grid(description), Grid.of(image)
    # By way of the described axes, because rounding could tip an axis at 45° towards another of L, P and S.
    reordering = Reordering.between(grid.direction, described.direction)
    if not described.matches(reordering.of_grid(grid)):
        return False
    voxels = reordering.of_voxels(sitk.GetArrayViewFromImage(image))
    return content_hash(voxels, described.direction) == description["sha256"]


def describe_transform(transform: sitk.Transform) -> dict[str, Any]:
    """Describe `transform` by whether it is linear, and a hash of its parameters."""
    digest = hashlib.sha256()
    for part in parts_of(transform):
        digest.update(np.array(part.GetFixedParameters() + part.GetParameters()).data)
    return {"linear": transform.IsLinear(), "sha256": digest.hexdigest()}


def describe_landmarks(pairs: LandmarkPairs, errors: LandmarkErrors) -> dict[str, Any]:
    """Summarise how the `pairs` were matched and their `errors`, without the names of the point lists."""
    quoted = (match[2] for note in pairs.notes for match in QUOTED.finditer(note))
    shown = without_list_names([*errors.labels, *quoted])
    notes = [QUOTED.sub(lambda match: match[1] + shown[match[2]] + match[1], note) for note in pairs.notes]
    return {"paired_by": pairs.paired_by, "notes": notes, **summarise_errors(errors)}


def summarise_errors(errors: LandmarkErrors) -> dict[str, float]:
    """Give the count of `errors`, and their mean, deviation and maximum in mm, before and after."""
    summary: dict[str, float] = {"count": len(errors.labels)}
    for when, distances in (("before", errors.before_mm), ("after", errors.after_mm)):
        for name, statistic in (("mean", distances.mean()), ("sd", distances.std()), ("max", distances.max())):
            summary[f"{name}_{when}_mm"] = float(statistic)
    return summary


def without_list_names(labels: Iterable[str]) -> dict[str, str]:
    """Map each of the `labels` to a form that may be shown, and that still tells it from the others.

    Slicer labels a point with its list's name and a number, and a list is often named after the patient. The first
    such name becomes `…`, the second `…(2)`, and so on.
    """
    numbers: dict[str, int] = {}

    def hide(name: re.Match[str]) -> str:
        number = numbers.setdefault(name[0], len(numbers) + 1)
        return "…" if number == 1 else f"…({number})"

    return {label: _LIST_NAME.sub(hide, label) for label in labels}


def changed_keys(
    stored: Mapping[str, Any], wanted: Mapping[str, Any], settings_type: type[Settings | BrainShiftSettings]
) -> list[str]:
    """Name the inputs and settings in which finished work differs from what is asked for now.

    Args:
        stored: What the work was made from, by name, in JSON's types.
        wanted: The same for the present run.
        settings_type: Gives the default for a setting that is newer than the stored work.
    """
    defaults = as_plain_json({field.name: field.default for field in fields(settings_type)})
    keys = sorted((stored.keys() | wanted.keys()) - {"device"})
    return [key for key in keys if stored.get(key, defaults.get(key)) != wanted.get(key)]


def as_plain_json(record: dict[str, Any]) -> dict[str, Any]:
    """Copy `record` into JSON's own types, with None for NaN and infinity, which JSON lacks."""
    return json.loads(json.dumps(record, default=lambda number: number.tolist()), parse_constant=lambda _: None)


def describe_versions() -> dict[str, str]:
    """List the versions of neuralreg, Python and the libraries that shape a result."""
    import torch

    return {
        "neuralreg": __version__,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
        "SimpleITK": sitk.Version.VersionString(),
    }

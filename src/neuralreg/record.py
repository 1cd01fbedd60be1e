"""The parts of `result.json`. It holds no file names or header text, which often name the patient."""

import hashlib
import json
import platform
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.content_hash import Reordering, content_hash
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import LandmarkErrors, LandmarkPairs
from neuralreg.io.transforms import parts_of
from neuralreg.version import __version__

_NODE_NAME = re.compile(r"^.{3,}(?=-\d+$)")
_QUOTED = re.compile(r"""(['"])((?:\\.|[^\\])*?)\1""")


class Timings(dict[str, float]):
    """Seconds for each stage."""

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self[stage] = round(self.get(stage, 0) + time.perf_counter() - start, 3)


def describe_image(image: sitk.Image) -> dict[str, Any]:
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
    geometry = description["spacing_mm"], description["origin_mm"], np.reshape(description["direction"], (3, 3))
    return Grid(tuple(description["size"]), *map(np.array, geometry))


def is_same_image(description: dict[str, Any], image: sitk.Image) -> bool:
    """Whether these are the described voxels, in the described place, whatever their axis order, flips and type."""
    described, grid = described_grid(description), Grid.of(image)
    # By way of the described axes, because rounding could tip an axis at 45° towards another of L, P and S.
    reordering = Reordering.between(grid.direction, described.direction)
    if not described.matches(reordering.of_grid(grid)):
        return False
    voxels = reordering.of_voxels(sitk.GetArrayViewFromImage(image))
    return content_hash(voxels, described.direction) == description["sha256"]


def describe_transform(transform: sitk.Transform) -> dict[str, Any]:
    digest = hashlib.sha256()
    for part in parts_of(transform):
        digest.update(np.array(part.GetFixedParameters() + part.GetParameters()).data)
    return {"linear": transform.IsLinear(), "sha256": digest.hexdigest()}


def describe_landmarks(pairs: LandmarkPairs, errors: LandmarkErrors) -> dict[str, Any]:
    notes = [_QUOTED.sub(lambda label: label[1] + without_node_name(label[2]) + label[1], note) for note in pairs.notes]
    return {"paired_by": pairs.paired_by, "notes": notes, **summarise_errors(errors)}


def summarise_errors(errors: LandmarkErrors) -> dict[str, float]:
    summary: dict[str, float] = {"count": len(errors.labels)}
    for when, distances in (("before", errors.before_mm), ("after", errors.after_mm)):
        for name, statistic in (("mean", distances.mean()), ("sd", distances.std()), ("max", distances.max())):
            summary[f"{name}_{when}_mm"] = float(statistic)
    return summary


def without_node_name(label: str) -> str:
    """Slicer labels a point with its list's name and a number, and a list is often named after the patient."""
    return _NODE_NAME.sub("…", label)


def as_plain_json(record: dict[str, Any]) -> dict[str, Any]:
    """A copy in JSON's own types, with None for NaN and infinity, which JSON lacks."""
    return json.loads(json.dumps(record, default=lambda number: number.tolist()), parse_constant=lambda _: None)


def describe_versions() -> dict[str, str]:
    import torch

    return {
        "neuralreg": __version__,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
        "SimpleITK": sitk.Version.VersionString(),
    }

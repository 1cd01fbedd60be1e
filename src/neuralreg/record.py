"""The parts of `result.json`. It holds no file names or header text, which often name the patient."""

import hashlib
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import LandmarkErrors, LandmarkPairs
from neuralreg.version import __version__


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
        "sha256": hashlib.sha256(voxels.data).hexdigest(),
    }


def described_grid(description: dict[str, Any]) -> Grid:
    geometry = description["spacing_mm"], description["origin_mm"], np.reshape(description["direction"], (3, 3))
    return Grid(tuple(description["size"]), *map(np.array, geometry))


def is_same_image(description: dict[str, Any], image: sitk.Image) -> bool:
    """Whether these are the described voxels, in the described place."""
    return (
        described_grid(description).matches(Grid.of(image)) and describe_image(image)["sha256"] == description["sha256"]
    )


def describe_transform(transform: sitk.Transform) -> dict[str, Any]:
    parts = sitk.CompositeTransform(transform)
    parts.FlattenTransform()
    digest = hashlib.sha256()
    for part in map(parts.GetNthTransform, range(parts.GetNumberOfTransforms())):
        digest.update(np.array(part.GetFixedParameters() + part.GetParameters()).data)
    return {"linear": transform.IsLinear(), "sha256": digest.hexdigest()}


def describe_landmarks(pairs: LandmarkPairs, errors: LandmarkErrors) -> dict[str, Any]:
    summary: dict[str, Any] = {"count": len(pairs.labels), "paired_by": pairs.paired_by, "notes": list(pairs.notes)}
    for when, distances in (("before", errors.before_mm), ("after", errors.after_mm)):
        for name, statistic in (("mean", distances.mean()), ("sd", distances.std()), ("max", distances.max())):
            summary[f"{name}_{when}_mm"] = float(statistic)
    return summary


def describe_versions() -> dict[str, str]:
    import torch

    return {
        "neuralreg": __version__,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
        "SimpleITK": sitk.Version.VersionString(),
    }

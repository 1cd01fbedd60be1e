"""The `pairs.json` of a benchmark folder (docs/benchmarks.md)."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.engines import INR
from neuralreg.geometry.transforms import map_points
from neuralreg.inr.engine import estimate
from neuralreg.inr.recipes import recipe_for
from neuralreg.io.landmarks import load_landmarks, load_tag_pair
from neuralreg.runtime.progress import Reporter
from neuralreg.workflows.case import load_case
from neuralreg.workflows.pair import prepare
from neuralreg.workflows.timings import Timings


@dataclass(frozen=True)
class Pair:
    name: str
    kind: str
    files: dict
    """fixed, moving and, where given, fixed_mask and moving_mask."""
    landmarks: dict
    """For each set, the fixed and the moving points in LPS mm."""

    def errors_mm(self, fixed_to_moving):
        return {
            name: np.linalg.norm(map_points(fixed_to_moving, fixed) - moving, axis=1)
            for name, (fixed, moving) in self.landmarks.items()
        }

    def bone_dice(self, fixed_to_moving):
        """Of a chest CT with a lung mask: the overlap of all that is denser than 150 HU, outside the lungs."""
        fixed, moving, lungs = (sitk.ReadImage(self.files[role]) for role in ("fixed", "moving", "fixed_mask"))
        warped = sitk.Resample(moving, fixed, fixed_to_moving, sitk.sitkLinear, -1000, sitk.sitkFloat32)
        outside = sitk.BinaryDilate(lungs > 0, [1, 1, 1]) == 0
        overlap = sitk.LabelOverlapMeasuresImageFilter()
        overlap.Execute((fixed > 150) & outside, (warped > 150) & outside)
        return overlap.GetDiceCoefficient()


def fit_networks(pair, settings):
    """The engine's own estimate, for benchmarks that look inside it. A lung pair needs its masks."""
    _, sources = load_case(pair.files, INR.side_names)
    parts = prepare(sources, settings, Timings()).parts
    deformation, (part,) = estimate(parts, [np.eye(4)], settings, recipe_for(settings), Reporter())
    return deformation, part


def read_pairs(folder):
    folder = Path(folder)
    return {name: _pair(folder, name, entry) for name, entry in json.loads((folder / "pairs.json").read_text()).items()}


def _pair(folder, name, entry):
    files = {role: folder / path for role, path in entry.items() if role.startswith(("fixed", "moving"))}
    landmarks = {}
    for label, paths in entry["landmarks"].items():
        if isinstance(paths, str):
            lists = load_tag_pair(folder / paths)[::-1]
        else:
            lists = [load_landmarks(folder / path, label) for path in paths]
        landmarks[label] = tuple(each.points_mm for each in lists)
    return Pair(name, entry["kind"], files, landmarks)

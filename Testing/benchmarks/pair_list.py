"""The `pairs.json` of a benchmark folder (docs/benchmarks.md)."""

import json
from dataclasses import dataclass, replace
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

INPUTS = "fixed", "moving", "fixed_mask", "moving_mask"
LABELS = "fixed_labels", "moving_labels", "score_inside"


@dataclass(frozen=True)
class Pair:
    name: str
    kind: str
    files: dict
    """fixed, moving and, where given, fixed_mask and moving_mask."""
    landmarks: dict
    """For each set, the fixed and the moving points in LPS mm."""
    labels: dict
    """Where given, fixed_labels, moving_labels, and score_inside, a mask beyond which labels do not count."""
    entry: dict

    def errors_mm(self, fixed_to_moving):
        return {
            name: np.linalg.norm(map_points(fixed_to_moving, fixed) - moving, axis=1)
            for name, (fixed, moving) in self.landmarks.items()
        }

    def dice(self, fixed_to_moving):
        """The mean over the labels that both maps hold."""
        fixed, moving = (sitk.ReadImage(self.labels[role], sitk.sitkUInt16) for role in LABELS[:2])
        carried = sitk.Resample(moving, fixed, fixed_to_moving, sitk.sitkNearestNeighbor)
        if "score_inside" in self.labels:
            carried = sitk.Mask(carried, sitk.ReadImage(self.labels["score_inside"]) > 0)
        overlap = sitk.LabelOverlapMeasuresImageFilter()
        overlap.Execute(fixed, carried)
        shared = np.intersect1d(*(sitk.GetArrayViewFromImage(each) for each in (fixed, moving)))
        return np.mean([overlap.GetDiceCoefficient(int(label)) for label in shared if label])

    def bone_dice(self, fixed_to_moving):
        """Of a chest CT with a lung mask: the overlap of all that is denser than 150 HU, outside the lungs."""
        fixed, moving, lungs = (sitk.ReadImage(self.files[role]) for role in ("fixed", "moving", "fixed_mask"))
        warped = sitk.Resample(moving, fixed, fixed_to_moving, sitk.sitkLinear, -1000, sitk.sitkFloat32)
        outside = sitk.BinaryDilate(lungs > 0, [1, 1, 1]) == 0
        overlap = sitk.LabelOverlapMeasuresImageFilter()
        overlap.Execute((fixed > 150) & outside, (warped > 150) & outside)
        return overlap.GetDiceCoefficient()


def fit_parts(inputs, settings, device="cpu", profile=None):
    """The engine's own deformation and parts, for benchmarks that look inside it. A `profile` replaces each part's."""
    _, sources = load_case(inputs, INR.side_names)
    parts = [replace(part, profile=profile or part.profile) for part in prepare(sources, settings, Timings()).parts]
    return estimate(parts, [np.eye(4)] * len(parts), settings, recipe_for(settings), Reporter(device=device))


def read_pairs(folder):
    folder = Path(folder)
    return {name: _pair(folder, name, entry) for name, entry in json.loads((folder / "pairs.json").read_text()).items()}


def _pair(folder, name, entry):
    files, labels = ({role: folder / entry[role] for role in roles if role in entry} for roles in (INPUTS, LABELS))
    landmarks = {}
    for label, paths in entry.get("landmarks", {}).items():
        if isinstance(paths, str):
            lists = load_tag_pair(folder / paths)[::-1]
        else:
            lists = [load_landmarks(folder / path, label) for path in paths]
        landmarks[label] = tuple(each.points_mm for each in lists)
    return Pair(name, entry["kind"], files, landmarks, labels, entry)

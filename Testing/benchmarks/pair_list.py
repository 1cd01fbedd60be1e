"""The `pairs.json` of a benchmark folder (docs/benchmarks.md)."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neuralreg.case import SideInputs
from neuralreg.geometry.transforms import map_points
from neuralreg.inr.engine import estimate
from neuralreg.inr.recipes import recipe_for
from neuralreg.io.landmarks import load_landmarks, load_tag_pair
from neuralreg.preparation.scans import prepare_pair
from neuralreg.preparation.survey import Survey
from neuralreg.progress import Reporter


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


def fit_networks(pair, settings):
    """The engine's own estimate, for benchmarks that look inside it."""
    files, recipe = pair.files, recipe_for(settings)
    sources = [SideInputs(side, files[side], mask=files.get(f"{side}_mask")).load() for side in ("fixed", "moving")]
    surveys = [Survey(source.image) for source in sources]
    scans = prepare_pair(sources, surveys, settings.region, recipe.working_voxels, window=True)
    return estimate(scans, np.eye(4), settings, recipe, Reporter())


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

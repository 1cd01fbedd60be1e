"""Make a `pairs.json` folder from two aligned images, by sending the first through a known smooth warp."""

import argparse
import json
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.geometry.transforms import field_transform, map_points
from neuralreg.io.images import load_image
from neuralreg.io.landmarks import write_landmarks
from neuralreg.io.volumes.writing import write_image

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("first", type=Path, help="its voxels above 0 are scored")
parser.add_argument("second", type=Path)
parser.add_argument("folder", type=Path)
parser.add_argument("--largest-mm", type=float, default=8)
parser.add_argument("--smoothness-mm", type=float, default=20)
arguments = parser.parse_args()

random, image = np.random.default_rng(0), load_image(arguments.first, "first image")
grid = Grid.of(image)
knots = Grid.around(grid.corners_mm(), 4, np.eye(3), 0)
field = ndimage.gaussian_filter(random.normal(size=(*knots.shape, 3)), arguments.smoothness_mm / 4, axes=(0, 1, 2))
points = random.choice(grid.points_mm(sitk.GetArrayViewFromImage(image) > 0), 4000, replace=False)
largest = np.linalg.norm(map_points(field_transform(field, knots), points) - points, axis=1).max()
truth = field_transform(field * arguments.largest_mm / largest, knots)

write_image(sitk.Resample(image, truth), arguments.folder / "fixed.nrrd")
for name, positions in (("fixed", points), ("moving", map_points(truth, points))):
    write_landmarks(Landmarks(positions), arguments.folder / f"{name}.csv")
entry = {"kind": "warp", "fixed": "fixed.nrrd", "moving": str(arguments.second.resolve())}
pairs = {"known-warp": {**entry, "landmarks": {"true": ["fixed.csv", "moving.csv"]}}}
(arguments.folder / "pairs.json").write_text(json.dumps(pairs))

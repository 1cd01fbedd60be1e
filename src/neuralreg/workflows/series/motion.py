"""How a carried structure grows and moves over a series, measured through each frame's transform."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import map_points
from neuralreg.quality.anatomy import label_samples_mm

MOST_STRUCTURES = 256
_SAMPLES_IN_ALL = 10_000


@dataclass(frozen=True, eq=False)
class StructureMotion:
    """One structure over all frames. A frame that has failed or is not finished is NaN."""

    name: str
    label: int
    figures: np.ndarray
    """(frame, 4): the volume and the displacement."""

    @property
    def volume_ml(self) -> np.ndarray:
        """(frame,)"""
        return self.figures[:, 0]

    @property
    def displacement_mm(self) -> np.ndarray:
        """(frame, 3): how far its centre lies from that in the reference frame, in LPS."""
        return self.figures[:, 1:]

    @property
    def excursion_mm(self) -> np.ndarray:
        """(3,): the span of the centre from left to right, from front to back and from head to foot."""
        return np.fmax.reduce(self.displacement_mm) - np.fmin.reduce(self.displacement_mm)

    @property
    def volume_range_ml(self) -> tuple[float, float]:
        return float(np.fmin.reduce(self.volume_ml)), float(np.fmax.reduce(self.volume_ml))

    @property
    def farthest_frame(self) -> int:
        return int(np.nan_to_num(np.linalg.norm(self.displacement_mm, axis=1), nan=-1).argmax())


class MotionGauge:
    """Measures the `labels` of the reference frame. Their carried voxels could not show a fraction of a voxel."""

    def __init__(self, labels: sitk.Image) -> None:
        grid, voxels = Grid.of(labels), sitk.GetArrayViewFromImage(labels)
        values, counts = np.unique(voxels[(voxels > 0) | (voxels < 0)], return_counts=True)
        volumes_ml = counts * abs(np.linalg.det(grid.index_to_world)) / 1000
        self.volumes_ml = dict(zip(map(int, values), volumes_ml.tolist(), strict=True))
        self._samples_mm = label_samples_mm(labels, _SAMPLES_IN_ALL)
        self._step_mm = float(grid.spacing_mm.min()) / 4

    def measure(self, reference_to_frame: sitk.Transform) -> dict[int, list[float]]:
        """Give each label's volume in ml and the LPS displacement of its centre in mm, on one frame."""
        figures = {}
        for label, points_mm in self._samples_mm.items():
            landed_mm = map_points(reference_to_frame, points_mm)
            steps_mm = self._step_mm * np.eye(3)
            edges = [map_points(reference_to_frame, points_mm + step) - landed_mm for step in steps_mm]
            growth = np.abs(np.linalg.det(np.stack(edges, -1) / self._step_mm))
            moved_mm = np.average(landed_mm, 0, growth) - points_mm.mean(0)
            figures[label] = [self.volumes_ml[label] * float(growth.mean()), *moved_mm.tolist()]
        return figures

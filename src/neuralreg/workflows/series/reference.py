"""The reference frame with all that belongs to it, and carrying that to another frame."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.engines import INR
from neuralreg.errors import InputError
from neuralreg.geometry.content_hash import describe_image
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks, pair_landmarks
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import affine_transform
from neuralreg.inputs import SIDES
from neuralreg.io.images import ImageSource
from neuralreg.io.landmarks import LandmarkSource, load_landmarks, write_landmarks
from neuralreg.io.masks import load_labels
from neuralreg.io.volumes.writing import write_image
from neuralreg.preparation.scans import Scale, Source
from neuralreg.preparation.survey import Survey
from neuralreg.preparation.warping import Content, warp_image, warp_points
from neuralreg.quality.anatomy import label_samples_mm, label_values
from neuralreg.quality.maps import values_at
from neuralreg.quality.outcome import Outcome
from neuralreg.quality.record import Details, Measurements
from neuralreg.workflows.case import Case, load_case, notes_on
from neuralreg.workflows.series import folder

_STILL_MAP_VOXELS = 50_000


@dataclass(frozen=True)
class Reference:
    case: Case
    """The case in which the reference is both the fixed and the moving image."""
    source: Source
    survey: Survey
    points: Landmarks | None
    labels: sitk.Image | None
    label_names: Mapping[int, str]

    @classmethod
    def load(
        cls,
        image: sitk.Image,
        regions: Mapping[str, ImageSource | None],
        points: LandmarkSource | None,
        landmark_space: str | None,
        labels: ImageSource | None,
    ) -> "Reference":
        case, (source, _) = load_case(
            INR.by_role({"fixed": image, "moving": image, **regions}), dict.fromkeys(SIDES, "reference")
        )
        if points is not None:
            points = load_landmarks(points, "points", grid=case.fixed_grid, space=landmark_space)
            _check_points(points, case.fixed_grid)
        names: dict[int, str] = {}
        if labels is not None:
            labels, names = load_labels(labels, "labels", image)
            case = replace(case, notes=(*case.notes, *notes_on("labels", labels)))
            label_values(labels, "labels")
            if not sitk.GetArrayFromImage(resample(labels, case.fixed_grid, fill=0, nearest=True)).any():
                raise InputError("labels: none lies in the reference frame; give that frame's own label map")
        return cls(case, source, Survey(source.image), points, labels, names)

    def describe(self) -> dict[str, Any]:
        """Describe the reference's image, masks, labels and points for `series.json`."""
        described = {
            f"reference{suffix}": self.case.description.get(f"fixed{suffix}") for suffix in ("_mask", "_exclude")
        }
        return {
            "reference_image": self.case.description["fixed"],
            **described,
            "labels": None if self.labels is None else describe_image(self.labels),
            "label_names": self.label_names,
            "points_mm": None if self.points is None else self.points.points_mm,
        }

    def paired_with(self, frame: sitk.Image) -> Case:
        description = {**self.case.description, "moving": describe_image(frame)}
        notes = (*self.case.notes, *notes_on("frame", frame))
        return replace(self.case, moving=frame, description=description, notes=notes, carried_mm=self._carried_mm)

    def identity_outcome(self) -> Outcome:
        """Make the reference frame's own outcome, which needs no fit."""
        size = np.array(self.case.fixed_grid.size)
        coarse = np.ceil(size / max(1, (size.prod() / _STILL_MAP_VOXELS) ** (1 / 3))).astype(int)
        grid = self.case.fixed_grid.with_size(coarse)
        identity, zeros = affine_transform(np.eye(4)), grid.image(np.zeros(grid.shape, np.float32))
        voxel_mm = float(self.case.fixed_grid.spacing_mm.prod() ** (1 / 3))
        measurements: Measurements = {
            "voxel_mm": voxel_mm,
            "resolution_mm": Scale(voxel_mm, max(grid.spacing_mm * grid.size)).resolution_mm,
            "mean_motion_mm": 0.0,
            "error_bound_note": "This is the reference frame itself.",
        }
        details: Details = {
            "engine": INR.name,
            "region": {"fixed": "whole", "moving": "whole"},
            "started_from_frame": None,
        }
        return Outcome(identity, identity, zeros, zeros, 0, measurements, [], details)

    @cached_property
    def _carried_mm(self) -> dict[str, np.ndarray]:
        samples = {} if self.points is None else {"what the points mark": self.points.points_mm[self.points.placed]}
        if self.labels is not None:
            for value, points_mm in label_samples_mm(self.labels).items():
                samples[self.label_names.get(value, f"label {value}")] = points_mm
        return samples

    def carried_files(
        self, outcomes: Sequence[Outcome], frame_grid: Grid, *, compress: bool
    ) -> dict[str, Callable[[Path], None]]:
        """Carry the points and labels through each seed's outcome, and give a writer for each file by its name."""
        writers: dict[str, Callable[[Path], None]] = {}
        if self.points is not None:
            table = np.stack([_carried(self.points, outcome) for outcome in outcomes])
            writers[folder.CARRIED] = partial(np.savez, table=table)
            writers[folder.POINTS] = partial(write_landmarks, Landmarks(table[0, :, :3], self.points.labels))
        if self.labels is not None:
            labels = warp_image(self.labels, frame_grid, outcomes[0].moving_to_fixed, Content.LABELS)
            writers[folder.LABELS] = partial(write_image, labels, compress=compress)
        return writers


def _check_points(points: Landmarks, grid: Grid) -> None:
    if not points.placed.any():
        raise InputError("points: none has been placed; place at least one")
    if not grid.contains(points.points_mm[points.placed]).any():
        raise InputError("points: none lies in the reference frame; check their space, such as RAS against LPS")
    pair_landmarks(points, points, grid, grid, names=("reference", "reference"))  # refuses RAS taken for LPS


def _carried(points: Landmarks, outcome: Outcome) -> np.ndarray:
    """Give each point's new position, uncertainty and error bound, as (point, 5)."""
    estimates = (values_at(each, points.points_mm) for each in (outcome.uncertainty_mm, outcome.error_bound_mm))
    return np.column_stack([warp_points(points, outcome.fixed_to_moving).points_mm, *estimates])

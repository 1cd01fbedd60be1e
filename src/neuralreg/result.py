"""A finished registration, in memory and as a folder."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.io import result_folder
from neuralreg.io.images import write_image
from neuralreg.io.tables import write_csv
from neuralreg.quality.maps import values_at
from neuralreg.quality.verdict import Verdict


@dataclass(frozen=True, eq=False)
class Result:
    fixed_to_moving: sitk.Transform
    """Maps fixed points to moving points in LPS mm, as `sitk.Resample` and Slicer expect."""
    moving_to_fixed: sitk.Transform
    warped: sitk.Image
    """The moving image on the fixed grid, in its own type."""
    uncertainty: sitk.Image
    """In mm on the fixed grid, and NaN where nothing was estimated. It is not an error bar."""
    error_bound: sitk.Image
    """The distance in mm that the error is expected to stay under at 95% of points. Laid out like `uncertainty`."""
    landmark_errors: LandmarkErrors | None
    record: dict[str, Any]
    """What `result.json` holds."""
    fixed: sitk.Image
    """For pictures. A huge image is shrunk, so its grid may be coarser than `warped`'s."""
    moving: sitk.Image

    @property
    def verdict(self) -> str:
        """`ok`, `review` or `failed`."""
        return Verdict(self.record["qc"]["verdict"]).value

    @property
    def reasons(self) -> tuple[str, ...]:
        return tuple(self.record["qc"]["reasons"])

    def uncertainty_at(self, fixed_points_mm: ArrayLike) -> np.ndarray:
        """In mm at points (n, 3) of the fixed image, from the nearest voxel; NaN where nothing was estimated."""
        return values_at(self.uncertainty, np.reshape(fixed_points_mm, (-1, 3)))

    def error_bound_at(self, fixed_points_mm: ArrayLike) -> np.ndarray:
        return values_at(self.error_bound, np.reshape(fixed_points_mm, (-1, 3)))

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False, compress: bool = True) -> None:
        """Write the result folder, whole or not at all."""
        with result_folder.replacing_result(folder, overwrite=overwrite) as scratch:
            _write_transform(self.fixed_to_moving, scratch / result_folder.TRANSFORM)
            _write_transform(self.moving_to_fixed, scratch / result_folder.INVERSE)
            write_image(self.warped, scratch / result_folder.WARPED, compress=compress)
            write_image(self.uncertainty, scratch / result_folder.UNCERTAINTY, compress=compress)
            write_image(self.error_bound, scratch / result_folder.ERROR_BOUND, compress=compress)
            if self.landmark_errors:
                self._write_landmarks(self.landmark_errors, scratch / result_folder.LANDMARKS)
            (scratch / result_folder.RECORD).write_text(json.dumps(self.record, indent=2, allow_nan=False) + "\n")

    def _write_landmarks(self, errors: LandmarkErrors, path: Path) -> None:
        positions = [f"{point}_{axis}" for point in ("fixed", "moving", "mapped") for axis in "lps"]
        measured = (
            errors.before_mm,
            errors.after_mm,
            self.uncertainty_at(errors.fixed_mm),
            self.error_bound_at(errors.fixed_mm),
        )
        numbers = np.column_stack([*measured, errors.fixed_mm, errors.moving_mm, errors.mapped_mm]).round(4)
        rows = [
            [label, *(None if np.isnan(value) else value for value in row)]
            for label, row in zip(errors.labels, numbers.tolist(), strict=True)
        ]
        write_csv(path, ["label", "before_mm", "after_mm", "uncertainty_mm", "error_bound_mm", *positions], rows)


def _write_transform(transform: sitk.Transform, path: Path) -> None:
    try:
        sitk.WriteTransform(transform, path)
    except RuntimeError as error:
        raise OSError(f"could not write {path.name}; check that the disk has room") from error

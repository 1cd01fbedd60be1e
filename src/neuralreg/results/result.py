"""A finished registration, in memory and as a folder."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.io.images import write_image
from neuralreg.io.transforms.files import write_transform
from neuralreg.quality.maps import values_at
from neuralreg.quality.review import Review
from neuralreg.quality.verdict import Verdict
from neuralreg.results import folder as result_folder
from neuralreg.results.landmark_errors import write_landmark_errors
from neuralreg.results.recording import as_plain_json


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

    def labelled(self, case_label: str | None) -> "Result":
        """The same result, with a label of the user's own in its record and at the top of its report."""
        return replace(self, record={**self.record, "case_label": case_label}) if case_label else self

    def save(
        self,
        folder: str | os.PathLike[str],
        overwrite: bool = False,
        compress: bool = True,
        report: bool = True,
        *,
        extras: Mapping[str, Callable[[Path], None]] | None = None,
    ) -> None:
        """Write the result folder, whole or not at all. `extras` has a writer for each further file's name."""
        # Real-valued intensities take seconds to compress, and come out no smaller.
        compress_warped = compress and sitk.GetArrayViewFromImage(self.warped).dtype.kind != "f"
        writers: dict[str, Callable[[Path], None]] = {
            result_folder.TRANSFORM: partial(write_transform, self.fixed_to_moving),
            result_folder.WARPED: partial(write_image, self.warped, compress=compress_warped),
            result_folder.UNCERTAINTY: partial(write_image, self.uncertainty, compress=compress),
            result_folder.ERROR_BOUND: partial(write_image, self.error_bound, compress=compress),
            result_folder.INVERSE: partial(write_transform, self.moving_to_fixed),
            **(extras or {}),
        }
        if errors := self.landmark_errors:
            at_points = self.uncertainty_at(errors.fixed_mm), self.error_bound_at(errors.fixed_mm)
            writers[result_folder.LANDMARKS] = lambda path: write_landmark_errors(path, errors, *at_points)
        with result_folder.replacing_result(folder, overwrite=overwrite) as scratch:
            with ThreadPoolExecutor(sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()) as pool:
                list(pool.map(lambda name: writers[name](scratch / name), writers))
            if report:  # not beside the writers: SimpleITK's objects may not be shared between threads
                self.write_report(scratch / result_folder.REPORT)
            result_folder.write_record(scratch, as_plain_json(self.record))

    def write_report(
        self, path: str | os.PathLike[str], *, case_label: str | None = None, review: Review | None = None
    ) -> None:
        """Write one self-contained HTML file, whole or not at all. It replaces any file of that name."""
        from neuralreg.report.result_page import write_report  # Pillow and Jinja2 are slow to import

        write_report(self.labelled(case_label), path, review)

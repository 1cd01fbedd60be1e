"""A finished registration, in memory and as a folder."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from neuralreg.geometry.content_hash import described_grid
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.io.images import load_image
from neuralreg.io.transforms.files import load_transform, write_transform
from neuralreg.io.volumes.writing import write_image
from neuralreg.quality.maps import values_at
from neuralreg.quality.record import Record, as_plain_json
from neuralreg.quality.review import Review
from neuralreg.quality.verdict import Verdict
from neuralreg.results import folder as result_folder
from neuralreg.results.destination import replacing_result
from neuralreg.results.landmark_errors import read_landmark_errors, write_landmark_errors

PREVIEW_VOXELS = 30_000_000


class Result:
    """A finished registration. A part that it does not hold is read from its folder when first used.

    Args:
        record: What `result.json` holds.
        folder: Where the other parts lie. A file is read only if it has the checksum that the record lists.
        parts: Any of the attributes below, by name.
    """

    fixed: sitk.Image
    """The fixed image, for pictures. A huge one is shrunk, so its grid may be coarser than `warped`'s."""
    moving: sitk.Image
    """The moving image. A folder stores neither image, so `Result.of(folder)` lacks both."""
    structures: Mapping[str, sitk.Image] = MappingProxyType({})
    """The named masks on the moving image, which the report outlines. A folder does not store these either."""

    def __init__(self, record: Record, folder: str | os.PathLike[str] = "", **parts: Any) -> None:
        self.record, self._folder = record, folder
        vars(self).update(parts)

    @classmethod
    def of(cls, source: "ResultSource") -> "Result":
        """Open the result folder `source`, reading only its record for now. A `Result` is returned as it is."""
        return source if isinstance(source, Result) else cls(result_folder.read_record(source), source)

    @cached_property
    def fixed_to_moving(self) -> sitk.Transform:
        """Maps fixed points to moving points in LPS mm, as `sitk.Resample` and Slicer expect."""
        return load_transform(self._file(result_folder.TRANSFORM), "result")

    @cached_property
    def moving_to_fixed(self) -> sitk.Transform:
        """Its inverse, which carries points from the moving image to the fixed one."""
        return load_transform(self._file(result_folder.INVERSE), "result")

    @cached_property
    def warped(self) -> sitk.Image:
        """The moving image on the fixed grid, in its own type."""
        return self._image(result_folder.WARPED)

    @cached_property
    def uncertainty(self) -> sitk.Image:
        """The uncertainty in mm on the fixed grid, and NaN where nothing was estimated. It is not an error bar."""
        return self._image(result_folder.UNCERTAINTY)

    @cached_property
    def error_bound(self) -> sitk.Image:
        """The distance in mm that the error is expected to stay under at 95% of points. Laid out like `uncertainty`."""
        return self._image(result_folder.ERROR_BOUND)

    @cached_property
    def left_out(self) -> sitk.Image | None:
        """What was found in a sweep and left out, on a grid of its own: 1 is a cavity, 2 a shadow. None if nothing."""
        is_stored = self._folder and result_folder.LEFT_OUT in self.record["files"]
        return self._image(result_folder.LEFT_OUT) if is_stored else None

    @cached_property
    def landmark_errors(self) -> LandmarkErrors | None:
        """The error of each pair of landmarks, or None if none were given."""
        return read_landmark_errors(self._file(result_folder.LANDMARKS)) if self.record["landmarks"] else None

    def grid(self, side: str) -> Grid:
        """Give the grid of the image on that `side`, "fixed" or "moving"."""
        return described_grid(self.record["inputs"][side])

    def files(self) -> list[Path]:
        """The files of the folder that it is read from, if there is one."""
        return [Path(self._folder, name) for name in result_folder.FILES] if self._folder else []

    def has(self, part: str) -> bool:
        """Whether it holds the `part` of this name, such as "warped", or has a folder to read that from."""
        return bool(self._folder) or part in vars(self)

    def with_parts(self, **parts: Any) -> "Result":
        """A copy that has these `parts`, or this `record`, in place of its own."""
        changed = copy(self)
        vars(changed).update(parts)
        return changed

    @property
    def verdict(self) -> str:
        """`ok`, `review` or `failed`."""
        return Verdict(self.record["qc"]["verdict"]).value

    @property
    def reasons(self) -> tuple[str, ...]:
        """A sentence for each check that objected, worst first."""
        return tuple(self.record["qc"]["reasons"])

    def uncertainty_at(self, fixed_points_mm: ArrayLike) -> np.ndarray:
        """Look up the uncertainty in mm at `fixed_points_mm` (n, 3) in LPS. It is NaN where nothing was estimated."""
        return values_at(self.uncertainty, np.reshape(fixed_points_mm, (-1, 3)))

    def error_bound_at(self, fixed_points_mm: ArrayLike) -> np.ndarray:
        """Look up the error bound in mm at `fixed_points_mm` (n, 3) in LPS. It is NaN where nothing was estimated."""
        return values_at(self.error_bound, np.reshape(fixed_points_mm, (-1, 3)))

    def labelled(self, case_label: str | None) -> "Result":
        """The same result, with the user's `case_label` in its record and at the top of its report."""
        return self.with_parts(record={**self.record, "case_label": case_label}) if case_label else self

    def save(
        self,
        folder: str | os.PathLike[str],
        overwrite: bool = False,
        compress: bool = True,
        report: bool = True,
        *,
        extras: Mapping[str, Callable[[Path], None]] | None = None,
    ) -> None:
        """Write the result folder, whole or not at all.

        Args:
            folder: Where to write it.
            overwrite: Whether to replace a result that is there.
            compress: Whether to compress the images.
            report: Whether to write `report.html`.
            extras: A writer for each further file's name.
        """
        # Real-valued intensities take seconds to compress, and come out no smaller.
        compress_warped = compress and sitk.GetArrayViewFromImage(self.warped).dtype.kind != "f"
        writers: dict[str, Callable[[Path], None]] = {
            result_folder.WARPED: partial(write_image, self.warped, compress=compress_warped),
            result_folder.UNCERTAINTY: partial(write_image, self.uncertainty, compress=compress),
            result_folder.ERROR_BOUND: partial(write_image, self.error_bound, compress=compress),
            **(extras or {}),
        }
        if self.left_out is not None:
            writers[result_folder.LEFT_OUT] = partial(write_image, self.left_out, compress=True)
        if errors := self.landmark_errors:
            at_points = self.uncertainty_at(errors.fixed_mm), self.error_bound_at(errors.fixed_mm)
            writers[result_folder.LANDMARKS] = lambda path: write_landmark_errors(path, errors, *at_points)
        with replacing_result(folder, overwrite=overwrite) as scratch:
            # Before the others, which could take the room that was found for these.
            write_transform(self.fixed_to_moving, scratch / result_folder.TRANSFORM)
            write_transform(self.moving_to_fixed, scratch / result_folder.INVERSE)
            with ThreadPoolExecutor(sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()) as pool:
                list(pool.map(lambda name: writers[name](scratch / name), writers))
            if report:  # not beside the writers: SimpleITK's objects may not be shared between threads
                self.write_report(scratch / result_folder.REPORT)
            result_folder.write_record(scratch, as_plain_json(self.record))

    def write_report(
        self, path: str | os.PathLike[str], *, case_label: str | None = None, review: Review | None = None
    ) -> None:
        """Write one self-contained HTML file, whole or not at all.

        Args:
            path: The file. Any file of that name is replaced.
            case_label: The heading's label, in place of the record's.
            review: A person's decision, to show below the verdict.
        """
        from neuralreg.report.result_page import write_report  # Pillow and Jinja2 are slow to import

        write_report(self.labelled(case_label), path, review)

    def _image(self, name: str) -> sitk.Image:
        return load_image(self._file(name), "result", allow_constant=True)

    def _file(self, name: str) -> Path:
        return result_folder.checked_file(self._folder, self.record, name)


ResultSource = Result | str | os.PathLike[str]

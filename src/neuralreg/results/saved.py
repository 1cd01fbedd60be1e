"""Reading a result folder back: whole, for review, or the part that a later sweep builds on."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.resampling import shrink_to
from neuralreg.io.images import ImageSource, load_image
from neuralreg.io.refusals import naming_input
from neuralreg.io.transforms.files import load_transform
from neuralreg.results import folder as result_folder
from neuralreg.results.landmark_errors import read_landmark_errors
from neuralreg.results.recording import is_same_image
from neuralreg.results.result import Result
from neuralreg.workflows.case import PREVIEW_VOXELS


class SavedResult:
    """A result folder whose files are read when asked for, each only if its checksum is right."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = folder
        self.record = result_folder.read_record(folder)

    def transform(self, name: str) -> sitk.Transform:
        return load_transform(self.path(name), "result")

    def image(self, name: str) -> sitk.Image:
        return load_image(self.path(name), "result", allow_constant=True)

    def path(self, name: str) -> Path:
        return result_folder.checked_file(self._folder, self.record, name)


def load_result(
    folder: str | os.PathLike[str],
    fixed: ImageSource,
    moving: ImageSource,
    *,
    fixed_series: str | None = None,
    moving_series: str | None = None,
) -> Result:
    """Read a result back, given the two images that it was made from. For brain shift the ultrasound is `fixed`.

    Raises `InputError` for other images, a damaged folder or a newer format.
    """
    saved = SavedResult(folder)
    fixed_preview = shrink_to(_matching_image(saved.record, "fixed", fixed, fixed_series), PREVIEW_VOXELS)
    moving_image = _matching_image(saved.record, "moving", moving, moving_series)
    return Result(
        saved.transform(result_folder.TRANSFORM),
        saved.transform(result_folder.INVERSE),
        saved.image(result_folder.WARPED),
        saved.image(result_folder.UNCERTAINTY),
        saved.image(result_folder.ERROR_BOUND),
        read_landmark_errors(saved.path(result_folder.LANDMARKS)) if saved.record["landmarks"] else None,
        {key: value for key, value in saved.record.items() if key != "files"},
        fixed_preview,
        moving_image,
    )


def _matching_image(record: dict[str, Any], side: str, source: ImageSource, series: str | None) -> sitk.Image:
    image = load_image(source, f"{side} image", series=series, series_option=f"{side}_series")
    with naming_input(f"{side} image", source):
        if is_same_image(record["inputs"][side], image):
            return image
        other = "moving" if side == "fixed" else "fixed"
        if is_same_image(record["inputs"][other], image):
            raise InputError(f"it is this result's {other} image; swap the two images")
        size = " × ".join(map(str, record["inputs"][side]["size"]))
        raise InputError(
            "its voxels or its position differ from those that this result was made from; "
            f"give that image ({size} voxels), unchanged and unmoved"
        )


@dataclass(frozen=True)
class Earlier:
    """An earlier result that a new one builds on, from memory or from its folder."""

    fixed_to_moving: sitk.Transform
    uncertainty: sitk.Image
    error_bound: sitk.Image
    record: dict[str, Any]

    @classmethod
    def of(cls, result: Result | str | os.PathLike[str]) -> "Earlier":
        if isinstance(result, Result):
            return cls(result.fixed_to_moving, result.uncertainty, result.error_bound, result.record)
        saved = SavedResult(result)
        maps = saved.image(result_folder.UNCERTAINTY), saved.image(result_folder.ERROR_BOUND)
        return cls(saved.transform(result_folder.TRANSFORM), *maps, saved.record)

    @property
    def start(self) -> np.ndarray:
        """The 4 × 4 matrix against which its shift was measured."""
        return np.array(self.record["start_matrix"])

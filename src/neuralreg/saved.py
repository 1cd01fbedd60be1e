"""An earlier result that a new one builds on, from memory or from its folder."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.io import result_folder
from neuralreg.io.images import load_image
from neuralreg.io.transforms import load_transform
from neuralreg.result import Result


@dataclass(frozen=True)
class Earlier:
    fixed_to_moving: sitk.Transform
    uncertainty: sitk.Image
    error_bound: sitk.Image
    record: dict[str, Any]

    @classmethod
    def of(cls, result: Result | str | os.PathLike[str]) -> "Earlier":
        if isinstance(result, Result):
            return cls(result.fixed_to_moving, result.uncertainty, result.error_bound, result.record)
        record = result_folder.read_record(result)
        uncertainty, error_bound = (
            load_image(Path(result, name), "earlier result", allow_constant=True)
            for name in (result_folder.UNCERTAINTY, result_folder.ERROR_BOUND)
        )
        return cls(
            load_transform(Path(result, result_folder.TRANSFORM), "earlier result"), uncertainty, error_bound, record
        )

    @property
    def start(self) -> np.ndarray:
        """The 4 × 4 matrix against which its shift was measured."""
        return np.array(self.record["start_matrix"])

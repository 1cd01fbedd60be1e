"""A result's `landmarks.csv`."""

import csv
from pathlib import Path

import numpy as np

from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.io.text import unescape_formula, write_csv

_POSITIONS = [f"{point}_{axis}" for point in ("fixed", "moving", "mapped") for axis in "lps"]


def write_landmark_errors(
    path: Path, errors: LandmarkErrors, uncertainty_mm: np.ndarray, error_bound_mm: np.ndarray
) -> None:
    """Write a row to `path` for each pair in `errors`, with its `uncertainty_mm` and `error_bound_mm` or NaN."""
    measured = errors.before_mm, errors.after_mm, uncertainty_mm, error_bound_mm
    numbers = np.column_stack([*measured, errors.fixed_mm, errors.moving_mm, errors.mapped_mm]).round(4)
    rows = [[label, *row] for label, row in zip(errors.labels, numbers.tolist(), strict=True)]
    write_csv(path, ["label", "before_mm", "after_mm", "uncertainty_mm", "error_bound_mm", *_POSITIONS], rows)


def read_landmark_errors(path: Path) -> LandmarkErrors:
    """Read back the file at `path`. It must be unedited, which the result folder's checksums ensure."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    positions = np.array([[float(row[column] or "nan") for column in _POSITIONS] for row in rows])
    return LandmarkErrors(tuple(unescape_formula(row["label"]) for row in rows), *np.split(positions, 3, axis=1))

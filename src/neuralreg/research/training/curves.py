"""The learning curves, as a table and a picture."""

from pathlib import Path

import numpy as np

from neuralreg.io.atomic import atomic_write
from neuralreg.io.text import write_csv
from neuralreg.report.charts import Chart, Line, chart_sheet

HISTORY, CURVES = "history.csv", "curves.svg"
COLUMNS = (
    "step",
    "contrastive",
    "validation_contrastive",
    "bayesian",
    "information",
    "fooling_d1",
    "fooling_d2",
    "d1",
    "d2",
    "information_d1",
    "information_d2",
    "validation_error_mm",
)


def write_curves(history: np.ndarray, folder: Path) -> None:
    """Write the `history` into `folder`. It has a row for each validation and `COLUMNS`, NaN for an unused term."""
    rows = [[round(value, 5) for value in row] for row in history.tolist()]
    write_csv(folder / HISTORY, COLUMNS, rows)
    charts = [
        Chart(name.replace("_", " "), "Step", [Line("", history[:, 0].astype(int), values)])
        for name, values in zip(COLUMNS[1:], history.T[1:], strict=True)
        if np.isfinite(values).any()
    ]
    with atomic_write(folder / CURVES) as scratch:
        scratch.write_text(chart_sheet(charts) + "\n", encoding="utf-8")

"""The learning curves, as a table and a picture."""

import math
from pathlib import Path

import numpy as np

from neuralreg.io.atomic import atomic_write
from neuralreg.io.charts import HEIGHT, WIDTH, Chart, Line
from neuralreg.io.tables import write_csv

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
_CHARTS_ACROSS = 3


def write_curves(history: np.ndarray, folder: Path) -> None:
    """`history` has a row for each validation and `COLUMNS`, with NaN for a term that was not in use."""
    rows = [[None if np.isnan(value) else round(value, 5) for value in row] for row in history.tolist()]
    write_csv(folder / "history.csv", COLUMNS, rows)
    charts = [
        Chart(name.replace("_", " "), "Step", [Line("", history[:, 0].astype(int), values)]).svg()
        for name, values in zip(COLUMNS[1:], history.T[1:], strict=True)
        if np.isfinite(values).any()
    ]
    placed = "".join(
        f'<g transform="translate({number % _CHARTS_ACROSS * WIDTH},{number // _CHARTS_ACROSS * HEIGHT})">{chart}</g>'
        for number, chart in enumerate(charts)
    )
    size = f'width="{_CHARTS_ACROSS * WIDTH}" height="{math.ceil(len(charts) / _CHARTS_ACROSS) * HEIGHT}"'
    with atomic_write(folder / "curves.svg") as scratch:
        scratch.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{placed}</svg>\n', encoding="utf-8")

"""The learning curves, as a table and a picture."""

from pathlib import Path

import numpy as np

from neuralreg.io.atomic import atomic_write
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
_PANEL_WIDTH, _PANEL_HEIGHT, _PANELS_ACROSS = 300, 190, 3


def write_curves(history: np.ndarray, folder: Path) -> None:
    """`history` has a row for each validation and `COLUMNS`, with NaN for a term that was not in use."""
    rows = [[None if np.isnan(value) else round(value, 5) for value in row] for row in history.tolist()]
    write_csv(folder / "history.csv", COLUMNS, rows)
    curves = [(name, history[np.isfinite(history[:, n])][:, [0, n]]) for n, name in enumerate(COLUMNS) if n]
    panels = [_panel(place, *curve) for place, curve in enumerate(curve for curve in curves if len(curve[1]))]
    size = f'width="{_PANELS_ACROSS * _PANEL_WIDTH}" height="{-(-len(panels) // _PANELS_ACROSS) * _PANEL_HEIGHT}"'
    with atomic_write(folder / "curves.svg") as scratch:
        scratch.write_text(
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
            f'<rect width="100%" height="100%" fill="white"/>{"".join(panels)}</svg>\n'
        )


def _panel(place: int, name: str, points: np.ndarray) -> str:
    low, high = points.min(0), points.max(0)
    pixels = (points - low) / np.maximum(high - low, 1e-9) * [225, -125] + [55, 155]
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in pixels)
    row, column = divmod(place, _PANELS_ACROSS)
    return (
        f'<g transform="translate({column * _PANEL_WIDTH},{row * _PANEL_HEIGHT})">'
        f'<text x="55" y="20" font-weight="bold">{name.replace("_", " ")}</text>'
        '<path d="M55 30V155H280" fill="none" stroke="gray"/>'
        f'<polyline points="{line}" fill="none" stroke="#1f5fa8" stroke-width="2" stroke-linecap="round"/>'
        f'<g text-anchor="end"><text x="50" y="35">{high[1]:.3g}</text><text x="50" y="155">{low[1]:.3g}</text>'
        f'<text x="280" y="170">step {high[0]:.0f}</text></g><text x="55" y="170">{low[0]:.0f}</text></g>'
    )

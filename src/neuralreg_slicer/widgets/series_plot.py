"""Motion and uncertainty over time, as a picture for a label."""

import itertools
import math

import numpy as np
import qt
from slicer.i18n import tr as _

from neuralreg_slicer.results.series import SeriesResult
from neuralreg_slicer.series.banner import VERDICT_RGB
from neuralreg_slicer.series.tables import CURVE_RGB, curve_titles, curves
from neuralreg_slicer.widgets.controls import Widget

WIDTH, HEIGHT = 400, 236
LEFT, RIGHT = 36, 394
BAND_TOP, BAND_HEIGHT = 206, 10
# The uncertainty is a small part of the motion, so it gets a scale of its own: curves, top, bottom, step of the scale.
CHARTS = (("motion_mm", "error_bound_mm"), 24, 104, 2.0), (("uncertainty_mm", "discrepancy_mm"), 136, 200, 0.5)
TITLE_SPACING = 150
TEXT, RULE, SHOWN, BACKGROUND = (230, 230, 230), (85, 85, 85), (66, 66, 66), (38, 38, 38)
MOST_TICKS = 10


def plot_series(result: SeriesResult, shown: int) -> Widget:
    """A pixmap. The band under the curves has each frame's verdict, and a curve breaks where a frame has no result."""
    frames, values = result.frames, curves(result)
    spans = list(itertools.pairwise(np.linspace(LEFT, RIGHT, len(frames) + 1).round().astype(int).tolist()))
    xs = [(left + right) // 2 for left, right in spans]
    pixmap = qt.QPixmap(WIDTH, HEIGHT)
    pixmap.fill(qt.QColor(*BACKGROUND))
    painter = qt.QPainter(pixmap)
    try:
        painter.setRenderHint(qt.QPainter.Antialiasing)
        for number, (frame, (left, right)) in enumerate(zip(frames, spans, strict=True)):
            if number == shown:
                painter.fillRect(left, 0, max(right - left, 1), HEIGHT, qt.QColor(*SHOWN))
            painter.fillRect(left, BAND_TOP, right - left, BAND_HEIGHT, qt.QColor(*VERDICT_RGB[frame.verdict]))
        painter.setPen(qt.QColor(*TEXT))
        for number in range(0, len(frames), math.ceil(len(frames) / MOST_TICKS)):
            painter.drawText(xs[number] - 4, HEIGHT - 5, str(number))
        for names, top, bottom, step_mm in CHARTS:
            _draw_chart(painter, {name: values[name] for name in names if name in values}, xs, top, bottom, step_mm)
    finally:
        painter.end()
    return pixmap


def _draw_chart(
    painter: Widget, values: dict[str, np.ndarray], xs: list[int], top: int, bottom: int, step_mm: float
) -> None:
    top_mm = step_mm * max(1, math.ceil(np.nan_to_num(list(values.values())).max() / step_mm))

    def y(mm: float) -> int:
        return round(bottom - (bottom - top) * mm / top_mm)

    for mm in (0, top_mm):
        painter.setPen(qt.QColor(*RULE))
        painter.drawLine(LEFT, y(mm), RIGHT, y(mm))
        painter.setPen(qt.QColor(*TEXT))
        painter.drawText(6, y(mm) + 4, f"{mm:g}")
    for place, (name, each) in enumerate(values.items()):
        painter.setPen(qt.QColor(*CURVE_RGB[name]))
        painter.setBrush(qt.QBrush(qt.QColor(*CURVE_RGB[name])))
        painter.drawText(LEFT + TITLE_SPACING * place, top - 8, _("{title} (mm)").format(title=curve_titles()[name]))
        for number in np.flatnonzero(np.isfinite(each)).tolist():
            painter.drawEllipse(xs[number] - 2, y(each[number]) - 2, 4, 4)
            if number and np.isfinite(each[number - 1]):
                painter.drawLine(xs[number - 1], y(each[number - 1]), xs[number], y(each[number]))

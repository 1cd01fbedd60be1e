"""The landmark errors, point by point, as a picture for a label."""

import itertools
import math

import numpy as np
import qt
from slicer.i18n import tr as _

from neuralreg_slicer.review.colours import Palette
from neuralreg_slicer.widgets.controls import Widget

WIDTH, HEIGHT = 380, 150
LEFT, TOP, BOTTOM = 30, 24, 130
COLOUR_STEPS = 32


def plot_errors(before_mm: np.ndarray, after_mm: np.ndarray, scale_mm: float) -> Widget:
    """A pixmap, with the pairs from left to right. The dots are coloured as the lines in the views are."""
    top_mm = 2 * math.ceil(max(before_mm.max(), after_mm.max(), 1) / 2)
    xs = np.linspace(LEFT, WIDTH - 6, len(after_mm) + 2)[1:-1].round().astype(int).tolist()
    radius = 4 if len(xs) <= 40 else 2

    def y(mm: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * mm / top_mm)

    pixmap = qt.QPixmap(WIDTH, HEIGHT)
    pixmap.fill(qt.QColor(38, 38, 38))
    painter = qt.QPainter(pixmap)
    try:
        painter.setRenderHint(qt.QPainter.Antialiasing)
        for mm in (0, top_mm // 2, top_mm):
            painter.setPen(qt.QColor(85, 85, 85))
            painter.drawLine(LEFT, y(mm), WIDTH - 6, y(mm))
            painter.setPen(qt.QColor(230, 230, 230))
            painter.drawText(6, y(mm) + 4, str(mm))
        painter.drawText(6, 14, _("Error (mm): ○ before, ● after"))
        painter.drawText(LEFT, HEIGHT - 5, _("Landmarks as in the table, worst first"))
        painter.setPen(qt.QColor(165, 165, 165))
        for x, mm in zip(xs, before_mm.tolist(), strict=True):
            painter.drawEllipse(x - radius, y(mm) - radius, 2 * radius, 2 * radius)
        shares = (after_mm / scale_mm * COLOUR_STEPS).round() / COLOUR_STEPS
        colours = (255 * Palette.LANDMARK_ERROR.at(shares)).astype(int).tolist()
        for rgb, dots in itertools.groupby(zip(colours, xs, after_mm.tolist(), strict=True), lambda dot: dot[0]):
            painter.setPen(qt.QColor(*rgb))
            painter.setBrush(qt.QBrush(qt.QColor(*rgb)))
            for _rgb, x, mm in dots:
                painter.drawEllipse(x - radius, y(mm) - radius, 2 * radius, 2 * radius)
    finally:
        painter.end()
    return pixmap

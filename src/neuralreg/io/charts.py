"""Small line and scatter charts, as SVG. Slicer has no plotting library that runs without its window."""

import math
from dataclasses import dataclass
from html import escape

import numpy as np

WIDTH, HEIGHT = 460, 290
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 445, 55, 245
_STYLES = (("#0072b2", "none"), ("#d55e00", "7 3"), ("#009e73", "2 3"), ("#cc79a7", "9 3 2 3"))
"""Dashes as well as colours, for print and for colour-blind readers."""


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    x: np.ndarray
    y: np.ndarray
    """NaN leaves a gap."""
    joined: bool = True


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    lines: list[Line]

    def svg(self) -> str:
        """Both axes include 0."""
        x_ticks, y_ticks = (_ticks(np.concatenate([getattr(line, axis) for line in self.lines])) for axis in "xy")

        def across(x: np.ndarray) -> np.ndarray:
            return np.interp(x, x_ticks[[0, -1]], [_LEFT, _RIGHT])

        def down(y: np.ndarray) -> np.ndarray:
            return np.interp(y, y_ticks[[0, -1]], [_BOTTOM, _TOP])

        parts = [
            f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
            _text(_LEFT, 18, self.title, 'font-weight="bold"'),
            _text((_LEFT + _RIGHT) / 2, _BOTTOM + 34, self.x_title, 'text-anchor="middle"'),
        ]
        for tick, x in zip(x_ticks, across(x_ticks), strict=True):
            parts.append(_text(x, _BOTTOM + 16, f"{tick:g}", 'text-anchor="middle"'))
        for tick, y in zip(y_ticks, down(y_ticks), strict=True):
            parts.append(f'<path d="M{_LEFT} {y:.1f}H{_RIGHT}" stroke="#ddd"/>')
            parts.append(_text(_LEFT - 6, y + 4, f"{tick:g}", 'text-anchor="end"'))
        legend_x = _LEFT
        for line, (colour, dashes) in zip(self.lines, _STYLES, strict=False):
            key = f"M{legend_x} 34h16" if line.name and line.joined else ""
            pen = f'fill="none" stroke="{colour}"'
            known = np.isfinite(line.y)
            places = [f"{x:.1f} {y:.1f}" for x, y in zip(across(line.x[known]), down(line.y[known]), strict=True)]
            if line.joined:
                moves = np.where(np.r_[False, known[:-1]][known], "L", "M")
                path = "".join(move + place for move, place in zip(moves, places, strict=True))
                parts.append(f'<path d="{key}{path}" {pen} stroke-width="2" stroke-dasharray="{dashes}"/>')
            dots = "".join(f"M{place}h0" for place in places)
            parts.append(f'<path d="{dots}" {pen} stroke-width="5" stroke-linecap="round"/>')
            parts.append(_text(legend_x + 20 * line.joined, 38, line.name))
            legend_x += 30 + 6 * len(line.name)
        frame = f'xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}"'
        return f'<svg {frame} font-family="sans-serif" font-size="11">{"".join(parts)}</svg>'


def _ticks(values: np.ndarray) -> np.ndarray:
    """Round numbers that span the values and 0, and are whole where the values are integers."""
    known = np.append(values[np.isfinite(values)], 0)
    span = float(np.ptp(known)) or 1.0
    power = 10.0 ** math.floor(math.log10(span / 5))
    step = max(next(power * each for each in (1, 2, 5, 10) if span / (power * each) <= 9), values.dtype.kind == "i")
    first = math.floor(known.min() / step)
    return step * np.arange(first, max(math.ceil(known.max() / step), first + 1) + 1)


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>'

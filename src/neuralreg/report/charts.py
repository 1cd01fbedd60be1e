"""Small line and scatter charts, as SVG. Slicer has no plotting library that runs without its window."""

import math
from dataclasses import dataclass, field
from html import escape

import numpy as np

_WIDTH, _HEIGHT, _CHARTS_ACROSS = 460, 290, 3
_LEFT, _TOP = 50, 55
_STYLES = (("#0072b2", "none"), ("#d55e00", "7 3"), ("#009e73", "2 3"), ("#cc79a7", "9 3 2 3"))
"""Lines differ in dashes as well as colour, for print and for colour-blind readers."""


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
    width: int = _WIDTH
    height: int = _HEIGHT
    tints: dict[int, str] = field(default_factory=dict)
    """A CSS colour for the column behind each of these x."""
    marked_x: int | None = None

    def svg(self) -> str:
        """Draw the chart as an SVG element. Both axes include 0."""
        right, bottom = self.width - 15, self.height - 45
        x_ticks, y_ticks = (_ticks(np.concatenate([getattr(line, axis) for line in self.lines])) for axis in "xy")

        def across(x: np.ndarray) -> np.ndarray:
            return np.interp(x, x_ticks[[0, -1]], [_LEFT, right])

        def down(y: np.ndarray) -> np.ndarray:
            return np.interp(y, y_ticks[[0, -1]], [bottom, _TOP])

        parts = [
            f'<rect width="{self.width}" height="{self.height}" fill="white"/>',
            _text(_LEFT, 18, self.title, 'font-weight="bold"'),
            _text((_LEFT + right) / 2, bottom + 34, self.x_title, 'text-anchor="middle"'),
        ]
        for at, colour in self.tints.items():
            start, end = across(at + np.array([-0.5, 0.5]))
            parts.append(
                f'<path d="M{start:.1f} {_TOP}H{end:.1f}V{bottom}H{start:.1f}z" fill="{colour}" opacity=".3"/>'
            )
        if self.marked_x is not None:
            parts.append(f'<path d="M{across(np.array(self.marked_x)):.1f} {_TOP}V{bottom}" stroke="black"/>')
        for tick, x in zip(x_ticks, across(x_ticks), strict=True):
            parts.append(_text(x, bottom + 16, f"{tick:g}", 'text-anchor="middle"'))
        for tick, y in zip(y_ticks, down(y_ticks), strict=True):
            parts.append(f'<path d="M{_LEFT} {y:.1f}H{right}" stroke="#ddd"/>')
            parts.append(_text(_LEFT - 6, y + 4, f"{tick:g}", 'text-anchor="end"'))
        legend_x = _LEFT
        for number, (line, (colour, dashes)) in enumerate(zip(self.lines, _STYLES, strict=False)):
            pen, known = f'fill="none" stroke="{colour}"', np.isfinite(line.y)
            places = [f"{x:.1f} {y:.1f}" for x, y in zip(across(line.x[known]), down(line.y[known]), strict=True)]
            if line.joined:
                moves = np.where(np.r_[False, known[:-1]][known], "L", "M")
                path = f"M{legend_x} 34h16" * bool(line.name) + "".join(map(str.__add__, moves, places))
                parts.append(f'<path d="{path}" {pen} stroke-width="2" stroke-dasharray="{dashes}"/>')
            dots = f"M{legend_x + 8} 34h.1" * bool(line.name) + "".join(f"M{place}h.1" for place in places)
            shape = "square" if number % 2 else "round"
            parts.append(f'<path d="{dots}" {pen} stroke-width="5" stroke-linecap="{shape}"/>')
            parts.append(_text(legend_x + 20, 38, line.name))
            legend_x += 30 + 6 * len(line.name)
        return _svg(self.width, self.height, f"<title>{escape(self.title)}</title>{''.join(parts)}")


def chart_sheet(charts: list[Chart]) -> str:
    """Draw `charts` of the default width in rows, as one SVG picture."""
    placed = "".join(
        f'<g transform="translate({n % _CHARTS_ACROSS * _WIDTH},{n // _CHARTS_ACROSS * _HEIGHT})">{chart.svg()}</g>'
        for n, chart in enumerate(charts)
    )
    return _svg(_CHARTS_ACROSS * _WIDTH, math.ceil(len(charts) / _CHARTS_ACROSS) * _HEIGHT, placed)


def _svg(width: int, height: int, content: str) -> str:
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">{content}</svg>'


def _ticks(values: np.ndarray) -> np.ndarray:
    """Choose round numbers that span the values and 0, and are whole where the values are integers."""
    known = np.append(values[np.isfinite(values)], 0)
    span = float(np.ptp(known)) or 1.0
    power = 10.0 ** math.floor(math.log10(span / 5))
    step = max(next(power * each for each in (1, 2, 5, 10) if span / (power * each) <= 9), values.dtype.kind == "i")
    first = math.floor(known.min() / step)
    return step * np.arange(first, max(math.ceil(known.max() / step), first + 1) + 1)


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>'

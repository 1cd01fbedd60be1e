"""The parts of a plane's picture as SVG, in the units of its frame. No text that a user gave comes near them."""

from neuralreg.report.planes import FRAME_HEIGHT, Stack
from neuralreg.report.quantities import Lengths


def svg(stack: Stack, content: str, css_class: str = "") -> str:
    return f'<svg class="{css_class}" viewBox="0 0 {stack.frame_width} {FRAME_HEIGHT}">{content}</svg>'


def covering(stack: Stack) -> str:
    """The attributes that make an element cover the planes of the `stack`."""
    left, top, width, height = stack.image_box
    return f'x="{left}" y="{top}" width="{width}" height="{height}"'


def image(stack: Stack, uri: str) -> str:
    return f'<image {covering(stack)} preserveAspectRatio="none" href="{uri}"/>'


def corner_text(stack: Stack, text: str, css_class: str = "") -> str:
    """Write `text` in the upper right corner."""
    return _text(stack.frame_width - 16, 54, text, f"end {css_class}")


def lettering(stack: Stack, plane: int, lengths: Lengths) -> str:
    """Draw the patient's sides, the name and position of the `plane`, and a scale bar."""
    width, (side, distance_mm), bar_mm = stack.frame_width, stack.position(plane), stack.scale_bar_mm
    edges = (30, 516), (width - 30, 516), (width // 2, 56), (width // 2, 980)
    return "".join(
        [
            *(_text(x, y, letter) for (x, y), letter in zip(edges, stack.letters, strict=True)),
            _text(16, 54, stack.name, "start"),
            _text(width - 16, 980, f"{side} {lengths(distance_mm, 0, '')}", "end"),
            _text(16, 956, f"{bar_mm:g} mm", "start"),
            f'<rect class="bar" x="16" y="970" width="{bar_mm * stack.units_per_mm:.1f}" height="10"/>',
        ]
    )


def _text(x: int, y: int, text: str, css_class: str = "") -> str:
    return f'<text class="{css_class}" x="{x}" y="{y}">{text}</text>'

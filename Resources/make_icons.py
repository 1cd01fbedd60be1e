"""Redraw the icons of the extension and of both modules: python Resources/make_icons.py"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

CHECKOUT = Path(__file__).resolve().parents[1]


def draw_icon(background: str, with_fan: bool) -> Image.Image:
    """A warped grid, drawn large and then reduced for smooth lines."""
    size = 1024
    icon = Image.new("RGBA", (size, size))
    draw = ImageDraw.Draw(icon)
    draw.rounded_rectangle((0, 0, size, size), 190, fill=background)
    if with_fan:
        draw.pieslice((-290, -700, size + 290, 920), 55, 125, fill="#ff8000")
    along = np.linspace(0.13, 0.87, 400)
    colours = ("#ffffff",) * 3 if with_fan else ("#28ae80", "#addc30", "#fde725")
    for offset, colour in zip((0.24, 0.5, 0.76), colours, strict=True):
        across = offset + 0.06 * np.sin(2 * np.pi * (along - 0.13) / 0.74)
        for x, y in size * np.vstack([np.column_stack([along, across]), np.column_stack([1 - across, along])]):
            draw.circle((x, y), 16 if with_fan else 28, fill=colour)
    return icon.resize((128, 128), Image.Resampling.LANCZOS)


if __name__ == "__main__":
    for path in ("Resources/NeuralRegistration.png", "INRRegistration/Resources/Icons/INRRegistration.png"):
        draw_icon("#440154", with_fan=False).save(CHECKOUT / path)
    draw_icon("#24406b", with_fan=True).save(CHECKOUT / "MRUSBrainShift/Resources/Icons/MRUSBrainShift.png")

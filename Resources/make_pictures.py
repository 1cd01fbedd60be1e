"""Redraw the icons and screenshots from the generated demo: python Testing/run_script.py Resources/make_pictures.py"""

from pathlib import Path

import numpy as np
import slicer
from PIL import Image, ImageDraw

from standins.application import open_panel
from standins.pythonqt import unwrap
from standins.slice_view import SliceView

RESOURCES = Path(__file__).resolve().parent
MODULE_ICONS = RESOURCES.parent / "INRRegistration/Resources/Icons"


def draw_icon() -> Image.Image:
    """A warped grid, drawn large and then reduced for smooth lines."""
    size = 1024
    icon = Image.new("RGBA", (size, size))
    draw = ImageDraw.Draw(icon)
    draw.rounded_rectangle((0, 0, size, size), 190, fill="#440154")
    along = np.linspace(0.13, 0.87, 400)
    for offset, colour in zip((0.24, 0.5, 0.76), ("#28ae80", "#addc30", "#fde725"), strict=True):
        across = offset + 0.06 * np.sin(2 * np.pi * (along - 0.13) / 0.74)
        for x, y in size * np.vstack([np.column_stack([along, across]), np.column_stack([1 - across, along])]):
            draw.circle((x, y), 28, fill=colour)
    return icon.resize((128, 128), Image.Resampling.LANCZOS)


def main() -> None:
    for path in (RESOURCES / "NeuralRegistration.png", MODULE_ICONS / "INRRegistration.png"):
        draw_icon().save(path)

    view, widget = SliceView(), open_panel("INRRegistration")
    view.node.SetOrientationToCoronal()
    demo = widget.logic.load_demo()
    before = view.render()
    Image.fromarray(before).resize((200, 150)).save(MODULE_ICONS / "INRRegistrationPhantom.png")
    widget.logic.register(**demo)
    Image.fromarray(np.hstack([before, view.render()])).save(RESOURCES / "Screenshots/overlay.png", optimize=True)
    panel = unwrap(widget.parent)
    panel.resize(480, 1)
    slicer.app.processEvents()
    panel.resize(480, panel.heightForWidth(480))
    panel.grab().save(str(RESOURCES / "Screenshots/panel.png"))


main()

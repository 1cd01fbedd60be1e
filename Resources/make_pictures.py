"""Redraw the icons and screenshots from the generated demos: python Testing/run_script.py Resources/make_pictures.py"""

from pathlib import Path

import numpy as np
import slicer
from PIL import Image, ImageDraw
from PySide6.QtCore import QPoint

from neuralreg_slicer.review.views import View
from standins.application import close_panel, open_panel
from standins.pythonqt import unwrap
from standins.views import SliceView

RESOURCES = Path(__file__).resolve().parent
SCREENSHOTS = RESOURCES / "Screenshots"
PANEL_WIDTH = 470


def icon_path(module_name: str, suffix: str = "") -> Path:
    return RESOURCES.parent / module_name / f"Resources/Icons/{module_name}{suffix}.png"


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


def save_panel(widget: object, path: Path, below_cut: object) -> None:
    """In two columns, because the stand-in draws every section open. The second begins with that control's section."""
    panel = unwrap(widget.parent)
    panel.resize(PANEL_WIDTH, 1)
    slicer.app.processEvents()
    panel.resize(PANEL_WIDTH, panel.heightForWidth(PANEL_WIDTH))
    panel.grab().save(str(path))
    whole, cut = Image.open(path), unwrap(below_cut).parentWidget().mapTo(panel, QPoint()).y()
    page = Image.new("RGB", (2 * whole.width, max(cut, whole.height - cut)), whole.getpixel((0, 0)))
    page.paste(whole.crop((0, 0, whole.width, cut)))
    page.paste(whole.crop((0, cut, whole.width, whole.height)), (whole.width, 0))
    page.save(path, optimize=True)


def save_pictures(rows: list[list[np.ndarray]], name: str) -> None:
    Image.fromarray(np.vstack([np.hstack(row) for row in rows])).save(SCREENSHOTS / name, optimize=True)


def run_demo(module_name: str, view: SliceView) -> tuple[object, np.ndarray]:
    """The module's widget after its demo has been registered, and the view before that."""
    slicer.mrmlScene.Clear()
    widget = open_panel(module_name)
    view.node.SetOrientationToCoronal()
    demo = widget.logic.load_demo()
    before = view.render()
    Image.fromarray(before).resize((200, 150)).save(icon_path(module_name, "Phantom"))
    widget.logic.register(**demo)
    return widget, before


def after_click(button: object, view: SliceView) -> np.ndarray:
    button.click()
    return view.render()


def save_series(widget: object, view: SliceView) -> None:
    slicer.mrmlScene.Clear()
    view.node.SetOrientationToCoronal()
    result, box = widget.logic.register_series(**widget.logic.load_series_demo()), widget.panel.series_box
    unwrap(box.selector).pick(result.node)  # the stand-in does not notice a new name by itself
    at_rest = view.render()
    result.show_frame(len(result.frames) // 2)
    save_pictures([[at_rest, view.render(), after_click(box.buttons["uncertainty"], view)]], "series.png")
    save_panel(widget, SCREENSHOTS / "series-panel.png", box.selector)


def main() -> None:
    for path in (RESOURCES / "NeuralRegistration.png", icon_path("INRRegistration")):
        draw_icon("#440154", with_fan=False).save(path)
    draw_icon("#24406b", with_fan=True).save(icon_path("MRUSBrainShift"))
    view = SliceView(size=(560, 420))

    widget, before = run_demo("INRRegistration", view)
    save_pictures([[before, view.render()]], "overlay.png")
    buttons = widget.panel.result_box.view_box.buttons
    rows = (View.FUSION, View.DIFFERENCE, View.CHECKERBOARD), (View.ERROR_BOUND, View.VOLUME_CHANGE, View.GRID)
    save_pictures([[after_click(buttons[each], view) for each in row] for row in rows], "views.png")
    save_panel(widget, SCREENSHOTS / "panel.png", widget.panel.result_box.landmark_box.table)
    save_series(widget, view)
    close_panel(widget)

    widget, _ = run_demo("MRUSBrainShift", view)
    box = widget.panel.result_box.view_box
    before, result = after_click(box.before_button, view), widget.logic.results()[0]
    widget.logic.follow(result, [result.get("structures"), result.get("moving_landmarks")], allow_failed=True)
    save_pictures([[before, after_click(box.after_button, view)]], "brain-shift.png")
    save_panel(widget, SCREENSHOTS / "brain-shift-panel.png", widget.panel.result_box.landmark_box.table)


main()

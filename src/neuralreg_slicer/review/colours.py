"""Colour scales, and the legends that explain them."""

from collections.abc import Sequence
from enum import Enum

import slicer
import vtk

from neuralreg.report import scales
from neuralreg_slicer.scene import Node, add_node

PALETTE_ATTRIBUTE = "NeuralRegistration.Palette"
GREY_ID = "vtkMRMLColorTableNodeGrey"
LEGEND_POSITION, LEGEND_SIZE = (0.99, 0.5), (0.08, 0.5)  # at the right edge, between the corners that Slicer writes in
VERDICT_RGB = {"ok": (27, 94, 32), "review": (138, 83, 0), "failed": (183, 28, 28), "pending": (80, 80, 80)}
NOT_ESTIMATED, FOLD = 1, 2
MARKS_RGBA = [(0, 0, 0, 0), (0.95, 0.55, 0.45, 1.0), (0.2, 1.0, 0.2, 1.0)]  # no grey, and no colour of their maps


class Palette(Enum):
    """Evenly spaced colours."""

    UNCERTAINTY = scales.UNCERTAINTY.colours
    ERROR_BOUND = scales.ERROR_BOUND.colours
    LANDMARK_ERROR = ("#00e5ff", "#b8ff5c", "#ffe600", "#ff8c00", "#ff1a1a")  # all bright, to show on any image
    SIGNED = ("#2166ac", "#67a9cf", "#f7f7f7", "#ef8a62", "#b2182b")
    DIFFERENCE = ("#8fd0ff", "#2a72c8", "#000000", "#d94a1e", "#ffc48f")
    MAGENTA = ("#000000", "#ff00ff")
    DIMMED = ("#000000", "#d9d9d9")  # these two are how a fusion shows the moving image alone

    def table_id(self) -> str:
        name, colours = self.name.capitalize().replace("_", " "), scales.colour_ramp(self.value, 256).tolist()
        return _table_id(name, [(*rgb, 1.0) for rgb in colours], self in (Palette.UNCERTAINTY, Palette.ERROR_BOUND))


def colour_volume(volume: Node, palette: Palette, low: float, high: float) -> Node:
    """Give a map a fixed scale, with NaN left clear. Returns its display node."""
    display = _fixed_scale(volume, low, high, palette.table_id())
    hide_below(display, vtk.VTK_FLOAT_MIN)
    display.InterpolateOff()  # interpolating would spread NaN over the region's edge
    return display


def hide_below(display: Node, value: float) -> None:
    display.SetThreshold(value, vtk.VTK_FLOAT_MAX)  # which also hides NaN
    display.ApplyThresholdOn()


def colour_marks(label_map: Node) -> None:
    """Colour a label map of `NOT_ESTIMATED` and `FOLD`."""
    label_map.CreateDefaultDisplayNodes()
    label_map.GetDisplayNode().SetAndObserveColorNodeID(_table_id("Not estimated, or folded", MARKS_RGBA))


def colour_as_stored(rgb_volume: Node) -> None:
    """Show a volume of RGB bytes as they are."""
    rgb_volume.SetVoxelVectorType(rgb_volume.VoxelVectorTypeColorRGB)
    _fixed_scale(rgb_volume, 0, 255, GREY_ID, "vtkMRMLVectorVolumeDisplayNode")


def display_like(volume: Node, model: Node | None) -> None:
    like = model and model.GetDisplayNode()
    if like and like.IsA("vtkMRMLScalarVolumeDisplayNode"):
        colours_id = like.GetColorNodeID() or GREY_ID  # an RGB volume has none
        _fixed_scale(volume, like.GetWindowLevelMin(), like.GetWindowLevelMax(), colours_id)
    else:
        volume.CreateDefaultDisplayNodes()


def add_legend(node: Node, title: str, label_format: str = "%4.0f") -> Node:
    """Add a colour bar. Slicer sizes its text so that the labels fill its width: keep those to four characters."""
    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(node)
    legend.SetTitleText(title)
    legend.SetLabelFormat(label_format)
    legend.SetNumberOfLabels(5)
    legend.SetPosition(*LEGEND_POSITION)
    legend.SetSize(*LEGEND_SIZE)
    for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
        text.SetBackgroundColor(0, 0, 0)  # white on bone would be unreadable
        text.SetBackgroundOpacity(0.6)
    return legend


def length_format(top_mm: float) -> str:
    """For the labels of a legend from 0 to `top_mm`, which is a power of two."""
    return "%4.0f" if top_mm >= 4 else "%4.1f" if top_mm >= 2 else "%4.2f"


def refresh_legends() -> None:
    """Slicer shows and hides a legend when the user changes a view's layers, but not when a script does."""
    for legend in slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode"):
        legend.Modified()


def _fixed_scale(
    volume: Node, low: float, high: float, colours_id: str, class_name: str = "vtkMRMLScalarVolumeDisplayNode"
) -> Node:
    """Set a window and colours. The display node is attached last, or its automatic window would take a histogram."""
    display = volume.GetDisplayNode() or add_node(class_name, "")
    display.AutoWindowLevelOff()
    display.SetWindowLevelMinMax(low, high)
    display.SetAndObserveColorNodeID(colours_id)
    volume.SetAndObserveDisplayNodeID(display.GetID())
    return display


def _table_id(name: str, colours_rgba: Sequence[tuple[float, ...]], is_saved: bool = False) -> str:
    """The scene's colour table of this name, added if it has none. Only those of saved volumes need saving."""
    for table in slicer.util.getNodesByClass("vtkMRMLColorTableNode"):
        if table.GetAttribute(PALETTE_ATTRIBUTE) == name:
            return table.GetID()
    table = add_node("vtkMRMLColorTableNode", name)
    table.SetAttribute(PALETTE_ATTRIBUTE, name)
    table.SetSaveWithScene(is_saved)
    table.SetHideFromEditors(not is_saved)  # Slicer's Save dialog passes over hidden nodes
    table.SetTypeToUser()
    with slicer.util.NodeModify(table):
        table.SetNumberOfColors(len(colours_rgba))
        table.GetLookupTable().SetTableRange(0, len(colours_rgba) - 1)
        for index, rgba in enumerate(colours_rgba):
            table.SetColor(index, name if rgba[3] else "-", *rgba)
    return table.GetID()

"""Colour scales, and the legends that explain them."""

from collections.abc import Sequence
from enum import Enum

import numpy as np
import slicer
import vtk

from neuralreg_slicer.scene import Node, add_node

PALETTE_ATTRIBUTE = "NeuralRegistration.Palette"
TOP_LEFT, BOTTOM_LEFT, RIGHT = (0.02, 0.9), (0.02, 0.1), (0.98, 0.5)
VERDICT_RGB = {"ok": (27, 94, 32), "review": (138, 83, 0), "failed": (183, 28, 28), "pending": (80, 80, 80)}
NOT_ESTIMATED, FOLD = 1, 2
MARKS_RGBA = [(0, 0, 0, 0), (0.95, 0.55, 0.45, 1.0), (0.2, 1.0, 0.2, 1.0)]  # no grey, and no colour of their maps


class Palette(Enum):
    """Evenly spaced colours. Slicer's own viridis and plasma (both CC0) are files that not every build has."""

    UNCERTAINTY = ("440154", "472d7b", "3b528b", "2c728e", "21918c", "28ae80", "5ec962", "addc30", "fde725")
    ERROR_BOUND = ("0d0887", "4c02a1", "7e03a8", "aa2395", "cc4778", "e66c5c", "f89540", "fdc527", "f0f921")
    LANDMARK_ERROR = ("00e5ff", "b8ff5c", "ffe600", "ff8c00", "ff1a1a")  # all bright, to show on any image
    SIGNED = ("2166ac", "67a9cf", "f7f7f7", "ef8a62", "b2182b")
    DIFFERENCE = ("8fd0ff", "2a72c8", "000000", "d94a1e", "ffc48f")
    GREY = ("000000", "ffffff")
    GREEN = ("000000", "00ff00")
    MAGENTA = ("000000", "ff00ff")
    ORANGE = ("000000", "ff8000")
    SLATE = ("000000", "5c82b8")

    def at(self, shares: np.ndarray) -> np.ndarray:
        """RGB from 0 to 1, (n, 3), at positions from 0 to 1 along the scale."""
        stops = np.array([list(bytes.fromhex(colour)) for colour in self.value]) / 255
        return np.column_stack([np.interp(shares, np.linspace(0, 1, len(stops)), channel) for channel in stops.T])

    def table_id(self) -> str:
        name = self.name.capitalize().replace("_", " ")
        return _table_id(name, [(*rgb, 1.0) for rgb in self.at(np.linspace(0, 1, 256)).tolist()])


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


def display_like(volume: Node, model: Node | None) -> None:
    like = model and model.GetDisplayNode()
    if like and like.IsA("vtkMRMLScalarVolumeDisplayNode"):
        colours_id = like.GetColorNodeID() or Palette.GREY.table_id()  # an RGB volume has none
        _fixed_scale(volume, like.GetWindowLevelMin(), like.GetWindowLevelMax(), colours_id)
    else:
        volume.CreateDefaultDisplayNodes()


def add_legend(node: Node, title: str, position: tuple[float, float] = RIGHT, label_format: str = "%4.1f") -> Node:
    """Add a colour bar. Slicer sizes its text so that the labels fill its width: keep those to four characters."""
    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(node)
    legend.SetTitleText(title)
    legend.SetLabelFormat(label_format)
    legend.SetNumberOfLabels(5 if position == RIGHT else 3)
    legend.SetPosition(*position)
    legend.SetSize(0.09, 0.45 if position == RIGHT else 0.3)
    for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
        text.SetBackgroundColor(0, 0, 0)  # white on bone would be unreadable
        text.SetBackgroundOpacity(0.6)
    return legend


def refresh_legends() -> None:
    """Slicer shows and hides a legend when the user changes a view's layers, but not when a script does."""
    for legend in slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode"):
        legend.Modified()


def _fixed_scale(volume: Node, low: float, high: float, colours_id: str) -> Node:
    """Set a window and colours. The display node is attached last, or its automatic window would take a histogram."""
    display = volume.GetDisplayNode() or add_node("vtkMRMLScalarVolumeDisplayNode", "")
    display.AutoWindowLevelOff()
    display.SetWindowLevelMinMax(low, high)
    display.SetAndObserveColorNodeID(colours_id)
    volume.SetAndObserveDisplayNodeID(display.GetID())
    return display


def _table_id(name: str, colours_rgba: Sequence[tuple[float, ...]]) -> str:
    """The scene's colour table of this name, added if it has none."""
    for table in slicer.util.getNodesByClass("vtkMRMLColorTableNode"):
        if table.GetAttribute(PALETTE_ATTRIBUTE) == name:
            return table.GetID()
    table = add_node("vtkMRMLColorTableNode", name)
    table.SetAttribute(PALETTE_ATTRIBUTE, name)
    table.SetHideFromEditors(False)  # Slicer's Save dialog passes over hidden nodes
    table.SetTypeToUser()
    with slicer.util.NodeModify(table):
        table.SetNumberOfColors(len(colours_rgba))
        table.GetLookupTable().SetTableRange(0, len(colours_rgba) - 1)
        for index, rgba in enumerate(colours_rgba):
            table.SetColor(index, name if rgba[3] else "-", *rgba)
    return table.GetID()

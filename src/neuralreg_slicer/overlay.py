"""Showing a result in the slice views, with its uncertainty on top."""

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from neuralreg_slicer.result import Result
from neuralreg_slicer.scene import Node, add_node

SCALE_MM = 2.0
"""The top of the colour scale. It is the same for every run, so that runs can be compared by eye."""
DEFAULT_OPACITY = 0.5
HATCH_ROLE = "notEstimated"
HATCHES_ACROSS_VOLUME = 24
MIN_HATCH_PERIOD = 6
PALETTE_ATTRIBUTE = "NeuralRegistration.Palette"
# Nine even steps of viridis (CC0). Slicer's own table is a file that not every build of Slicer has.
VIRIDIS = ("440154", "472d7b", "3b528b", "2c728e", "21918c", "28ae80", "5ec962", "addc30", "fde725")
HATCH_RGBA = (0.95, 0.55, 0.45, 1.0)  # neither a grey, as in the image, nor a colour of the scale


def prepare_overlay(result: Result) -> None:
    """Give the uncertainty volume its colours and legend, and hatch the region where nothing was estimated.

    That region cannot simply be left clear, because what lies below the threshold is clear too.
    """
    volume = result.get("uncertainty")
    display = add_node("vtkMRMLScalarVolumeDisplayNode", "")
    display.AutoWindowLevelOff()
    display.SetWindowLevelMinMax(0, SCALE_MM)
    display.SetThreshold(0, vtk.VTK_FLOAT_MAX)  # which also hides NaN
    display.ApplyThresholdOn()
    display.InterpolateOff()  # interpolating would spread NaN over the region's edge
    display.SetAndObserveColorNodeID(_palette("Uncertainty", _viridis()).GetID())
    volume.SetAndObserveDisplayNodeID(display.GetID())

    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(volume)
    legend.SetTitleText(_("FAILED\n(mm)") if result.verdict == "failed" else _("Uncertainty\n(mm)"))
    legend.SetLabelFormat("%.1f")
    legend.SetSize(0.1, 0.35)
    result.set(HATCH_ROLE, _add_hatch(volume, _("{result}: not estimated").format(result=result.name)))


def show_result(result: Result) -> None:
    """Put the aligned image in every slice view, or the fixed image if there is none, under the overlay."""
    hatch = result.get(HATCH_ROLE) if result.uncertaintyVolume else None
    show_layers(result.warpedVolume or result.get("fixed"), result.uncertaintyVolume, hatch)
    set_opacity(result, opacity(result))


def show_unless_failed(result: Result) -> None:
    """What appears without being asked for. A failed run gets only the fixed image: its overlay might look calm."""
    if result.verdict == "failed":
        show_layers(result.get("fixed"))
    else:
        show_result(result)


def show_layers(background: Node | None, foreground: Node | None = None, label: Node | None = None) -> None:
    slicer.util.setSliceViewerLayers(background, foreground, label, foregroundOpacity=DEFAULT_OPACITY, labelOpacity=1.0)
    _refresh_legends()


def hide_overlay(result: Result) -> None:
    for view in _views_showing(result):
        view.SetForegroundVolumeID(None)
        view.SetLabelVolumeID(None)
        view.SetLabelOpacity(1.0)
    _refresh_legends()


def opacity(result: Result) -> float:
    return float(result.node.GetParameter("opacity") or DEFAULT_OPACITY)


def set_opacity(result: Result, value: float) -> None:
    result.node.SetParameter("opacity", str(value))
    for view in _views_showing(result):
        view.SetForegroundOpacity(value)
        view.SetLabelOpacity(value)


def threshold_mm(result: Result) -> float:
    return result.get("uncertainty").GetDisplayNode().GetLowerThreshold()


def set_threshold_mm(result: Result, value: float) -> None:
    """Leave clear whatever is less uncertain than this."""
    result.get("uncertainty").GetDisplayNode().SetLowerThreshold(value)


def _refresh_legends() -> None:
    """Slicer shows and hides a legend when the user changes a view's layers, but not when a script does."""
    for legend in slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode"):
        legend.Modified()


def _views_showing(result: Result) -> list[Node]:
    volume = result.uncertaintyVolume
    views = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    return [view for view in views if volume and view.GetForegroundVolumeID() == volume.GetID()]


def _add_hatch(uncertainty: Node, name: str) -> Node:
    hatched = np.isnan(slicer.util.arrayFromVolume(uncertainty))
    period = max(MIN_HATCH_PERIOD, max(hatched.shape) // HATCHES_ACROSS_VOLUME)
    j, i = np.ogrid[: hatched.shape[1], : hatched.shape[2]]
    phase = (i + j) % period
    for k, plane in enumerate(hatched):  # diagonal sheets, which cut every view as stripes
        plane &= phase == -k % period
    hatch = add_node("vtkMRMLLabelMapVolumeNode", name)
    hatch.CopyOrientation(uncertainty)
    slicer.util.updateVolumeFromArray(hatch, hatched.view(np.uint8))
    hatch.CreateDefaultDisplayNodes()
    hatch.GetDisplayNode().SetAndObserveColorNodeID(_palette("Not estimated", [(0, 0, 0, 0), HATCH_RGBA]).GetID())
    return hatch


def _viridis() -> list[tuple[float, ...]]:
    ramp = vtk.vtkColorTransferFunction()
    for position, colour in zip(np.linspace(0, 1, len(VIRIDIS)), VIRIDIS, strict=True):
        ramp.AddRGBPoint(position, *(channel / 255 for channel in bytes.fromhex(colour)))
    return [(*ramp.GetColor(position), 1.0) for position in np.linspace(0, 1, 256)]


def _palette(name: str, colours_rgba: list[tuple[float, ...]]) -> Node:
    """The scene's colour table of this name, added if it has none."""
    for table in slicer.util.getNodesByClass("vtkMRMLColorTableNode"):
        if table.GetAttribute(PALETTE_ATTRIBUTE) == name:
            return table
    table = add_node("vtkMRMLColorTableNode", name)
    table.SetAttribute(PALETTE_ATTRIBUTE, name)
    table.SetHideFromEditors(False)  # Slicer's Save dialog passes over hidden nodes
    table.SetTypeToUser()
    with slicer.util.NodeModify(table):
        table.SetNumberOfColors(len(colours_rgba))
        table.GetLookupTable().SetTableRange(0, len(colours_rgba) - 1)
        for index, rgba in enumerate(colours_rgba):
            table.SetColor(index, name if rgba[3] else "-", *rgba)
    return table

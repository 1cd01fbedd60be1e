"""Each frame's verdict, in a corner of every view.

A colour legend's title is the only text in MRML that keeps its place on the screen. As a sequence of legends it plays
and is saved like the rest, whether or not this module is open.
"""

import slicer
from slicer.i18n import tr as _

from neuralreg_slicer.conversion.sequences import add_indexed_like, play_in_step
from neuralreg_slicer.results.series import BANNER_ROLE, INPUT_ROLE, SeriesResult
from neuralreg_slicer.review.colours import VERDICT_RGB
from neuralreg_slicer.scene import Node, add_node

POSITION = (0.02, 0.92)
BAR_SIZE = (0.005, 0.005)
FONT_SIZE = 16


def verdict_words() -> dict[str, str]:
    return {"ok": _("OK"), "review": _("REVIEW"), "failed": _("FAILED"), "pending": _("NOT REGISTERED")}


def add_banner(result: SeriesResult, browser: Node) -> None:
    holder = result.own(add_node("vtkMRMLModelNode", ""), _("verdict in the views"))
    holder.CreateDefaultDisplayNodes()
    holder.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
    holder.GetDisplayNode().SetVisibility2D(True)
    legend = result.own(slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(holder), _("verdict"))
    legend.SetUseColorNamesForLabels(False)
    legend.SetNumberOfLabels(0)  # or the title would be scaled with them
    legend.SetPosition(*POSITION)
    legend.SetSize(*BAR_SIZE)
    legend.GetTitleTextProperty().SetFontSize(FONT_SIZE)
    legend.GetTitleTextProperty().SetBackgroundOpacity(1)
    template = legend.NewInstance()
    template.CopyContent(legend)
    sequence = result.own(add_indexed_like(result.get(INPUT_ROLE)), _("verdict"))
    result.set(BANNER_ROLE, sequence)
    for number, frame in enumerate(result.frames):
        _write_on(template, number, frame.verdict)
        sequence.SetDataNodeAtValue(template, frame.index_value)
    play_in_step(browser, sequence, legend)


def update_banner(result: SeriesResult, number: int) -> None:
    frame, sequence = result.frames[number], result.get(BANNER_ROLE)
    if legend := sequence and sequence.GetDataNodeAtValue(frame.index_value):
        _write_on(legend, number, frame.verdict)
        sequence.UpdateDataNodeAtValue(legend, frame.index_value)


def _write_on(legend: Node, number: int, verdict: str) -> None:
    text = _("Series frame {number}: {verdict}")
    legend.SetTitleText(text.format(number=number, verdict=verdict_words()[verdict]))
    legend.GetTitleTextProperty().SetBackgroundColor(*(channel / 255 for channel in VERDICT_RGB[verdict]))

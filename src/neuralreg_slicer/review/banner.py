"""The verdict, and Before or After, at the top of the slice views.

A colour legend's title is the only text in MRML that keeps its place on the screen. A banner is such a legend on the
volume that it speaks of, so it shows in exactly those views that show this volume.
"""

from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg_slicer.review.colours import VERDICT_RGB
from neuralreg_slicer.review.decision import AnyResult, refuse_if_changed
from neuralreg_slicer.scene import Node, add_node

POSITION = (0.5, 0.985)  # Slicer writes in the corners
BAR_SIZE = (0.001, 0.001)
FONT_SIZE = 14


def verdict_words() -> dict[str, str]:
    return {"ok": _("OK"), "review": _("REVIEW"), "failed": _("FAILED"), "pending": _("NOT REGISTERED")}


def add_banner() -> Node:
    banner = add_node("vtkMRMLColorLegendDisplayNode", "")
    style(banner)
    return banner


def style(banner: Node) -> None:
    banner.SetUseColorNamesForLabels(False)
    banner.SetNumberOfLabels(0)  # or the title would be scaled with them
    banner.SetOrientation(banner.Horizontal)  # which centres the title
    banner.SetPosition(*POSITION)
    banner.SetSize(*BAR_SIZE)
    text = banner.GetTitleTextProperty()
    text.SetFontSize(FONT_SIZE)
    text.SetBackgroundOpacity(1)
    text.BoldOn()
    text.ShadowOff()


def write(banner: Node, subject: str, verdict: str, before: bool | None, is_changed: bool = False) -> None:
    """Such as "AFTER · Frame 3: OK". `before` is None for an image that the registration does not move."""
    when = {True: _("BEFORE") + " · ", False: _("AFTER") + " · ", None: ""}[before]
    words = f"{subject}: {verdict_words()[verdict]}"
    if is_changed and verdict != "failed":
        words, verdict = _("CHANGED SINCE THE RUN"), "review"
    banner.GetTitleTextProperty().SetBackgroundColor(*(channel / 255 for channel in VERDICT_RGB[verdict]))
    banner.SetTitleText(f" {when}{words} ")


def is_changed(result: AnyResult) -> bool:
    """Whether the verdict no longer speaks of what is in the scene."""
    try:
        refuse_if_changed(result)
    except InputError:
        return True
    return False


def put_on(banner: Node, volume: Node | None) -> None:
    """Move the banner to this volume. With None it shows nowhere."""
    if holder := banner.GetDisplayableNode():
        displays = list(map(holder.GetNthDisplayNode, range(holder.GetNumberOfDisplayNodes())))
        holder.RemoveNthDisplayNodeID(displays.index(banner))
    if volume:
        if not volume.GetDisplayNode():  # the first must be the image's own
            volume.CreateDefaultDisplayNodes()
        volume.AddAndObserveDisplayNodeID(banner.GetID())
    banner.SetAndObservePrimaryDisplayNode(volume.GetDisplayNode() if volume else None)
    banner.Modified()

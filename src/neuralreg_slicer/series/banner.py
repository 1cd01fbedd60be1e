"""Each frame's banner. As a sequence they play and are saved like the rest, whether or not this module is open."""

from collections.abc import Iterable

import slicer
from slicer.i18n import tr as _

from neuralreg_slicer.conversion.sequences import add_indexed_like, play_in_step, proxy_of
from neuralreg_slicer.results.series import BANNER_ROLE, INPUT_ROLE, SeriesResult
from neuralreg_slicer.review import banner
from neuralreg_slicer.review.banner import verdict_words as verdict_words
from neuralreg_slicer.scene import Node


def add_banner(result: SeriesResult, browser: Node) -> None:
    shown = result.own(banner.add_banner(), _("verdict"))
    result.set(BANNER_ROLE, result.own(add_indexed_like(result.get(INPUT_ROLE)), _("verdict")))
    _write(result, range(len(result.frames)))
    play_in_step(browser, result.get(BANNER_ROLE), shown)


def update_banner(result: SeriesResult, number: int) -> None:
    _write(result, [number])


def put_banner_on(result: SeriesResult, volume: Node | None) -> None:
    """`volume` is the proxy of the input or of the corrected frames. With None the banner shows nowhere."""
    if shown := proxy_of(result.get(BANNER_ROLE)):
        banner.put_on(shown, volume)
        if volume:
            _write(result, range(len(result.frames)), banner.is_changed(result))


def _write(result: SeriesResult, numbers: Iterable[int], is_changed: bool = False) -> None:
    if (sequence := result.get(BANNER_ROLE)) is None:
        return
    shown, frames, item = proxy_of(sequence), result.frames, slicer.vtkMRMLColorLegendDisplayNode()
    before = not shown or shown.GetDisplayableNode() is proxy_of(result.get(INPUT_ROLE))
    banner.style(item)
    with slicer.util.NodeModify(sequence):
        for number in numbers:
            banner.write(item, _("Frame {number}").format(number=number), frames[number].verdict, before, is_changed)
            sequence.SetDataNodeAtValue(item, frames[number].index_value)

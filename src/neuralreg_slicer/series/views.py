"""What the slice views show of a series. Unlike a pair's review it stays on show in other modules, to be played."""

import slicer

from neuralreg.io.images import one_channel
from neuralreg.report.planes import estimated_points
from neuralreg_slicer.conversion.sequences import proxy_of
from neuralreg_slicer.conversion.volumes import image_from_volume
from neuralreg_slicer.results.roles import Output
from neuralreg_slicer.results.series import BANNER_ROLE, INPUT_ROLE, SeriesResult
from neuralreg_slicer.review import framing, overlay, own_view, screen
from neuralreg_slicer.review.views import MAPS, Layers, View
from neuralreg_slicer.scene import Node
from neuralreg_slicer.series.banner import put_banner_on


def can_show(result: SeriesResult, view: str) -> bool:
    """`view` is "input", "carried", "corrected" or one of a pair's `MAPS`."""
    return all(_volumes(result, view))


def is_shown(result: SeriesResult, view: str) -> bool:
    has_carried = any(each.GetDisplayVisibility() for each in filter(None, map(proxy_of, result.carriedSequences)))
    if not can_show(result, view) or has_carried != (view == "carried"):
        return False
    wanted = [*(volume.GetID() for volume in _volumes(result, view)), None][:2]
    return any(
        [each.GetBackgroundVolumeID(), each.GetForegroundVolumeID()] == wanted for each in own_view.layer_nodes()
    )


def show(result: SeriesResult, view: str) -> None:
    screen.leave()
    background, *shown_map = _volumes(result, view)
    screen.show_layers(Layers(background, next(iter(shown_map), None), opacity=overlay.opacity(result)))
    bring_forward(result, view)


def show_first(result: SeriesResult) -> None:
    wanted = [] if result.carriedSequences else [View.ERROR_BOUND, "corrected"]
    if view := next((each for each in [*wanted, "carried"] if can_show(result, each)), None):
        show(result, view)
        reference = result.frames[result.reference].index_value
        outputs = filter(None, (result.errorBoundSequence, result.warpedSequence))
        volumes = [*(each.GetDataNodeAtValue(reference) for each in outputs), proxy_of(result.get(INPUT_ROLE))]
        framing.frame(estimated_points(one_channel(image_from_volume(next(filter(None, volumes))))))


def bring_forward(result: SeriesResult, view: str = "carried") -> None:
    """Show this run's banner, and hide those of other runs. The carried nodes show only in their own view."""
    for each in SeriesResult.in_scene():
        put_banner_on(each, _volumes(each, view)[0] if each == result else None)
        for carried in filter(None, map(proxy_of, each.carriedSequences)):
            carried.SetDisplayVisibility(each == result and view == "carried")


def update_old_banners() -> None:
    """The first release hung each banner on an empty model, with which a saved .mrml file does not load."""
    backgrounds = {view.GetBackgroundVolumeID() for view in own_view.layer_nodes()}
    for result in SeriesResult.in_scene():
        holder = (banner := proxy_of(result.get(BANNER_ROLE))) and banner.GetDisplayableNode()
        if holder and holder.IsA("vtkMRMLModelNode"):
            corrected, frames = proxy_of(result.warpedSequence), proxy_of(result.get(INPUT_ROLE))
            volume = corrected if corrected and corrected.GetID() in backgrounds else frames
            put_banner_on(result, volume if holder.GetDisplayNode().GetVisibility() else None)
            slicer.mrmlScene.RemoveNode(holder)


def _volumes(result: SeriesResult, view: str) -> list[Node]:
    """The background, and the foreground if there is one."""
    roles = [INPUT_ROLE if view in ("input", "carried") else Output.WARPED, *([view] if view in MAPS else [])]
    return [proxy_of(result.get(role)) for role in roles]

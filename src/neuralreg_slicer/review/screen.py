"""Taking the slice views for a review, and giving them back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.report.planes import estimated_points
from neuralreg_slicer.conversion.coordinates import flip_points
from neuralreg_slicer.conversion.sequences import proxy_of
from neuralreg_slicer.results import scratch
from neuralreg_slicer.results.delivered import delivered_image
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE
from neuralreg_slicer.results.series import SeriesResult
from neuralreg_slicer.review import banner, deformation, framing, own_view, side_by_side
from neuralreg_slicer.review.colours import refresh_legends
from neuralreg_slicer.review.views import COMPARISONS, Layers, View, layers_for
from neuralreg_slicer.scene import Node, id_of

BANNER_KEYS = {True: "banner before", False: "banner after"}
listeners: list[Callable[[], None]] = []
"""Called whenever `shown` has changed. The console and both panels share the slice views."""


@dataclass(frozen=True)
class Shown:
    result: PairResult
    view: View
    before: bool

    def is_before_in(self, view_name: str) -> bool:
        """Whether the slice view of this name shows the moving image as it was."""
        return view_name == side_by_side.BEFORE_VIEW if self.view is View.SIDE_BY_SIDE else self.before


def shown() -> Shown | None:
    memory = own_view.memory()
    if not (memory and (node := memory.GetNodeReference("result"))):
        return None
    return Shown(PairResult(node), View(memory.GetParameter("view")), memory.GetParameter("before") == "True")


def show(result: PairResult, view: View, before: bool = False, reframe: bool = True) -> None:
    """Raises `InputError`, and changes nothing, if the view cannot be made."""
    wanted = Shown(result, view, before and view in COMPARISONS and view is not View.SIDE_BY_SIDE)
    sides = (True, False) if view is View.SIDE_BY_SIDE else (wanted.before,)
    layers, memory = {side: layers_for(result, view, side) for side in sides}, own_view.keep()
    previous = memory.GetNodeReference("result")
    memory.SetNodeReferenceID("result", result.node.GetID())
    memory.SetParameter("view", str(view))
    memory.SetParameter("before", str(wanted.before))
    for each in own_view.layer_nodes():
        _fill(each, layers[wanted.is_before_in(each.GetLayoutName())])
        each.SetClipToBackgroundVolume(False)  # its default differs between builds
    for side, key in BANNER_KEYS.items():
        banner.put_on(
            scratch.scratch(result, key, banner.add_banner), layers[side].background if side in layers else None
        )
    update_banners()
    own_view.hide(filter(None, (proxy_of(each) for run in SeriesResult.in_scene() for each in run.carriedSequences)))
    if grid := scratch.find(result, deformation.GRID_KEY):
        slicer.app.applicationLogic().PauseRender()  # or a view may draw the grid before it has lines, and log an error
        grid.GetDisplayNode().SetVisibility(view is View.GRID)
        slicer.app.applicationLogic().ResumeRender()
    was_side_by_side = memory.GetParameter(side_by_side.KEY)
    (side_by_side.arrange if view is View.SIDE_BY_SIDE else side_by_side.undo)(memory, own_view.views())
    if has_new_layout := was_side_by_side != memory.GetParameter(side_by_side.KEY):
        slicer.app.processEvents(qt.QEventLoop.ExcludeUserInputEvents)  # lets the views take their new shape
    if previous is not result.node:
        scratch.discard(keep=result)
    if previous is not result.node and reframe:
        framing.frame(_registered_region(result))
    elif has_new_layout:
        framing.zoom(_registered_region(result))
    _announce()


def update_banners() -> None:
    """Write the shown result's verdict in the views, or that its inputs have changed since."""
    if now := shown():
        is_changed = banner.is_changed(now.result)
        for side, key in BANNER_KEYS.items():
            if legend := scratch.find(now.result, key):
                banner.write(
                    legend, _("Verdict"), now.result.verdict, None if now.view is View.FIXED else side, is_changed
                )


def show_first(result: PairResult) -> None:
    """Show a result's first view. A failed run gets only the fixed image, because its overlay might look calm."""
    for view in [*(map(View, result.engine.first_views) if result.verdict != "failed" else ()), View.FIXED]:
        try:
            return show(result, view)
        except InputError:  # an output was not asked for, or an input is gone
            continue
    leave()  # rather than keep another result on show under this one's verdict


def resume() -> None:
    """Scratch nodes are not saved, so a scene that was saved during a review needs its view made again."""
    if saved := shown():
        try:
            show(saved.result, saved.view, saved.before)
        except InputError:
            leave()


def leave() -> None:
    own_view.restore()
    scratch.discard()
    _announce()


def show_layers(layers: Layers) -> None:
    for view in own_view.layer_nodes():
        _fill(view, layers)
    refresh_legends()


def flick() -> None:
    """One step of the flicker view. It ends once the user has chosen another foreground."""
    for view in own_view.layer_nodes():
        if slicer.mrmlScene.GetNodeByID(view.GetForegroundVolumeID() or "") in scratch.nodes():
            view.SetForegroundOpacity(float(view.GetForegroundOpacity() < 0.5))


def point_out(point_lps_mm: Sequence[float]) -> None:
    """Jump there, and mark the place with the crosshair, which leaving the review puts back."""
    own_view.keep()
    framing.jump_to(np.asarray(point_lps_mm))
    for crosshair in slicer.util.getNodesByClass("vtkMRMLCrosshairNode"):
        crosshair.SetCrosshairRAS(flip_points(np.asarray(point_lps_mm)).tolist())
        crosshair.SetCrosshairMode(crosshair.ShowBasic)
    _announce()


def _fill(view: Node, layers: Layers) -> None:
    with slicer.util.NodeModify(view):
        view.SetBackgroundVolumeID(id_of(layers.background))
        view.SetForegroundVolumeID(id_of(layers.foreground))
        view.SetLabelVolumeID(id_of(layers.label))
        view.SetForegroundOpacity(layers.opacity)
        view.SetLabelOpacity(layers.label_opacity)
        view.SetCompositing(view.Alpha)


@lru_cache(maxsize=1)
def _registered_region(result: PairResult) -> np.ndarray:
    try:
        return estimated_points(delivered_image(result, ERROR_BOUND_ROLE))
    except InputError:  # the maps were not asked for
        return estimated_points(result.grid().image(np.zeros(result.grid().shape, np.uint8)))


def _announce() -> None:
    refresh_legends()
    for listener in list(listeners):
        listener()

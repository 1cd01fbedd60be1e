"""Taking the slice views for a review, and giving them back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import slicer

from neuralreg.errors import InputError
from neuralreg_slicer.conversion.coordinates import flip_points
from neuralreg_slicer.results import scratch
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.review import deformation, own_view, side_by_side
from neuralreg_slicer.review.colours import refresh_legends
from neuralreg_slicer.review.views import COMPARISONS, Layers, View, layers_for
from neuralreg_slicer.scene import Node, id_of

SHARE_OF_VIEW = (0.7, 0.85)  # across and up, which leaves room for the legend and the banner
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


def show(result: PairResult, view: View, before: bool = False) -> None:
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
    if grid := scratch.find(result, deformation.GRID_KEY):
        grid.GetDisplayNode().SetVisibility(view is View.GRID)
    was_side_by_side = memory.GetParameter(side_by_side.KEY)
    (side_by_side.arrange if view is View.SIDE_BY_SIDE else side_by_side.undo)(memory, own_view.views())
    if previous is not result.node:
        scratch.discard(keep=result)
        _frame(result)
    elif was_side_by_side != memory.GetParameter(side_by_side.KEY):
        _zoom(result)
    _announce()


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


def jump_to(point_lps_mm: np.ndarray) -> None:
    """Centre every slice view on a point, and aim the 3D views at it."""
    point_ras = flip_points(np.asarray(point_lps_mm)).tolist()
    for plane in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        plane.JumpSliceByCentering(*point_ras)
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        camera.SetFocalPoint(*point_ras)
        camera.ResetClippingRange()


def point_out(point_lps_mm: Sequence[float]) -> None:
    """Jump there, and mark the place with the crosshair, which leaving the review puts back."""
    own_view.keep()
    jump_to(np.asarray(point_lps_mm))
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
        view.SetCompositing(view.Add if layers.adds_colours else view.Alpha)


def _frame(result: PairResult) -> None:
    jump_to(result.grid().corners_mm().mean(0))
    _zoom(result)


def _zoom(result: PairResult) -> None:
    corners_ras = flip_points(result.grid().corners_mm())
    for plane in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        axes = slicer.util.arrayFromVTKMatrix(plane.GetSliceToRAS())[:3, :2]
        width_mm, height_mm = np.ptp(corners_ras @ axes, axis=0) / SHARE_OF_VIEW
        width, height, _depth = plane.GetDimensions()
        own_view.set_height_mm(plane, max(height_mm, width_mm * height / width))


def _announce() -> None:
    refresh_legends()
    for listener in list(listeners):
        listener()

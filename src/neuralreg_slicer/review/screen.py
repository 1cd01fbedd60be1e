"""Taking the slice views for a review, and giving them back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import slicer

from neuralreg.errors import InputError
from neuralreg_slicer.conversion.coordinates import flip_points
from neuralreg_slicer.results import scratch
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.review import deformation, own_view
from neuralreg_slicer.review.colours import refresh_legends
from neuralreg_slicer.review.views import COMPARISONS, Layers, View, layers_for

SWEEP_SHARE_OF_VIEW = 0.8
listeners: list[Callable[[], None]] = []
"""Called whenever `shown` has changed. The console and both panels share the slice views."""


@dataclass(frozen=True)
class Shown:
    result: PairResult
    view: View
    before: bool


def shown() -> Shown | None:
    memory = own_view.memory()
    if not (memory and (node := memory.GetNodeReference("result"))):
        return None
    return Shown(PairResult(node), View(memory.GetParameter("view")), memory.GetParameter("before") == "True")


def show(result: PairResult, view: View, before: bool = False) -> None:
    """Raises `InputError`, and changes nothing, if the view cannot be made."""
    before = before and view in COMPARISONS
    layers, memory = layers_for(result, view, before), own_view.keep()
    previous = memory.GetNodeReference("result")
    memory.SetNodeReferenceID("result", result.node.GetID())
    memory.SetParameter("view", str(view))
    memory.SetParameter("before", str(before))
    show_layers(layers)
    if grid := scratch.find(result, deformation.GRID_KEY):
        grid.GetDisplayNode().SetVisibility(grid is layers.grid)
    if previous is not result.node:
        scratch.discard(keep=result)
        _frame(result)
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
    if (saved := shown()) and not scratch.nodes():
        try:
            show(saved.result, saved.view, saved.before)
        except InputError:
            leave()


def leave() -> None:
    own_view.restore()
    scratch.discard()
    _announce()


def show_layers(layers: Layers) -> None:
    slicer.util.setSliceViewerLayers(
        layers.background, layers.foreground, layers.label, layers.opacity, layers.label_opacity
    )
    for view in own_view.layer_nodes():
        view.SetCompositing(view.Add if layers.adds_colours else view.Alpha)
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


def _frame(result: PairResult) -> None:
    slicer.app.applicationLogic().FitSliceToAll(False, False)  # without turning the planes to an oblique volume's axes
    if result.engine.fixed_is_sweep:
        sweep = result.grid()
        jump_to(sweep.corners_mm().mean(0))
        for plane in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            own_view.set_height_mm(plane, np.max(sweep.size * sweep.spacing_mm) / SWEEP_SHARE_OF_VIEW)


def _announce() -> None:
    refresh_legends()
    for listener in list(listeners):
        listener()

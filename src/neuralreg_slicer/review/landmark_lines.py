"""Each landmark pair as a line, coloured by its error, in the slice views and in 3D."""

from functools import partial

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin
from vtk.util import numpy_support

from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.report import scales
from neuralreg_slicer.conversion.coordinates import carry, flip_points
from neuralreg_slicer.results import scratch
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.review import colours, screen
from neuralreg_slicer.review.views import View
from neuralreg_slicer.scene import Node, add_node

SCALARS = "error_mm"
NEAR_SLICE_PER_SCALE = 2.5 / 8
RING_PER_VIEW = 0.03
BALL_PER_IMAGE_SIZE = 0.008


class LandmarkLines(VTKObservationMixin):
    """A slice view gets the pairs near its plane. Each has a ring, since a good pair's line is too short to see."""

    def __init__(self) -> None:
        super().__init__()
        self._result: PairResult | None = None
        self._scale, self._starts = scales.ERROR_BOUND, np.empty((0, 3))
        self._pairs: dict[bool, tuple[np.ndarray, np.ndarray]] = {}
        """The lines' ends and their errors in mm, before (True) and after."""

    def draw(self, result: PairResult, errors: LandmarkErrors, before: bool) -> None:
        """From each fixed point to its partner on the moving image as shown: uncorrected, or aligned."""
        self._result, self._starts, ends = result, flip_points(errors.fixed_mm), flip_points(errors.moving_mm)
        self._scale = scales.ERROR_BOUND.for_voxels_of(result.record["qc"].get("voxel_mm"))
        aligned_ends = carry(result.get("transform").GetTransformToParent(), ends)
        self._pairs = {True: (ends, errors.before_mm), False: (aligned_ends, errors.after_mm)}
        self.removeObservers()
        for plane in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            self._model(plane)
            self.addObserver(plane, vtk.vtkCommand.ModifiedEvent, self._draw_in_slice)
            self._draw_in_slice(plane)
        self._draw_in_3d(result, *self._pairs[before])

    def hide(self) -> None:
        self.removeObservers()
        for model in self._models():
            model.GetDisplayNode().SetVisibility(False)
        colours.refresh_legends()

    def _models(self) -> list[Node]:
        own = [node for node in scratch.nodes() if self._result and scratch.origin(node)[0] is self._result.node]
        return [node for node in own if node.IsA("vtkMRMLModelNode")]

    def _model(self, plane: Node | None) -> Node:
        assert self._result
        model = scratch.scratch(self._result, _key(plane), partial(_add_model, plane, self._scale.top_mm))
        display, shown = model.GetDisplayNode(), screen.shown()
        display.SetVisibility(True)
        has_other_legend = plane is not None and shown is not None and shown.view is View.DIFFERENCE
        legend = slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(model)
        legend.SetVisibility(display.GetNumberOfViewNodeIDs() > 0 and not has_other_legend)
        return model

    def _draw_in_slice(self, plane: Node, *event: object) -> None:
        if not ((shown := screen.shown()) and (model := self._result and scratch.find(self._result, _key(plane)))):
            return
        ends, errors_mm = self._pairs[shown.is_before_in(plane.GetLayoutName())]
        across, up, normal, origin = slicer.util.arrayFromVTKMatrix(plane.GetSliceToRAS())[:3].T
        heights = np.stack([(self._starts - origin) @ normal, (ends - origin) @ normal])
        near_mm = NEAR_SLICE_PER_SCALE * self._scale.top_mm
        near = (heights.min(0) < near_mm) & (heights.max(0) > -near_mm)
        angles = np.linspace(0, 2 * np.pi, 17)[:, None]
        ring = RING_PER_VIEW * min(plane.GetFieldOfView()[:2]) * (np.cos(angles) * across + np.sin(angles) * up)
        lines = np.stack([self._starts[near], ends[near]], 1)
        both = vtk.vtkAppendPolyData()
        for paths in (lines, self._starts[near, None] + ring):
            both.AddInputData(_polylines(paths, errors_mm[near]))
        model.SetPolyDataConnection(both.GetOutputPort())
        both.Update()

    def _draw_in_3d(self, result: PairResult, ends: np.ndarray, errors_mm: np.ndarray) -> None:
        grid = result.grid()
        radius_mm = BALL_PER_IMAGE_SIZE * float(np.linalg.norm(grid.size * grid.spacing_mm))
        tubes, ball, balls = vtk.vtkTubeFilter(), vtk.vtkSphereSource(), vtk.vtkGlyph3D()
        tubes.SetInputData(_polylines(np.stack([self._starts, ends], 1), errors_mm))
        tubes.SetRadius(radius_mm / 2)
        tubes.SetNumberOfSides(8)
        ball.SetRadius(radius_mm)
        balls.SetInputData(_polylines(self._starts[:, None], errors_mm))
        balls.SetSourceConnection(ball.GetOutputPort())
        balls.ScalingOff()
        balls.SetColorModeToColorByScalar()
        both = vtk.vtkAppendPolyData()
        for part in (tubes, balls):
            both.AddInputConnection(part.GetOutputPort())
        both.Update()
        self._model(None).SetAndObservePolyData(both.GetOutput())


def _key(plane: Node | None) -> str:
    return f"lines in {plane.GetLayoutName() if plane else '3D'}"


def _add_model(plane: Node | None, top_mm: float) -> Node:
    model = add_node("vtkMRMLModelNode", _("landmark pairs"))
    model.SetSelectable(False)  # or a point that is placed in 3D would land on a line
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    display.SetAndObserveColorNodeID(colours.Palette.LANDMARK_ERROR.table_id())
    display.SetActiveScalar(SCALARS, vtk.vtkAssignAttribute.POINT_DATA)
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(0, top_mm)
    display.SetScalarVisibility(True)
    display.SetVisibility2D(plane is not None)
    display.SetVisibility3D(plane is None)
    display.SetSliceDisplayModeToProjection()
    display.SetSliceIntersectionThickness(3)
    colours.add_legend(model, _("Landmark\nerror\n(mm)"), colours.length_format(top_mm))
    for view in [plane] if plane else slicer.util.getNodesByClass("vtkMRMLViewNode"):
        display.AddViewNodeID(view.GetID())
    return model


def _polylines(paths: np.ndarray, errors_mm: np.ndarray) -> vtk.vtkPolyData:
    """One line through each path of (n, length, 3)."""
    count, length = paths.shape[:2]
    points, lines, data = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    points.SetData(numpy_support.numpy_to_vtk(paths.reshape(-1, 3), deep=True))
    lines.SetData(length, numpy_support.numpy_to_vtk(np.arange(count * length), True, vtk.VTK_ID_TYPE))
    scalars = numpy_support.numpy_to_vtk(np.repeat(errors_mm, length).astype(np.float32), deep=True)
    scalars.SetName(SCALARS)
    data.SetPoints(points)
    data.SetLines(lines)
    data.GetPointData().SetScalars(scalars)
    return data

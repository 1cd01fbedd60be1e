"""Aiming the slice views and the 3D views."""

import numpy as np
import slicer

from neuralreg.report.planes import densest_point
from neuralreg_slicer.conversion.coordinates import flip_points
from neuralreg_slicer.review.own_view import set_height_mm

SHARE_OF_VIEW = (0.66, 0.8)  # across and up, which leaves room for the legend and the banner
MARGIN_MM = 3.0


def frame(points_mm: np.ndarray) -> None:
    """Fill every view with a region, given as LPS points (n, 3). Each slice cuts much of it, as in the report."""
    jump_to((points_mm.min(0) + points_mm.max(0)) / 2)
    zoom(points_mm)
    for plane in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        plane.JumpSliceByOffsetting(*flip_points(densest_point(points_mm)))
    radius_mm = (np.ptp(points_mm, axis=0).max() + MARGIN_MM) / 2 / SHARE_OF_VIEW[0]
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        distance_mm = radius_mm / np.tan(np.radians(camera.GetViewAngle() / 2))
        direction = np.array(camera.GetCamera().GetDirectionOfProjection())
        camera.SetPosition(*(camera.GetFocalPoint() - distance_mm * direction))
        camera.SetParallelScale(radius_mm)
        camera.ResetClippingRange()


def zoom(points_mm: np.ndarray) -> None:
    """Zoom the slice views as `frame` does, but leave them where they are."""
    points_ras = flip_points(points_mm)
    for plane in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        axes = slicer.util.arrayFromVTKMatrix(plane.GetSliceToRAS())[:3, :2]
        width_mm, height_mm = (np.ptp(points_ras @ axes, axis=0) + MARGIN_MM) / SHARE_OF_VIEW
        width, height, _depth = plane.GetDimensions()
        set_height_mm(plane, max(height_mm, width_mm * height / width))


def jump_to(point_lps_mm: np.ndarray) -> None:
    """Centre every view on a point, without turning it."""
    point_ras = flip_points(np.asarray(point_lps_mm, float))
    for plane in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        plane.JumpSliceByCentering(*point_ras)
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        position_ras = camera.GetPosition() + point_ras - camera.GetFocalPoint()
        camera.SetFocalPoint(*point_ras)
        camera.SetPosition(*position_ras)
        camera.ResetClippingRange()

"""Aiming the slice views and the 3D views."""

import numpy as np
import SimpleITK as sitk
import slicer

from neuralreg.report.planes import densest_point, estimated_points
from neuralreg_slicer.conversion.coordinates import flip_points
from neuralreg_slicer.review.own_view import set_height_mm

SHARE_OF_VIEW = (0.66, 0.8)  # across and up, which leaves room for the legend and the banner


def frame(estimate: sitk.Image) -> None:
    """Fill every view with the region where an image is not NaN. Each slice cuts much of it, as in the report."""
    points_mm = estimated_points(estimate)
    jump_to((points_mm.min(0) + points_mm.max(0)) / 2)
    zoom(estimate)
    for plane in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        plane.JumpSliceByOffsetting(*flip_points(densest_point(points_mm)))
    radius_mm = np.ptp(points_mm, axis=0).max() / 2 / SHARE_OF_VIEW[0]
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        distance_mm = radius_mm / np.tan(np.radians(camera.GetViewAngle() / 2))
        direction = np.array(camera.GetCamera().GetDirectionOfProjection())
        camera.SetPosition(*(camera.GetFocalPoint() - distance_mm * direction))
        camera.SetParallelScale(radius_mm)
        camera.ResetClippingRange()


def zoom(estimate: sitk.Image) -> None:
    """Zoom the slice views as `frame` does, but leave them where they are."""
    points_ras = flip_points(estimated_points(estimate))
    for plane in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        axes = slicer.util.arrayFromVTKMatrix(plane.GetSliceToRAS())[:3, :2]
        width_mm, height_mm = (np.ptp(points_ras @ axes, axis=0) + max(estimate.GetSpacing())) / SHARE_OF_VIEW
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

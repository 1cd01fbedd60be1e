"""Converting between RAS and LPS, which differ by the signs of x and y, and from a node to the world."""

import numpy as np
import slicer
import vtk

from neuralreg.geometry.landmarks import RAS_TO_LPS
from neuralreg_slicer.scene import Node

FLIP = np.diag([*RAS_TO_LPS, 1.0])


def flip_points(points: np.ndarray) -> np.ndarray:
    """Points or displacements (..., 3), in the other convention."""
    return points * RAS_TO_LPS


def to_world(node: Node) -> vtk.vtkAbstractTransform:
    """The whole chain of a node's parent transforms, from its own RAS to the world's."""
    transform = vtk.vtkGeneralTransform()
    if parent := node.GetParentTransformNode():
        parent.GetTransformToWorld(transform)
    return merged_if_linear(transform)


def carry(transform: vtk.vtkAbstractTransform, points: np.ndarray) -> np.ndarray:
    """Send points (n, 3) through a VTK transform."""
    return np.array([transform.TransformPoint(point) for point in points.tolist()]).reshape(-1, 3)


def merged_if_linear(transform: vtk.vtkAbstractTransform) -> vtk.vtkAbstractTransform:
    """Merge a chain of linear parts into one. A node that holds such a chain gives the identity as its matrix."""
    linear = vtk.vtkTransform()
    if not slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear):
        return transform
    merged = vtk.vtkTransform()
    merged.SetMatrix(linear.GetMatrix())
    return merged

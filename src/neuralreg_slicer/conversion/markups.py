"""Point lists and landmarks."""

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import Landmarks
from neuralreg_slicer.conversion.coordinates import carry, flip_points, to_world
from neuralreg_slicer.scene import Node, add_node

SIDE_RGB = {"fixed": (1.0, 1.0, 1.0), "moving": (0.85, 0.45, 1.0)}


def landmarks_from_markups(markups: Node, place: vtk.vtkAbstractTransform | None = None) -> Landmarks:
    """The control points as they lie in the world. One that is not placed is NaN, so that the others still pair up."""
    rows = range(markups.GetNumberOfControlPoints())
    if not rows:
        raise InputError(
            _('"{name}" has no points. Place some, or choose no landmarks.').format(name=markups.GetName())
        )
    points_mm = flip_points(carry(place or to_world(markups), slicer.util.arrayFromMarkupsControlPoints(markups)))
    points_mm[[markups.GetNthControlPointPositionStatus(row) != markups.PositionDefined for row in rows]] = np.nan
    return Landmarks(points_mm, tuple(map(markups.GetNthControlPointLabel, rows)))


def add_markups(landmarks: Landmarks | None, name: str, side: str) -> Node:
    """A list for the "fixed" or the "moving" image. The two look different, and are small enough to see past."""
    markups = add_node("vtkMRMLMarkupsFiducialNode", name)
    markups.CreateDefaultDisplayNodes()
    display = markups.GetDisplayNode()
    display.SetSelectedColor(*SIDE_RGB[side])
    display.SetGlyphScale(1.5)
    display.SetTextScale(2.2)
    if landmarks:
        with slicer.util.NodeModify(markups):
            for point_ras, label in zip(flip_points(landmarks.points_mm), landmarks.labels, strict=True):
                row = markups.AddControlPoint(np.nan_to_num(point_ras).tolist(), label)
                if np.isnan(point_ras).any():
                    markups.UnsetNthControlPointPosition(row)
    return markups

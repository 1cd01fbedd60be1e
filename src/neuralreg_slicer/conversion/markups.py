"""Point lists and landmarks."""

import numpy as np
import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import Landmarks
from neuralreg_slicer.conversion.frames import flip_points
from neuralreg_slicer.scene import Node, add_node


def landmarks_from_markups(markups: Node) -> Landmarks:
    """The control points as they lie in the world. One that is not placed is NaN, so that the others still pair up."""
    rows = range(markups.GetNumberOfControlPoints())
    if not rows:
        raise InputError(
            _('"{name}" has no points. Place some, or choose no landmarks.').format(name=markups.GetName())
        )
    points_mm = flip_points(slicer.util.arrayFromMarkupsControlPoints(markups, world=True))
    points_mm[[markups.GetNthControlPointPositionStatus(row) != markups.PositionDefined for row in rows]] = np.nan
    return Landmarks(points_mm, tuple(map(markups.GetNthControlPointLabel, rows)))


def add_markups(landmarks: Landmarks, name: str) -> Node:
    markups = add_node("vtkMRMLMarkupsFiducialNode", name)
    markups.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(markups):
        for point_ras, label in zip(flip_points(landmarks.points_mm), landmarks.labels, strict=True):
            markups.AddControlPoint(point_ras.tolist(), label)
    return markups

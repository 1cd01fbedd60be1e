"""One breath of the phantom, as a sequence."""

from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from INRRegistrationLib.demo import LABEL_MAP, use_lung_window
from INRRegistrationLib.logic import MODE, SERIES_MODE
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.geometry.transforms import field_transform
from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg.warping import Content, warp_image
from neuralreg_slicer.conversion.markups import add_markups
from neuralreg_slicer.conversion.sequences import SEQUENCE_CLASS, add_browser, proxy_of
from neuralreg_slicer.conversion.volumes import add_volume
from neuralreg_slicer.review import screen
from neuralreg_slicer.review.views import Layers
from neuralreg_slicer.scene import Node, add_node, all_or_nothing
from neuralreg_slicer.widgets.parameters import set_references

POINT_COUNT = 12
LUNG_RGB = (0.3, 0.75, 1.0)


def add_series_demo(spacing_mm: float, frame_count: int, parameter_node: Node) -> dict[str, Any]:
    """Frame 0 is the phantom at exhalation. The others read it through a growing share of the true motion."""
    phantom, unique = breathing_phantom(spacing_mm=spacing_mm), slicer.mrmlScene.GenerateUniqueName
    grid = Grid.of(phantom.moving)
    points_mm = grid.points_mm(np.ones(grid.shape, bool))
    exhalation_mm = (phantom.fixed_to_moving(points_mm) - points_mm).reshape(*grid.shape, 3)
    with all_or_nothing():
        sequence = add_node(SEQUENCE_CLASS, unique(_("Phantom breath")))
        sequence.SetIndexName("phase")
        sequence.SetIndexUnit("%")
        for phase in np.arange(frame_count) / frame_count:
            motion = field_transform(np.sin(np.pi * phase) ** 2 * exhalation_mm, grid)
            volume = add_volume(warp_image(phantom.moving, grid, motion, Content.IMAGE), sequence.GetName())
            sequence.SetDataNodeAtValue(volume, f"{100 * phase:.3g}")
            slicer.mrmlScene.RemoveNode(volume)
        add_browser(sequence).SetSelectedItemNumber(0)
        landmarks = Landmarks(phantom.moving_landmarks.points_mm[:POINT_COUNT])
        carry = [
            _add_lungs(phantom.moving_mask, unique(_("Phantom lungs"))),
            add_markups(landmarks, unique(_("Phantom points")), "moving"),
        ]
    for node in carry:
        node.SetDisplayVisibility(False)  # they would stand still beside their moving copies
    use_lung_window(proxy_of(sequence))
    _choose(sequence, carry, parameter_node)
    return {"sequence": sequence, "carry": carry}


def _add_lungs(mask: sitk.Image, name: str) -> Node:
    lungs, label_map = add_node("vtkMRMLSegmentationNode", name), add_volume(mask, name, LABEL_MAP)
    lungs.CreateDefaultDisplayNodes()
    lungs.GetDisplayNode().SetOpacity2DFill(0.1)
    segment_id = lungs.GetSegmentation().AddEmptySegment("lungs", _("Lungs"), LUNG_RGB)
    slicer.util.updateSegmentBinaryLabelmapFromArray(sitk.GetArrayFromImage(mask), lungs, segment_id, label_map)
    slicer.mrmlScene.RemoveNode(label_map)
    return lungs


def _choose(sequence: Node, carry: list[Node], parameter_node: Node) -> None:
    with slicer.util.NodeModify(parameter_node):
        parameter_node.SetParameter(MODE, SERIES_MODE)
        parameter_node.SetNodeReferenceID("sequence", sequence.GetID())
        set_references(parameter_node, "carry", carry)
        parameter_node.UnsetParameter("reference")
        for role in ("mask", "exclude"):
            parameter_node.SetNodeReferenceID(role, None)
            parameter_node.UnsetParameter(f"{role}_segment")
    screen.leave()
    screen.show_layers(Layers(proxy_of(sequence)))
    slicer.app.applicationLogic().FitSliceToAll()

"""The breathing phantom, as a pair of volumes and as a sequence."""

from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.geometry.transforms import field_transform
from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg.preparation.warping import Content, warp_image
from neuralreg_slicer.conversion.markups import add_markups
from neuralreg_slicer.conversion.masks import LABEL_MAP_CLASS, add_segmentation
from neuralreg_slicer.conversion.sequences import SEQUENCE_CLASS, add_browser, proxy_of
from neuralreg_slicer.conversion.volumes import add_volume
from neuralreg_slicer.demo import choose_demo, choose_pair
from neuralreg_slicer.engines import INR
from neuralreg_slicer.review.views import Layers
from neuralreg_slicer.scene import Node, add_node, all_or_nothing

POINT_COUNT = 12
LUNG_RGB = (0.3, 0.75, 1.0)
LUNG_WINDOW_HU = (-1100, 300)


def add_demo(spacing_mm: float, parameter_node: Node) -> dict[str, Node]:
    phantom = breathing_phantom(spacing_mm=spacing_mm)
    unique = slicer.mrmlScene.GenerateUniqueName
    with all_or_nothing():
        nodes = {
            "fixed": add_volume(phantom.fixed, unique(_("Phantom fixed"))),
            "moving": add_volume(phantom.moving, unique(_("Phantom moving"))),
            "fixed_mask": add_volume(phantom.fixed_mask, unique(_("Phantom fixed lungs")), LABEL_MAP_CLASS),
            "moving_mask": add_volume(phantom.moving_mask, unique(_("Phantom moving lungs")), LABEL_MAP_CLASS),
            "fixed_landmarks": add_markups(phantom.fixed_landmarks, unique(_("Phantom fixed landmarks")), "fixed"),
            "moving_landmarks": add_markups(phantom.moving_landmarks, unique(_("Phantom moving landmarks")), "moving"),
        }
    for node in nodes.values():
        node.CreateDefaultDisplayNodes()
    for role in ("fixed", "moving"):
        _use_lung_window(nodes[role])
        nodes[f"{role}_landmarks"].SetDisplayVisibility(False)  # they would cover the lungs
    without_masks = {role: node for role, node in nodes.items() if not role.endswith("mask")}
    choose_pair(without_masks, INR, parameter_node, Layers(nodes["fixed"], nodes["moving"]))
    return nodes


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
        lungs = add_segmentation(phantom.moving_mask, unique(_("Phantom lungs")), _("Lungs"), LUNG_RGB)
        lungs.GetDisplayNode().SetOpacity2DFill(0.1)
        carry = [lungs, add_markups(landmarks, unique(_("Phantom points")), "moving")]
    for node in carry:
        node.SetDisplayVisibility(False)  # they would stand still beside their moving copies
    _use_lung_window(proxy_of(sequence))
    parameter_node.UnsetParameter("reference")
    chosen = {"sequence": [sequence], "carry": carry, "mask": [], "exclude": []}
    choose_demo(chosen, parameter_node, Layers(proxy_of(sequence)))
    return {"sequence": sequence, "carry": carry}


def _use_lung_window(volume: Node) -> None:
    volume.GetDisplayNode().AutoWindowLevelOff()
    volume.GetDisplayNode().SetWindowLevelMinMax(*LUNG_WINDOW_HU)

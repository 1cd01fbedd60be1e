"""The breathing phantom, as nodes."""

import slicer
from slicer.i18n import tr as _

from INRRegistrationLib.logic import MODE, PAIR_MODE
from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg_slicer.conversion.markups import add_markups
from neuralreg_slicer.conversion.volumes import add_volume
from neuralreg_slicer.demo import choose_demo
from neuralreg_slicer.engines import INR
from neuralreg_slicer.review.views import Layers
from neuralreg_slicer.scene import Node, all_or_nothing

LABEL_MAP = "vtkMRMLLabelMapVolumeNode"
LUNG_WINDOW_HU = (-1100, 300)


def add_demo(spacing_mm: float, parameter_node: Node) -> dict[str, Node]:
    phantom = breathing_phantom(spacing_mm=spacing_mm)
    unique = slicer.mrmlScene.GenerateUniqueName
    with all_or_nothing():
        nodes = {
            "fixed": add_volume(phantom.fixed, unique(_("Phantom fixed"))),
            "moving": add_volume(phantom.moving, unique(_("Phantom moving"))),
            "fixed_mask": add_volume(phantom.fixed_mask, unique(_("Phantom fixed lungs")), LABEL_MAP),
            "moving_mask": add_volume(phantom.moving_mask, unique(_("Phantom moving lungs")), LABEL_MAP),
            "fixed_landmarks": add_markups(phantom.fixed_landmarks, unique(_("Phantom fixed landmarks")), "fixed"),
            "moving_landmarks": add_markups(phantom.moving_landmarks, unique(_("Phantom moving landmarks")), "moving"),
        }
    for node in nodes.values():
        node.CreateDefaultDisplayNodes()
    for role in ("fixed", "moving"):
        use_lung_window(nodes[role])
        nodes[f"{role}_landmarks"].SetDisplayVisibility(False)  # they would cover the lungs
    parameter_node.SetParameter(MODE, PAIR_MODE)
    choose_demo(nodes, INR, parameter_node, Layers(nodes["fixed"], nodes["moving"]))
    return nodes


def use_lung_window(volume: Node) -> None:
    volume.GetDisplayNode().AutoWindowLevelOff()
    volume.GetDisplayNode().SetWindowLevelMinMax(*LUNG_WINDOW_HU)

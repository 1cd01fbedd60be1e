"""The breathing phantom, as nodes."""

import slicer
from slicer.i18n import tr as _

from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg_slicer.conversion.markups import add_markups
from neuralreg_slicer.conversion.volumes import add_volume
from neuralreg_slicer.inputs import MASKS, NODE_CLASSES
from neuralreg_slicer.overlay import show_layers
from neuralreg_slicer.scene import Node, all_or_nothing, id_of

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
            "fixed_landmarks": add_markups(phantom.fixed_landmarks, unique(_("Phantom fixed landmarks"))),
            "moving_landmarks": add_markups(phantom.moving_landmarks, unique(_("Phantom moving landmarks"))),
        }
    for node in nodes.values():
        node.CreateDefaultDisplayNodes()
    for role in ("fixed", "moving"):
        nodes[role].GetDisplayNode().AutoWindowLevelOff()
        nodes[role].GetDisplayNode().SetWindowLevelMinMax(*LUNG_WINDOW_HU)
        nodes[f"{role}_landmarks"].SetDisplayVisibility(False)  # they would cover the lungs

    with slicer.util.NodeModify(parameter_node):
        for keyword in NODE_CLASSES:
            parameter_node.SetNodeReferenceID(keyword, id_of(nodes.get(keyword)))
        for keyword in MASKS:
            parameter_node.UnsetParameter(f"{keyword}_segment")
    show_layers(nodes["fixed"], nodes["moving"])
    slicer.app.applicationLogic().FitSliceToAll()
    return nodes

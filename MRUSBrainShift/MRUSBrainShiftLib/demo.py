"""The brain-shift phantom, as nodes."""

import slicer
from slicer.i18n import tr as _

from neuralreg.phantoms.brain import brain_shift_phantom
from neuralreg_slicer.conversion.markups import add_markups
from neuralreg_slicer.conversion.masks import add_segmentation
from neuralreg_slicer.conversion.volumes import add_volume
from neuralreg_slicer.demo import choose_pair
from neuralreg_slicer.engines import BRAIN_SHIFT
from neuralreg_slicer.review.views import Layers
from neuralreg_slicer.scene import Node, all_or_nothing

TUMOUR_RGB = (0.3, 0.9, 0.4)


def add_demo(seed: int, shift_mm: float, parameter_node: Node) -> dict[str, Node]:
    phantom = brain_shift_phantom(seed, shift_mm)
    unique = slicer.mrmlScene.GenerateUniqueName
    with all_or_nothing():
        nodes = {
            "mr": add_volume(phantom.mr, unique(_("Phantom MR"))),
            "us": add_volume(phantom.us, unique(_("Phantom sweep"))),
            "mr_landmarks": add_markups(phantom.mr_landmarks, unique(_("Phantom MR landmarks")), "moving"),
            "us_landmarks": add_markups(phantom.us_landmarks, unique(_("Phantom sweep landmarks")), "fixed"),
            "structures": add_segmentation(phantom.tumour_mask, unique(_("Phantom tumour")), _("Tumour"), TUMOUR_RGB),
        }
        for node in nodes.values():
            node.CreateDefaultDisplayNodes()
        nodes["structures"].GetDisplayNode().SetVisibility2DFill(False)
    choose_pair(nodes, BRAIN_SHIFT, parameter_node, Layers(nodes["mr"], nodes["us"]))
    return nodes

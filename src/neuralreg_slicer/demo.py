"""Choosing a generated demo in its module's panel."""

import slicer

from neuralreg_slicer.engines import Engine
from neuralreg_slicer.review import screen
from neuralreg_slicer.review.views import Layers
from neuralreg_slicer.running.inputs import MASKS, NODE_CLASSES
from neuralreg_slicer.scene import Node, id_of


def choose_demo(nodes: dict[str, Node], engine: Engine, parameter_node: Node, layers: Layers) -> None:
    """`nodes` are keyed as in the module's `register`. Every other input is cleared."""
    with slicer.util.NodeModify(parameter_node):
        for role in NODE_CLASSES:
            parameter_node.SetNodeReferenceID(role, id_of(nodes.get(engine.keyword(role))))
        for role in MASKS:
            parameter_node.UnsetParameter(f"{role}_segment")
    screen.leave()
    screen.show_layers(layers)
    slicer.app.applicationLogic().FitSliceToAll()

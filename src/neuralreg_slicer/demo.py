"""Choosing a generated demo in its module's panel."""

import slicer

from neuralreg_slicer.engines import EngineDisplay
from neuralreg_slicer.results.roles import NODE_CLASSES
from neuralreg_slicer.review import screen
from neuralreg_slicer.review.views import Layers
from neuralreg_slicer.scene import Node, set_references


def choose_pair(nodes: dict[str, Node], engine: EngineDisplay, parameter_node: Node, layers: Layers) -> None:
    """`nodes` are keyed as in the module's `register`. Every other input is cleared."""
    choose_demo({role: [nodes.get(engine.keyword(role))] for role in NODE_CLASSES}, parameter_node, layers)


def choose_demo(nodes_by_role: dict[str, list[Node | None]], parameter_node: Node, layers: Layers) -> None:
    with slicer.util.NodeModify(parameter_node):
        for role, nodes in nodes_by_role.items():
            set_references(parameter_node, role, nodes)
            parameter_node.UnsetParameter(f"{role}_segment")
        parameter_node.Modified()
    screen.leave()
    screen.show_layers(layers)
    slicer.app.applicationLogic().FitSliceToAll()

"""From input nodes, through the worker or a result folder, to a result in the scene."""

"""A finished registration, as nodes in the scene."""

import json
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import slicer

from neuralreg.geometry.grid import Grid
from neuralreg.record import described_grid
from neuralreg_slicer.engines import Engine, engine_of
from neuralreg_slicer.scene import Node, id_of

RESULT_CLASS = "vtkMRMLScriptedModuleNode"
MODULE_ATTRIBUTE = "NeuralRegistration.ResultOf"
ERROR_BOUND_ROLE = "error_bound"


class Output(StrEnum):
    """The nodes that a run can be asked for. Each value is also the result's reference role for that node."""

    TRANSFORM = "transform"
    WARPED = "warped"
    UNCERTAINTY = "uncertainty"
    """The error bound comes with it."""
    LANDMARKS = "landmarks"


@dataclass(frozen=True)
class PairResult:
    """Everything is kept on one MRML node, so it is saved with the scene. An absent or deleted output is None."""

    node: Node

    @classmethod
    def add(cls, module_name: str, name: str, record: dict[str, Any]) -> "PairResult":
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetName(name)
        node.SetAttribute(MODULE_ATTRIBUTE, module_name)  # before adding, which is when selectors look
        node.SetParameter("record", json.dumps(record))
        return cls(slicer.mrmlScene.AddNode(node))

    @classmethod
    def in_scene(cls) -> list["PairResult"]:
        """The results of every module, oldest first."""
        return [cls(node) for node in slicer.util.getNodesByClass(RESULT_CLASS) if node.GetAttribute(MODULE_ATTRIBUTE)]

    def get(self, role: str) -> Node:
        """An output, or an input by its keyword; None if there is none."""
        return self.node.GetNodeReference(str(role))

    def set(self, role: str, node: Node | None) -> None:
        self.node.SetNodeReferenceID(str(role), id_of(node))

    def recall(self, key: str) -> Any:
        """What `remember` stored, or None."""
        return json.loads(self.node.GetParameter(key) or "null")

    def remember(self, key: str, value: object) -> None:
        self.node.SetParameter(key, json.dumps(value))

    def grid(self, side: str = "fixed") -> Grid:
        """The voxels of an input image, in the world as it was registered."""
        return described_grid(self.record["inputs"][side])

    @property
    def engine(self) -> Engine:
        """Not told by the module: either one can open any result folder."""
        return engine_of(self.record)

    @property
    def module_name(self) -> str:
        return self.node.GetAttribute(MODULE_ATTRIBUTE)

    @property
    def name(self) -> str:
        return self.node.GetName()

    @property
    def record(self) -> dict[str, Any]:
        """What the command line writes as `result.json`."""
        return self.recall("record")

    @property
    def verdict(self) -> str:
        """One of "ok", "review" and "failed"."""
        return self.record["qc"]["verdict"]

    @property
    def reasons(self) -> tuple[str, ...]:
        return tuple(self.record["qc"]["reasons"])

    # These names are typed in Slicer's console, and follow its style.

    @property
    def transformNode(self) -> Node | None:
        """Moves what lies on the moving image onto the fixed image, from world to world."""
        return self.get(Output.TRANSFORM)

    @property
    def warpedVolume(self) -> Node | None:
        """The aligned moving image: on the fixed voxels, or for brain shift the whole corrected MR."""
        return self.get(Output.WARPED)

    @property
    def uncertaintyVolume(self) -> Node | None:
        """In mm, and NaN where nothing was estimated."""
        return self.get(Output.UNCERTAINTY)

    @property
    def errorBoundVolume(self) -> Node | None:
        """The distance in mm that the error is expected to stay under at 95% of points."""
        return self.get(ERROR_BOUND_ROLE)

    @property
    def landmarkTable(self) -> Node | None:
        return self.get(Output.LANDMARKS)

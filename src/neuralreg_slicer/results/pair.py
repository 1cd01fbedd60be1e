"""The finished registration of a pair, as nodes in the scene."""

from typing import Any

from neuralreg.geometry.grid import Grid
from neuralreg.record import described_grid
from neuralreg_slicer.engines import ENGINES, INR, Engine
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE, Output, shared_roles
from neuralreg_slicer.results.stored import SceneResult
from neuralreg_slicer.scene import Node


class PairResult(SceneResult):
    ATTRIBUTE = "NeuralRegistration.ResultOf"
    """Its value is the name of the module that lists the result."""

    def grid(self, side: str = "fixed") -> Grid:
        """The voxels of an input image, in the world as it was registered."""
        return described_grid(self.record["inputs"][side])

    @property
    def engine(self) -> Engine:
        """Read from the record, because either module can open a result of either engine."""
        return ENGINES.get(self.record["engine"], INR)

    @property
    def module_name(self) -> str:
        return self.node.GetAttribute(self.ATTRIBUTE)

    @property
    def reviewed_roles(self) -> list[str]:
        return [*shared_roles(), Output.TRANSFORM]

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

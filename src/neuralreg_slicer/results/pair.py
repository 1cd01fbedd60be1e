"""The finished registration of a pair, as nodes in the scene."""

from neuralreg.geometry.content_hash import described_grid
from neuralreg.geometry.grid import Grid
from neuralreg.quality.record import Record
from neuralreg_slicer.engines import ENGINES, INR, EngineDisplay
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE, Output, shared_roles
from neuralreg_slicer.results.stored import SceneResult, node_property


class PairResult(SceneResult):
    ATTRIBUTE = "NeuralRegistration.ResultOf"
    """Its value is the name of the module that lists the result."""
    transformNode = node_property(Output.TRANSFORM, "Moves what lies on the moving image onto the fixed image.")
    warpedVolume = node_property(Output.WARPED, "The aligned image, or for brain shift the whole corrected MR.")
    uncertaintyVolume = node_property(Output.UNCERTAINTY, "In mm, and NaN where nothing was estimated.")
    errorBoundVolume = node_property(ERROR_BOUND_ROLE, "The error should stay under this, in mm, at 95% of points.")
    landmarkTable = node_property(Output.LANDMARKS)

    def grid(self, side: str = "fixed") -> Grid:
        """The voxels of an input image, in the world as it was registered."""
        return described_grid(self.record["inputs"][side])

    @property
    def engine(self) -> EngineDisplay:
        """Read from the record, because either module can open a result of either engine."""
        return ENGINES.get(self.record["engine"], INR)

    @property
    def module_name(self) -> str:
        return self.node.GetAttribute(self.ATTRIBUTE)

    @property
    def reviewed_roles(self) -> list[str]:
        return [*shared_roles(), Output.TRANSFORM]

    @property
    def record(self) -> Record:
        """What the command line writes as `result.json`."""
        return self.recall("record")

    @property
    def verdict(self) -> str:
        """One of "ok", "review" and "failed"."""
        return self.record["qc"]["verdict"]

    @property
    def reasons(self) -> tuple[str, ...]:
        return tuple(self.record["qc"]["reasons"])

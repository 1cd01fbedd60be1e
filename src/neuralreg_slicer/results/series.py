"""A registered series, as nodes in the scene."""

from dataclasses import asdict, dataclass

import slicer

from neuralreg.workflows.series.folder import PENDING
from neuralreg_slicer.conversion.sequences import browser_of, proxy_of, shown_item
from neuralreg_slicer.results.folders import rename_folder
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE, Output
from neuralreg_slicer.results.stored import RUN_ATTRIBUTE, SceneResult, marked, node_property, unused_name
from neuralreg_slicer.scene import SERIES_ATTRIBUTE, Node, add_store, references

INPUT_ROLE, CARRIED_ROLE, BANNER_ROLE = "sequence", "carried", "banner"
FRAME_TABLE_ROLE, POINT_TABLE_ROLE, CHART_ROLE = "frame_table", "point_table", "chart"
BEST_TO_WORST = "ok", "review", PENDING, "failed"


@dataclass(frozen=True)
class FrameResult:
    index_value: str
    verdict: str = PENDING
    """One of "ok", "review", "failed" and "pending". The last two have no item in any of the result's sequences."""
    reasons: tuple[str, ...] = ()
    motion_mm: float | None = None
    uncertainty_mm: float | None = None
    error_bound_mm: float | None = None
    """These three are means over the registered region."""
    discrepancy_mm: float | None = None
    """The mean over the carried points, with several seeds."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "reasons", tuple(self.reasons))

    @property
    def has_result(self) -> bool:
        return self.verdict in ("ok", "review")


class SeriesResult(SceneResult):
    ATTRIBUTE = SERIES_ATTRIBUTE
    transformSequence = node_property(Output.TRANSFORM, "Each item moves what lies on its frame onto the reference.")
    warpedSequence = node_property(Output.WARPED, "The motion-corrected frames, on the reference frame's voxels.")
    uncertaintySequence = node_property(Output.UNCERTAINTY, "In mm, and NaN where nothing was estimated.")
    errorBoundSequence = node_property(ERROR_BOUND_ROLE)
    frameTable, pointTable, chartNode = map(node_property, (FRAME_TABLE_ROLE, POINT_TABLE_ROLE, CHART_ROLE))

    @classmethod
    def add(
        cls, name: str, number: str | None, sequence: Node, reference: int, frames: list[FrameResult]
    ) -> "SeriesResult":
        name = unused_name(name, {each.node.GetParameter("name") for each in cls.in_scene()}.__contains__)
        result = cls(add_store(cls.ATTRIBUTE, "true", name, reference=str(reference)))
        result.node.SetParameter("name", name)
        result.node.SetAttribute(RUN_ATTRIBUTE, number)
        result.remember("frames", list(map(asdict, frames)))
        result.set_frames(frames)
        result.set(INPUT_ROLE, sequence)
        return result

    def set_frames(self, frames: list[FrameResult]) -> None:
        """Store the frames, and put the worst one's verdict before the name of each node."""
        with slicer.util.NodeModify(self.node):
            old_mark = marked("", self.verdict)
            self.remember("frames", list(map(asdict, frames)))
            for node in self.owned:
                node.SetName(marked(node.GetName().removeprefix(old_mark), self.verdict))
            self.node.SetName(marked(self.node.GetParameter("name"), self.verdict))
            rename_folder(self.owned, self.name)

    @property
    def reviewed_roles(self) -> list[str]:
        return [INPUT_ROLE, Output.TRANSFORM, CARRIED_ROLE]

    @property
    def reference(self) -> int:
        return self.recall("reference")

    @property
    def frames(self) -> list[FrameResult]:
        return [FrameResult(**each) for each in self.recall("frames")]

    @property
    def verdict(self) -> str:
        """The worst frame's verdict. An unfinished series is never better than "pending"."""
        return max((frame.verdict for frame in self.frames), key=BEST_TO_WORST.index)

    @property
    def browser(self) -> Node | None:
        return (verdicts := self.get(BANNER_ROLE)) and browser_of(verdicts)

    @property
    def shown_frame(self) -> int:
        """The number of the frame that the browser stands at, or -1 if it stands at none."""
        return shown_item(verdicts) if (verdicts := self.get(BANNER_ROLE)) else -1

    def show_frame(self, number: int) -> None:
        """Turn the browser to the frame with this `number`, counted from 0."""
        if self.browser:
            self.browser.SetSelectedItemByIndexValue(self.frames[number].index_value)

    def proxy(self, sequence: Node | None) -> Node | None:
        """The node that shows the current frame of `sequence`, which is the input or one of the results."""
        return proxy_of(sequence)

    @property
    def carriedSequences(self) -> list[Node]:
        """One for each carried node, in the order given. Each item lies on its own frame."""
        return references(self.node, CARRIED_ROLE)

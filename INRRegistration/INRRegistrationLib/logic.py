"""The module's Python interface. It is imported at Slicer's start-up, so each method imports what it needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from neuralreg_slicer.logic import RegistrationLogic
from neuralreg_slicer.scene import Node

if TYPE_CHECKING:
    from neuralreg_slicer.conversion.masks import Mask
    from neuralreg_slicer.jobs.job import JobProgress, WorkerJob
    from neuralreg_slicer.results.pair import PairResult
    from neuralreg_slicer.results.series import SeriesResult

MODE, PAIR_MODE, SERIES_MODE = "mode", "pair", "series"
SERIES_RESULT_ROLE = "series_result"


class INRRegistrationLogic(RegistrationLogic):
    def register(self, fixed: Node, moving: Node, **keywords: Any) -> Any:
        """Align the moving volume with the fixed one, and return the `PairResult`.

        Further inputs are fixed_mask, fixed_exclude, fixed_labels, fixed_landmarks, the same for moving, structures and
        initial. Settings are the fields of `neuralreg.Settings` (preset, seed, device, ...). `outputs` lists any of
        "transform", "warped", "uncertainty" and "landmarks"; the default is all of them.

        With `on_done`, this returns a job at once, and calls `on_done(job)` when it has ended for whatever reason.
        `job.result()` then returns the result or raises the error, and `job.cancel()` stops it before that.
        """
        from neuralreg import Settings
        from neuralreg_slicer.engines import INR

        return self._register(INR, Settings, fixed=fixed, moving=moving, **keywords)

    def register_series(
        self,
        sequence: Node,
        reference: int = 0,
        *,
        carry: Node | Iterable[Node] = (),
        mask: Mask | None = None,
        exclude: Mask | None = None,
        seeds: int = 1,
        outputs: Iterable[str] | None = None,
        name: str = "",
        show: bool = True,
        on_progress: Callable[[JobProgress], None] | None = None,
        on_done: Callable[[WorkerJob[SeriesResult]], None] | None = None,
        **settings: Any,
    ) -> Any:
        """Align every frame of a sequence with frame number `reference`, and return the `SeriesResult`.

        `carry` has markups and segmentations on the reference frame, where `mask` and `exclude` lie too. The rest is
        as for `register`. Frames join the scene as they finish, and stay whatever happens: see `series_results`.
        """
        from neuralreg import Settings
        from neuralreg_slicer.jobs.job import WorkerJob
        from neuralreg_slicer.jobs.torch_setup import ensure_torch
        from neuralreg_slicer.series.inputs import SeriesInputs
        from neuralreg_slicer.series.run import SeriesRun

        inputs = SeriesInputs(
            sequence, reference, list(carry) if isinstance(carry, Iterable) else [carry], mask, exclude
        )
        run = SeriesRun(inputs, asdict(Settings(**settings)), seeds, outputs, name, show, self._choose_series)
        ensure_torch()
        task = "neuralreg_slicer.jobs.series_task:register_series"
        job = WorkerJob(task, run.prepare, run.collect, inputs.nodes(), on_progress, on_done, run.collect_frame)
        return job if on_done else job.result()

    def series_results(self) -> list[SeriesResult]:
        """The scene's registered series, oldest first. Those that were cancelled or are still running count too."""
        from neuralreg_slicer.results.series import SeriesResult

        return SeriesResult.in_scene()

    def load_demo(self, spacing_mm: float = 3.0) -> dict[str, Node]:
        """Generate the breathing phantom and choose it in the panel. Returns its nodes, as keywords for `register`."""
        from INRRegistrationLib.demo import add_demo

        return add_demo(spacing_mm, self.getParameterNode())

    def load_series_demo(self, spacing_mm: float = 4.0, frame_count: int = 6) -> dict[str, Any]:
        """Generate one breath of the phantom and choose it in the panel. Returns keywords for `register_series`."""
        from INRRegistrationLib.series_demo import add_series_demo

        return add_series_demo(spacing_mm, frame_count, self.getParameterNode())

    def _chosen(self, result: PairResult) -> PairResult:
        self.getParameterNode().SetParameter(MODE, PAIR_MODE)
        return super()._chosen(result)

    def _choose_series(self, result: SeriesResult) -> None:
        self.getParameterNode().SetParameter(MODE, SERIES_MODE)
        self.getParameterNode().SetNodeReferenceID(SERIES_RESULT_ROLE, result.node.GetID())

"""What both modules' Python interfaces share. Slicer imports it at start-up, so each method imports what it needs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

if TYPE_CHECKING:
    from neuralreg.geometry.landmarks import LandmarkErrors
    from neuralreg.quality.review import Review
    from neuralreg_slicer.engines import Engine
    from neuralreg_slicer.jobs.job import JobProgress, WorkerJob
    from neuralreg_slicer.results.pair import PairResult
    from neuralreg_slicer.scene import Node

RESULT_ROLE = "result"


class RegistrationLogic(ScriptedLoadableModuleLogic):
    def results(self) -> list[PairResult]:
        """This module's results in the scene, oldest first."""
        from neuralreg_slicer.results.pair import PairResult

        return [result for result in PairResult.in_scene() if result.module_name == self.moduleName]

    def follow(
        self, result: PairResult, nodes: Iterable[Node], onto: str = "fixed", allow_failed: bool = False
    ) -> None:
        """Carry nodes from the moving image onto the fixed one, or with `onto="moving"` the other way."""
        from neuralreg_slicer.following.follow import follow

        follow(result, nodes, onto, allow_failed)

    def undo_follow(self, result: PairResult, nodes: Iterable[Node] | None = None) -> None:
        """Put back these followers of the result, or all of them."""
        from neuralreg_slicer.following.follow import undo_follow

        undo_follow(result, nodes)

    def open_result(
        self, folder: str | os.PathLike[str], *, fixed: Node, moving: Node, show: bool = True
    ) -> PairResult:
        """Read a result folder of either engine. For brain shift, the ultrasound is `fixed`."""
        from neuralreg_slicer.running.opening import open_result

        return self._chosen(open_result(self.moduleName, folder, fixed, moving, show))

    def landmark_errors(self, result: PairResult) -> LandmarkErrors | None:
        """Measure the result's point lists as they are now. Raises `InputError` if they cannot be."""
        from neuralreg import InputError
        from neuralreg_slicer.review.landmarks import measure

        measured = measure(result)
        if measured.problem:
            raise InputError(measured.problem)
        return measured.errors

    def review(self, result: PairResult) -> Review | None:
        """The decision that a reviewer recorded in the panel, if any."""
        from neuralreg_slicer.review.decision import review_of

        return review_of(result)

    def export_report(self, result: PairResult, path: str | os.PathLike[str], case_label: str = "") -> None:
        from neuralreg_slicer.review.export import export_report

        export_report(result, path, case_label)

    def check_setup(
        self,
        device: str = "auto",
        on_progress: Callable[[JobProgress], None] | None = None,
        on_done: Callable[[WorkerJob[str]], None] | None = None,
    ) -> Any:
        """Run a tiny registration, and return a sentence about it or raise what is wrong. See `register`."""
        from neuralreg_slicer.engines import BRAIN_SHIFT, INR
        from neuralreg_slicer.jobs.setup_check import start_setup_check
        from neuralreg_slicer.jobs.torch_setup import ensure_torch

        ensure_torch()
        engine = BRAIN_SHIFT if self.moduleName == "MRUSBrainShift" else INR
        job = start_setup_check(engine, device, on_progress, on_done)
        return job if on_done else job.result()

    def _register(
        self,
        engine: Engine,
        settings_class: type,
        /,
        *,
        outputs: Iterable[str] | None = None,
        name: str = "",
        show: bool = True,
        on_progress: Callable[[JobProgress], None] | None = None,
        on_done: Callable[[WorkerJob[PairResult]], None] | None = None,
        **options: Any,
    ) -> Any:
        """`options` are inputs, under the engine's keywords, and the fields of its settings."""
        from neuralreg_slicer.jobs.job import WorkerJob
        from neuralreg_slicer.jobs.torch_setup import ensure_torch
        from neuralreg_slicer.running.inputs import Inputs
        from neuralreg_slicer.running.pair import PairRun

        given = {role: options.pop(engine.keyword(role), None) for role in engine.roles}
        inputs = Inputs(**given, engine=engine)
        run = PairRun(self.moduleName, inputs, asdict(settings_class(**options)), outputs, name, show)

        def collect(folder: Path, landmark_errors: Any) -> PairResult:
            return self._chosen(run.collect(folder, landmark_errors))

        ensure_torch()
        task = "neuralreg_slicer.jobs.tasks:register"
        job = WorkerJob(task, run.prepare, collect, inputs.nodes().values(), on_progress, on_done)
        return job if on_done else job.result()

    def _chosen(self, result: PairResult) -> PairResult:
        from neuralreg_slicer.review.landmark_editing import editing_in

        editing_in(self.moduleName).watch(result)
        self.getParameterNode().SetNodeReferenceID(RESULT_ROLE, result.node.GetID())  # the panel shows it
        return result

"""The module's Python interface. It is imported at Slicer's start-up, so each method imports what it needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

if TYPE_CHECKING:
    from neuralreg_slicer.jobs.job import Job, Status
    from neuralreg_slicer.result import Result
    from neuralreg_slicer.scene import Node

RESULT_ROLE = "result"


class INRRegistrationLogic(ScriptedLoadableModuleLogic):
    def register(
        self,
        fixed: Node,
        moving: Node,
        *,
        outputs: Iterable[str] | None = None,
        name: str = "",
        show: bool = True,
        on_progress: Callable[[Status], None] | None = None,
        on_done: Callable[[Job[Result]], None] | None = None,
        **options: Any,
    ) -> Any:
        """Align the moving volume with the fixed one, and return the `Result`.

        `options` are further inputs (fixed_mask, moving_mask, fixed_exclude, moving_exclude, fixed_landmarks,
        moving_landmarks, initial) and the fields of `neuralreg.Settings` (preset, seed, device, ...). `outputs` lists
        any of "transform", "warped", "uncertainty" and "landmarks"; the default is all of them.

        With `on_done`, this returns a `Job` at once, and calls `on_done(job)` when it has ended for whatever reason.
        `job.result()` then returns the result or raises the error, and `job.cancel()` stops it before that.
        """
        from neuralreg import Settings
        from neuralreg_slicer.inputs import Inputs
        from neuralreg_slicer.jobs.job import Job
        from neuralreg_slicer.run import Run
        from neuralreg_slicer.torch_setup import ensure_torch

        further_inputs = {field.name: options.pop(field.name) for field in fields(Inputs) if field.name in options}
        inputs = Inputs(fixed, moving, **further_inputs)
        run = Run(self.moduleName, inputs, asdict(Settings(**options)), outputs, name, show)

        def collect(folder: Path, landmark_errors: Any) -> Result:
            result = run.collect(folder, landmark_errors)
            self.getParameterNode().SetNodeReferenceID(RESULT_ROLE, result.node.GetID())  # the panel shows it
            return result

        ensure_torch()
        task = "neuralreg_slicer.jobs.tasks:register"
        job = Job(task, run.prepare, collect, inputs.nodes().values(), on_progress, on_done)
        return job if on_done else job.result()

    def results(self) -> list[Result]:
        """This module's results in the scene, oldest first."""
        from neuralreg_slicer.result import Result

        return [result for result in Result.in_scene() if result.module_name == self.moduleName]

    def follow(self, result: Result, nodes: Iterable[Node], onto: str = "fixed", allow_failed: bool = False) -> None:
        """Carry nodes from the moving image onto the fixed one, or with `onto="moving"` the other way."""
        from neuralreg_slicer.follow import follow

        follow(result, nodes, onto, allow_failed)

    def undo_follow(self, result: Result, nodes: Iterable[Node] | None = None) -> None:
        """Put back these followers of the result, or all of them."""
        from neuralreg_slicer.follow import undo_follow

        undo_follow(result, nodes)

    def check_setup(
        self,
        device: str = "auto",
        on_progress: Callable[[Status], None] | None = None,
        on_done: Callable[[Job[str]], None] | None = None,
    ) -> Any:
        """Run a tiny registration, and return a sentence about it or raise what is wrong. See `register`."""
        from neuralreg_slicer.setup_check import start_setup_check
        from neuralreg_slicer.torch_setup import ensure_torch

        ensure_torch()
        job = start_setup_check(device, on_progress, on_done)
        return job if on_done else job.result()

    def load_demo(self, spacing_mm: float = 3.0) -> dict[str, Node]:
        """Generate the breathing phantom and choose it in the panel. Returns its nodes, as keywords for `register`."""
        from INRRegistrationLib.demo import add_demo

        return add_demo(spacing_mm, self.getParameterNode())

"""What both modules' Python interfaces share. Slicer imports it at start-up, so each method imports what it needs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from neuralreg_slicer.scene import Node

if TYPE_CHECKING:
    from neuralreg.geometry.landmarks import LandmarkErrors
    from neuralreg.quality.review import Review
    from neuralreg_slicer.engines import EngineDisplay
    from neuralreg_slicer.following.coverage import Followed
    from neuralreg_slicer.results.pair import PairResult
    from neuralreg_slicer.review.decision import AnyResult

RESULT_ROLE = "result"


class RegistrationLogic(ScriptedLoadableModuleLogic):
    engine_name: str

    @property
    def engine(self) -> EngineDisplay:
        from neuralreg_slicer.engines import ENGINES

        return ENGINES[self.engine_name]

    def results(self) -> list[PairResult]:
        """This module's results in the scene, oldest first."""
        from neuralreg_slicer.results.pair import PairResult

        return [result for result in PairResult.in_scene() if result.module_name == self.moduleName]

    def refine(self, result: Any, *, name: str = "", show: bool = True, **guides: Any) -> PairResult:
        """Mend a result by guides, without fitting again, and return that as a new run. The earlier run is kept.

        Args:
            result: The run to go on from.
            name, show: As for `register`.
            guides: fixed_guides, fixed_guide_structures and fixed_rigid, and the same for moving, as for `register`.
                By default, those that go with the result. None leaves one out.
        """
        from neuralreg_slicer.results.roles import GUIDE_ROLES
        from neuralreg_slicer.running.refining import refine

        roles = {result.engine.keyword(role): role for role in GUIDE_ROLES}
        if unknown := sorted(guides.keys() - roles.keys()):
            raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
        by_role = {roles[keyword]: value for keyword, value in guides.items()}
        return refine(result, by_role, name, show, self._choose, self.moduleName)

    def undo_refine(self, result: Any) -> PairResult:
        """Delete the refined `result`, and return the run that it went on from. The guides stay in the scene."""
        from neuralreg_slicer.running.refining import undo_refine

        self._choose(earlier := undo_refine(result))
        return earlier

    def follow(
        self, result: PairResult, nodes: Iterable[Node], onto: str = "fixed", allow_failed: bool = False
    ) -> list[Followed]:
        """Move nodes with a result. Returns, for each, how much of it lies outside the registered region.

        Args:
            result: The result to follow.
            nodes: Volumes, segmentations, models or markups. If one is refused, none is moved.
            onto: "fixed" for nodes that lie on the moving image, and "moving" for the other way.
            allow_failed: Whether to follow even a result whose verdict is "failed".
        """
        from neuralreg_slicer.following.coverage import follow_and_measure

        return follow_and_measure(result, nodes, onto, allow_failed)

    def undo_follow(self, result: PairResult, nodes: Iterable[Node] | None = None) -> None:
        """Put these `nodes`, or by default all followers of `result`, back under their old parents."""
        from neuralreg_slicer.following.follow import undo_follow

        undo_follow(result, nodes)

    def delete_result(self, result: AnyResult) -> None:
        """Put the followers of `result`, a pair's or a series', back and remove it with every node that it added.

        Raises `InputError`, and changes nothing, if a later result builds on it.
        """
        from neuralreg_slicer.running.deleting import delete_result

        delete_result(result)

    def open_result(
        self, folder: str | os.PathLike[str], *, fixed: Node, moving: Node, show: bool = True
    ) -> PairResult:
        """Read a result folder of either engine into the scene.

        Args:
            folder: What `neuralreg register` or `neuralreg brainshift` wrote.
            fixed, moving: The volumes that it was made from. For brain shift, the ultrasound is `fixed`.
            show: False leaves the slice views alone.
        """
        from neuralreg_slicer.running.opening import open_result

        return open_result(folder, fixed, moving, show=show, on_added=self._choose, module_name=self.moduleName)

    def landmark_errors(self, result: PairResult) -> LandmarkErrors | None:
        """Measure the point lists of `result` as they are now. Raises `InputError` if they cannot be."""
        from neuralreg import InputError
        from neuralreg_slicer.review.landmarks import measure

        if (measured := measure(result)).problem:
            raise InputError(measured.problem)
        return measured.errors

    def review(self, result: AnyResult) -> Review | None:
        """The decision that a reviewer recorded in the panel on `result`, a pair's or a series', if any."""
        from neuralreg_slicer.review.decision import review_of

        return review_of(result)

    def export_report(self, result: AnyResult, path: str | os.PathLike[str], case_label: str = "") -> None:
        """Write the report of `result`, a pair's or a series', as the HTML file `path`, headed by `case_label`."""
        from neuralreg_slicer.review.export import export_report

        export_report(result, path, case_label)

    def check_setup(
        self, device: str = "auto", on_progress: Callable | None = None, on_done: Callable | None = None
    ) -> Any:
        """Run a tiny registration on `device`, and return a sentence about it or raise what is wrong.

        `on_progress` and `on_done` are as for `register`.
        """
        from neuralreg_slicer.jobs.setup_check import start_setup_check

        job = start_setup_check(self.engine, device, on_progress, on_done)
        return job if on_done else job.result()

    def _register(self, *, on_progress: Callable | None = None, on_done: Callable | None = None, **options: Any) -> Any:
        """`options` are inputs under the engine's keywords, the choices of a run, and the engine's settings."""
        from neuralreg_slicer.running.inputs import PairInputs
        from neuralreg_slicer.running.pair import PairRun

        inputs = PairInputs.taken_from(options, self.engine)
        run = PairRun(inputs, **self._run_choices(options), module_name=self.moduleName)
        return run.start(on_progress, on_done)

    def _run_choices(self, options: dict[str, Any]) -> dict[str, Any]:
        choices = {key: options.pop(key) for key in ("outputs", "name", "show") if key in options}
        return choices | {"settings": asdict(self.engine.settings_type(**options)), "on_added": self._choose}

    def _choose(self, result: Any) -> None:
        """Select a new result in the panel."""
        from neuralreg_slicer.review.landmark_editing import GUIDES, LANDMARKS, editing_in

        for kind in (LANDMARKS, GUIDES):
            editing_in(self.moduleName, kind).watch(result)
        self.getParameterNode().SetNodeReferenceID(RESULT_ROLE, result.node.GetID())

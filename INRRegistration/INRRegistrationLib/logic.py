"""The module's Python interface. It is imported at Slicer's start-up, so each method imports what it needs."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from neuralreg_slicer.logic import RegistrationLogic
from neuralreg_slicer.scene import Node

if TYPE_CHECKING:
    from neuralreg_slicer.results.series import SeriesResult

MODE, PAIR_MODE, SERIES_MODE = "mode", "pair", "series"
SERIES_RESULT_ROLE = "series_result"


class INRRegistrationLogic(RegistrationLogic):
    engine_name = "inr"

    def register(self, fixed: Node, moving: Node, **keywords: Any) -> Any:
        """Align two volumes, and return the result.

        Args:
            fixed, moving: The volume that stays where it is, and the one to move.
            fixed_mask, fixed_exclude: What to match and what to ignore: a label map, a segmentation, or
                (segmentation, segment). The same for moving.
            fixed_landmarks, fixed_labels: Markups and masks that only measure the result. The same for moving.
            structures: Segments on the moving volume, each of which gets its own figures.
            fixed_guides, fixed_guide_structures, fixed_rigid: Markups and masks that steer it. The same for moving.
            initial: A transform node that roughly aligns the two.
            model, preset, tolerance, different_subjects, seed, ...: The fields of `neuralreg.Settings`.
            outputs: Any of "transform", "warped", "uncertainty" and "landmarks". By default, all.
            name: Begins the names of the new nodes.
            show: False leaves the slice views alone.
            on_progress: Called with a `JobProgress`.
            on_done: Called with the job once it has ended, however it did. With this, the job is returned at once:
                `job.result()` returns the result or raises the error, and `job.cancel()` stops it.
        """
        return self._register(fixed=fixed, moving=moving, **keywords)

    def register_series(self, sequence: Node, reference: int = 0, *, carry: Any = (), **keywords: Any) -> Any:
        """Align every frame with one of them, and return the result. Finished frames stay, whatever happens.

        Args:
            sequence: A sequence node of volumes.
            reference: The number of the frame that stays where it is, from 0.
            carry: Markups and segmentations on the reference frame, to copy onto every frame.
            mask, exclude: What to match and what to ignore, on the reference frame.
            seeds: How many times to fit, to see how well the fits agree on the carried points.
            outputs, name, show, on_progress, on_done, and the settings: As for `register`.
        """
        from neuralreg_slicer.series.inputs import SeriesInputs
        from neuralreg_slicer.series.run import SeriesRun

        given = {key: keywords.pop(key) for key in ("mask", "exclude", "seeds") if key in keywords}
        callbacks = [keywords.pop(key, None) for key in ("on_progress", "on_done")]
        inputs = SeriesInputs(sequence, reference, list(carry) if isinstance(carry, Iterable) else [carry], **given)
        return SeriesRun(inputs, **self._run_choices(keywords)).start(*callbacks)

    def open_series(self, folder: str | os.PathLike[str], *, sequence: Node, show: bool = True) -> SeriesResult:
        """Read the `folder` that `neuralreg series` made from `sequence`. `show` is as for `register`."""
        from neuralreg_slicer.series.opening import open_series

        return open_series(folder, sequence, show=show, on_added=self._choose)

    def add_itv(self, result: SeriesResult) -> Node:
        """Add and return a segmentation with the union over the frames of each segment that `result` carried."""
        from neuralreg_slicer.series.itv import add_itv

        return add_itv(result)

    def series_results(self) -> list[SeriesResult]:
        """The scene's registered series, oldest first. Those that were cancelled or are still running count too."""
        from neuralreg_slicer.results.series import SeriesResult

        return SeriesResult.in_scene()

    def load_demo(self, spacing_mm: float = 3.0) -> dict[str, Node]:
        """Generate the breathing phantom, with voxels of `spacing_mm`. Returns keywords for `register`."""
        from INRRegistrationLib.demo import add_demo

        self.getParameterNode().SetParameter(MODE, PAIR_MODE)
        return add_demo(spacing_mm, self.getParameterNode())

    def load_series_demo(self, spacing_mm: float = 4.0, frame_count: int = 6) -> dict[str, Any]:
        """Generate a breath: `frame_count` frames with voxels of `spacing_mm`. Returns `register_series`' keywords."""
        from INRRegistrationLib.demo import add_series_demo

        self.getParameterNode().SetParameter(MODE, SERIES_MODE)
        return add_series_demo(spacing_mm, frame_count, self.getParameterNode())

    def _choose(self, result: Any) -> None:
        is_series = result in self.series_results()
        self.getParameterNode().SetParameter(MODE, SERIES_MODE if is_series else PAIR_MODE)
        if is_series:
            self.getParameterNode().SetNodeReferenceID(SERIES_RESULT_ROLE, result.node.GetID())
        else:
            super()._choose(result)

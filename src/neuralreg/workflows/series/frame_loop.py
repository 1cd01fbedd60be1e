"""Going through a series' frames in rounds. While one is fitted, a second thread saves the last and reads the next.

The fits of one round do not start from each other, so child processes can share them and change no result.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.inr.recipes import recipe_for
from neuralreg.io.frames import Frame
from neuralreg.preparation.parts import PreparedPair
from neuralreg.preparation.scans import Source
from neuralreg.quality.outcome import Outcome
from neuralreg.runtime.machine import can_start_children, room_for_fits
from neuralreg.runtime.processes import Children
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import Helper
from neuralreg.settings import Model, Settings
from neuralreg.workflows.case import Case, notes_on
from neuralreg.workflows.conclusion import conclude
from neuralreg.workflows.pair import prepare
from neuralreg.workflows.series.folder import NETWORKS, FrameSummary, SeriesFolder
from neuralreg.workflows.series.frame_fitting import WarmStartChain, chain_arrays, restore_chains
from neuralreg.workflows.series.reference import Reference
from neuralreg.workflows.timings import Timings

_MOST_FRAMES_AT_ONCE = 3
"""One thread reads and saves them all, and cannot keep up with more."""
_FRAME_ERRORS = InputError, FloatingPointError


class _UnreadableError(InputError):
    """A frame could not be read. The message is never stored, because a file's name often names the patient."""


class _Prepared(NamedTuple):
    case: Case
    pair: PreparedPair
    timings: Timings


@dataclass(frozen=True)
class FrameLoop:
    fixed: Reference
    frames: Sequence[Frame]
    folder: SeriesFolder
    settings: Settings
    compress: bool
    report: bool
    full_size_maps: bool
    say: Callable[[str], None]
    on_frame: Callable[[FrameSummary], None]
    _helper: Helper = field(default_factory=Helper, init=False)

    def run(self, seeds: int, workers: int | None, progress: Reporter) -> None:
        workers = workers if can_start_children() else 1
        if workers is None:
            spreads = progress.device == "cpu" and recipe_for(self.settings).suits_one_thread
            workers = room_for_fits(cores_each=2) if spreads else 1
        rounds = self._rounds(min(max(workers // seeds, 1), _MOST_FRAMES_AT_ONCE))
        with self._helper, Children(min(workers, seeds * max(map(len, rounds))) - 1) as children:
            self._all_frames(rounds, seeds, children, progress.also_cancelled_by(self._helper.has_failed))

    def _rounds(self, most_frames: int) -> list[list[int]]:
        """The frames, outwards from the reference. A deformable fit must wait for its neighbour's."""
        reference, rounds = self.folder.record["reference"], list[list[int]]()
        order = [*range(reference + 1, len(self.frames)), *range(reference - 1, -1, -1)]
        if most_frames > 1:
            order.sort(key=lambda each: abs(each - reference))
        for index in order:
            last = rounds[-1] if rounds else []
            waits = self.settings.model is Model.DEFORMABLE and any(abs(each - index) == 1 for each in last)
            if last and len(last) < most_frames and not waits:
                last.append(index)
            else:
                rounds.append([index])
        return rounds

    def _all_frames(self, rounds: list[list[int]], seeds: int, children: Children, progress: Reporter) -> None:
        reference, count = self.folder.record["reference"], len(self.frames)
        unfinished = [[index for index in each if not self.folder.frame_record(index)] for each in rounds]
        reads = ({index: self._helper.start(partial(self._read, index)) for index in each} for each in unfinished)
        coming = next(reads)
        if self.folder.frame_record(reference):
            self._announce(reference)
        else:
            outcomes = [self.fixed.identity_outcome()] * seeds
            self._store(reference, self.fixed.case, outcomes, {}, Timings(), progress.begin("Preparing", 0, 0))
        # In steps of two, because a fit that is tried again takes the seed beside its own.
        each_seed = [replace(self.settings, seed=(self.settings.seed + 2 * n) % 2**32) for n in range(seeds)]
        sides = [[WarmStartChain(settings, self.fixed.case.fixed_grid) for settings in each_seed] for _ in range(2)]
        chains, done = [sides[index > reference] for index in range(count)], 0
        for indices in rounds:
            name = f"Frame {', '.join(map(str, indices))}"
            span = progress.part(name, done / (count - 1), (done + len(indices)) / (count - 1))
            read, coming = coming, next(reads, {})
            for index in indices:
                if index not in read:
                    restore_chains(chains[index], self.folder.arrays(index, NETWORKS))
                    self._announce(index)
            self._fit(read, chains, children, span)
            done += len(indices)

    def _read(self, index: int) -> _Prepared:
        timings = Timings()
        with timings.of("reading"):
            try:
                image = self.frames[index].load()
            except InputError as error:
                raise _UnreadableError(str(error)) from None
            case = self.fixed.paired_with(image)
        pair = prepare((self.fixed.source, Source(f"frame {index}", image)), self.settings, timings, self.fixed.survey)
        return _Prepared(case, pair, timings)

    def _fit(
        self,
        reads: dict[int, Future[_Prepared]],
        chains: list[list[WarmStartChain]],
        children: Children,
        progress: Reporter,
    ) -> None:
        """`chains` has each frame's, one for each seed."""
        frames: dict[int, _Prepared] = {}
        for index, read in reads.items():
            try:
                frames[index] = read.result()
            except _FRAME_ERRORS as error:
                self._flag(index, error)
        tasks = [
            partial(_attempt, chain, index, frame.pair) for index, frame in frames.items() for chain in chains[index]
        ]
        with ExitStack() as stack:
            for frame in frames.values():
                stack.enter_context(frame.timings.of("fitting"))
            results = iter(children.beside_this_one(tasks, progress))
        self._helper.finish()
        for index, (case, _, timings) in frames.items():
            own = list(islice(results, len(chains[index])))
            if errors := [each for each in own if isinstance(each, Exception)]:
                self._flag(index, errors[0])
                continue
            outcomes = cast(list[Outcome], own)
            for chain, outcome in zip(chains[index], outcomes, strict=True):
                chain.go_on_from(index, outcome)
            for line in notes_on(f"frame {index}", case.moving):
                self.say(line)
            self._store(index, case, outcomes, chain_arrays(chains[index]), timings, progress.begin("Saving", 1, 1))

    def _flag(self, index: int, error: Exception) -> None:
        self._helper.finish()
        self.say(str(error))
        unreadable = isinstance(error, _UnreadableError)
        problem = "It is blank, or could not be read." if unreadable else f"It could not be registered ({error})."
        self.folder.set_problem(index, problem)
        self._announce(index)

    def _store(
        self,
        index: int,
        case: Case,
        outcomes: list[Outcome],
        networks: dict[str, Any],
        timings: Timings,
        progress: Reporter,
    ) -> None:
        def save() -> FrameSummary:
            outcome, silent = outcomes[0], Reporter(device=progress.device)
            result = conclude(case, outcome, self.settings, timings, silent, full_size_maps=self.full_size_maps)
            delivered = [replace(outcome, error_bound_mm=result.error_bound), *outcomes[1:]]
            extras = self.fixed.carried_files(delivered, Grid.of(case.moving), compress=self.compress)
            extras[NETWORKS] = lambda path: np.savez(path, **networks)
            folder = self.folder.frame_folder(index)
            result.labelled(f"Frame {index}").save(folder, True, self.compress, self.report, extras=extras)
            return self.folder.summary(index)

        self._helper.start(save, self.on_frame)

    def _announce(self, index: int) -> None:
        self._helper.start(partial(self.folder.summary, index), self.on_frame)


def _attempt(chain: WarmStartChain, index: int, pair: PreparedPair, progress: Reporter) -> Outcome | Exception:
    try:
        return chain.fit(index, pair, progress)
    except _FRAME_ERRORS as error:
        return error

"""Going through a series' frames. While one is fitted, a second thread saves the last and reads the next."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.frames import Frame
from neuralreg.preparation.parts import PreparedPair
from neuralreg.preparation.scans import Source
from neuralreg.quality.outcome import Outcome
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import Helper
from neuralreg.settings import Settings
from neuralreg.workflows.case import Case, notes_on
from neuralreg.workflows.conclusion import Timings, conclude
from neuralreg.workflows.pair import prepare
from neuralreg.workflows.series.folder import NETWORKS, FrameSummary, SeriesFolder
from neuralreg.workflows.series.frame_fitting import WarmStartChain, chain_arrays, restore_chains
from neuralreg.workflows.series.reference import Reference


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

    def run(self, seeds: int, progress: Reporter) -> None:
        with self._helper:
            self._all_frames(seeds, progress.also_cancelled_by(self._helper.has_failed))

    def _all_frames(self, seeds: int, progress: Reporter) -> None:
        reference, count = self.folder.record["reference"], len(self.frames)
        sides = range(reference + 1, count), range(reference - 1, -1, -1)
        unfinished = [index for side in sides for index in side if not self.folder.frame_record(index)]
        reads = (self._helper.start(partial(self._read, index)) for index in unfinished)
        coming = next(reads, None)
        if self.folder.frame_record(reference):
            self._announce(reference)
        else:
            outcomes = [self.fixed.identity_outcome()] * seeds
            self._store(reference, self.fixed.case, outcomes, {}, Timings(), progress.begin("Preparing", 0, 0))
        done = 0
        for side in sides:
            # In steps of two, because a fit that is tried again takes the seed beside its own.
            each_seed = (replace(self.settings, seed=(self.settings.seed + 2 * n) % 2**32) for n in range(seeds))
            chains = [WarmStartChain(settings, self.fixed.case.fixed_grid) for settings in each_seed]
            for index in side:
                span = progress.part(f"Frame {index}", done / (count - 1), (done + 1) / (count - 1))
                if coming and index in unfinished:
                    read, coming = coming, next(reads, None)
                    self._fit(index, read, chains, span)
                else:
                    restore_chains(chains, self.folder.arrays(index, NETWORKS))
                    self._announce(index)
                done += 1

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

    def _fit(self, index: int, read: Future[_Prepared], chains: list[WarmStartChain], progress: Reporter) -> None:
        try:
            case, pair, timings = read.result()
            with timings.of("fitting"):
                spans = np.linspace(0, 1, len(chains) + 1).tolist()
                outcomes = [
                    chain.fit(index, pair, progress.begin("Preparing", *spans[n : n + 2]))
                    for n, chain in enumerate(chains)
                ]
        except (InputError, FloatingPointError) as error:
            self._helper.finish()
            self.say(str(error))
            unreadable = isinstance(error, _UnreadableError)
            problem = "It is blank, or could not be read." if unreadable else f"It could not be registered ({error})."
            self.folder.set_problem(index, problem)
            self._announce(index)
            return
        self._helper.finish()
        for line in notes_on(f"frame {index}", case.moving):
            self.say(line)
        self._store(index, case, outcomes, chain_arrays(chains), timings, progress.begin("Saving", 1, 1))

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

"""`register_series`: the one function that the panel, the console and the command line all reach."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neuralreg.case import Case, SideInputs
from neuralreg.devices import choose_device
from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.inr.recipes import recipe_for
from neuralreg.io.frames import Frame, FramesSource, find_frames
from neuralreg.io.images import ImageSource
from neuralreg.io.landmarks import LandmarkSource
from neuralreg.outcome import Outcome, conclude
from neuralreg.preparation.scans import Scan, Source, prepare_pair
from neuralreg.preparation.survey import Survey
from neuralreg.progress import Progress, Reporter
from neuralreg.record import Timings, as_plain_json
from neuralreg.series import resuming
from neuralreg.series.folder import NETWORKS, FrameSummary, Series, SeriesFolder
from neuralreg.series.overview import write_overview
from neuralreg.series.reference import Reference
from neuralreg.settings import Settings

if TYPE_CHECKING:
    from neuralreg.series.frame_fitting import Chain

MOST_SEEDS = 100


def register_series(
    frames: FramesSource,
    output: str | os.PathLike[str],
    *,
    reference: int = 0,
    mask: ImageSource | None = None,
    exclude: ImageSource | None = None,
    points: LandmarkSource | None = None,
    labels: ImageSource | None = None,
    landmark_space: str | None = None,
    dicom_series: str | None = None,
    seeds: int = 1,
    settings: Settings | None = None,
    overwrite: bool = False,
    compress: bool = True,
    report: bool = True,
    on_message: Callable[[str], None] | None = None,
    on_frame: Callable[[FrameSummary], None] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    is_cancelled: Callable[[], bool] | None = None,
) -> Series:
    """Register the reference frame, as the fixed image, to every frame, into `output/frame-000` and so on.

    `mask`, `exclude`, `points` and `labels` belong to the reference; the last two are carried to each frame. Further
    `seeds` repeat the fits to measure how well they agree on the points. Frames finish outwards from the reference,
    and each is on disk when `on_frame` hears of it. A second call goes on where the first stopped. A bad frame is
    only flagged; `InputError` is raised for what stops them all.
    """
    settings, say = settings or Settings(), on_message or (lambda _: None)
    found = find_frames(frames, series=dicom_series)
    _check_choices(reference, len(found.frames), seeds, has_points=points is not None)
    reference, seeds = int(reference), int(seeds)
    for line in found.left_out:
        say(line)
    for index, frame in enumerate(found.frames):
        say(f"Frame {index}: {frame.name}" + " (the reference)" * (index == reference))

    side = SideInputs("reference", found.frames[reference].load(), mask=mask, exclude=exclude)
    fixed = Reference.load(side, points, landmark_space, labels)
    _prepare(fixed, replace(fixed.source, exclude=None), fixed.survey, settings)  # refuses a useless mask now
    made_from = {"seeds": seeds, "settings": asdict(replace(settings, device="auto")), **fixed.describe()}
    folder = SeriesFolder.planned(
        Path(output),
        [frame.label for frame in found.frames],
        () if fixed.points is None else fixed.points.labels,
        reference,
        **as_plain_json(made_from),
    )

    progress = Reporter(on_progress, is_cancelled, choose_device(settings.device))
    given = (
        *(frames if isinstance(frames, Sequence) and not isinstance(frames, str) else [frames]),
        mask,
        exclude,
        points,
        labels,
    )
    paths = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
    run = _Run(fixed, found.frames, folder, settings, compress, report, say, on_frame or (lambda _: None))
    with resuming.claimed(folder, found.frames, paths, overwrite=overwrite):
        try:
            run.all_frames(seeds, progress)
        finally:
            series = folder.series()
            write_overview(series, page=report)
    return series


def _check_choices(reference: int, count: int, seeds: int, *, has_points: bool) -> None:
    if not isinstance(reference, Integral) or not 0 <= reference < count:
        raise InputError(f"reference: got {reference!r}; give a frame's number, from 0 to {count - 1}")
    if not isinstance(seeds, Integral) or not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"seeds: got {seeds!r}; give a whole number from 1 to {MOST_SEEDS}")
    if seeds > 1 and not has_points:
        raise InputError("seeds: their agreement is measured at points; give points too, or one seed")


def _prepare(fixed: Reference, source: Source, survey: Survey, settings: Settings) -> tuple[Scan, Scan]:
    recipe = recipe_for(settings)
    sources, surveys = (fixed.source, source), (fixed.survey, survey)
    return prepare_pair(sources, surveys, settings.region, recipe.working_voxels, window=not recipe.as_published)


@dataclass(frozen=True)
class _Run:
    fixed: Reference
    frames: Sequence[Frame]
    folder: SeriesFolder
    settings: Settings
    compress: bool
    report: bool
    say: Callable[[str], None]
    on_frame: Callable[[FrameSummary], None]

    def all_frames(self, seeds: int, progress: Reporter) -> None:
        from neuralreg.series.frame_fitting import Chain, restore_chains

        reference, count = self.folder.record["reference"], len(self.frames)
        if not self.folder.frame_record(reference):
            outcomes = [self.fixed.at_rest()] * seeds
            self._save(reference, self.fixed.case, outcomes, {}, Timings(), progress.begin("Preparing", 0, 0))
        self.on_frame(self.folder.summary(reference))
        done = 0
        for side in range(reference + 1, count), range(reference - 1, -1, -1):
            # In steps of two, because a fit that is tried again takes the seed beside its own.
            each_seed = (replace(self.settings, seed=(self.settings.seed + 2 * n) % 2**32) for n in range(seeds))
            chains = [Chain(settings, self.fixed.case.fixed_grid) for settings in each_seed]
            for index in side:
                span = progress.part(f"Frame {index}", done / (count - 1), (done + 1) / (count - 1))
                if self.folder.frame_record(index):
                    restore_chains(chains, self.folder.arrays(index, NETWORKS), progress.device)
                else:
                    self._frame(index, chains, span)
                self.on_frame(self.folder.summary(index))
                done += 1

    def _frame(self, index: int, chains: "list[Chain]", progress: Reporter) -> None:
        from neuralreg.series.frame_fitting import chain_arrays

        timings, image = Timings(), None
        try:
            with timings.of("reading"):
                image = self.frames[index].load()
                case = self.fixed.paired_with(image)
            with timings.of("preparing"):
                scans = _prepare(self.fixed, Source(f"frame {index}", image), Survey(image), self.settings)
            with timings.of("fitting"):
                spans = np.linspace(0, 0.9, len(chains) + 1).tolist()
                outcomes = [
                    chain.fit(index, scans, progress.begin("Preparing", *spans[n : n + 2]))
                    for n, chain in enumerate(chains)
                ]
        except (InputError, FloatingPointError) as error:
            self.say(str(error))
            # A reader's message names the file, and a file's name often names the patient.
            problem = (
                "It is blank, or could not be read." if image is None else f"It could not be registered ({error})."
            )
            self.folder.set_problem(index, problem)
            return
        self._save(index, case, outcomes, chain_arrays(chains), timings, progress.begin("Warping", 0.9, 1))

    def _save(
        self,
        index: int,
        case: Case,
        outcomes: list[Outcome],
        networks: dict[str, Any],
        timings: Timings,
        progress: Reporter,
    ) -> None:
        first = outcomes[0]
        outcome = replace(first, checks=[*first.checks, *self.fixed.checks(first)])
        result = conclude(case, outcome, self.settings, timings, progress).labelled(f"Frame {index}")
        extras = self.fixed.carried_files(outcomes, Grid.of(case.moving), compress=self.compress)
        extras[NETWORKS] = lambda path: np.savez(path, **networks)
        result.save(self.folder.frame_folder(index), True, self.compress, self.report, extras=extras)

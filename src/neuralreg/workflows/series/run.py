"""`register_series`: the one function that the panel, the console and the command line all reach."""

import os
from collections.abc import Callable
from dataclasses import asdict, replace
from numbers import Integral
from pathlib import Path

from neuralreg.errors import InputError
from neuralreg.io.frames import FramesSource, as_list, find_frames
from neuralreg.io.images import ImageSource
from neuralreg.io.landmarks import LandmarkSource
from neuralreg.quality.record import as_plain_json
from neuralreg.runtime.devices import choose_device
from neuralreg.runtime.machine import check_count
from neuralreg.runtime.progress import Progress, Reporter
from neuralreg.settings import Region, Settings
from neuralreg.workflows.pair import prepare
from neuralreg.workflows.series import resuming
from neuralreg.workflows.series.folder import FrameSummary, Series, SeriesFolder
from neuralreg.workflows.series.overview import write_overview
from neuralreg.workflows.series.reference import Reference
from neuralreg.workflows.timings import Timings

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
    workers: int | None = None,
    settings: Settings | None = None,
    overwrite: bool = False,
    compress: bool = True,
    report: bool = True,
    full_size_maps: bool = True,
    on_message: Callable[[str], None] | None = None,
    on_frame: Callable[[FrameSummary], None] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    is_cancelled: Callable[[], bool] | None = None,
) -> Series:
    """Register the reference frame, as the fixed image, to every frame, into `output/frame-000` and so on.

    Frames finish outwards from the reference. A second call goes on where the first stopped. A bad frame is only
    flagged; `InputError` is raised for what stops them all. Callbacks run on the calling thread.

    Args:
        frames: Images or paths in order, or one 4D image, file or DICOM folder.
        output: The series' folder.
        reference: The number of the fixed frame, from 0.
        mask: The region to register, on the reference.
        exclude: A region to leave out, on the reference.
        points: Points on the reference, to carry to every frame.
        labels: A label map on the reference, to carry likewise.
        landmark_space: lps, ras, voxel0 or voxel1, for a point file that does not state its own.
        dicom_series: Which 4D set to take from a DICOM folder that holds several.
        seeds: How many times to fit, to measure how well the fits agree on the points.
        workers: The most fits at once, where they do not start from each other. By default, as suits the machine.
        settings: The preset and the other choices.
        overwrite: Whether to start afresh in a folder that holds a series.
        compress: Whether to compress the images.
        report: Whether to write the HTML pages.
        full_size_maps: False keeps the two maps on the fit's smaller grid.
        on_message: Gets the frames' names, and why a frame could not be used.
        on_frame: Gets each frame's summary once it is on disk.
        on_progress: Gets a `Progress` often.
        is_cancelled: Asked often. Once it returns true, `Cancelled` is raised, and finished frames are kept.
    """
    settings, say = settings or Settings(), on_message or (lambda _: None)
    found = find_frames(frames, series=dicom_series)
    _check_choices(reference, len(found.frames), seeds, has_points=points is not None)
    check_count("workers", workers)
    reference, seeds = int(reference), int(seeds)
    for line in found.left_out:
        say(line)
    for index, frame in enumerate(found.frames):
        say(f"Frame {index}: {frame.name}" + " (the reference)" * (index == reference))

    regions = {"fixed_mask": mask, "fixed_exclude": exclude}
    fixed = Reference.load(found.frames[reference].load(), regions, points, landmark_space, labels)
    for line in fixed.case.notes:
        say(line)
    # Preparing the reference against itself refuses a useless mask before anything is written.
    prepare((fixed.source, replace(fixed.source, exclude=None)), settings, Timings(), fixed.survey)
    made_from = {"seeds": seeds, "settings": asdict(replace(settings, device="auto")), **fixed.describe()}
    folder = SeriesFolder.planned(
        Path(output),
        [frame.label for frame in found.frames],
        () if fixed.points is None else fixed.points.labels,
        reference,
        **as_plain_json(made_from),
    )

    progress = Reporter(on_progress, is_cancelled, choose_device(settings.device))
    given = *as_list(frames), mask, exclude, points, labels
    paths = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
    from neuralreg.workflows.series.frame_loop import FrameLoop  # imports torch

    announce = on_frame or (lambda _: None)
    with resuming.locked_and_ready(folder, found.frames, paths, overwrite=overwrite):
        if settings.region is Region.AUTO and folder.has_only_lungs():  # as release 0.1.0 registered a chest
            say("This series was begun on the lungs alone, and stays so. For the whole chest, give --overwrite.")
            settings = replace(settings, region=Region.LUNGS)
        loop = FrameLoop(fixed, found.frames, folder, settings, compress, report, full_size_maps, say, announce)
        try:
            loop.run(seeds, workers, progress)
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

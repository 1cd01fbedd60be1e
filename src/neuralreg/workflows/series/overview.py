"""A series' `index.html` and its tables, which are all rebuilt from the frames' folders."""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import SimpleITK as sitk

from neuralreg.io.text import write_csv
from neuralreg.quality import wording
from neuralreg.quality.review import Review
from neuralreg.quality.wording import volume
from neuralreg.report.charts import Chart, Line
from neuralreg.report.pages import write_page
from neuralreg.report.quantities import Lengths
from neuralreg.results.folder import REPORT
from neuralreg.results.result import Result
from neuralreg.workflows.series.folder import INDEX_PAGE, TRACKS, Series
from neuralreg.workflows.series.itv import Itv
from neuralreg.workflows.series.structure_files import read_itvs, write_structure_files
from neuralreg.workflows.series.tracks import Tracks, known_mean

_MOST_PICTURED = 6


def write_overview(series: Series, *, page: bool) -> None:
    """Write the files for the `series`' points and labels, if it has any, and with `page` its summary page."""
    if series.tracks:
        _write_tracks(series, series.tracks)
    itvs, folder = read_itvs(series), series.frames[series.reference].folder
    if page or (series.folder / INDEX_PAGE).exists():  # an earlier run's page would show outdated verdicts
        image = Result.of(folder).warped if itvs and folder else None
        write_series_page(series, series.folder / INDEX_PAGE, itvs=itvs, reference_image=image)
    if itvs:
        write_structure_files(series, itvs)


def write_series_page(
    series: Series,
    path: str | os.PathLike[str],
    *,
    case_label: str | None = None,
    review: Review | None = None,
    itvs: Sequence[Itv] = (),
    reference_image: sitk.Image | None = None,
) -> None:
    """Write the summary of a series as one HTML file.

    Args:
        series: Its frames and points.
        path: The file.
        case_label: What heads the page.
        review: A person's decision.
        itvs: The carried structures, each with its union over the frames.
        reference_image: The reference frame, to draw them on.
    """
    lengths = Lengths(float(np.prod(itvs[0].reference.grid.spacing_mm) ** (1 / 3)) if itvs else 1.0)
    most_mobile = sorted(itvs, key=lambda each: -np.nansum(each.motion.excursion_mm**2))[:_MOST_PICTURED]
    write_page(
        path,
        "series.html",
        series=series,
        case_label=case_label,
        review=review,
        reported=[frame.index for frame in series.frames if frame.folder and (frame.folder / REPORT).exists()],
        charts=[chart.svg() for chart in _charts(series)],
        itvs=itvs,
        pictured=[(each, *_figure(each, reference_image, lengths)) for each in most_mobile],
        wording=wording,
        mm=lengths,
        volume=volume,
    )


def _figure(itv: Itv, image: sitk.Image | None, lengths: Lengths) -> tuple[str, list[str]]:
    """Draw a structure's planes, if there is an image, and its charts."""
    from neuralreg.report.outlined_planes import outlined_planes  # Pillow is slow to import

    motion, frames = itv.motion, np.arange(len(itv.motion.figures))
    directions = zip(("To the left", "Posterior", "Superior"), motion.displacement_mm.T, strict=True)
    charts = [
        Chart("Displacement of its centre, mm", "Frame", [Line(name, frames, each) for name, each in directions]),
        Chart("Volume, ml", "Frame", [Line("", frames, motion.volume_ml)]),
    ]
    planes = "" if image is None else outlined_planes(image, [itv.reference, itv.farthest, itv.union], lengths)
    return planes, [chart.svg() for chart in charts]


def _write_tracks(series: Series, tracks: Tracks) -> None:
    columns = dict(zip("lps", np.moveaxis(tracks.points_mm, -1, 0), strict=True))
    columns |= {name: getattr(tracks, name) for name in ("motion_mm", "uncertainty_mm", "error_bound_mm")}
    if (consensus := tracks.consensus_mm) is not None:
        columns |= {f"consensus_{axis}": consensus[..., n] for n, axis in enumerate("lps")}
        columns["discrepancy_mm"] = tracks.discrepancy_mm
    numbers = np.stack(list(columns.values()), -1).round(4)
    rows = (
        [frame.index, frame.verdict, label, *row]
        for frame in series.frames
        for label, row in zip(tracks.labels, numbers[frame.index].tolist(), strict=True)
    )
    write_csv(series.folder / TRACKS, ["frame", "verdict", "label", *columns], rows)


def _charts(series: Series) -> Iterator[Chart]:
    def over_time(name: str, values: object) -> Line:
        usable = [frame.verdict != "failed" for frame in series.frames]
        return Line(name, np.arange(len(usable)), np.where(usable, np.array(values, float), np.nan))

    def of_frames(name: str, field: str) -> Line:
        return over_time(name, [getattr(frame, field) for frame in series.frames])

    lines = [
        of_frames("Motion", "mean_motion_mm"),
        of_frames("95% error bound", "mean_error_bound_mm"),
        of_frames("Uncertainty", "mean_uncertainty_mm"),
    ]
    yield Chart("Mean over the registered region, mm", "Frame", lines)
    if not (tracks := series.tracks):
        return
    values = {
        "Motion": tracks.motion_mm,
        "95% error bound": tracks.error_bound_mm,
        "Uncertainty": tracks.uncertainty_mm,
        "Discrepancy": tracks.discrepancy_mm,
    }
    lines = [over_time(name, known_mean(each, 1)) for name, each in values.items() if each is not None]
    yield Chart("Mean over the points, mm", "Frame", lines)
    if (correlation := tracks.uncertainty_correlation) is not None:
        uncertainty, distance = tracks.uncertainty_against_discrepancy().T
        dots = Line(f"One curve, seed and frame (r = {correlation:.2f})", uncertainty, distance, joined=False)
        yield Chart("Distance from the seeds' consensus, mm", "Uncertainty, mm", [dots])

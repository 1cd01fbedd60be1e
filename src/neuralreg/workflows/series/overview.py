"""A series' `tracks.csv` and `index.html`. Both are rebuilt from the frames' folders."""

import os
from collections.abc import Iterator

import numpy as np

from neuralreg.io.text import write_csv
from neuralreg.quality import wording
from neuralreg.quality.review import Review
from neuralreg.report.charts import Chart, Line
from neuralreg.report.pages import write_page
from neuralreg.results.folder import REPORT
from neuralreg.workflows.series.folder import INDEX_PAGE, TRACKS, Series
from neuralreg.workflows.series.tracks import Tracks, known_mean


def write_overview(series: Series, *, page: bool) -> None:
    """Write the table of the `series`' points, if it has any, and with `page` its summary page."""
    if series.tracks:
        _write_tracks(series, series.tracks)
    if page or (series.folder / INDEX_PAGE).exists():  # an earlier run's page would show outdated verdicts
        write_series_page(series, series.folder / INDEX_PAGE)


def write_series_page(
    series: Series, path: str | os.PathLike[str], *, case_label: str | None = None, review: Review | None = None
) -> None:
    """Write the summary of `series` as the HTML file `path`, headed by `case_label`, with a person's `review`."""
    charts = [chart.svg() for chart in _charts(series)]
    reported = [frame.index for frame in series.frames if frame.folder and (frame.folder / REPORT).exists()]
    values = {"series": series, "reported": reported, "charts": charts, "wording": wording}
    write_page(path, "series.html", case_label=case_label, review=review, **values)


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

"""`neuralreg series`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from neuralreg.cli import options
from neuralreg.cli.terminal import EXIT_FAILED, progress_bar
from neuralreg.quality.verdict import Verdict
from neuralreg.quality.wording import filled
from neuralreg.settings import Settings
from neuralreg.workflows.series.folder import INDEX_PAGE, ITV, FrameSummary
from neuralreg.workflows.series.run import register_series
from neuralreg.workflows.series.tracks import known_mean


@options.with_settings(Settings)
def run(
    frames: Annotated[
        list[Path],
        typer.Argument(metavar="FRAME...", help="Images in order, or one 4D NIfTI, .seq.nrrd or DICOM folder."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="Gets a result folder a frame, and the summary.")],
    reference: Annotated[int, typer.Option(help="The frame that is the fixed image, counted from 0.")] = 0,
    points: Annotated[Path | None, typer.Option(help="Points on the reference, to carry to every frame.")] = None,
    labels: Annotated[Path | None, typer.Option(help="A label map on the reference, to carry likewise.")] = None,
    landmark_space: options.LandmarkSpace = None,
    dicom_series: Annotated[
        str | None, typer.Option("--series", help="Which 4D set to take from a DICOM folder that holds several.")
    ] = None,
    mask: options.Mask = None,
    exclude: options.Exclude = None,
    seeds: Annotated[int, typer.Option(help="Fit this many times, and measure the agreement at the points.")] = 1,
    workers: Annotated[int | None, typer.Option(help="The most fits at once. Default: as suits the machine.")] = None,
    *,
    settings: Settings,
    overwrite: options.Overwrite = False,
) -> None:
    """Register a reference frame to every frame of a series. A second run goes on where the first stopped."""
    with progress_bar() as on_progress:
        series = register_series(
            frames[0] if len(frames) == 1 else frames,
            output,
            reference=reference,
            mask=mask,
            exclude=exclude,
            points=points,
            labels=labels,
            landmark_space=landmark_space,
            dicom_series=dicom_series,
            seeds=seeds,
            workers=workers,
            settings=settings,
            overwrite=overwrite,
            on_message=print,  # typer.echo would write across the progress bar
            on_frame=_print_frame,
            on_progress=on_progress,
        )
    if series.tracks and (discrepancy := series.tracks.discrepancy_mm) is not None:
        mean_mm = known_mean(np.delete(discrepancy, reference, 0).ravel(), 0)
        typer.echo(f"Discrepancy between seeds, on average: {filled('{mm:.2f} mm', {'mm': mean_mm})}.")
        if (correlation := series.tracks.uncertainty_correlation) is not None:
            typer.echo(f"Its correlation with the uncertainty: {correlation:.2f}.")
    if series.structures:
        typer.echo(f"Each label's union over the frames is in {output / ITV}")
    typer.echo(f"Verdict: {series.verdict}. See {output / INDEX_PAGE}")
    if series.verdict == Verdict.FAILED:
        raise typer.Exit(EXIT_FAILED)


def _print_frame(frame: FrameSummary) -> None:
    figures = filled(", motion {mean_motion_mm:.1f} mm, 95% error bound {mean_error_bound_mm:.1f} mm", vars(frame), "")
    print(f"Frame {frame.index}: {frame.verdict}{figures}", *frame.reasons, sep="\n  ", flush=True)

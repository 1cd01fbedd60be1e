"""`neuralreg batch`."""

from pathlib import Path
from typing import Annotated

import typer

from neuralreg.cli import options
from neuralreg.cli.terminal import EXIT_ERROR, EXIT_FAILED, EXIT_REFUSED
from neuralreg.quality.verdict import Verdict
from neuralreg.settings import Settings
from neuralreg.workflows.cohort.batch import run_batch
from neuralreg.workflows.cohort.folder import INDEX_PAGE, CaseStatus
from neuralreg.workflows.cohort.summary import describe_counts

_EXIT_STATUSES = {
    CaseStatus.ERROR: EXIT_ERROR,
    CaseStatus.REFUSED: EXIT_REFUSED,
    CaseStatus.CHANGED: EXIT_REFUSED,
    Verdict.FAILED: EXIT_FAILED,
}


@options.with_settings(Settings, "model", "preset", "tolerance", "different_subjects", "seed", "device")
def run(
    manifest: Annotated[Path, typer.Argument(help="A CSV file with the columns id, fixed, moving or id, mr, us.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Gets a result folder a case, and the summary.")],
    *,
    settings: Settings,
    landmark_space: options.LandmarkSpace = None,
    workers: Annotated[int | None, typer.Option(help="Cases at once. Default: one a core, within the memory.")] = None,
    threads: Annotated[int | None, typer.Option(help="The most threads that torch and ITK use for a case.")] = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Take every Nth row, from the Ith.")] = "1/1",
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    summary_only: Annotated[bool, typer.Option("--summary-only", help="Only rebuild the summary.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Redo the cases that have changed.")] = False,
) -> None:
    """Register every pair in MANIFEST. A second run skips what is finished."""
    cases = run_batch(
        manifest,
        output,
        model=settings.model,
        preset=settings.preset,
        tolerance=settings.tolerance,
        different_subjects=settings.different_subjects,
        seed=settings.seed,
        device=settings.device,
        landmark_space=landmark_space,
        overwrite=overwrite,
        workers=workers,
        threads=threads,
        shard=shard,
        scheduler=scheduler,
        summary_only=summary_only,
        on_message=typer.echo,
    )
    typer.echo(f"Cases: {describe_counts(cases) or 'none in this shard'}. See {output / INDEX_PAGE}")
    outcomes = {case.outcome for case in cases}
    raise typer.Exit(next((status for outcome, status in _EXIT_STATUSES.items() if outcome in outcomes), 0))

"""What the commands print."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import typer

from neuralreg.quality.bound_wording import describe_tolerance, place_lines, structure_lines
from neuralreg.quality.verdict import Verdict
from neuralreg.quality.wording import describe_bound, describe_guides, describe_shift, filled_for
from neuralreg.results.folder import RECORD
from neuralreg.results.result import Result
from neuralreg.runtime.progress import Progress

EXIT_ERROR = 1
EXIT_REFUSED = 2
EXIT_FAILED = 3


def say_error(message: str) -> None:
    typer.echo(f"neuralreg: {message}", err=True)


def end_with_warnings(notes: Iterable[str], verdict: str, whose: str = "this result's") -> None:
    """Print the `notes` of a command that used a result, and its `verdict` unless that is ok. `failed` is status 3."""
    for note in notes:
        say_error(note)
    if verdict != Verdict.OK:
        say_error(f"{whose} verdict is {verdict}; see qc.reasons in its {RECORD}")
    if verdict == Verdict.FAILED:
        raise typer.Exit(EXIT_FAILED)


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """Yield a progress callback that draws a bar on standard error, if that is a terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = "{task.description}", progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Reading", total=1)
        yield lambda now: bar.update(task, completed=now.fraction, description=f"{now.stage} ({now.device})")


def print_outcome(result: Result) -> None:
    """Print a result's figures and verdict, and exit with status 3 if it failed."""
    record = result.record
    qc, regions = record["qc"], " and ".join(dict.fromkeys(record["region"].values()))
    similarity = f" Similarity: {record['similarity'].upper()}." if "similarity" in record else ""
    typer.echo(f"Region: {regions}.{similarity} Device: {record['device']}.")
    for note in record.get("notes", []):
        typer.echo(note)
    if mending := describe_guides(record):
        typer.echo(mending)
    if "mean_shift_mm" in qc:
        typer.echo(f"Shift: {describe_shift(qc)}.")
    if landmarks := record["landmarks"]:
        errors = filled_for(
            "{mean_before_mm:.2f} mm before, {mean_after_mm:.2f} mm after", landmarks, qc.get("voxel_mm")
        )
        typer.echo(
            f"Landmark error: {errors} (mean of {landmarks['count']} pairs, paired by {landmarks['paired_by']})."
        )
        for note in landmarks["notes"]:
            typer.echo(f"  {note}")
    tolerance = describe_tolerance(qc)
    typer.echo(f"95% error bound: {describe_bound(qc)}. Tolerance: {tolerance}.")
    for line in (*structure_lines(qc), *place_lines(qc)):
        typer.echo(f"  {line}")
    uncertainty = filled_for("{mean_uncertainty_mm:.2f} mm", qc, qc.get("voxel_mm"))
    typer.echo(f"Mean uncertainty, which is no error bar: {uncertainty}.")
    typer.echo(f"Verdict: {result.verdict}")
    for reason in result.reasons:
        typer.echo(f"  {reason}")
    if result.verdict == Verdict.FAILED:
        raise typer.Exit(EXIT_FAILED)

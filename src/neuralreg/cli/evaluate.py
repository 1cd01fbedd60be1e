"""`neuralreg evaluate`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from neuralreg.cli import options
from neuralreg.cli.terminal import EXIT_REFUSED
from neuralreg.research.evaluation.brains import Contrast, evaluate_bite, evaluate_resect
from neuralreg.research.evaluation.lungs import evaluate_dirlab
from neuralreg.research.evaluation.study import Study
from neuralreg.research.evaluation.tables import Evaluation
from neuralreg.settings import BrainShiftSettings, Region, Settings

app = typer.Typer(help="Make a paper's table again from its public data set.", no_args_is_help=True)

_Folder = Annotated[Path, typer.Argument(help="Where the data set was unpacked.")]
_Output = Annotated[Path, typer.Option("--output", "-o", help="Gets the tables, and a result folder a case.")]
_Cases = Annotated[list[int] | None, typer.Option("--case", help="Run only this case. Repeatable.")]
_say_progress = partial(typer.echo, err=True)


@app.command()
@options.with_settings(Settings, "preset", "steps", "seed", "device")
def dirlab(
    folder: _Folder,
    output: _Output = Path("evaluation-dirlab"),
    cases: _Cases = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds to run, for the failure rate.")] = 1,
    *,
    settings: Settings,
    overwrite: options.Overwrite = False,
) -> None:
    """The ten lung 4DCT pairs of DIR-Lab."""
    settings = replace(settings, region=Region.LUNGS)
    _print_evaluation(
        evaluate_dirlab(Study(folder, output, overwrite, cases or (), _say_progress), settings, seeds), output
    )


@app.command()
@options.with_settings(BrainShiftSettings, "seed", "device")
def resect(
    folder: _Folder,
    output: _Output = Path("evaluation-resect"),
    cases: _Cases = None,
    mr: Annotated[Contrast, typer.Option(case_sensitive=False, help="Which MR to align.")] = Contrast.FLAIR,
    weights: options.Weights = None,
    *,
    settings: BrainShiftSettings,
    overwrite: options.Overwrite = False,
) -> None:
    """The 22 pairs of MR and ultrasound before resection in RESECT."""
    study = Study(folder, output, overwrite, cases or (), _say_progress)
    _print_evaluation(evaluate_resect(study, settings, weights, mr), output)


@app.command()
@options.with_settings(BrainShiftSettings, "seed", "device")
def bite(
    folder: _Folder,
    output: _Output = Path("evaluation-bite"),
    cases: _Cases = None,
    weights: options.Weights = None,
    *,
    settings: BrainShiftSettings,
    overwrite: options.Overwrite = False,
) -> None:
    """The 14 pairs of MR and ultrasound in BITE's group 2."""
    study = Study(folder, output, overwrite, cases or (), _say_progress)
    _print_evaluation(evaluate_bite(study, settings, weights), output)


def _print_evaluation(evaluation: Evaluation, output: Path) -> None:
    typer.echo(f"{evaluation.as_text()}\nWritten to {output}")
    if evaluation.left_out:
        raise typer.Exit(EXIT_REFUSED)

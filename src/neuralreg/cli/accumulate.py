"""`neuralreg accumulate`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import SimpleITK as sitk
import typer

from neuralreg.cli import options
from neuralreg.cli.terminal import end_with_warnings
from neuralreg.errors import InputError
from neuralreg.quality.coverage import LOW_DOSE
from neuralreg.results.identity import DicomIdentity
from neuralreg.results.sides import Side
from neuralreg.workflows.accumulation import AccumulatedDose, DoseTerm, accumulate_dose, for_each, series_terms
from neuralreg.workflows.series.folder import RECORD

_INPUTS = "Each result with the dose on its moving side. Or a series, and a dose for each frame or one for all."
_WEIGHTS = "As in 5,20: one for each RESULT or frame, or one for all. A series needs them; otherwise each is 1."


@options.with_identity(Side.FIXED)
def run(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="RESULT DOSE [RESULT DOSE]... | SERIES DOSE...", help=_INPUTS)
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The sum in Gy: an image, or .dcm for an RT Dose.")],
    uncertainty: Annotated[Path | None, typer.Option(help="Write the sum's uncertainty in Gy likewise.")] = None,
    weights: Annotated[str | None, typer.Option(help=_WEIGHTS)] = None,
    fixed_dose: Annotated[Path | None, typer.Option(help="A dose on the fixed side, to add without carrying.")] = None,
    fixed_weight: Annotated[float, typer.Option(help="What --fixed-dose is multiplied by.")] = 1.0,
    grid: Annotated[Path | None, typer.Option(help="An image or dose whose grid the sum takes.")] = None,
    *,
    identity: DicomIdentity,
    overwrite: options.Overwrite = False,
) -> None:
    """Sum doses on the fixed image of several results or of a series, with their uncertainty."""
    terms = _terms(inputs, weights) + ([DoseTerm(fixed_dose, None, fixed_weight)] if fixed_dose else [])
    summed = accumulate_dose(terms, output, uncertainty=uncertainty, grid=grid, identity=identity, overwrite=overwrite)
    for number, term in enumerate(terms, 1):
        way = f"through {term.result}" if term.result else "not carried"
        typer.echo(f"Dose {number}: {term.weight:g} × {term.dose}, {way}")
    _print_figures(summed)
    end_with_warnings(summed.notes, summed.verdict, "the worst result's")


def _terms(inputs: list[Path], weights: str | None) -> list[DoseTerm]:
    try:
        numbers = [float(each) for each in ("1" if weights is None else weights).split(",")]
    except ValueError:
        raise InputError(f"weights: got {weights!r}; give numbers with commas between them, as in 0.5,0.25") from None
    if (inputs[0] / RECORD).is_file():
        if weights is None:
            raise InputError(
                "weights: a series needs --weights; give each frame's share of the time, such as 0.1 for ten phases, "
                "or 1 if its dose is that share already"
            )
        return series_terms(inputs[0], inputs[1:], numbers)
    if len(inputs) % 2:
        raise InputError(f"input {inputs[-1]}: it has no partner; give each result folder, and then its dose")
    each_weight = for_each(len(inputs) // 2, numbers, "weights", "results")
    return [DoseTerm(*each) for each in zip(inputs[1::2], inputs[::2], each_weight, strict=True)]


def _print_figures(summed: AccumulatedDose) -> None:
    dose = sitk.GetArrayViewFromImage(summed.dose)
    typer.echo(f"Highest dose: {dose.max():.4g} Gy.")
    spread = sitk.GetArrayViewFromImage(summed.uncertainty)[dose > LOW_DOSE * dose.max()]
    if len(known := spread[np.isfinite(spread)]):
        typer.echo(
            f"Uncertainty above {LOW_DOSE:.0%} of that: {known.mean():.3g} Gy on average and {known.max():.3g} Gy at "
            f"most. It is unknown in {1 - len(known) / len(spread):.0%} of that volume."
        )

"""`neuralreg export`."""

from pathlib import Path
from typing import Annotated

import typer

from neuralreg.cli import options
from neuralreg.cli.terminal import end_with_warnings
from neuralreg.results.exporting import Direction, export
from neuralreg.results.identity import DicomIdentity
from neuralreg.results.result import Result
from neuralreg.results.sides import Side

_REGISTRATION = "Write a DICOM spatial or deformable registration. It needs --fixed-dicom and --moving-dicom."


@options.with_identity(*Side)
def run(
    result: Annotated[Path, typer.Argument(help="A result folder.")],
    field: Annotated[Path | None, typer.Option(help="Write the whole transform as vectors in LPS mm.")] = None,
    jacobian: Annotated[Path | None, typer.Option(help="Write its Jacobian determinant.")] = None,
    dicom_registration: Annotated[Path | None, typer.Option(help=_REGISTRATION)] = None,
    direction: Annotated[
        Direction,
        typer.Option(case_sensitive=False, help="How points are mapped. The default resamples the moving image."),
    ] = Direction.FIXED_TO_MOVING,
    grid: Annotated[
        Path | None, typer.Option(help="An image on the side where the vectors start, whose grid they take.")
    ] = None,
    *,
    identity: DicomIdentity,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a result's transform for plastimatch, ANTs or a planning system."""
    stored = Result.of(result)
    notes = export(
        stored,
        field=field,
        jacobian=jacobian,
        dicom_registration=dicom_registration,
        direction=direction,
        grid=grid,
        identity=identity,
        overwrite=overwrite,
    )
    typer.echo(f"Exported the transform that maps {direction.start} points to {direction.start.other} points.")
    end_with_warnings(notes, stored.verdict)

"""`neuralreg apply`."""

from pathlib import Path
from typing import Annotated

import typer

from neuralreg.cli import options
from neuralreg.cli.terminal import end_with_warnings
from neuralreg.preparation.warping import Content
from neuralreg.results.carrying.files import Modality, apply_to_file
from neuralreg.results.identity import DicomIdentity
from neuralreg.results.result import Result
from neuralreg.results.sides import Side

_INPUT = "An image, a label map, a dose, structures, a point list, a mesh or tracts."
_OUTPUT = "The file to write: .dcm for an RT Dose or an RT Structure Set. A folder gets a DICOM series."
_SPACE = "lps or ras, for points or a mesh whose file states neither. Points may also be in voxel0 or voxel1."


@options.with_identity(*Side)
def run(
    result: Annotated[Path, typer.Argument(help="A result folder.")],
    source: Annotated[Path, typer.Argument(metavar="INPUT", help=_INPUT)],
    output: Annotated[Path, typer.Option("--output", "-o", help=_OUTPUT)],
    to: Annotated[
        Side, typer.Option(case_sensitive=False, help="The side that INPUT is carried to, from the other.")
    ] = Side.FIXED,
    grid: Annotated[Path | None, typer.Option(help="An image on that side whose grid the output takes.")] = None,
    content: Annotated[Content, typer.Option(case_sensitive=False, help="What the image holds.")] = Content.AUTO,
    space: Annotated[str | None, typer.Option("--space", "--landmark-space", help=_SPACE)] = None,
    series: options.Series = None,
    *,
    identity: DicomIdentity,
    modality: Annotated[
        Modality | None,
        typer.Option(case_sensitive=False, help="Of a series whose INPUT is no DICOM.", rich_help_panel="DICOM output"),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Carry images, doses, structures, points, meshes or tracts through a result, in either direction."""
    stored = Result.of(result)
    carried = apply_to_file(
        stored,
        source,
        output,
        to=to,
        grid=grid,
        content=content,
        space=space,
        series=series,
        identity=identity,
        modality=modality,
        overwrite=overwrite,
    )
    typer.echo(f"Carried from the {to.other} to the {to} side, as {carried.taken_for}.")
    for line in carried.details:
        typer.echo(f"  {line}")
    end_with_warnings(carried.notes, stored.verdict)

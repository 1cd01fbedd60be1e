"""`neuralreg apply`."""

from pathlib import Path
from typing import Annotated

import typer

from neuralreg.apply import Side, apply_to_image, apply_to_points
from neuralreg.cli import options
from neuralreg.cli.terminal import EXIT_FAILED, say_error
from neuralreg.errors import InputError
from neuralreg.io import result_folder
from neuralreg.io.images import check_image_path, load_image, write_image
from neuralreg.io.landmarks import write_landmarks
from neuralreg.io.refusals import refuse_to_replace_inputs
from neuralreg.quality.verdict import Verdict
from neuralreg.warping import Content, content_of

_POINT_SUFFIXES = (".csv", ".tsv", ".txt", ".fcsv", ".json", ".tag", ".pts")


def run(
    result: Annotated[Path, typer.Argument(help="A result folder.")],
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="An image, a label map, a dose or a point list.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    to: Annotated[
        Side, typer.Option(case_sensitive=False, help="The side that INPUT is carried to, from the other.")
    ] = Side.FIXED,
    grid: Annotated[Path | None, typer.Option(help="An image on that side whose grid the output takes.")] = None,
    content: Annotated[Content, typer.Option(case_sensitive=False, help="What the image holds.")] = Content.AUTO,
    landmark_space: options.LandmarkSpace = None,
    series: options.Series = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Carry an image, a label map, a dose or points through a result, in either direction."""
    verdict = result_folder.read_record(result)["qc"]["verdict"]
    refuse_to_replace_inputs([output], [source, grid, *(result / name for name in result_folder.FILES)])
    if output.exists() and not overwrite:
        raise InputError(f"output {output}: it exists; choose another name, or give --overwrite")
    if source.suffix.lower() in _POINT_SUFFIXES:
        write_landmarks(apply_to_points(result, source, to=to, space=landmark_space), output)
        carried = "points"
    else:
        check_image_path(output)
        image = load_image(source, "image", series=series, allow_constant=True)
        found = content_of(image) if content is Content.AUTO else content
        # An MR in real numbers cannot be told from a dose.
        carried = "image or dose" if content is Content.AUTO and found is Content.DOSE else found
        write_image(apply_to_image(result, image, to=to, grid=grid, content=found), output, compress=True)
    typer.echo(f"Carried from the {to.other} to the {to} side, as {carried}.")
    if verdict != Verdict.OK:
        say_error(f"this result's verdict is {verdict}; see qc.reasons in its {result_folder.RECORD}")
    if verdict == Verdict.FAILED:
        raise typer.Exit(EXIT_FAILED)

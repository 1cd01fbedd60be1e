"""`neuralreg apply`."""

from pathlib import Path
from typing import Annotated

import typer

from neuralreg.cli import options
from neuralreg.cli.terminal import EXIT_FAILED, say_error
from neuralreg.errors import InputError
from neuralreg.io.landmarks import write_landmarks
from neuralreg.io.refusals import refuse_to_replace_inputs
from neuralreg.io.volumes.segmentation import is_segmentation
from neuralreg.io.volumes.writing import check_image_path, write_image
from neuralreg.preparation.warping import Content
from neuralreg.quality.verdict import Verdict
from neuralreg.results import folder as result_folder
from neuralreg.results.apply import Side, carry_image, carry_points
from neuralreg.results.result import Result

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
    stored = Result.of(result)
    verdict = stored.verdict
    refuse_to_replace_inputs([output], [source, grid, *(result / name for name in result_folder.FILES)])
    if output.exists() and not overwrite:
        raise InputError(f"output {output}: it exists; choose another name, or give --overwrite")
    if source.suffix.lower() in _POINT_SUFFIXES:
        points, notes = carry_points(stored, source, to, landmark_space)
        write_landmarks(points, output, points.error_bound_mm)
        taken_for = "points"
    else:
        is_nrrd = check_image_path(output) == ".nrrd"
        carried = carry_image(stored, source, to, grid, content, series)
        taken_for, notes = carried.taken_for, carried.notes
        if is_segmentation(carried.image) and not is_nrrd:
            if carried.image.GetNumberOfComponentsPerPixel() > 1:
                raise InputError(f"output {output}: this format cannot hold overlapping segments; write a .seg.nrrd")
            notes.append("The output is a plain label map. Write a .seg.nrrd to keep the segments' names and colours.")
        write_image(carried.image, output, compress=True)
    typer.echo(f"Carried from the {to.other} to the {to} side, as {taken_for}.")
    for note in notes:
        say_error(note)
    if verdict != Verdict.OK:
        say_error(f"this result's verdict is {verdict}; see qc.reasons in its {result_folder.RECORD}")
    if verdict == Verdict.FAILED:
        raise typer.Exit(EXIT_FAILED)

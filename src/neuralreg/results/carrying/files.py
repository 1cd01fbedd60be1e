"""Carrying a file of any kind through a result, into another file."""

import os
from enum import StrEnum
from pathlib import Path

from neuralreg.errors import InputError, listed
from neuralreg.geometry.grid import Grid
from neuralreg.io.atomic import atomic_write
from neuralreg.io.dicom.objects import files_in
from neuralreg.io.images import ImageSource
from neuralreg.io.landmarks import write_landmarks
from neuralreg.io.named_parts import split_names
from neuralreg.io.sequences import write_sequence
from neuralreg.io.shapes.files import SHAPE_SUFFIXES
from neuralreg.io.volumes.segmentation import empty_segments, is_segmentation
from neuralreg.io.volumes.writing import WRITABLE_SUFFIXES, check_image_path, write_image
from neuralreg.preparation.warping import Content
from neuralreg.results.carrying.images import carry_image
from neuralreg.results.carrying.points import carry_points, carry_shape
from neuralreg.results.carrying.summary import Carried
from neuralreg.results.destination import check_files, check_outputs
from neuralreg.results.identity import DicomIdentity, is_dicom_name
from neuralreg.results.result import Result, ResultSource
from neuralreg.results.sides import Side, chosen_grid
from neuralreg.settings import parse_choice

_POINT_SUFFIXES = (".csv", ".tsv", ".txt", ".fcsv", ".json", ".tag", ".pts")


class Modality(StrEnum):
    CT = "ct"
    MR = "mr"


def apply_to_file(
    result: ResultSource,
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    to: Side | str = Side.FIXED,
    grid: ImageSource | None = None,
    content: Content | str = Content.AUTO,
    space: str | None = None,
    series: str | None = None,
    identity: DicomIdentity | None = None,
    modality: Modality | str | None = None,
    overwrite: bool = False,
) -> Carried:
    """Carry a file from one side of a result to the other, as `neuralreg apply` does. It returns its warnings.

    Args:
        result: A `Result`, or its folder.
        source: An image, a label map, a dose, structures, points, a mesh or tracts.
        output: What to write, whole or not at all. A `.dcm` file is an RT Dose or an RT Structure Set, and a name
            without a suffix is a folder for a DICOM series.
        to: The side on which it arrives, `fixed` or `moving`.
        grid: An image on that side whose grid the output takes. By default, the grid of that side's own image.
        content: `image`, `labels` or `dose`. With `auto` it is judged by the voxels.
        space: `lps` or `ras`, or for points also `voxel0` or `voxel1`, for a file that does not state its own.
        series: Which series to take if `source` is a DICOM folder that holds several.
        identity: The scan on the side `to` as DICOM, which a DICOM output needs.
        modality: `ct` or `mr`, for a DICOM series whose input is no DICOM. A CT in HU needs none.
        overwrite: Whether to replace an earlier output.
    """
    stored, source, output, identity = Result.of(result), Path(source), Path(output), identity or DicomIdentity()
    side, stated = parse_choice("to", to, Side), parse_choice("content", content, Content)
    modality = modality and parse_choice("modality", modality, Modality)
    inputs = [*files_in(split_names(source)[0]), *stored.files(), *identity.files(), grid]
    is_points, is_shape = source.suffix.lower() in _POINT_SUFFIXES, source.suffix.lower() in SHAPE_SUFFIXES
    is_series = not (is_points or is_shape) and _names_a_folder(output)
    if is_series:
        _check_series_folder(output, inputs, overwrite)
    else:
        check_files([output], inputs, overwrite=overwrite)

    if is_points:
        points, notes = carry_points(stored, source, side, space)
        write_landmarks(points, output, points.error_bound_mm)
        return Carried("points", notes)
    if is_shape:
        shape, moved, notes = carry_shape(stored, source, side, chosen_grid(grid, stored.grid(side)), space)
        try:
            with atomic_write(output) as scratch:
                return Carried(shape.name, notes + shape.save(moved, scratch))
        except InputError as error:
            raise InputError(f"output {output}: {error}") from None
    if not (is_series or is_dicom_name(output)):
        return _to_image(stored, source, output, side, chosen_grid(grid, stored.grid(side)), stated, series)

    from neuralreg.results.carrying.dicom import DicomCarrier  # pydicom and highdicom are slow to import

    identity.check_verdicts([stored])
    carrier = DicomCarrier(stored, source, series, side, identity)
    return carrier.to_series(output, grid, stated, modality) if is_series else carrier.to_object(output, grid, stated)


def _names_a_folder(output: Path) -> bool:
    is_file_name = is_dicom_name(output) or output.name.lower().endswith(WRITABLE_SUFFIXES)
    return not is_file_name and (output.is_dir() or not output.suffix)


def _check_series_folder(folder: Path, inputs: list[object], overwrite: bool) -> None:
    """Refuse a folder that holds anything but an earlier output, so that two series never mix."""
    from neuralreg.io.dicom_export.series import is_own_slice

    present = files_in(folder) if folder.is_dir() else []
    earlier = [each.name for each in present if each.parent == folder and is_own_slice(each)]
    if len(earlier) < len(present):
        raise InputError(f"output {folder}: it holds other files; give a new or an empty folder")
    resolved = {each.resolve() for each in present}
    shared = [Path(each) for each in inputs if isinstance(each, str | os.PathLike) and Path(each).resolve() in resolved]
    check_outputs(folder, (), earlier, shared[:1], overwrite=overwrite)


def _to_image(
    result: Result, source: Path, output: Path, to: Side, target: Grid, content: Content, series: str | None
) -> Carried:
    is_nrrd = check_image_path(output) == ".nrrd"
    carried = carry_image(result, source, to, target, content, series)
    notes = carried.notes
    if is_segmentation(carried.image) and not is_nrrd:
        if carried.image.GetNumberOfComponentsPerPixel() > 1:
            raise InputError(f"output {output}: this format cannot hold overlapping segments; write a .seg.nrrd")
        notes.append("The output is a plain label map. Write a .seg.nrrd to keep the segments' names and colours.")
    if is_segmentation(carried.image) and (empty := empty_segments(carried.image)):
        notes.append(f"These segments have no voxel, as points and open lines never do: {listed(empty)}.")
    if carried.image.GetDimension() == 4:
        write_sequence(carried.image, output)
    else:
        write_image(carried.image, output, compress=True)
    return Carried(carried.taken_for, notes)

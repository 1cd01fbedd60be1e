"""Several volumes in one NRRD file, such as Slicer's `.seq.nrrd`."""

import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.volumes.itk_reader import read_header, read_voxels
from neuralreg.io.volumes.nrrd import header_for_itk, nrrd_unit_mm, read_fields
from neuralreg.io.volumes.stored_volumes import StoredVolume, VoxelFile, image_volumes, numbered_volumes
from neuralreg.io.volumes.units import in_mm
from neuralreg.io.volumes.voxel_limits import MAX_SERIES_VALUES, count_frames

# Any other unit is free text, which a label must not hold.
_UNITS = {"s": " s", "sec": " s", "ms": " ms", "min": " min", "%": "%"}
_RARE_FIELDS = {"byte skip", "byteskip", "line skip", "lineskip", "datafile"}


def nrrd_volumes(path: Path) -> list[StoredVolume]:
    with header_for_itk(path) as (readable, time_axis):
        return _volumes(path, read_header(readable, "NrrdImageIO"), nrrd_unit_mm(readable), time_axis)


def _volumes(path: Path, header: sitk.ImageFileReader, unit_mm: float, time_axis: int | None) -> list[StoredVolume]:
    count = header.GetNumberOfComponents()  # ITK takes a list axis for channels
    if count == 1 or header.GetDimension() != 3:
        count_frames(header.GetSize(), count)
        return image_volumes(in_mm(read_voxels(header), unit_mm))
    fields, data_start = read_fields(path)
    kinds = fields.get("kinds", "").lower().split()
    if time_axis is None and "list" not in kinds:
        raise InputError(f"its {count} channels are colours or vectors, not a list of frames; give a volume sequence")
    axis = kinds.index("list") if time_axis is None else time_axis
    read = (_frame_by_frame(path, header, fields, data_start) if axis == 3 else None) or _all_at_once(header)
    return numbered_volumes(lambda index: in_mm(read(index), unit_mm), _labels(fields, axis, count))


def _frame_by_frame(
    path: Path, header: sitk.ImageFileReader, fields: dict[str, str], data_start: int
) -> Callable[[int], sitk.Image] | None:
    """Make a reader for frames that lie one after another, as Slicer writes them. None for any other layout."""
    if "data file" in fields:
        path, data_start = path.parent / fields["data file"], 0
    encoding = fields["encoding"].lower()
    if encoding not in ("raw", "gzip", "gz") or _RARE_FIELDS & fields.keys() or not path.is_file():
        return None
    count = count_frames((*header.GetSize(), header.GetNumberOfComponents()), 1, MAX_SERIES_VALUES)
    grid = Grid.of(header)
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], header.GetPixelID())).dtype
    dtype = dtype.newbyteorder(">" if fields.get("endian", "").lower() == "big" else "<")
    start, gzip_start = (data_start, None) if encoding == "raw" else (0, data_start)
    voxels = VoxelFile(path, (count, *grid.shape), dtype, start, gzip_start)
    return lambda index: grid.image(voxels.read(index))


def _all_at_once(header: sitk.ImageFileReader) -> Callable[[int], sitk.Image]:
    count_frames((*header.GetSize(), header.GetNumberOfComponents()), 1)
    image = read_voxels(header)
    return lambda index: sitk.VectorIndexSelectionCast(image, index)


def _labels(fields: dict[str, str], axis: int, count: int) -> list[str]:
    """Label the frames with Slicer's index values if all are numbers, and otherwise with empty text."""
    units = re.findall(r'"([^"]*)"', fields.get("units", ""))
    unit = _UNITS.get(units[axis], "") if axis < len(units) else ""
    values = map(unquote, fields.get(f"axis {axis} index values:=", "").split())
    numbers = [found for value in values if (found := re.fullmatch(r"(-?\d{1,6}(?:\.\d*)?) ?(%?)", value))]
    return [f"{float(each[1]):g}{each[2] or unit}" for each in numbers] if len(numbers) == count else [""] * count

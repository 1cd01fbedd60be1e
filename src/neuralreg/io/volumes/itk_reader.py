"""SimpleITK's file reader, with its failures turned into refusals."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk

from neuralreg.errors import InputError, is_out_of_memory
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.volumes.voxel_limits import check_size


def file_reader(path: Path, image_io: str) -> sitk.ImageFileReader:
    """Make a reader that uses the ITK class called `image_io`, such as "NrrdImageIO"."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    return reader


def read_header(path: Path, image_io: str) -> sitk.ImageFileReader:
    reader = file_reader(path, image_io)
    with _refusing_failure(
        "ITK cannot read it: it uses a part of its format that ITK lacks, so save it as plain NRRD; or "
    ):
        reader.ReadImageInformation()
    return reader


def read_voxels(header: sitk.ImageFileReader) -> sitk.Image:
    with _refusing_failure("it cannot be read: "):
        return header.Execute()


def read_volume(path: Path, image_io: str) -> sitk.Image:
    """Read the one 3D volume in a file, if it is within the size limit."""
    header = read_header(path, image_io)
    check_size(header.GetSize(), header.GetNumberOfComponents())
    return read_voxels(header)


@contextmanager
def _refusing_failure(opening: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise MemoryError("there is not enough memory for the image") from error
        raise InputError(f"{opening}a data file that it names is missing, or {DAMAGED}") from error

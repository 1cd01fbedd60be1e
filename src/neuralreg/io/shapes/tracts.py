"""Streamlines: `.tck` and `.trk` through nibabel, and `.trx` through trx-python. Both libraries give RAS mm."""

import shutil
import struct
import tempfile
import warnings
import zipfile
from copy import deepcopy
from pathlib import Path

import numpy as np
from nibabel import streamlines
from nibabel.orientations import aff2axcodes
from nibabel.streamlines import Field
from nibabel.streamlines.tractogram_file import DataError, HeaderError, HeaderWarning

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import RAS_TO_LPS
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.shapes.shape import MovedPoints, Shape, needing_extra


def read_tracts(path: Path) -> Shape:
    """Read a `.tck` or a `.trk` file."""
    try:
        with warnings.catch_warnings():
            # nibabel would guess, and say so in a warning.
            warnings.filterwarnings("error", ".*(vox_to_ras|Voxel order)", HeaderWarning)
            stored = streamlines.load(path)
    except HeaderWarning:
        raise InputError("it does not say where its voxels lie; save it again with its reference image") from None
    except (DataError, HeaderError, ValueError, TypeError, struct.error) as error:
        raise InputError(DAMAGED) from error
    tracts = stored.tractogram

    def save(moved: MovedPoints, output: Path) -> list[str]:
        if (suffix := output.suffix.lower()) not in (".tck", ".trk"):
            raise InputError("these tracts can be written as .tck or .trk; end the name with one of those")
        ends = np.cumsum([len(each) for each in tracts.streamlines])[:-1]
        lines = np.split((moved.points_mm * RAS_TO_LPS).astype(np.float32), ends)
        values = tracts.data_per_streamline, tracts.data_per_point
        if suffix == ".tck":
            header = stored.header if isinstance(stored, streamlines.TckFile) else None
            streamlines.TckFile(streamlines.Tractogram(lines, affine_to_rasmm=np.eye(4)), header).save(output)
            return ["A .tck file holds no values on its tracts. Write a .trk to keep them."] * any(values)
        index_to_ras = _index_to_ras(moved.grid)
        header = {
            Field.VOXEL_TO_RASMM: index_to_ras,
            Field.VOXEL_SIZES: moved.grid.spacing_mm,
            Field.DIMENSIONS: moved.grid.size,
            Field.VOXEL_ORDER: "".join(aff2axcodes(index_to_ras)),
        }
        streamlines.TrkFile(streamlines.Tractogram(lines, *values, affine_to_rasmm=np.eye(4)), header).save(output)
        return []

    return Shape("tracts", tracts.streamlines.get_data().reshape(-1, 3) * RAS_TO_LPS, save)


def read_trx(path: Path) -> Shape:
    with needing_extra():
        from trx import trx_file_memmap

    try:
        with tempfile.TemporaryDirectory() as folder:
            # From a copy, because the library opens a file for writing.
            stored = trx_file_memmap.load(shutil.copyfile(path, Path(folder, "tracts.trx")).as_posix())
            tracts = stored.to_memory()
            tracts.groups, tracts.data_per_group = deepcopy((stored.groups, stored.data_per_group))
            stored.close()
    except (zipfile.BadZipFile, ValueError, KeyError) as error:
        raise InputError(DAMAGED) from error

    def save(moved: MovedPoints, output: Path) -> list[str]:
        if output.suffix.lower() != ".trx":
            raise InputError("a .trx file stays one; end the name with .trx")
        tracts.streamlines._data = (moved.points_mm * RAS_TO_LPS).astype(np.float32)
        tracts.header["VOXEL_TO_RASMM"] = _index_to_ras(moved.grid).astype(np.float32)
        tracts.header["DIMENSIONS"] = np.array(moved.grid.size, np.uint16)
        trx_file_memmap.save(tracts, str(output))
        return []

    return Shape("tracts", tracts.streamlines.get_data().reshape(-1, 3) * RAS_TO_LPS, save)


def _index_to_ras(grid: Grid) -> np.ndarray:
    return np.append(RAS_TO_LPS, 1)[:, None] * grid.index_to_world

"""Choosing the reader for a mesh or for tracts."""

from pathlib import Path

import numpy as np

from neuralreg.errors import InputError
from neuralreg.io.shapes.shape import Shape

_VTK_SUFFIXES = ".vtk", ".vtp", ".vtu", ".stl", ".ply", ".obj"
SHAPE_SUFFIXES = (*_VTK_SUFFIXES, ".gii", ".tck", ".trk", ".trx")


def read_shape(path: Path, space: str | None) -> Shape:
    """Read a file that ends with one of `SHAPE_SUFFIXES`. `space` is `lps` or `ras`, for one that states none."""
    if space is not None and (space := space.lower()) not in ("lps", "ras"):
        raise InputError(f"a mesh is in millimetres, and not in {space!r}; give --space lps or ras")
    if path.stat().st_size == 0:
        raise InputError("the file is empty; copy or export it again")
    suffix = path.suffix.lower()
    if suffix in _VTK_SUFFIXES:
        from neuralreg.io.shapes.vtk_meshes import read_vtk_mesh

        shape = read_vtk_mesh(path, space)
    elif suffix == ".gii":
        from neuralreg.io.shapes.gifti import read_gifti

        shape = read_gifti(path)
    else:
        from neuralreg.io.shapes.tracts import read_tracts, read_trx

        shape = read_trx(path) if suffix == ".trx" else read_tracts(path)
    if not (len(shape.points_mm) and np.isfinite(shape.points_mm).all()):
        raise InputError("it holds no points, or some that are not numbers; save it again")
    return shape

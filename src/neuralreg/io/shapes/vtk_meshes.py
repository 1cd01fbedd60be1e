"""Surfaces, volume meshes and Slicer's tracts, through VTK. A file states its space in the way that Slicer does."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import RAS_TO_LPS
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.shapes.ply_damage import is_damaged_ply
from neuralreg.io.shapes.shape import MovedPoints, Shape, needing_extra

with needing_extra():
    from vtkmodules import vtkCommonCore, vtkFiltersCore, vtkIOGeometry, vtkIOLegacy, vtkIOPLY, vtkIOXML
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy

_FORMATS = {
    ".vtk": (vtkIOLegacy.vtkDataSetReader, vtkIOLegacy.vtkDataSetWriter),
    ".vtp": (vtkIOXML.vtkXMLPolyDataReader, vtkIOXML.vtkXMLPolyDataWriter),
    ".vtu": (vtkIOXML.vtkXMLUnstructuredGridReader, vtkIOXML.vtkXMLUnstructuredGridWriter),
    ".stl": (vtkIOGeometry.vtkSTLReader, vtkIOGeometry.vtkSTLWriter),
    ".ply": (vtkIOPLY.vtkPLYReader, vtkIOPLY.vtkPLYWriter),
    ".obj": (vtkIOGeometry.vtkOBJReader, vtkIOGeometry.vtkOBJWriter),
}
_SURFACES_ONLY = ".stl", ".ply", ".obj"
_HEADER_BYTES = 2048
_PLY_COLOURS = "RGB", "RGBA"


def read_vtk_mesh(path: Path, space: str | None) -> Shape:
    """Read the mesh at `path`. `space` is `lps`, `ras` or None, and counts only if the file states none."""
    if path.suffix.lower() == ".ply" and is_damaged_ply(path):
        raise InputError(DAMAGED)
    reader = _FORMATS[path.suffix.lower()][0]()
    reader.SetFileName(str(path))
    if path.suffix.lower() == ".vtk":
        for kind in "Scalars", "Vectors", "Normals", "Tensors", "ColorScalars", "TCoords", "Fields":
            getattr(reader, f"ReadAll{kind}On")()
    with _complaints() as complaints:
        reader.Update()
    mesh = reader.GetOutput()
    if mesh is not None and not mesh.IsA("vtkPointSet"):
        raise InputError("it holds an image and no mesh; save it as NRRD or NIfTI")
    if complaints.GetOutput() or mesh is None or not mesh.GetNumberOfPoints() or _is_cut_text(path):
        raise InputError(f"VTK reads no whole mesh from it; if it should hold one, {DAMAGED}")
    space = _stated_space(path, mesh) or space
    points = vtk_to_numpy(mesh.GetPoints().GetData()) * (RAS_TO_LPS if space == "ras" else np.ones(3))
    name = "tracts" if mesh.IsA("vtkPolyData") and mesh.GetNumberOfLines() == mesh.GetNumberOfCells() > 0 else "mesh"
    if name == "tracts" and space is None:
        raise InputError("it states no space, and tracts are often in RAS; give --space ras or lps")
    return Shape(name, points, partial(_save, mesh, space or "lps"), states_space=space is not None)


def _is_cut_text(path: Path) -> bool:
    """VTK 9.7 makes up the numbers that the end of a text file lacks, but complains of a word in their place."""
    if path.suffix.lower() != ".vtk" or not re.search(r"^ASCII\s*$", _header(path), re.IGNORECASE | re.MULTILINE):
        return False
    reader = vtkIOLegacy.vtkDataSetReader()
    reader.ReadFromInputStringOn()
    reader.SetInputString(path.read_text("ascii", "replace") + "\n\nFIELD empty 0\n")
    with _complaints() as complaints:
        reader.Update()
    return bool(complaints.GetOutput())


def _stated_space(path: Path, mesh: Any) -> str | None:
    field = mesh.GetFieldData().GetAbstractArray("SPACE")
    found = re.search("SPACE=(LPS|RAS)", f"SPACE={field.GetValue(0)}" if field else _header(path))
    return found[1].lower() if found else None


def _header(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES).decode("latin-1")


def _save(mesh: Any, space: str, moved: MovedPoints, path: Path) -> list[str]:
    suffix, is_surface = path.suffix.lower(), mesh.IsA("vtkPolyData")
    only_faces = is_surface and mesh.GetNumberOfPolys() + mesh.GetNumberOfStrips() == mesh.GetNumberOfCells()
    fitting = [".vtk", *[".vtp"] * is_surface, *[".vtu"] * mesh.IsA("vtkUnstructuredGrid")]
    if suffix not in (fitting := fitting + [*_SURFACES_ONLY] * only_faces):
        raise InputError(f"this format cannot hold the mesh; end the name with one of {', '.join(fitting)}")
    points = moved.points_mm * (RAS_TO_LPS if space == "ras" else 1)
    mesh.GetPoints().SetData(numpy_to_vtk(points.astype(np.float32), deep=True))
    if is_surface and (mesh.GetPointData().GetNormals() or mesh.GetCellData().GetNormals()):
        mesh = _with_new_normals(mesh)
    if suffix in _SURFACES_ONLY and mesh.GetNumberOfStrips():
        triangles = vtkFiltersCore.vtkTriangleFilter()
        triangles.SetInputData(mesh)
        triangles.Update()
        mesh = triangles.GetOutput()
    data = mesh.GetPointData(), mesh.GetCellData()
    has_directions = any(each.GetVectors() or each.GetTensors() for each in data)
    bounds = numpy_to_vtk(moved.error_bound_mm.astype(np.float32), deep=True)
    bounds.SetName("error_bound_mm")
    mesh.GetPointData().AddArray(bounds)
    _write(mesh, space.upper(), path)
    return ["The mesh's vectors and tensors were copied, and not turned."] * has_directions


def _with_new_normals(surface: Any) -> Any:
    normals = vtkFiltersCore.vtkPolyDataNormals()
    normals.SetComputeCellNormals(surface.GetCellData().GetNormals() is not None)
    surface.GetPointData().SetNormals(None)  # or VTK would keep them
    surface.GetCellData().SetNormals(None)
    normals.SetInputData(surface)
    normals.SplittingOff()
    normals.ConsistencyOff()
    normals.Update()
    return normals.GetOutput()


def _write(mesh: Any, space: str, path: Path) -> None:
    suffix, statement = path.suffix.lower(), f"SPACE={space}"
    writer = _FORMATS[suffix][1]()
    mesh.GetFieldData().RemoveArray("SPACE")
    if suffix in (".vtp", ".vtu"):
        field = vtkCommonCore.vtkStringArray()
        field.SetName("SPACE")
        field.InsertNextValue(space)
        mesh.GetFieldData().AddArray(field)
    elif suffix == ".ply":
        writer.AddComment(statement)
        for name in filter(mesh.GetPointData().HasArray, _PLY_COLOURS):
            writer.SetArrayName(name)
            writer.SetEnableAlpha(name == "RGBA")
    elif suffix != ".obj":
        writer.SetHeader(statement)
        writer.SetFileTypeToBinary()
    if suffix == ".vtk":
        writer.SetFileVersion(42)  # few programs read version 5
    writer.SetFileName(str(path))
    writer.SetInputData(mesh)
    with _complaints() as complaints:
        writer.Write()
    if complaints.GetOutput() or writer.GetErrorCode():
        raise OSError(f"could not write {path.name}; check that the disk has room")
    if suffix == ".obj":
        path.write_bytes(f"# {statement}\n".encode() + path.read_bytes())


@contextmanager
def _complaints() -> Iterator[Any]:
    """Collect what VTK would print. It raises nothing, and reads a cut file as far as it goes."""
    earlier, collected = vtkCommonCore.vtkOutputWindow.GetInstance(), vtkCommonCore.vtkStringOutputWindow()
    vtkCommonCore.vtkOutputWindow.SetInstance(collected)
    vtkCommonCore.vtkLogger.SetStderrVerbosity(vtkCommonCore.vtkLogger.VERBOSITY_OFF)
    try:
        yield collected
    finally:
        vtkCommonCore.vtkLogger.SetStderrVerbosity(vtkCommonCore.vtkLogger.VERBOSITY_INFO)
        vtkCommonCore.vtkOutputWindow.SetInstance(earlier)

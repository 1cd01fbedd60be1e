"""A mesh in the clinic's moving scan, and its files by plain VTK."""

import numpy as np
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from backend.clinic import true_map

FLIP = np.array([-1, -1, 1])
FORMATS = {".vtk": "PolyData", ".vtp": "XMLPolyData", ".stl": "STL", ".ply": "PLY", ".obj": "OBJ"}


def ball(centre):
    source = vtk.vtkSphereSource()
    source.SetCenter(*centre)
    source.SetRadius(9)
    source.Update()
    return source.GetOutput()


def points_of(mesh):
    return vtk_to_numpy(mesh.GetPoints().GetData())


def write_mesh(path, mesh):
    writer = getattr(vtk, f"vtk{FORMATS[path.suffix]}Writer")()
    writer.SetInputData(mesh)
    writer.SetFileName(str(path))
    writer.Write()


def read_mesh(path):
    reader = getattr(vtk, f"vtk{FORMATS[path.suffix]}Reader")()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def assert_same_surface(fixed_points_mm, moving_points_mm):
    """A format may reorder the vertices."""
    distances = np.linalg.norm(true_map(fixed_points_mm)[:, None] - moving_points_mm, axis=-1)
    assert max(distances.min(0).max(), distances.min(1).max()) < 0.05

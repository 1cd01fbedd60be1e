"""Where a volume lies in the world. A result only holds while its volumes lie where they did."""

import itertools
import json

import numpy as np
import vtk

from neuralreg_slicer.conversion.frames import to_world
from neuralreg_slicer.scene import Node

TOLERANCE_MM = 0.5  # a non-linear parent differs by tenths of a millimetre after it is saved and loaded


def describe_placement(volume: Node) -> str:
    return json.dumps({"size": volume.GetImageData().GetDimensions(), "corners_ras": _corners_ras(volume)})


def has_moved(volume: Node, placement: str) -> bool:
    """False also when there is no telling, because the volume has been cropped or resampled."""
    then, voxels = json.loads(placement), volume.GetImageData()
    if voxels is None or list(voxels.GetDimensions()) != then["size"]:
        return False
    return not np.allclose(_corners_ras(volume), then["corners_ras"], rtol=0, atol=TOLERANCE_MM)


def _corners_ras(volume: Node) -> list[tuple[float, ...]]:
    ijk_to_ras, ras_to_world = vtk.vtkMatrix4x4(), to_world(volume)
    volume.GetIJKToRASMatrix(ijk_to_ras)
    corners = itertools.product(*((0, size - 1) for size in volume.GetImageData().GetDimensions()))
    return [ras_to_world.TransformPoint(ijk_to_ras.MultiplyPoint((*corner, 1))[:3]) for corner in corners]

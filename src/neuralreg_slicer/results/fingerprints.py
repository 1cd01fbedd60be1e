"""A short description of a node's content and position, to notice a change. Saving and loading do not alter it."""

from typing import Any

import numpy as np
import SimpleITK as sitk
import vtk

from neuralreg.geometry.grid import Grid
from neuralreg_slicer.conversion.coordinates import carry, flip_points, merged_if_linear
from neuralreg_slicer.conversion.markups import landmarks_from_markups
from neuralreg_slicer.conversion.masks import segments_of
from neuralreg_slicer.conversion.sequences import SEQUENCE_CLASS, items
from neuralreg_slicer.conversion.volumes import image_from_segment_voxels
from neuralreg_slicer.results.snapshot import checksum, corners_ras, tolerance_mm
from neuralreg_slicer.scene import Node

Fingerprint = dict[str, Any]
_segment_summaries: dict[tuple[int, int], tuple[int, np.ndarray]] = {}


def fingerprint(node: Node | None, place: vtk.vtkAbstractTransform, probes_ras: np.ndarray) -> Fingerprint:
    """`place` leads from the node to the world. A transform is described by what it does to `probes_ras`."""
    if node is None or (node.IsA("vtkMRMLVolumeNode") and not node.GetImageData()):
        return made_of(None)
    if node.IsA(SEQUENCE_CLASS):
        parts = [fingerprint(item, place, probes_ras) for item in items(node)]
        whole = made_of([part["content"] for part in parts], np.array([p for part in parts for p in part["points_mm"]]))
        return whole | {"tolerance_mm": max((part["tolerance_mm"] for part in parts), default=0)}
    if node.IsA("vtkMRMLVolumeNode"):
        return made_of(checksum(node), corners_ras(node, place), place)
    if node.IsA("vtkMRMLMarkupsNode"):
        if not node.GetNumberOfDefinedControlPoints():
            return made_of([])
        points = landmarks_from_markups(node, place)
        return made_of(np.array(points.labels)[points.placed].tolist(), points.points_mm[points.placed], place)
    if node.IsA("vtkMRMLSegmentationNode"):
        segments = [each for segment in segments_of(node).values() if (each := _size_and_centre(*segment))[0]]
        centres_ras = np.array([centre for _size, centre in segments])
        return made_of([size for size, _centre in segments], carry(place, centres_ras), place)
    from_world = vtk.vtkGeneralTransform()
    node.GetTransformFromWorld(from_world)
    return made_of(True, carry(from_world, probes_ras), merged_if_linear(from_world))


def made_of(content: object, points_mm: np.ndarray | None = None, place: Any = None) -> Fingerprint:
    points = [] if points_mm is None else points_mm.tolist()
    return {"content": content, "points_mm": points, "tolerance_mm": tolerance_mm(place)}


def alike(then: Fingerprint, now: Fingerprint) -> bool:
    same_content = then["content"] == now["content"]
    return same_content and np.allclose(then["points_mm"], now["points_mm"], rtol=0, atol=then["tolerance_mm"])


def _size_and_centre(data: vtk.vtkDataSet, label: int) -> tuple[int, np.ndarray]:
    """Of a segment's voxels or surface points, in its own RAS. Saving keeps both, although it crops label maps."""
    if not data.IsA("vtkImageData"):
        return data.GetNumberOfPoints(), np.array(data.GetCenter())
    if (key := (data.GetMTime(), label)) not in _segment_summaries:
        image = image_from_segment_voxels(data)
        inside = sitk.GetArrayViewFromImage(image) == label
        size, counts = int(np.count_nonzero(inside)), (inside.sum((0, 1)), inside.sum((0, 2)), inside.sum((1, 2)))
        centre = np.array([each @ np.arange(len(each)) for each in counts]) / max(size, 1)
        _segment_summaries[key] = size, flip_points(Grid.of(image).to_world(centre))
    return _segment_summaries[key]

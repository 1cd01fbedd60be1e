"""A reviewer's decision, and whether it still holds. Only the Accept and Reject buttons record one."""

from datetime import datetime
from typing import Any, Literal

import numpy as np
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from neuralreg.errors import InputError
from neuralreg.quality.review import Review
from neuralreg_slicer.conversion.frames import carry, merged_if_linear
from neuralreg_slicer.conversion.markups import landmarks_from_markups
from neuralreg_slicer.delivered import delivered_transform
from neuralreg_slicer.inputs import NODE_CLASSES, side_of
from neuralreg_slicer.result import Result
from neuralreg_slicer.scene import Node
from neuralreg_slicer.snapshot import Snapshot, checksum, corners_ras, tolerance_mm
from neuralreg_slicer.space import Space

KEY = "review"
INPUT_ROLES = [role for role in NODE_CLASSES if role != "earlier_result"]
_voxel_counts: dict[tuple[int, int], int] = {}


def record_review(result: Result, decision: Literal["accepted", "rejected"], reviewer: str, comment: str) -> None:
    if not reviewer.strip():
        raise InputError(_("Enter your name first."))
    if decision == "accepted":
        _refuse_if_outdated(result)
    time_iso = datetime.now().astimezone().isoformat(timespec="seconds")
    review = {"decision": decision, "reviewer": reviewer.strip(), "comment": comment.strip(), "time_iso": time_iso}
    result.remember(KEY, {"review": review, "state": _state(result)})


def review_of(result: Result) -> Review | None:
    """Following a result and saving the scene change nothing that was reviewed."""
    if not (stored := result.recall(KEY)):
        return None
    now = _state(result)
    return Review(**stored["review"], stale=not all(_alike(stored["state"][role], now[role]) for role in now))


def _refuse_if_outdated(result: Result) -> None:
    """An acceptance must not outlive a change by being given after it."""
    if result.transformNode:
        delivered_transform(result)
    for side, noun in result.engine.nouns().items():
        if side in INPUT_ROLES:
            volume, snapshot = result.get(side), Snapshot.of(result, side)
            if not snapshot.has_voxels_of(volume):
                raise InputError(_("The {image} has changed since this run. Register again.").format(image=noun))
            snapshot.refuse_if_moved(volume, Space.of(result, side).to_world(volume))


def _state(result: Result) -> dict[str, dict[str, Any]]:
    try:
        transform_is_intact = bool(delivered_transform(result))
    except InputError:
        transform_is_intact = False
    inputs = {role: _describe(result, role) for role in INPUT_ROLES}
    return inputs | {"transform": _description(transform_is_intact)}


def _describe(result: Result, role: str) -> dict[str, Any]:
    node, side = result.get(role), side_of(role)
    if node is None or (node.IsA("vtkMRMLVolumeNode") and not node.GetImageData()):
        return _description(None)
    place, probes = Space.of(result, side).to_world(node), np.array(Snapshot.of(result, side).corners_ras)
    if node.IsA("vtkMRMLVolumeNode"):
        return _description(checksum(node), corners_ras(node, place), place)
    if node.IsA("vtkMRMLMarkupsNode"):
        if not node.GetNumberOfDefinedControlPoints():
            return _description([])
        points = landmarks_from_markups(node, place)
        return _description(np.array(points.labels)[points.placed].tolist(), points.points_mm[points.placed], place)
    if node.IsA("vtkMRMLSegmentationNode"):
        return _description(_segment_sizes(node), carry(place, probes), place)
    whole = vtk.vtkGeneralTransform()
    node.GetTransformFromWorld(whole)
    return _description(True, carry(whole, probes), merged_if_linear(whole))


def _description(content: object, points_mm: np.ndarray | None = None, place: Any = None) -> dict[str, Any]:
    points = [] if points_mm is None else points_mm.tolist()
    return {"content": content, "points_mm": points, "tolerance_mm": tolerance_mm(place)}


def _alike(then: dict[str, Any], now: dict[str, Any]) -> bool:
    same_content = then["content"] == now["content"]
    return same_content and np.allclose(then["points_mm"], now["points_mm"], rtol=0, atol=then["tolerance_mm"])


def _segment_sizes(node: Node) -> list[int]:
    segmentation = node.GetSegmentation()
    sizes = []
    for segment in map(segmentation.GetSegment, segmentation.GetSegmentIDs()):
        data = segment.GetRepresentation(segmentation.GetSourceRepresentationName())
        sizes.append(_size(data, segment.GetLabelValue()) if data else 0)
    return sizes


def _size(data: vtk.vtkDataSet, label: int) -> int:
    """Voxels or surface points, which saving keeps although it crops the label map."""
    if not data.IsA("vtkImageData"):
        return data.GetNumberOfPoints()
    key, voxels = (data.GetMTime(), label), data.GetPointData().GetScalars()
    if key not in _voxel_counts:
        _voxel_counts[key] = int(np.count_nonzero(numpy_support.vtk_to_numpy(voxels) == label)) if voxels else 0
    return _voxel_counts[key]

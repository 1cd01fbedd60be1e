"""A reviewer's decision, and whether it still holds. Only the Accept and Reject buttons record one."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

import numpy as np
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from neuralreg.errors import InputError
from neuralreg.quality.review import Review
from neuralreg_slicer.conversion.coordinates import carry, merged_if_linear
from neuralreg_slicer.conversion.markups import landmarks_from_markups
from neuralreg_slicer.results.applied import Onto
from neuralreg_slicer.results.delivered import delivered_transform
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.snapshot import Snapshot, checksum, corners_ras, tolerance_mm, unedited_snapshot
from neuralreg_slicer.results.space import Space
from neuralreg_slicer.running.inputs import NODE_CLASSES, side_of

KEY = "review"
INPUT_ROLES = [role for role in NODE_CLASSES if role != "earlier_result"]
_segment_summaries: dict[tuple[int, int], tuple[int, np.ndarray]] = {}


def record_review(result: PairResult, decision: Literal["accepted", "rejected"], reviewer: str, comment: str) -> None:
    if not reviewer.strip():
        raise InputError(_("Enter your name first."))
    if decision == "accepted":
        refuse_if_changed(result)  # an acceptance must not outlive a change by being given after it
    time_iso = datetime.now().astimezone().isoformat(timespec="seconds")
    review = {"decision": decision, "reviewer": reviewer.strip(), "comment": comment.strip(), "time_iso": time_iso}
    result.remember(KEY, {"review": review, "state": _state(result)})


def review_of(result: PairResult) -> Review | None:
    """Following a result and saving the scene change nothing that was reviewed."""
    if not (stored := result.recall(KEY)):
        return None
    now = _state(result)
    return Review(**stored["review"], stale=not all(_alike(stored["state"][role], now[role]) for role in now))


def refuse_if_changed(result: PairResult) -> None:
    """Unless the transform and both volumes are as the run left them. Following a result changes none of them."""
    if result.transformNode:
        delivered_transform(result)
    for side in Onto:
        volume, snapshot = result.get(side), unedited_snapshot(result, side)
        snapshot.refuse_if_moved(volume, Space.of(result, side).to_world(volume))


def _state(result: PairResult) -> dict[str, dict[str, Any]]:
    try:
        transform_is_intact = bool(delivered_transform(result))
    except InputError:
        transform_is_intact = False
    inputs = {role: _describe(result, role) for role in INPUT_ROLES}
    return inputs | {"transform": _description(transform_is_intact)}


def _describe(result: PairResult, role: str) -> dict[str, Any]:
    node, side = result.get(role), side_of(role)
    if node is None or (node.IsA("vtkMRMLVolumeNode") and not node.GetImageData()):
        return _description(None)
    place = Space.of(result, side).to_world(node)
    if node.IsA("vtkMRMLVolumeNode"):
        return _description(checksum(node), corners_ras(node, place), place)
    if node.IsA("vtkMRMLMarkupsNode"):
        if not node.GetNumberOfDefinedControlPoints():
            return _description([])
        points = landmarks_from_markups(node, place)
        return _description(np.array(points.labels)[points.placed].tolist(), points.points_mm[points.placed], place)
    if node.IsA("vtkMRMLSegmentationNode"):
        segments = list(_sizes_and_centres(node.GetSegmentation()))
        centres_ras = np.array([centre for _size, centre in segments])
        return _description([size for size, _centre in segments], carry(place, centres_ras), place)
    whole, probes = vtk.vtkGeneralTransform(), np.array(Snapshot.of(result, side).corners_ras)
    node.GetTransformFromWorld(whole)
    return _description(True, carry(whole, probes), merged_if_linear(whole))


def _description(content: object, points_mm: np.ndarray | None = None, place: Any = None) -> dict[str, Any]:
    points = [] if points_mm is None else points_mm.tolist()
    return {"content": content, "points_mm": points, "tolerance_mm": tolerance_mm(place)}


def _alike(then: dict[str, Any], now: dict[str, Any]) -> bool:
    same_content = then["content"] == now["content"]
    return same_content and np.allclose(then["points_mm"], now["points_mm"], rtol=0, atol=then["tolerance_mm"])


def _sizes_and_centres(segmentation: Any) -> Iterator[tuple[int, np.ndarray]]:
    """Of each segment's voxels or surface points, in its own RAS. Saving keeps both, although it crops label maps."""
    for segment in map(segmentation.GetSegment, segmentation.GetSegmentIDs()):
        data = segment.GetRepresentation(segmentation.GetSourceRepresentationName())
        if data and data.GetNumberOfPoints():
            key = data.GetMTime(), segment.GetLabelValue()
            if key not in _segment_summaries:
                _segment_summaries[key] = _size_and_centre(data, segment.GetLabelValue())
            if _segment_summaries[key][0]:
                yield _segment_summaries[key]


def _size_and_centre(data: vtk.vtkDataSet, label: int) -> tuple[int, np.ndarray]:
    if not data.IsA("vtkImageData"):
        return data.GetNumberOfPoints(), np.array(data.GetCenter())
    inside = numpy_support.vtk_to_numpy(data.GetPointData().GetScalars()).reshape(data.GetDimensions()[::-1]) == label
    size, ijk_to_ras = int(np.count_nonzero(inside)), vtk.vtkMatrix4x4()
    counts = inside.sum((0, 1)), inside.sum((0, 2)), inside.sum((1, 2))
    centre = np.array([each @ np.arange(len(each)) for each in counts]) / max(size, 1) + data.GetExtent()[::2]
    data.GetImageToWorldMatrix(ijk_to_ras)
    return size, np.array(ijk_to_ras.MultiplyPoint([*centre, 1])[:3])

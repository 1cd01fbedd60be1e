"""The segments that a series carried: their figures over time, and their unions."""

import json
from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.structures import Mask
from neuralreg.workflows.series.itv import Itv
from neuralreg.workflows.series.motion import StructureMotion
from neuralreg_slicer.conversion.masks import segment_names, segments_of
from neuralreg_slicer.conversion.volumes import image_from_segment_voxels
from neuralreg_slicer.results.series import SeriesResult
from neuralreg_slicer.scene import Node

_FIGURES_KEY = "NeuralRegistration.SegmentFigures"
_ROOM_VOXELS = 2000
"""A segment's voxels are cropped to it, and its union needs more. A mask stores only its own box."""


def remember_figures(sequence: Node, frame: int, figures: dict[str, list[float]]) -> None:
    """Store what `MotionGauge` measured on a `frame`, by segment ID, with the `sequence` of that segmentation."""
    stored = json.loads(sequence.GetAttribute(_FIGURES_KEY) or "{}")
    sequence.SetAttribute(_FIGURES_KEY, json.dumps({**stored, str(frame): figures}))


def motions_of(result: SeriesResult) -> list[StructureMotion]:
    """The figures of each carried segment. They are NaN in a scene from a release that measured none."""
    return [motion for _sequence, _segment_id, motion in _segments(result)]


def itvs_of(result: SeriesResult) -> list[Itv]:
    """Unite each carried segment that is not empty over the frames that have a result."""
    itvs, frames = [], result.frames
    for sequence, segment_id, motion in _segments(result):
        items = {number: sequence.GetDataNodeAtValue(frame.index_value) for number, frame in enumerate(frames)}
        if (reference := _mask(items[result.reference], segment_id)) is not None and reference.inside.size:
            itvs.append(Itv(motion, reference))
            for number, item in items.items():
                if item and (mask := _mask(item, segment_id)) is not None:
                    itvs[-1].add(number, mask)
    return itvs


def _segments(result: SeriesResult) -> Iterator[tuple[Node, str, StructureMotion]]:
    frames = result.frames
    for sequence in filter(None, result.carriedSequences):
        item = sequence.GetDataNodeAtValue(frames[result.reference].index_value)
        if item and item.IsA("vtkMRMLSegmentationNode"):
            stored = json.loads(sequence.GetAttribute(_FIGURES_KEY) or "{}")
            for label, (segment_id, name) in enumerate(segment_names(item).items(), 1):
                rows = [stored.get(str(number), {}).get(segment_id, [np.nan] * 4) for number in range(len(frames))]
                yield sequence, segment_id, StructureMotion(name, label, np.array(rows))


def _mask(segmentation: Node, segment_id: str) -> Mask | None:
    if (segment := segments_of(segmentation).get(segment_id)) is None:
        return None
    image = image_from_segment_voxels(segment[0])
    grid = Grid.of(image).padded(np.full(3, _ROOM_VOXELS))
    return Mask.cropped(sitk.GetArrayViewFromImage(image) == segment[1], grid, (_ROOM_VOXELS,) * 3)

"""What stands in the place of a frame without a result.

Slicer empties the proxy nodes there. A slice view then keeps the last frame's picture, and the Save dialog leaves out
the empty transform, although the scene cannot be loaded without it.
"""

import numpy as np
import slicer

from neuralreg_slicer.conversion.sequences import browser_driving, proxy_of
from neuralreg_slicer.conversion.volumes import own_ijk_to_ras
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE, Output
from neuralreg_slicer.results.series import SeriesResult
from neuralreg_slicer.scene import Node

BEFORE_THE_VIEWS = 100.0


def watch_proxies(result: SeriesResult) -> None:
    """Observers are not saved, so a loaded scene needs this again."""
    for role in (Output.WARPED, Output.UNCERTAINTY, ERROR_BOUND_ROLE):
        if volume := proxy_of(result.get(role)):
            volume.AddObserver(volume.ImageDataModifiedEvent, _blank_if_empty, BEFORE_THE_VIEWS)
            _blank_if_empty(volume)
    if transform := proxy_of(result.transformSequence):
        transform.AddObserver(transform.TransformModifiedEvent, _mark_as_unsaved)
        _mark_as_unsaved(transform)


def _blank_if_empty(volume: Node, *event: object) -> None:
    """Give the volume one voxel of NaN. It is as large as a frame, so that fitting a view to it changes nothing."""
    if volume.GetImageData() and volume.GetImageData().GetNumberOfPoints():
        return
    if not (browser := browser_driving(volume)) or not (frame := browser.GetSequenceNode(volume).GetNthDataNode(0)):
        return
    size, voxel_to_frame = np.array(frame.GetImageData().GetDimensions()), np.eye(4)
    voxel_to_frame[:3] = np.column_stack([np.diag(size), (size - 1) / 2])
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(own_ijk_to_ras(frame) @ voxel_to_frame))
    slicer.util.updateVolumeFromArray(volume, np.full((1, 1, 1), np.nan, np.float32))


def _mark_as_unsaved(transform: Node, *event: object) -> None:
    transform.StorableModified()

"""What a brain-shift correction found in a sweep and left out, as a segmentation."""

from contextlib import suppress

import numpy as np
import SimpleITK as sitk
import vtk
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.quality.record import LEFT_OUT
from neuralreg_slicer.conversion.masks import add_segmentation, image_from_segments, segment_names
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import LEFT_OUT_ROLE


def add_left_out(result: PairResult, labels: sitk.Image) -> None:
    """Give the `result` a segmentation that outlines each kind in `labels`."""
    node = add_segmentation(labels, "")
    node.GetDisplayNode().SetVisibility2DFill(False)
    looks = (_("Cavity, left out"), (1.0, 1.0, 1.0)), (_("Shadow, left out"), (0.6, 0.8, 1.0))
    for segment_id, label in zip(segment_names(node), _labels_of(result), strict=True):
        segment, (name, rgb) = node.GetSegmentation().GetSegment(segment_id), looks[label - 1]
        segment.SetName(name)
        segment.SetColor(rgb)
    result.set(LEFT_OUT_ROLE, result.own(node, _("left out")))


def delivered_left_out(result: PairResult) -> sitk.Image | None:
    """The labels as the run gave them, or None if there were none or they have been edited."""
    if node := result.get(LEFT_OUT_ROLE):
        with suppress(InputError):  # erased
            image = image_from_segments(node, list(segment_names(node)), vtk.vtkTransform())
            voxels, grid, labels = sitk.GetArrayFromImage(image), Grid.of(image), _labels_of(result)
            found_ml = np.bincount(voxels.ravel())[1:] * grid.spacing_mm.prod() / 1000
            if len(found_ml) == len(labels) and np.allclose(found_ml, list(labels.values()), 1e-3):
                return grid.image(np.array([0, *labels], np.uint8)[voxels])
    return None


def _labels_of(result: PairResult) -> dict[int, float]:
    """The volume in ml of each label that was found."""
    volumes_ml = result.record["qc"]["left_out_ml"]
    return {label: volumes_ml[kind] for label, kind in enumerate(LEFT_OUT, 1) if volumes_ml[kind]}

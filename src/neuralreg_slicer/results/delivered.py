"""A result's transform and maps, read back from its nodes for the backend."""

from functools import lru_cache

import numpy as np
import SimpleITK as sitk
import vtk
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.transforms import map_points
from neuralreg.results.result import Result
from neuralreg_slicer.conversion.transforms import exact_transform
from neuralreg_slicer.conversion.volumes import image_from_volume
from neuralreg_slicer.results.applied import results_left
from neuralreg_slicer.results.left_out import delivered_left_out
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE, Output
from neuralreg_slicer.scene import Node

PROBES_KEY = "transform_probes"


def remember_transform(result: PairResult, fixed_to_moving: sitk.Transform) -> None:
    result.remember(PROBES_KEY, _probed(result, fixed_to_moving).tolist())


def delivered_transform(result: PairResult) -> sitk.Transform:
    """The transform node's content, if that is still what the run delivered. Cheap to call again."""
    if (node := result.transformNode) is None:
        raise InputError(_('"{name}" has no transform. Register again with that output.').format(name=result.name))
    transform = _converted(node, node.GetTransformToWorldMTime(), node.GetTransformNodeID())
    if transform is None or not np.allclose(_probed(result, transform), result.recall(PROBES_KEY), rtol=0, atol=1e-3):
        text = _('The transform of "{name}" has been edited, inverted or given a parent. Undo that, or register again.')
        raise InputError(text.format(name=result.name))
    return transform


def delivered_volume(result: PairResult, role: str) -> Node:
    """The aligned image or a map. Its own geometry, without any parent, says where the run put it."""
    if (volume := result.get(role)) is None:
        what = result.engine.words()["aligned"] if role == Output.WARPED else _("uncertainty maps")
        text = _('"{name}" has no {what}. Register again with that output.')
        raise InputError(text.format(name=result.name, what=what))
    if results_left(volume):
        text = _('"{name}" followed a result and was then hardened or given another parent. Register again.')
        raise InputError(text.format(name=volume.GetName()))
    return volume


def delivered_image(result: PairResult, role: str) -> sitk.Image:
    return image_from_volume(delivered_volume(result, role), vtk.vtkTransform())


def backend_result(result: PairResult) -> Result:
    """The record, the transform and both maps, which is what a later sweep or a report builds on."""
    return Result(
        result.record,
        fixed_to_moving=delivered_transform(result),
        uncertainty=delivered_image(result, Output.UNCERTAINTY),
        error_bound=delivered_image(result, ERROR_BOUND_ROLE),
        left_out=delivered_left_out(result),
    )


@lru_cache(maxsize=2)  # one for each module's panel
def _converted(node: Node, *version: object) -> sitk.Transform | None:
    return exact_transform(node)


def _probed(result: PairResult, transform: sitk.Transform) -> np.ndarray:
    grid = result.grid()
    return map_points(transform, grid.to_world(np.indices((4, 4, 4)).reshape(3, -1).T / 4 * grid.size + 0.5))

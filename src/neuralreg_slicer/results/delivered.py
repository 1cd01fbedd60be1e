"""A result's transform and maps, read back from its nodes for the backend."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import vtk
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.transforms import map_points
from neuralreg.results import folder as result_folder
from neuralreg_slicer.conversion.transforms import exact_transform
from neuralreg_slicer.conversion.volumes import image_from_volume
from neuralreg_slicer.results.applied import results_left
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
        what = result.engine.nouns()["aligned"] if role == Output.WARPED else _("uncertainty maps")
        text = _('"{name}" has no {what}. Register again with that output.')
        raise InputError(text.format(name=result.name, what=what))
    if results_left(volume):
        text = _('"{name}" followed a result and was then hardened or given another parent. Register again.')
        raise InputError(text.format(name=volume.GetName()))
    return volume


def delivered_image(result: PairResult, role: str) -> sitk.Image:
    return image_from_volume(delivered_volume(result, role), vtk.vtkTransform())


def delivered_maps(result: PairResult) -> tuple[sitk.Image, sitk.Image]:
    """The uncertainty and the error bound."""
    return delivered_image(result, Output.UNCERTAINTY), delivered_image(result, ERROR_BOUND_ROLE)


def write_as_earlier(result: PairResult, folder: Path) -> None:
    """The part of a result folder that a later sweep builds on."""
    transform, (uncertainty, error_bound) = delivered_transform(result), delivered_maps(result)
    folder.mkdir()
    sitk.WriteTransform(transform, folder / result_folder.TRANSFORM)
    sitk.WriteImage(uncertainty, folder / result_folder.UNCERTAINTY)
    sitk.WriteImage(error_bound, folder / result_folder.ERROR_BOUND)
    result_folder.write_record(folder, result.record)


@lru_cache(maxsize=2)  # one for each module's panel
def _converted(node: Node, *version: object) -> sitk.Transform | None:
    return exact_transform(node)


def _probed(result: PairResult, transform: sitk.Transform) -> np.ndarray:
    grid = result.grid()
    return map_points(transform, grid.to_world(np.indices((4, 4, 4)).reshape(3, -1).T / 4 * grid.size + 0.5))

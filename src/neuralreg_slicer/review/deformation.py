"""Pictures of the transform itself: the change of volume, its folds, and a warped grid."""

from functools import cache

import numpy as np
import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import displacement_on
from neuralreg.report.scales import colour_ramp, shrinking
from neuralreg_slicer.conversion.transforms import sampling_grid
from neuralreg_slicer.conversion.volumes import add_volume
from neuralreg_slicer.results.delivered import delivered_image, delivered_transform
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import Output
from neuralreg_slicer.results.scratch import scratch
from neuralreg_slicer.review import colours
from neuralreg_slicer.review.colours import Palette
from neuralreg_slicer.review.overlay import add_marks, hatching
from neuralreg_slicer.scene import Node, add_node

SCALE_PERCENT = 50
GRID_KEY = "grid"
GRID_LINES_ACROSS = 16


def volume_change(result: PairResult) -> tuple[Node, Node]:
    """The change in percent from the moving image to the fixed one, and a label map of folds and hatching."""
    transform, grid = delivered_transform(result), sampling_grid(result.grid())
    determinants = cache(lambda: _jacobian_determinants(transform, grid))

    def make_change() -> Node:
        # The transform leads from fixed to moving, so tissue grew where its determinant is small.
        percent = 100 / determinants().clip(0.01, None) - 100
        if result.uncertaintyVolume:
            estimated = resample(delivered_image(result, Output.UNCERTAINTY), grid, fill=np.nan, nearest=True)
            percent[np.isnan(sitk.GetArrayViewFromImage(estimated))] = np.nan
        volume = add_volume(grid.image(percent), _("volume change"))
        colours.colour_volume(volume, Palette.SIGNED, -SCALE_PERCENT, SCALE_PERCENT)
        colours.add_legend(volume, _("Volume\nchange\n(%)"), label_format="%+4.0f")
        return volume

    def make_marks() -> Node:
        labels = hatching(slicer.util.arrayFromVolume(change))
        labels[determinants() <= 0] = colours.FOLD  # also where nothing was estimated
        return add_marks(labels, change, _("folds"))

    change = scratch(result, "volume change", make_change)
    return change, scratch(result, "folds", make_marks)


def warped_grid(result: PairResult) -> Node:
    """A child of the result's transform, so that the display of that one stays as the user set it."""
    delivered_transform(result)

    def make() -> Node:
        scale = _displacement_colours(result)  # first, to be removed last: a display that loses it adds another
        child = add_node("vtkMRMLTransformNode", _("warped grid"))
        child.SetAndObserveTransformNodeID(result.get("transform").GetID())
        child.CreateDefaultDisplayNodes()
        display, spacing_mm = child.GetDisplayNode(), grid_spacing_mm(result)
        display.SetVisualizationMode(display.VIS_MODE_GRID)
        display.SetGridSpacingMm(spacing_mm)
        display.SetGridResolutionMm(spacing_mm / 4)
        display.SetAndObserveColorNodeID(scale.GetID())
        display.SetScalarRangeFlag(display.UseColorNodeScalarRange)
        display.SetVisibility2D(True)
        display.SetVisibility3D(False)
        colours.add_legend(child, _("Moved\nby (mm)"), colours.length_format(4 * _shrinking(result)))
        return child

    return scratch(result, GRID_KEY, make)


def grid_spacing_mm(result: PairResult) -> float:
    grid, step_mm = result.grid(), 5 * _shrinking(result)
    return step_mm * max(1, round(np.cbrt(np.prod(grid.size * grid.spacing_mm)) / GRID_LINES_ACROSS / step_mm))


def _shrinking(result: PairResult) -> float:
    return shrinking(result.record["qc"].get("voxel_mm"))


def _displacement_colours(result: PairResult) -> Node:
    """A transform is only drawn with a procedural colour node."""
    node = add_node("vtkMRMLProceduralColorNode", _("Displacement"))
    stops, top_mm = Palette.LANDMARK_ERROR.value, _shrinking(result) * result.engine.displacement_scale_mm
    for share, rgb in zip(np.linspace(0, 1, len(stops)), colour_ramp(stops, len(stops)), strict=True):
        node.GetColorTransferFunction().AddRGBPoint(share * top_mm, *rgb)
    return node


def _jacobian_determinants(transform: sitk.Transform, grid: Grid) -> np.ndarray:
    axes = grid.index_to_world[:3, :3].astype(np.float32)
    along_k, along_j, along_i = np.gradient(displacement_on(transform, grid), axis=(0, 1, 2))
    volumes = ((along_i + axes[:, 0]) * np.cross(along_j + axes[:, 1], along_k + axes[:, 2])).sum(-1)
    return volumes / np.linalg.det(axes)

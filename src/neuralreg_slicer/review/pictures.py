"""The volumes that the review's views are made of.

They show the inputs where they were registered, whatever has followed a result since, and with colours of their own,
so that the user's volumes keep theirs.
"""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from slicer.i18n import tr as _

from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.resampling import resample, shrink_to
from neuralreg.preparation.intensities import Intensities
from neuralreg.quality.wording import shows_one_modality
from neuralreg.report import pictures
from neuralreg_slicer.conversion.coordinates import carry, to_world
from neuralreg_slicer.conversion.volumes import add_volume, own_ijk_to_ras, share_voxels
from neuralreg_slicer.results.delivered import delivered_image, delivered_volume
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import Output
from neuralreg_slicer.results.scratch import scratch
from neuralreg_slicer.results.snapshot import as_registered, registered_image
from neuralreg_slicer.review import colours
from neuralreg_slicer.review.colours import Palette
from neuralreg_slicer.scene import Node, add_node

MOST_DIFFERENCE_VOXELS = 12_000_000
MOST_FUSION_VOXELS = 40_000_000
STRONG_ECHOES = (0.1, 0.98)  # the quantiles of a sweep between which it begins to glow, and glows fully
SQUARES_ACROSS = 6


def twin(result: PairResult, which: str, palette: Palette | None = None) -> Node:
    """The "fixed", "moving" or "aligned" image. It shares the original's voxels."""

    def make() -> Node:
        volume = add_node("vtkMRMLScalarVolumeNode", result.engine.words()[which])
        if which == "aligned":
            share_voxels(delivered_volume(result, Output.WARPED), volume)
        else:
            parent = scratch(result, f"place of {which}", lambda: add_node("vtkMRMLTransformNode", volume.GetName()))
            parent.SetAndObserveTransformToParent(as_registered(result, which, volume))
            volume.SetAndObserveTransformNodeID(parent.GetID())
        _dress(result, volume, which, palette)
        return volume

    return scratch(result, f"{which} {palette}", make)


def fusion(result: PairResult, before: bool) -> Node:
    """Both images in one RGB volume. Slicer could add two layers instead, but then logs errors when a view shrinks."""
    twins = twin(result, "fixed"), twin(result, "moving" if before else "aligned")

    def make() -> Node:
        fixed = shrink_to(registered_image(result, "fixed"), MOST_FUSION_VOXELS)
        grid, one_modality = Grid.of(fixed), shows_one_modality(result.record)
        fixed_window, moving_window = map(_window, twins)
        moving = _moving_image(result, before)
        moving = resample(moving, grid, fill=float(np.nanmin(sitk.GetArrayViewFromImage(moving))))
        fixed_voxels, moving_voxels = sitk.GetArrayViewFromImage(fixed), sitk.GetArrayViewFromImage(moving)
        if result.engine.fixed_is_sweep and len(echoes := (sample := fixed_voxels[::2, ::2, ::2])[sample > 0]):
            fixed_window = np.quantile(echoes, STRONG_ECHOES).tolist()
        rgb = np.empty((*grid.shape, 3), np.uint8)
        for k, plane in enumerate(rgb):  # one at a time, to spare memory
            under = pictures.windowed(moving_voxels[k].astype(np.float32), *moving_window)
            over = pictures.windowed(fixed_voxels[k].astype(np.float32), *fixed_window)
            plane[:] = np.rint(255 * pictures.fusion(over, under, one_modality)).transpose(1, 2, 0)
        volume = add_volume(grid.image(rgb), _("fusion"), "vtkMRMLVectorVolumeNode")
        colours.colour_as_stored(volume)
        return volume

    return scratch(result, f"fusion {before}", make)


def checkerboard(result: PairResult) -> Node:
    """The fixed image, clear in every other cube."""

    def make() -> Node:
        fixed, grid = twin(result, "fixed"), result.grid()
        voxels = slicer.util.arrayFromVolume(fixed)
        volume = add_node("vtkMRMLScalarVolumeNode", _("checkerboard"))
        volume.CopyOrientation(fixed)
        volume.SetAndObserveTransformNodeID(fixed.GetTransformNodeID())
        slicer.util.updateVolumeFromArray(volume, np.broadcast_to(np.float32("nan"), voxels.shape))

        # The cubes follow the anatomical planes, and one is centred, so that the first view runs along no face.
        origin, *axis_ends = carry(to_world(fixed), apply_affine(own_ijk_to_ras(fixed), np.eye(4)[:, 1:]))
        cube_mm = np.cbrt(np.prod(grid.size * grid.spacing_mm)) / SQUARES_ACROSS
        steps = ((axis_ends - origin) / cube_mm).astype(np.float32)[..., None, None]
        k, j, i = (np.arange(count, dtype=np.float32) - count / 2 for count in voxels.shape)
        in_plane = i * steps[0] + j[:, None] * steps[1]
        for plane, source, height in zip(slicer.util.arrayFromVolume(volume), voxels, k, strict=True):
            cubes = np.rint(in_plane + height * steps[2]).sum(0).astype(np.int16)
            np.copyto(plane, source, where=cubes & 1 == 0)
        _dress(result, volume, "fixed")
        return volume

    return scratch(result, "checkerboard", make)


def difference(result: PairResult, before: bool) -> Node:
    """Fixed minus moving. Before and after share one scale."""

    def make() -> Node:
        fixed = _coarse(registered_image(result, "fixed"))
        moving = _coarse(_moving_image(result, before))
        grid, fixed_kind, moving_kind = Grid.of(fixed), Intensities.of(fixed), Intensities.of(moving)
        values = sitk.GetArrayFromImage(fixed_kind.without_padding(fixed)[0])
        low, high = np.nanquantile(values.ravel()[:: values.size // 100_000 + 1], [0.01, 0.99])
        moving = resample(moving, grid, fill=np.nan)
        values -= sitk.GetArrayViewFromImage(moving)
        if is_ct := all(kind.is_ct and kind.hu_per_value == 1 for kind in (fixed_kind, moving_kind)):
            values -= (fixed_kind.water or 0) - (moving_kind.water or 0)
        reach = 400.0 if is_ct else float(high - low) / 3 or 1.0
        volume = add_volume(grid.image(values), _("difference"))
        colours.colour_volume(volume, Palette.DIFFERENCE, -reach, reach)
        title = _("Fixed -\nmoving\n(HU)") if is_ct else _("Fixed -\nmoving\n(a.u.)")
        colours.add_legend(volume, title, "%4.0f" if reach > 20 else "%4.2g")
        return volume

    return scratch(result, f"difference {before}", make)


def _coarse(image: sitk.Image) -> sitk.Image:
    return sitk.Cast(shrink_to(image, MOST_DIFFERENCE_VOXELS), sitk.sitkFloat32)


def _moving_image(result: PairResult, before: bool) -> sitk.Image:
    return registered_image(result, "moving") if before else delivered_image(result, Output.WARPED)


def _window(volume: Node) -> list[float]:
    return [volume.GetDisplayNode().GetWindowLevelMin(), volume.GetDisplayNode().GetWindowLevelMax()]


def _dress(result: PairResult, volume: Node, which: str, palette: Palette | None = None) -> None:
    colours.display_like(volume, result.get("fixed" if which == "fixed" else "moving"))
    display, is_sweep = volume.GetDisplayNode(), result.engine.fixed_is_sweep and which == "fixed"
    display.SetAndObserveColorNodeID(palette.table_id() if palette else colours.GREY_ID)
    colours.hide_below(display, 1e-6 if is_sweep else vtk.VTK_FLOAT_MIN)  # the MR should show around the sweep's fan

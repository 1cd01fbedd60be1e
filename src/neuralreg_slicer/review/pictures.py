"""The volumes that the review's views are made of.

They show the inputs where they were registered, whatever has followed a result since, and with colours of their own,
so that the user's volumes keep theirs.
"""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample, shrink_to
from neuralreg.preparation.intensities import Intensities
from neuralreg_slicer.conversion.volumes import add_volume, image_from_volume, share_voxels
from neuralreg_slicer.engines import BRAIN_SHIFT
from neuralreg_slicer.result import Result
from neuralreg_slicer.review import colours
from neuralreg_slicer.review.colours import Palette
from neuralreg_slicer.review.overlay import marked_if_failed
from neuralreg_slicer.review.scratch import scratch
from neuralreg_slicer.scene import Node, add_node
from neuralreg_slicer.snapshot import as_registered, registered_image

MOST_VOXELS = 30_000_000
SQUARES_ACROSS = 6


def twin(result: Result, which: str, palette: Palette = Palette.GREY) -> Node:
    """The "fixed", "moving" or "aligned" image. It shares the original's voxels."""

    def make() -> Node:
        volume = add_node("vtkMRMLScalarVolumeNode", _name(result, result.engine.nouns()[which]))
        if which == "aligned":
            share_voxels(aligned_volume(result), volume)
        else:
            parent = scratch(result, f"place of {which}", lambda: add_node("vtkMRMLTransformNode", volume.GetName()))
            parent.SetAndObserveTransformToParent(as_registered(result, which, volume))
            volume.SetAndObserveTransformNodeID(parent.GetID())
        _dress(result, volume, which, palette)
        return volume

    return scratch(result, f"{which} {palette.name}", make)


def aligned_volume(result: Result) -> Node:
    if result.warpedVolume is None:
        raise InputError(_("This view needs the {aligned}, which is no output here.").format(**result.engine.nouns()))
    return result.warpedVolume


def checkerboard(result: Result) -> Node:
    """The fixed image, clear in every other cube."""

    def make() -> Node:
        image = _fixed_as_real(result)
        grid, voxels = Grid.of(image), sitk.GetArrayFromImage(image)
        square_mm = np.cbrt(np.prod(grid.size * grid.spacing_mm)) / SQUARES_ACROSS
        # The cubes follow the anatomical planes, and one is centred, so that the first view runs along no face.
        steps = (grid.index_to_world[:3, :3] / square_mm).T
        i, j, k = (np.arange(count) - count / 2 for count in grid.size)
        in_plane = i[:, None] * steps[0] + j[:, None, None] * steps[1]
        for plane, height in zip(voxels, k, strict=True):
            plane[np.rint(in_plane + height * steps[2]).sum(-1) % 2 == 1] = np.nan
        volume = add_volume(grid.image(voxels), _name(result, _("checkerboard")))
        volume.CreateDefaultDisplayNodes()
        colours.hide_below(volume.GetDisplayNode(), vtk.VTK_FLOAT_MIN)
        _dress(result, volume, "fixed", Palette.GREY)
        return volume

    return scratch(result, "checkerboard", make)


def difference(result: Result, before: bool) -> Node:
    """Fixed minus moving. Before and after share one scale."""

    def make() -> Node:
        fixed = _fixed_as_real(result)
        moving = registered_image(result, "moving") if before else image_from_volume(aligned_volume(result))
        kinds = Intensities.of(fixed), Intensities.of(moving)
        is_ct = kinds[0].is_ct and kinds[1].is_ct
        moving = resample(sitk.Cast(moving, sitk.sitkFloat32), Grid.of(fixed), fill=np.nan)
        first, second = (
            sitk.GetArrayFromImage(kind.without_padding(image)[0] if image is fixed else image)
            - is_ct * (kind.water or 0)
            for image, kind in zip((fixed, moving), kinds, strict=True)
        )
        low, high = np.nanquantile(first.ravel()[:: first.size // 100_000 + 1], [0.01, 0.99])
        reach = 400.0 if is_ct else float(high - low) / 3 or 1.0
        volume = add_volume(Grid.of(fixed).image(first - second), _name(result, _("difference")))
        colours.colour_volume(volume, Palette.DIFFERENCE, -reach, reach)
        title = _("Fixed minus\nmoving (HU)") if is_ct else _("Fixed minus\nmoving (a.u.)")
        colours.add_legend(volume, title, label_format=_label_format(reach))
        return volume

    return scratch(result, f"difference {before}", make)


def _fixed_as_real(result: Result) -> sitk.Image:
    return sitk.Cast(shrink_to(registered_image(result, "fixed"), MOST_VOXELS), sitk.sitkFloat32)


def _label_format(extent: float) -> str:
    return "%4.0f" if extent > 20 else "%4.2g"


def _name(result: Result, part: str) -> str:
    return _("{result}: review of the {part}").format(result=result.name, part=part)


def _dress(result: Result, volume: Node, which: str, palette: Palette) -> None:
    colours.display_like(volume, result.get("fixed" if which == "fixed" else "moving"))
    display, is_sweep = volume.GetDisplayNode(), result.engine is BRAIN_SHIFT and which == "fixed"
    display.SetAndObserveColorNodeID(palette.table_id())
    sample = slicer.util.arrayFromVolume(volume)[::4, ::4, ::4]
    if is_sweep:  # it is 0 or NaN outside its fan, where the MR should show
        colours.hide_below(display, 1e-6)
        if palette is Palette.ORANGE and (sample > 0).any():  # only strong echoes should glow
            display.AutoWindowLevelOff()
            display.SetWindowLevelMinMax(*np.quantile(sample[sample > 0], [0.2, 0.98]).tolist())
    noun = result.engine.nouns()[which]
    when = {"fixed": "", "moving": _("BEFORE") + "\n", "aligned": marked_if_failed(result, _("AFTER")) + "\n"}[which]
    is_hu = Intensities.of(sitk.GetImageFromArray(sample)).water == 0
    title = f"{when}{noun}\n" + (_("(HU)") if is_hu else _("(a.u.)"))
    colours.add_legend(
        volume, title, colours.RIGHT if which == "fixed" else colours.TOP_LEFT, _label_format(display.GetWindow())
    )

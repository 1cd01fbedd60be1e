"""The corrected MR of a whole head. This code also runs in the worker, without `slicer`."""

import numpy as np
import SimpleITK as sitk

import neuralreg
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.resampling import crop
from neuralreg.geometry.transforms import far_field_matrix
from neuralreg.preparation.warping import Content, warp_image


def with_whole_head(result: neuralreg.Result) -> neuralreg.Result:
    """A result's warped image covers only the sweep, but a surgeon navigates on the whole head."""
    return result.with_parts(warped=corrected_mr(result.moving, result.fixed_to_moving))


def corrected_mr(mr: sitk.Image, us_to_mr: sitk.Transform) -> sitk.Image:
    """The MR's own voxels, moved with the head. Only those that the deformation reaches are resampled."""
    mr_to_us = np.linalg.inv(far_field_matrix(us_to_mr))
    voxels, grid = sitk.GetArrayFromImage(mr), Grid.of(mr).moved(mr_to_us)
    parts = sitk.CompositeTransform(us_to_mr)
    parts.FlattenTransform()
    for part in map(parts.GetNthTransform, range(parts.GetNumberOfTransforms())):
        if part.IsLinear():
            continue
        corners_mm = Grid.of(part.Downcast().GetDisplacementField()).corners_mm()
        # The field may act before the linear part or after it.
        reached = crop(grid.image(voxels), np.vstack([corners_mm, apply_affine(mr_to_us, corners_mm)]), 2)
        if reached is not None:
            box = Grid.of(reached)
            start = np.rint(grid.to_index(box.origin_mm)).astype(int)[::-1]
            warped = warp_image(mr, box, us_to_mr, Content.IMAGE)
            voxels[tuple(map(slice, start, start + box.shape))] = sitk.GetArrayViewFromImage(warped)
    return grid.image(voxels)

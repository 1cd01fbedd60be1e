"""Transform nodes and ITK transforms.

An ITK transform maps fixed points to moving points. That is the "from parent" direction of a node under which the
moving image lies on the fixed one.
"""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util import numpy_support

from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import affine_transform, chain, far_field_matrix, field_transform
from neuralreg_slicer.conversion.coordinates import FLIP, flip_points, merged_if_linear
from neuralreg_slicer.scene import Node, add_node

SAMPLING_MARGIN_MM = 30.0
MAX_SAMPLES = 2_000_000


def transform_class(*, is_linear: bool) -> str:
    """Some modules' selectors offer only nodes of the linear class."""
    return "vtkMRMLLinearTransformNode" if is_linear else "vtkMRMLTransformNode"


def add_transform(fixed_to_moving: sitk.Transform, name: str, node_class: str = "") -> Node:
    """A new node for a transform made of linear parts and displacement fields, by default of the class that fits it."""
    node = add_node(node_class or transform_class(is_linear=fixed_to_moving.IsLinear()), name)
    node.SetAndObserveTransformFromParent(merged_if_linear(_vtk_from_itk(fixed_to_moving)))
    return node


def transform_from_node(node: Node, fixed_grid: Grid) -> sitk.Transform:
    """The node with all its parents. ITK has no match for many non-linear chains, so those are sampled."""
    from_world = vtk.vtkGeneralTransform()
    node.GetTransformFromWorld(from_world)
    if isinstance(merged := merged_if_linear(from_world), vtk.vtkTransform):
        return _itk_affine(merged)

    grid = sampling_grid(fixed_grid, SAMPLING_MARGIN_MM)
    displacements = vtk.vtkImageData()
    displacements.SetDimensions(*grid.size)
    ijk_to_ras = slicer.util.vtkMatrixFromArray(FLIP @ grid.index_to_world)
    slicer.vtkSlicerTransformLogic.GetTransformedPointSamplesAsVectorImage(displacements, node, ijk_to_ras, False)
    points = grid.points_mm(np.ones(grid.shape, bool))
    mapped = points + flip_points(numpy_support.vtk_to_numpy(displacements.GetPointData().GetScalars()))

    # ITK's field is zero beyond its grid. With the linear part split off, points out there still go about right.
    linear = np.eye(4)
    linear[:3] = np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), mapped, rcond=None)[0].T
    remainder = apply_affine(np.linalg.inv(linear), mapped) - points
    return chain(field_transform(remainder.reshape(*grid.shape, 3), grid), affine_transform(linear))


def exact_transform(node: Node) -> sitk.Transform | None:
    """What `add_transform` was given, also after saving. None if the node has since got a parent or been inverted."""
    parts = vtk.vtkCollection()
    slicer.vtkMRMLTransformNode.FlattenGeneralTransform(parts, node.GetTransformFromParent())
    converted = []
    for part in parts:
        if part.IsA("vtkLinearTransform"):
            converted.append(_itk_affine(part))
        elif part.IsA("vtkOrientedGridTransform") and not part.GetInverseFlag():
            converted.append(_itk_field(part))
        else:
            return None
    return chain(*converted) if converted and not node.GetParentTransformNode() else None


def copy_of(transform: vtk.vtkAbstractTransform) -> vtk.vtkAbstractTransform:
    """A copy that later changes to the original do not reach, which VTK's own DeepCopy does not give."""
    copy = transform.MakeTransform()
    slicer.vtkMRMLTransformNode.DeepCopyTransform(copy, transform)
    return copy


def sampling_grid(fixed_grid: Grid, margin_mm: float = 0.0) -> Grid:
    """Cubic voxels over an image, few enough to sample a transform at all of them."""
    extent_mm = np.array(fixed_grid.size) * fixed_grid.spacing_mm + 2 * margin_mm
    spacing_mm = max(fixed_grid.spacing_mm.min(), np.cbrt(extent_mm.prod() / MAX_SAMPLES))
    return Grid.around(fixed_grid.corners_mm(), spacing_mm, fixed_grid.direction, margin_mm)


def _itk_affine(linear: vtk.vtkLinearTransform) -> sitk.Transform:
    return affine_transform(FLIP @ slicer.util.arrayFromVTKMatrix(linear.GetMatrix()) @ FLIP)


def _itk_field(transform: vtk.vtkAbstractTransform) -> sitk.Transform:
    image = transform.GetDisplacementGrid()
    direction = (FLIP @ slicer.util.arrayFromVTKMatrix(transform.GetGridDirectionMatrix()))[:3, :3]
    grid = Grid(image.GetDimensions(), np.array(image.GetSpacing()), flip_points(image.GetOrigin()), direction)
    displacements_ras = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
    return field_transform(flip_points(displacements_ras).reshape(*grid.shape, 3), grid)


def _vtk_from_itk(transform: sitk.Transform) -> vtk.vtkAbstractTransform:
    transform = transform.Downcast()
    if isinstance(transform, sitk.CompositeTransform):
        parts = vtk.vtkGeneralTransform()
        for n in range(transform.GetNumberOfTransforms()):  # both libraries apply the last one first
            parts.Concatenate(_vtk_from_itk(transform.GetNthTransform(n)))
        return parts
    if isinstance(transform, sitk.DisplacementFieldTransform):
        return _vtk_grid_transform(transform.GetDisplacementField())
    if not transform.IsLinear():
        raise TypeError(f"A {transform.GetName()} cannot be converted")
    linear = vtk.vtkTransform()
    linear.SetMatrix(slicer.util.vtkMatrixFromArray(FLIP @ far_field_matrix(transform) @ FLIP))
    return linear


def _vtk_grid_transform(field: sitk.Image) -> vtk.vtkAbstractTransform:
    grid = Grid.of(field)
    displacements_ras = flip_points(sitk.GetArrayViewFromImage(field)).reshape(-1, 3)
    image = vtk.vtkImageData()
    image.SetDimensions(*grid.size)
    image.SetSpacing(*grid.spacing_mm)
    image.SetOrigin(*flip_points(grid.origin_mm))
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(displacements_ras, deep=True))
    direction = np.eye(4)
    direction[:3, :3] = grid.direction
    transform = slicer.vtkOrientedGridTransform()
    transform.SetDisplacementGridData(image)
    transform.SetGridDirectionMatrix(slicer.util.vtkMatrixFromArray(FLIP @ direction))
    return transform

"""Volume nodes and images."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg_slicer.conversion.coordinates import FLIP, to_world
from neuralreg_slicer.scene import Node, add_node


def image_from_volume(volume: Node, place: vtk.vtkAbstractTransform | None = None) -> sitk.Image:
    """The volume as it lies in the world, by its parents or by `place` in their stead. The node is not changed."""
    voxels = volume.GetImageData()
    if voxels is None or voxels.GetPointData().GetScalars() is None:
        text = _('"{name}" is empty. Choose a volume that holds an image.')
        raise InputError(text.format(name=volume.GetName()))
    # Slicer hardens a copy, so the outcome is that of hardening by hand. ApplyTransform, which would need no scene,
    # crops whatever a non-linear transform moves outwards.
    private_scene = slicer.vtkMRMLScene()
    copy = private_scene.AddNewNodeByClass(volume.GetClassName())
    share_voxels(volume, copy)
    parent = private_scene.AddNewNodeByClass("vtkMRMLTransformNode")
    parent.SetAndObserveTransformToParent(place or to_world(volume))
    copy.SetAndObserveTransformNodeID(parent.GetID())
    copy.HardenTransform()
    return _image_from_voxels(copy.GetImageData(), own_ijk_to_ras(copy))


def own_ijk_to_ras(volume: Node) -> np.ndarray:
    """The matrix from a volume's indices to its own RAS, before any parent transform."""
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def share_voxels(volume: Node, twin: Node) -> None:
    """Give `twin` the volume's voxels and geometry, without copying the voxels."""
    voxels = vtk.vtkImageData()
    voxels.ShallowCopy(volume.GetImageData())
    twin.CopyOrientation(volume)
    twin.SetAndObserveImageData(voxels)
    twin.ShiftImageDataExtentToZeroStart()


def image_from_segment_voxels(voxels: vtk.vtkImageData) -> sitk.Image:
    """A segmentation's voxels know their own place."""
    ijk_to_ras = vtk.vtkMatrix4x4()
    voxels.GetImageToWorldMatrix(ijk_to_ras)
    return _image_from_voxels(voxels, slicer.util.arrayFromVTKMatrix(ijk_to_ras))


def _image_from_voxels(voxels: vtk.vtkImageData, ijk_to_ras: np.ndarray) -> sitk.Image:
    first_index = np.array(voxels.GetExtent()[::2])  # a segment's indices start anywhere
    grid = Grid(voxels.GetDimensions(), np.ones(3), first_index, np.eye(3)).moved(FLIP @ ijk_to_ras)
    values = numpy_support.vtk_to_numpy(voxels.GetPointData().GetScalars())
    return grid.image(values.reshape(*grid.shape, *values.shape[1:]))  # the backend turns grey RGB into grey


def add_volume(image: sitk.Image, name: str, class_name: str = "vtkMRMLScalarVolumeNode") -> Node:
    """A new node with a copy of the image. It has no display node yet."""
    volume = add_node(class_name, name)
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(FLIP @ Grid.of(image).index_to_world))
    slicer.util.updateVolumeFromArray(volume, sitk.GetArrayViewFromImage(image))
    return volume

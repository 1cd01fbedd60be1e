"""A volume as it was registered: which voxels, and where. A result only holds while its volumes still match."""

import itertools
import zlib
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.grid import apply_affine
from neuralreg_slicer.conversion.coordinates import carry
from neuralreg_slicer.conversion.transforms import copy_of
from neuralreg_slicer.conversion.volumes import image_from_volume, own_ijk_to_ras, share_voxels
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.scene import Node, add_node

_checksums: dict[tuple[int, int], int] = {}


@dataclass(frozen=True)
class Snapshot:
    """A checksum and a position. It holds no voxels, so it costs a saved scene nothing.

    Indices run so that the axes are right-handed, because Slicer reverses the slices of other volumes on loading.
    """

    size: list[int]
    checksum: int
    ijk_to_ras: list[list[float]]
    corners_ras: list[list[float]]
    place: vtk.vtkAbstractTransform | None
    """From the volume's own RAS to the world. None if it was non-linear and its node has been deleted."""

    @classmethod
    def take(cls, volume: Node, place: vtk.vtkAbstractTransform) -> "Snapshot":
        size, corners = list(volume.GetImageData().GetDimensions()), corners_ras(volume, place).tolist()
        return cls(size, checksum(volume), _ijk_to_ras(volume).tolist(), corners, copy_of(place))

    @classmethod
    def of(cls, result: PairResult, role: str) -> "Snapshot":
        stored, parent = result.recall(f"{role}_snapshot"), result.get(f"{role}_place")
        place = parent and parent.GetTransformToParent()
        if matrix := stored.pop("matrix"):
            place = vtk.vtkTransform()
            place.SetMatrix(np.ravel(matrix).tolist())
        return cls(**stored, place=place)

    def store(self, result: PairResult, role: str) -> None:
        stored = {key: value for key, value in vars(self).items() if key != "place"} | {"matrix": None}
        if isinstance(self.place, vtk.vtkTransform):
            stored["matrix"] = slicer.util.arrayFromVTKMatrix(self.place.GetMatrix()).tolist()
        else:
            name = _("place of the {image}").format(image=result.engine.words()[role])
            result.set(f"{role}_place", result.own(add_node("vtkMRMLTransformNode", ""), name))
            result.get(f"{role}_place").SetAndObserveTransformToParent(self.place)
        result.remember(f"{role}_snapshot", stored)

    def has_voxels_of(self, volume: Node | None, unhardened: bool = False) -> bool:
        """Hardening a linear transform keeps the voxels and changes only their geometry."""
        if volume is None or not self._has_size_of(volume) or checksum(volume) != self.checksum:
            return False
        return not unhardened or np.allclose(_ijk_to_ras(volume), self.ijk_to_ras, atol=1e-3)

    def refuse_if_moved(self, volume: Node, place: vtk.vtkAbstractTransform) -> None:
        """Raise if the volume lies elsewhere now. One that was cropped or resampled cannot be compared, and passes."""
        if not self._has_size_of(volume):
            return
        if not np.allclose(corners_ras(volume, place), self.corners_ras, rtol=0, atol=tolerance_mm(place)):
            text = _('"{volume}" has been moved since it was registered. Move it back, or register again.')
            raise InputError(text.format(volume=volume.GetName()))

    def _has_size_of(self, volume: Node) -> bool:
        return bool(volume.GetImageData()) and list(volume.GetImageData().GetDimensions()) == self.size


def unedited_snapshot(result: PairResult, role: str) -> Snapshot:
    """The snapshot of a result's volume, if that still has the voxels that were registered."""
    snapshot = Snapshot.of(result, role)
    if snapshot.place is None or not snapshot.has_voxels_of(result.get(role)):
        text = _("The {image} has been changed or deleted since it was registered. Register again.")
        raise InputError(text.format(image=result.engine.words()[role]))
    return snapshot


def as_registered(result: PairResult, role: str, twin: Node) -> vtk.vtkAbstractTransform:
    """Give `twin` the voxels and own geometry that a result's volume had then. Returns where that lay in the world."""
    volume, snapshot = result.get(role), unedited_snapshot(result, role)
    share_voxels(volume, twin)
    if volume.GetImageData().GetNumberOfScalarComponents() > 1:  # grey RGB: the backend takes no other
        channel = vtk.vtkImageExtractComponents()
        channel.SetInputData(twin.GetImageData())
        channel.SetComponents(0)
        channel.Update()
        twin.SetAndObserveImageData(channel.GetOutput())
    twin.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(snapshot.ijk_to_ras @ _slice_order(volume)))
    return snapshot.place


def registered_image(result: PairResult, role: str) -> sitk.Image:
    twin = slicer.vtkMRMLScalarVolumeNode()
    return image_from_volume(twin, as_registered(result, role, twin))


def tolerance_mm(place: vtk.vtkAbstractTransform) -> float:
    """A non-linear parent differs by tenths of a millimetre after it is saved and loaded."""
    return 0.02 if isinstance(place, vtk.vtkTransform) else 0.5


def corners_ras(volume: Node, place: vtk.vtkAbstractTransform) -> np.ndarray:
    corners = itertools.product(*((0, size - 1) for size in volume.GetImageData().GetDimensions()))
    return carry(place, apply_affine(_ijk_to_ras(volume), np.array(list(corners))))


def checksum(volume: Node) -> int:
    """A checksum of the voxels. It is worked out again only after they have changed."""
    step = int(_slice_order(volume)[2, 2])
    key = volume.GetImageData().GetMTime(), step  # no two VTK objects share a modification time
    if key not in _checksums:
        total = 0
        for plane in slicer.util.arrayFromVolume(volume)[::step]:
            total = zlib.crc32(plane, total)
        _checksums[key] = total
    return _checksums[key]


def _slice_order(volume: Node) -> np.ndarray:
    """The matrix between the volume's own indices and right-handed ones, either way."""
    order = np.eye(4)
    if np.linalg.det(own_ijk_to_ras(volume)) < 0:
        order[2, 2:] = -1, volume.GetImageData().GetDimensions()[2] - 1
    return order


def _ijk_to_ras(volume: Node) -> np.ndarray:
    return own_ijk_to_ras(volume) @ _slice_order(volume)

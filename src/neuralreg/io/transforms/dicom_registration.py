"""DICOM Spatial and Deformable Spatial Registrations.

Each item ties one frame of reference to the file's own, the registered one. A matrix maps the item's frame to the
registered one, but a deformation maps the other way.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import affine_transform, chain, field_transform
from neuralreg.io.dicom.objects import class_name, files_of_kind, parsing, read_dataset, text_of
from neuralreg.io.notes import FRAME_OF_REFERENCE, INSTANCE, stated
from neuralreg.io.transforms.inversion import inverted

if TYPE_CHECKING:
    from pydicom import Dataset

_ASSUMED = (
    "The images do not show which way it runs, so the scan that it calls the registered one was taken for the fixed "
    "image. If that is wrong, swap the images or give them as DICOM."
)


class _Item(NamedTuple):
    frame_of_reference: str
    instances: frozenset[str]
    """The images that it names, if any."""
    matrix: np.ndarray
    """From the registered frame to this one, after any deformation."""
    deformation: Callable[[], tuple[np.ndarray, Grid]] | None = None

    @property
    def is_identity(self) -> bool:
        return not self.deformation and np.allclose(self.matrix, np.eye(4), atol=1e-6)


def read_registration(path: Path, between: Sequence[sitk.Image], note: Callable[[str], None]) -> sitk.Transform:
    """The transform from fixed to moving points. The parameters are as for `load_transform`."""
    files = files_of_kind(path, "registration")
    if len(files) != 1:
        found = f"{len(files)} DICOM registrations" if path.is_dir() else class_name(read_dataset(path))
        raise InputError(f"it holds {found}; give the file of one spatial registration")
    dataset = read_dataset(files[0], pixels=True)
    with parsing():
        own_frame = text_of(dataset.get("FrameOfReferenceUID"))
        items = [_linear_item(each) for each in dataset.get("RegistrationSequence") or []]
        items += [_deformable_item(each, dataset) for each in dataset.get("DeformableRegistrationSequence") or []]
        registered = [each for each in items if each.frame_of_reference == own_frame]
        # The registered frame needs no item, unless it is registered to itself.
        if not any(each.is_identity for each in registered) and (not registered or len(items) == 1):
            items.append(_Item(own_frame, frozenset(), np.eye(4)))
        items.sort(key=lambda each: (each.frame_of_reference != own_frame, not each.is_identity))
        fixed, moving = _ends(items, between, note)
        return chain(_transform(fixed, backwards=True), _transform(moving, backwards=False))


def _ends(items: list[_Item], between: Sequence[sitk.Image], note: Callable[[str], None]) -> tuple[_Item, _Item]:
    """The items of the fixed and of the moving image. The registered frame's item comes first in `items`."""
    everything = list(range(len(items)))
    fitting = []
    for side, image in zip(("fixed", "moving"), between or (None, None), strict=True):
        frame, instance = stated(image, FRAME_OF_REFERENCE), stated(image, INSTANCE)
        in_frame = [n for n in everything if not frame or items[n].frame_of_reference in ("", frame)]
        fitting.append([n for n in everything if instance in items[n].instances] or in_frame)
        if not fitting[-1]:
            raise InputError(
                f"it does not mention the {side} image's frame of reference; give this pair's registration"
            )
    pairs = [(fixed, moving) for fixed in fitting[0] for moving in fitting[1] if fixed != moving]
    if not pairs:
        raise InputError("both images lie in one of its frames of reference, so it says nothing of them; leave it out")
    if len(pairs) > 1:
        if len(items) > 2:
            raise InputError(f"it ties {len(items)} scans together; give both images as DICOM, to show which are meant")
        note(_ASSUMED)
    return items[pairs[0][0]], items[pairs[0][1]]


def _transform(item: _Item, *, backwards: bool) -> sitk.Transform:
    """From the registered frame to the item's, or `backwards`."""
    if not item.deformation:
        return affine_transform(np.linalg.inv(item.matrix) if backwards else item.matrix)
    vectors, grid = item.deformation()
    transform = chain(field_transform(vectors, grid), affine_transform(item.matrix))
    return inverted(transform, grid) if backwards else transform


def _linear_item(item: "Dataset") -> _Item:
    to_registered = _product(item.MatrixRegistrationSequence[0].MatrixSequence)
    return _Item(text_of(item.get("FrameOfReferenceUID")), _instances(item), np.linalg.inv(to_registered))


def _deformable_item(item: "Dataset", dataset: "Dataset") -> _Item:
    """The standard's map is Post (Pre x + d(x)), which is Post Pre (x + Pre⁻¹ d(x))."""
    before, after = (
        _product(item.get(f"{when}DeformationMatrixRegistrationSequence") or []) for when in ("Pre", "Post")
    )
    grids = item.get("DeformableRegistrationGridSequence")
    dtype = "<f4" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">f4"
    deformation = partial(_vectors, grids[0], dtype, np.linalg.inv(before)[:3, :3]) if grids else None
    return _Item(text_of(item.get("SourceFrameOfReferenceUID")), _instances(item), after @ before, deformation)


def _vectors(stored: "Dataset", dtype: str, turn: np.ndarray) -> tuple[np.ndarray, Grid]:
    across, down = np.array(stored.ImageOrientationPatient, float).reshape(2, 3)
    spacing, origin = (
        np.array(each, float).reshape(3) for each in (stored.GridResolution, stored.ImagePositionPatient)
    )
    grid = Grid(tuple(stored.GridDimensions), spacing, origin, np.column_stack([across, down, np.cross(across, down)]))
    if not (
        np.isfinite(grid.index_to_world).all() and grid.spacing_mm.min() > 0 and np.linalg.det(grid.direction) > 0.1
    ):
        raise InputError("its grid has no valid spacing and orientation; export it again")
    vectors = np.frombuffer(stored.VectorGridData, dtype).reshape(*grid.shape, 3)
    undefined = ~np.isfinite(vectors).all(-1)
    if undefined.all():
        raise InputError("its deformation is undefined everywhere; export it again")
    if undefined.any():  # as it may be outside the body, where a jump to zero would tear the map
        from scipy.ndimage import distance_transform_edt

        vectors = vectors[tuple(distance_transform_edt(undefined, grid.spacing_mm[::-1], False, True))]
    return vectors @ turn.T, grid


def _product(matrices: Sequence["Dataset"]) -> np.ndarray:
    """One 4 × 4 matrix for those in a sequence, of which the first is applied first."""
    product = np.eye(4)
    for each in matrices:
        product = np.array(each.FrameOfReferenceTransformationMatrix, float).reshape(4, 4) @ product
    if not (np.allclose(product[3], (0, 0, 0, 1), atol=1e-6) and abs(np.linalg.det(product)) > 1e-6):
        raise InputError("one of its matrices is no affine transform; export it again")
    return product


def _instances(item: "Dataset") -> frozenset[str]:
    images = item.get("ReferencedImageSequence") or []
    return frozenset(text_of(each.get("ReferencedSOPInstanceUID")) for each in images) - {""}

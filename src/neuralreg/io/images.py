"""Images, from files or memory, checked once and placed in LPS."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.structures import StructureSet
from neuralreg.io.dicom.folder import read_dicom
from neuralreg.io.dicom.objects import is_dicom, object_kind
from neuralreg.io.dicom.structures import read_structures
from neuralreg.io.named_parts import split_names
from neuralreg.io.refusals import naming_input
from neuralreg.io.volumes.metaimage import read_metaimage
from neuralreg.io.volumes.minc import read_minc
from neuralreg.io.volumes.nifti import read_nifti
from neuralreg.io.volumes.nrrd import read_nrrd
from neuralreg.io.volumes.segmentation import segmentation_of
from neuralreg.io.volumes.voxel_limits import SERIES_HINT, check_size

type ImageSource = sitk.Image | str | os.PathLike[str]

_READERS: dict[str, Callable[[Path], sitk.Image]] = {
    ".nii": read_nifti,
    ".nii.gz": read_nifti,
    ".nrrd": read_nrrd,
    ".nhdr": read_nrrd,
    ".mha": read_metaimage,
    ".mhd": read_metaimage,
    ".mnc": read_minc,
}


def load_image(
    source: ImageSource,
    role: str,
    *,
    series: str | None = None,
    series_option: str = "--series",
    allow_constant: bool = False,
) -> sitk.Image:
    """Read a scalar 3D image into LPS mm, with its stored type and values, NaN included.

    Args:
        source: A SimpleITK image, which is never changed, or a file or a DICOM folder.
        role: What the image is, such as "fixed image". It starts each `InputError`.
        series: The number, description or UID of a series in a DICOM folder.
        series_option: The name under which the user would give `series`, for messages.
        allow_constant: Whether to accept an image whose voxels are all equal.
    """
    with naming_input(role, source):
        image = one_channel(load_volume(source, series, series_option))
        if not allow_constant:
            refuse_constant(image)
        return _copy_of(image) if image is source else image


def _copy_of(image: sitk.Image) -> sitk.Image:
    """SimpleITK 2.5 drops a copy's metadata once its voxels are looked at, and names and notes travel there."""
    copy = sitk.Image(image)
    for key in filter(str.isascii, image.GetMetaDataKeys()):
        copy.SetMetaData(key, image.GetMetaData(key).encode(errors="replace").decode())
    return copy


def refuse_constant(image: sitk.Image) -> None:
    lowest, highest = finite_range(sitk.GetArrayViewFromImage(image))
    if not lowest < highest:
        value = f"every voxel is {lowest:g}" if lowest == highest else "no voxel holds a number"
        raise InputError(f"it is constant ({value}); check that it is the scan that you meant")


def check_image_source(source: object) -> None:
    if not isinstance(source, sitk.Image | str | os.PathLike):
        raise InputError(f"a {type(source).__name__} has no place in space; give a SimpleITK image or a path")


def is_dicom_source(path: Path) -> bool:
    """Whether `path` is a folder, or a DICOM file. Those have any suffix but that of another format."""
    return path.is_dir() or (not path.name.lower().endswith(tuple(_READERS)) and is_dicom(path))


def grid_of(structures: StructureSet) -> Grid:
    """The grid on which `structures` were drawn or, if that is unknown, one of 1 mm around them."""
    if structures.grid:
        return structures.grid
    corners_mm = np.concatenate([each.region.corners_mm() for each in structures.structures])
    if not len(corners_mm):
        raise InputError("it holds no closed contour; pick a structure that encloses a region")
    grid = Grid.around(corners_mm, 1.0, np.eye(3), 1.5)
    check_size(grid.size)
    return grid


def reader_for[Reader](path: Path, readers: dict[str, Reader]) -> Reader:
    """Pick the reader for `path` from `readers`, which are keyed by suffix."""
    if path.stat().st_size == 0:
        raise InputError("the file is empty; copy or export it again")
    for suffix, read in readers.items():
        if path.name.lower().endswith(suffix):
            return read
    raise InputError(f"its format is unknown; give DICOM, or a file that ends with {', '.join(readers)}")


def load_volume(source: ImageSource, series: str | None, series_option: str) -> sitk.Image:
    """A validly placed 3D image of real numbers, perhaps with several channels. Parameters are as for `load_image`."""
    check_image_source(source)
    if not isinstance(source, sitk.Image) and (split_names(source)[1] or object_kind(source) == "structures"):
        found = read_structures(source)
        image = segmentation_of(found.structures, grid_of(found))
    elif not isinstance(source, sitk.Image) and is_dicom_source(Path(source)):
        image = read_dicom(Path(source), series, series_option)
    elif series is not None:
        raise InputError(f"it is not DICOM, so it has no series {series!r}; leave out {series_option}")
    else:
        image = source if isinstance(source, sitk.Image) else reader_for(Path(source), _READERS)(Path(source))

    check_size(image.GetSize(), image.GetNumberOfComponentsPerPixel())
    pixel_type = image.GetPixelIDTypeAsString()
    if "complex" in pixel_type or "label" in pixel_type:
        raise InputError(f"its voxels ({pixel_type}) are not plain real numbers; save it as a scalar volume")
    if image.GetDimension() > 3:
        image = sitk.Extract(image, [*image.GetSize()[:3]] + [0] * (image.GetDimension() - 3))
    grid = Grid.of(image)
    if not (np.isfinite(grid.index_to_world).all() and abs(np.linalg.det(grid.direction)) > 0.1):
        raise InputError("its spacing, origin or axis directions are invalid; export it again from the original scan")
    return image


def one_channel(image: sitk.Image) -> sitk.Image:
    """The one channel of a scalar image, or of grey stored as RGB or RGBA."""
    if "vector" not in image.GetPixelIDTypeAsString():
        return image
    count = image.GetNumberOfComponentsPerPixel()
    channels = sitk.GetArrayViewFromImage(image).reshape(-1, count).T
    if count not in (1, 3, 4) or not all(np.array_equal(channels[0], other, True) for other in channels[1:3]):
        raise InputError(
            f"it has {count} differing channels (colours, vectors, layers or frames); "
            f"save the one you need as a file of its own, {SERIES_HINT}"
        )
    return sitk.VectorIndexSelectionCast(image, 0)


def finite_range(values: np.ndarray) -> tuple[float, float]:
    """Give the lowest and the highest finite value, or (inf, −inf) if there is none."""
    lowest, highest = float(values.min()), float(values.max())
    if np.isfinite([lowest, highest]).all():
        return lowest, highest
    finite = np.isfinite(values)
    return float(values.min(where=finite, initial=np.inf)), float(values.max(where=finite, initial=-np.inf))

"""The values in DICOM images, in their real units."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.dicom.objects import parsing, read_dataset
from neuralreg.io.dicom.slices import Slice, grouped
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.volumes.itk_reader import file_reader, read_voxels

if TYPE_CHECKING:
    from pydicom import Dataset

_PIXEL_FORMAT = (
    "Rows",
    "Columns",
    "SamplesPerPixel",
    "PlanarConfiguration",
    "BitsAllocated",
    "BitsStored",
    "HighBit",
    "PixelRepresentation",
)


def real_values(slices: list[Slice]) -> np.ndarray:
    """The [slice, row, column] values. Each slice may have a rescaling of its own."""
    planes: dict[Slice, np.ndarray] = {}
    for path, members in grouped(slices, lambda each: each.path).items():
        try:
            planes.update(zip(members, _file_values(path, members), strict=True))
        except InputError as error:
            raise InputError(f"{path.name}: {error}") from error
    return np.stack([planes[each] for each in slices])


def stored_frames(dataset: "Dataset", indices: Sequence[int]) -> Iterator[np.ndarray]:
    """Decode the frames of `dataset` at these `indices`, one at a time. Use it within `parsing`."""
    from pydicom import uid
    from pydicom.pixels import get_decoder, pixel_array

    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        # The last, because GDCM comes first if it is installed, and ends the whole process on some bad data.
        plugin = "".join(get_decoder(syntax).available_plugins[-1:])
    except NotImplementedError:
        raise InputError(f"its encoding, {syntax.name}, is not read; export it uncompressed") from None
    for index in indices:
        try:
            if dataset.BitsAllocated == 1 and not syntax.is_encapsulated:
                frame = _packed_frame(dataset, index)
            elif syntax in (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1):
                frame = _frame_through_itk(dataset, index)
            else:
                frame = pixel_array(dataset, index=index, decoding_plugin=plugin)
        except (ValueError, RuntimeError, StopIteration) as error:
            if not syntax.is_encapsulated:
                raise InputError(DAMAGED) from error
            raise InputError(f"its {syntax.name} could not be decoded; export it uncompressed") from error
        yield frame


def _file_values(path: Path, slices: list[Slice]) -> list[np.ndarray]:
    # A saved result knows its scans by their exact values, and for plain slices those have always been GDCM's.
    if slices[0].frame is None and not slices[0].is_dose:
        try:
            return [sitk.GetArrayFromImage(read_voxels(file_reader(path, "GDCMImageIO")))[0]]
        except InputError:
            pass  # pydicom knows newer encodings, and can tell an unknown one from damage
    dataset = read_dataset(path, pixels=True)
    with parsing():
        stored = stored_frames(dataset, [each.frame or 0 for each in slices])
        return [_rescaled(values, each) for values, each in zip(stored, slices, strict=True)]


def _rescaled(stored: np.ndarray, image: Slice) -> np.ndarray:
    slope, intercept = image.number("rescale slope") or 1, image.number("rescale intercept") or 0
    if image.is_dose:
        if (slope, intercept) != (1, 0):
            raise InputError("it scales its dose in two ways; export it with Dose Grid Scaling alone")
        if not (image.number("dose scaling") or 0) > 0 and stored.any():
            raise InputError("it states no dose scaling; export the dose again")
        slope = image.number("dose scaling") or 0
    elif (slope, intercept) == (1, 0):
        return stored.astype(stored.dtype.newbyteorder("="), copy=False)
    values = stored * np.float64(slope) + intercept
    is_whole = stored.dtype.kind in "iu" and slope % 1 == intercept % 1 == 0 and not image.is_dose
    return values.astype(np.int16 if is_whole and np.abs(values).max() < 2**15 else np.float32)


def _frame_through_itk(dataset: "Dataset", index: int) -> np.ndarray:
    """Decode a frame of lossless or 12-bit JPEG, as a file of its own that states nothing but its pixels.

    Of pydicom's decoders for these, one is under the GPL, and python-gdcm crashes beside Slicer's own GDCM.
    """
    from pydicom import Dataset, FileMetaDataset, encaps, uid

    alone = Dataset()
    for keyword in _PIXEL_FORMAT:
        setattr(alone, keyword, dataset.get(keyword, 0))
    alone.PhotometricInterpretation = dataset.PhotometricInterpretation.replace("MONOCHROME1", "MONOCHROME2")
    alone.SOPClassUID, alone.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
    alone.file_meta = FileMetaDataset()
    alone.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    count = int(dataset.get("NumberOfFrames") or 1)
    alone.PixelData = encaps.encapsulate([encaps.get_frame(dataset.PixelData, index, number_of_frames=count)])
    with tempfile.TemporaryDirectory() as folder:
        alone.save_as(path := Path(folder) / "frame.dcm", enforce_file_format=True)
        return sitk.GetArrayFromImage(file_reader(path, "GDCMImageIO").Execute())[0]


def _packed_frame(dataset: "Dataset", index: int) -> np.ndarray:
    """A frame of one bit a pixel, which may begin in the middle of a byte. pydicom 3.0 misreads those."""
    shape, count = (dataset.Rows, dataset.Columns), int(dataset.get("NumberOfFrames") or 1)
    data, bits = np.frombuffer(dataset.PixelData, np.uint8), math.prod(shape)
    # Some writers start each frame on a new byte, against the standard.
    is_padded = len(data) > math.ceil(count * bits / 16) * 2 and len(data) >= count * math.ceil(bits / 8)
    byte, bit = divmod(index * (math.ceil(bits / 8) * 8 if is_padded else bits), 8)
    return np.unpackbits(data[byte : byte + bits // 8 + 2], bitorder="little")[bit : bit + bits].reshape(shape)

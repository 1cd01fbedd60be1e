"""What a reader has to say about an image, and where the image came from. Both travel in its metadata."""

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.slices import Slices

FRAME_OF_REFERENCE = "0020|0052"
INSTANCE = "0008|0018"
"""The UID of one of the DICOM files that the image was read from."""
SLICE_PLACES = "neuralreg_slice_places"
"""The continuous index k of each slice of a scan whose uneven slices were resampled."""
_NOTES = "neuralreg_notes"


def stated(image: sitk.Image | None, key: str) -> str:
    """The metadata of `image` under `key`, or empty text."""
    return str(image.GetMetaData(key)).strip(" \0") if image is not None and image.HasMetaDataKey(key) else ""


def is_dose(image: sitk.Image) -> bool:
    """Whether `image` was read from an RT Dose."""
    return stated(image, "0008|0060") == "RTDOSE"


def slices_of(image: sitk.Image | None) -> Slices | None:
    """Where the slices of `image` lay before any resampling. None if it was not read from DICOM."""
    if places := stated(image, SLICE_PLACES):
        return Slices(Grid.of(image), np.array(places.split(), float))
    return Slices.even(Grid.of(image)) if stated(image, INSTANCE) else None


def notes_of(image: sitk.Image) -> list[str]:
    """Sentences on what was done to `image`, or assumed, when it was read. They name no file and no patient."""
    return stated(image, _NOTES).splitlines()


def with_notes(image: sitk.Image, *notes: str) -> sitk.Image:
    """Add those `notes` that are not empty to `image`, in place, and return it."""
    if any(notes):
        image.SetMetaData(_NOTES, "\n".join(filter(None, [*notes_of(image), *notes])))
    return image

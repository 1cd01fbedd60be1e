"""Images as a series of one file for each slice."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, uid
from pydicom.sequence import Sequence as DicomSequence

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.atomic import move_all, scratch_folder
from neuralreg.io.dicom.objects import parsing, read_dataset
from neuralreg.io.dicom_export import header
from neuralreg.io.dicom_export.scan import Scan

_SLICES = "slice-*.dcm"
_CLASSES = {
    "CT": uid.CTImageStorage,
    "MR": uid.MRImageStorage,
    "PT": uid.PositronEmissionTomographyImageStorage,
    "OT": uid.SecondaryCaptureImageStorage,
}
_IMAGE_TYPES = {"CT": ["SECONDARY", "AXIAL"], "MR": ["SECONDARY", "OTHER"], "PT": ["PRIMARY"], "OT": ["SECONDARY"]}

# Only what these two tables name is taken from the input, so nothing that identifies its patient or its hospital.
_REQUIRED: dict[str, dict[str, Any]] = {
    "CT": {"KVP": None, "AcquisitionNumber": None, "RescaleType": "HU"},
    "MR": {
        "ScanningSequence": "RM",
        "SequenceVariant": "NONE",
        **dict.fromkeys(["ScanOptions", "MRAcquisitionType", "RepetitionTime", "EchoTime", "EchoTrainLength"]),
    },
    "PT": {
        "Units": "NONE",
        "CountsSource": "EMISSION",
        "DecayCorrection": "NONE",
        "FrameReferenceTime": 0,
        **dict.fromkeys(["CorrectedImage", "CollimatorType", "AcquisitionDate", "AcquisitionTime"]),
        **dict.fromkeys(["ActualFrameDuration", "RadiopharmaceuticalInformationSequence"]),
        **dict.fromkeys(["PatientOrientationCodeSequence", "PatientGantryRelationshipCodeSequence"]),
        "PatientWeight": None,  # an SUV needs the weight on the day of the PET
    },
    "OT": {"ConversionType": "WSD", "RescaleType": "US"},
}
_OPTIONAL = {
    "CT": ["ConvolutionKernel"],
    "MR": ["InversionTime", "TriggerTime", "FlipAngle", "MagneticFieldStrength"],
    "PT": ["SeriesDate", "SeriesTime", "DecayFactor", "SUVType", "PatientSize"],  # decay counts from the series' time
    "OT": [],
}


def is_own_slice(path: Path) -> bool:
    """Whether `write_series` wrote the file at `path`."""
    with suppress(InputError):
        return path.match(_SLICES) and read_dataset(path).get("Manufacturer") == header.MAKER
    return False


@contextmanager
def replacing_series(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that then takes the place of `folder`, which holds nothing but an earlier series."""
    folder = folder.resolve()
    with scratch_folder(folder.parent) as scratch:
        (scratch / "new").mkdir()
        yield scratch / "new"
        # Hidden files, such as a desktop leaves, are not ours to delete.
        moves = [(each, scratch / "new" / each.name) for each in folder.glob("*") if not each.match(_SLICES)]
        move_all([*moves, *[(folder, scratch / "earlier")] * folder.exists(), (scratch / "new", folder)])


def write_series(
    image: sitk.Image, folder: Path, scan: Scan, description: str, modality: str, source: Dataset | None = None
) -> None:
    """Write a derived series.

    Args:
        image: On a grid from `Scan.stacked_like_slices`.
        folder: An existing folder for its files.
        scan: The scan in whose study and frame of reference it lies.
        description: The series' description.
        modality: `CT`, `MR` or `PT`. Any other is written as a secondary capture.
        source: A header of the series that it was made from, which says how that was acquired.
    """
    grid, values = Grid.of(image), sitk.GetArrayViewFromImage(image)
    modality = modality if modality in _CLASSES else "OT"
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, nan=-1000 if modality == "CT" else 0, posinf=0, neginf=0)
    dtype, slope = _storage(values, whole=modality == "CT" or values.dtype.kind != "f")

    dataset = header.new_object(_CLASSES[modality], modality, scan, description)
    header.filled(dataset, **header.pixel_layout(grid, dtype) | _acquisition(modality, source or Dataset()))
    dataset.ImageType = ["DERIVED", *_IMAGE_TYPES[modality]]
    dataset.DerivationDescription = header.DERIVATION
    header.filled(dataset, **{key: scan.headers[0].get(key) for key in ("Laterality", "PatientPosition")})
    if modality != "MR" or slope != "1":
        dataset.RescaleIntercept, dataset.RescaleSlope = "0", slope
    if modality == "OT":
        dataset.PatientOrientation = None
    if modality == "PT":
        dataset.SeriesType, dataset.NumberOfSlices = ["STATIC", "IMAGE"], grid.size[2]
        del dataset.PatientPosition  # a PET codes it
    for k, plane in enumerate(values):
        header.filled(dataset, **header.plane_of(grid, k))
        dataset.SOPInstanceUID, dataset.InstanceNumber = header.new_uid(), k + 1
        if modality == "PT":
            dataset.ImageIndex = k + 1
        dataset.add_new("PixelData", "OW", np.rint(plane / float(slope)).astype(dtype).tobytes())
        header.save(dataset, folder / _SLICES.replace("*", f"{k + 1:04d}"))


def _storage(values: np.ndarray, whole: bool) -> tuple[np.dtype, str]:
    """Choose 16 bits and a slope. With `whole`, the slope is 1 if the values fit."""
    lowest, highest = float(values.min()), float(values.max())
    dtype = np.dtype("<i2" if lowest < 0 else "<u2")
    slope = max(highest / np.iinfo(dtype).max, lowest / np.iinfo("i2").min)
    return dtype, "1" if slope == 0 or (whole and slope <= 1) else f"{slope * (1 + 1e-6):.9e}"


def _acquisition(modality: str, source: Dataset) -> dict[str, Any]:
    with parsing():
        keys = [*_REQUIRED[modality], *_OPTIONAL[modality]]
        stated = {key: source[key].value for key in keys if key in source and not source[key].is_empty}
        for value in stated.values():
            for each in value if isinstance(value, DicomSequence) else ():
                each.remove_private_tags()
    return _REQUIRED[modality] | stated

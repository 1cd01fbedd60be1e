"""What every object that we write shares: whose it is, who made it, and how it is stored."""

from collections.abc import Iterable
from copy import deepcopy
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from highdicom.base import SOPClass
from numpy.typing import ArrayLike
from pydicom import Dataset, uid
from pydicom.sr.coding import Code
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

from neuralreg.geometry.grid import Grid
from neuralreg.io.dicom.objects import parsing
from neuralreg.io.dicom_export.scan import Scan
from neuralreg.version import __version__

MAKER = "NeuralRegistration"
DERIVATION = f"Derived through an image registration by {MAKER} {__version__}. Research software, not a medical device."
_SERIES_NUMBER_OFFSET = 9000


def new_object(sop_class: str, modality: str, scan: Scan, description: str) -> Dataset:
    """Start an object of a new series, with the patient, study and frame of reference of `scan` and of nothing else."""
    with parsing():
        identity = deepcopy(scan.headers[0])
        identity.SOPClassUID = uid.CTImageStorage  # says which modules to copy; a vendor's class would not
        dataset = SOPClass(
            study_instance_uid=identity.StudyInstanceUID,
            series_instance_uid=new_uid(),
            series_number=_SERIES_NUMBER_OFFSET + int(identity.get("SeriesNumber") or 0) % 1000,
            sop_instance_uid=new_uid(),
            sop_class_uid=sop_class,
            instance_number=1,
            modality=modality,
            manufacturer=MAKER,
            manufacturer_model_name="neuralreg",
            software_versions=__version__,
            device_serial_number="0",
            series_description=description,
            # Every planning system reads this one, and it sets no limit on the length of a contour.
            transfer_syntax_uid=uid.ImplicitVRLittleEndian,
        )
        dataset.copy_patient_and_study_information(identity)
        dataset.FrameOfReferenceUID = scan.frame_of_reference
        dataset.PositionReferenceIndicator = identity.get("PositionReferenceIndicator")
    date, time = datetime.now().strftime("%Y%m%d %H%M%S").split()
    return filled(dataset, SeriesDate=date, SeriesTime=time)


def new_uid() -> str:
    return uid.generate_uid(None)  # from a random UUID, so that it tells nothing of the machine


def item(**values: Any) -> Dataset:
    """An item of a sequence, with `values` by DICOM keyword."""
    return filled(Dataset(), **values)


def filled(dataset: Dataset, **values: Any) -> Dataset:
    """Set `values` by DICOM keyword in `dataset`, and return it."""
    for keyword, value in values.items():
        dataset.pop(keyword, None)  # a copied element is shared with its source
        setattr(dataset, keyword, value)
    return dataset


def coded(code: Code) -> list[Dataset]:
    return [item(CodeValue=code.value, CodingSchemeDesignator=code.scheme_designator, CodeMeaning=code.meaning)]


def references(objects: Iterable[Dataset], **values: Any) -> list[Dataset]:
    """An item that names each of the `objects`, with any further `values`."""
    return [
        item(ReferencedSOPClassUID=each.SOPClassUID, ReferencedSOPInstanceUID=each.SOPInstanceUID, **values)
        for each in objects
    ]


def decimals(values: ArrayLike) -> list[str]:
    """Numbers as decimal strings, which hold 16 characters at most."""
    return [f"{value:.10g}" for value in (np.asarray(values, float).round(11).ravel() + 0.0).tolist()]


def plane_of(grid: Grid, k: int = 0) -> dict[str, Any]:
    """The attributes that place plane `k` of `grid`."""
    return {
        "ImagePositionPatient": decimals(grid.to_world(np.array([0, 0, k]))),
        "ImageOrientationPatient": decimals(grid.direction[:, :2].T),
    }


def pixel_layout(grid: Grid, dtype: np.dtype) -> dict[str, Any]:
    """The attributes that describe grey planes of whole numbers of this `dtype` on `grid`."""
    return {
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "Columns": grid.size[0],
        "Rows": grid.size[1],
        "PixelSpacing": decimals(grid.spacing_mm[[1, 0]]),
        "SliceThickness": decimals(abs(np.linalg.det(grid.direction)) * grid.spacing_mm[2]),
        "BitsAllocated": 8 * dtype.itemsize,
        "BitsStored": 8 * dtype.itemsize,
        "HighBit": 8 * dtype.itemsize - 1,
        "PixelRepresentation": int(dtype.kind == "i"),
    }


def save(dataset: Dataset, path: Path) -> None:
    """Write `dataset`, in UTF-8 only if its text needs that, since some planning systems refuse it."""
    with parsing():
        if not all(str(each.value).isascii() for each in dataset.iterall() if each.VR in CUSTOMIZABLE_CHARSET_VR):
            dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    with path.open("wb") as file:
        dataset.save_as(file, enforce_file_format=True)

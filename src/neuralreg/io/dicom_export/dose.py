"""RT Dose objects."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.tag import Tag

from neuralreg.geometry.grid import Grid
from neuralreg.io.dicom_export import header
from neuralreg.io.dicom_export.scan import Scan

_HIGHEST_STORED = 2**16 - 1
"""Steps of 1 mGy in 65 Gy. Not every program reads 32 bits."""


def write_dose(
    dose: sitk.Image,
    path: Path,
    scan: Scan,
    description: str,
    sources: Sequence[Dataset] = (),
    *,
    is_rigid: bool = False,
    is_error: bool = False,
) -> None:
    """Write an RT Dose.

    Args:
        dose: On a grid from `Scan.rectangular`. It is in the unit of `sources`, or else in Gy.
        path: The file.
        scan: The scan in whose study and frame of reference it lies.
        description: The series' description.
        sources: The headers of the RT Doses that it was made from.
        is_rigid: Whether they were carried by rigid transforms alone.
        is_error: Whether it is the uncertainty of a dose.
    """
    grid, values = Grid.of(dose), sitk.GetArrayViewFromImage(dose)
    highest = float(values.max())
    scaling = f"{highest / _HIGHEST_STORED or 1:.9e}"
    stored = np.empty(grid.shape, "<u2")
    for plane, out in zip(values, stored, strict=True):
        out[:] = np.rint(plane.clip(0).astype(float) / float(scaling))

    first = sources[0] if sources else Dataset()
    dataset = header.new_object(uid.RTDoseStorage, "RTDOSE", scan, description)
    header.filled(dataset, **header.plane_of(grid) | header.pixel_layout(grid, stored.dtype))
    header.filled(dataset, **_plans(sources))
    dataset.OperatorsName = None
    dataset.ImageType = ["DERIVED", "SECONDARY", "DOSE"]
    dataset.DerivationDescription = header.DERIVATION
    dataset.DoseUnits = first.get("DoseUnits") or "GY"
    dataset.DoseType = "ERROR" if is_error else first.get("DoseType") or "PHYSICAL"
    dataset.DoseComment = description
    dataset.SpatialTransformOfDose = "RIGID" if is_rigid else "NON_RIGID"
    dataset.ReferencedSpatialRegistrationSequence = []
    if sources:
        dataset.DerivationCodeSequence = header.coded(codes.DCM.ComposedFromPriorDoses)
        purpose = header.coded(codes.DCM.SourceDoseForComposingCurrentDose)
        dataset.ReferencedInstanceSequence = header.references(sources, PurposeOfReferenceCodeSequence=purpose)
    dataset.NumberOfFrames = grid.size[2]
    dataset.FrameIncrementPointer = Tag("GridFrameOffsetVector")
    dataset.GridFrameOffsetVector = header.decimals(np.arange(grid.size[2]) * grid.spacing_mm[2])
    dataset.DoseGridScaling = scaling
    dataset.add_new("PixelData", "OW", stored.tobytes())
    header.save(dataset, path)


def _plans(sources: Sequence[Dataset]) -> dict[str, object]:
    """Say what the dose is a sum of: what all `sources` say, or else their whole plans."""
    said = [(each.get("DoseSummationType"), list(each.get("ReferencedRTPlanSequence") or ())) for each in sources]
    if said and all(said[0]) and all(each == said[0] for each in said):
        return {"DoseSummationType": said[0][0], "ReferencedRTPlanSequence": said[0][1]}
    classes = {plan.ReferencedSOPInstanceUID: plan.ReferencedSOPClassUID for _, plans in said for plan in plans}
    # DICOM demands a plan. An unknown one gets a UID that leads nowhere.
    classes = classes or {header.new_uid(): uid.RTPlanStorage}
    return {
        "DoseSummationType": "MULTI_PLAN" if len(classes) > 1 else "PLAN",
        "ReferencedRTPlanSequence": [
            header.item(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=plan) for plan, kind in classes.items()
        ],
    }

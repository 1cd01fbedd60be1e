"""RT Structure Sets."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from neuralreg.geometry.contours import Contours
from neuralreg.geometry.structures import Structure
from neuralreg.io.dicom_export import header
from neuralreg.io.dicom_export.header import item, references
from neuralreg.io.dicom_export.scan import Scan
from neuralreg.io.volumes.segmentation import label_numbers

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
_LONGEST_NAME = 64


def write_structures(structures: Sequence[Structure], path: Path, scan: Scan, description: str) -> None:
    """Write an unapproved RT Structure Set.

    Args:
        structures: Each with `Contours` on the slices of `scan`.
        path: The file.
        scan: The scan that they belong to.
        description: The series' description.
    """
    dataset, frame = (
        header.new_object(uid.RTStructureSetStorage, "RTSTRUCT", scan, description),
        scan.frame_of_reference,
    )
    dataset.OperatorsName = None
    dataset.StructureSetLabel = "Carried"
    dataset.StructureSetName = description
    dataset.StructureSetDescription = header.DERIVATION
    dataset.StructureSetDate, dataset.StructureSetTime = dataset.SeriesDate, dataset.SeriesTime
    dataset.ApprovalStatus = "UNAPPROVED"
    images = references(scan.headers)
    series = item(SeriesInstanceUID=scan.headers[0].SeriesInstanceUID, ContourImageSequence=images)
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    dataset.ReferencedFrameOfReferenceSequence = [item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])]

    numbered = list(zip(label_numbers(structures), structures, strict=True))
    dataset.StructureSetROISequence = [
        item(
            ROINumber=number,
            ReferencedFrameOfReferenceUID=frame,
            ROIName=each.name.replace("\\", "/").encode()[:_LONGEST_NAME].decode(errors="ignore"),
            ROIGenerationAlgorithm="AUTOMATIC",
            ROIGenerationDescription="Carried through an image registration",
        )
        for number, each in numbered
    ]
    dataset.ROIContourSequence = [_outline(number, each, scan, images) for number, each in numbered]
    dataset.RTROIObservationsSequence = [
        item(ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType=each.kind, ROIInterpreter=None)
        for number, each in numbered
    ]
    header.save(dataset, path)


def _outline(number: int, structure: Structure, scan: Scan, images: list[Dataset]) -> Dataset:
    assert isinstance(structure.region, Contours)
    contours = []
    for polygon in structure.region.polygons_mm:
        contours.append(_contour("CLOSED_PLANAR", polygon))
        if scan.has_a_file_per_slice:
            nearest = np.abs(scan.slices.places - scan.grid.to_index(polygon[0])[2]).argmin()
            contours[-1].ContourImageSequence = [images[nearest]]
    contours += [_contour("POINT", point[None]) for point in structure.points_mm]
    contours += [_contour("OPEN_NONPLANAR", line) for line in structure.lines_mm]
    outline = item(ReferencedROINumber=number, ROIDisplayColor=list(structure.colour))
    if contours:
        outline.ContourSequence = contours
    return outline


def _contour(kind: str, points_mm: np.ndarray) -> Dataset:
    contour = item(ContourGeometricType=kind, NumberOfContourPoints=len(points_mm))
    # As bytes, since pydicom would make an object of each number. The file does not state value types.
    text = (b"%.4f\\" * points_mm.size % tuple(points_mm.ravel().tolist()))[:-1]
    contour.add_new("ContourData", "OB", text + b" " * (len(text) % 2))
    return contour

"""Spatial Registration and Deformable Spatial Registration objects."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import displacement_on, far_field_matrix, is_rigid, parts_of
from neuralreg.io.dicom_export import header
from neuralreg.io.dicom_export.header import item, references
from neuralreg.io.dicom_export.scan import Scan

_FALLBACK_SPACING_MM = 2.0


def write_registration(
    registered_to_source: sitk.Transform, path: Path, registered: Scan, source: Scan, description: str
) -> None:
    """Write the object with which a planning system shows the `source` scan on the `registered` one.

    Args:
        registered_to_source: Maps points in LPS mm. A linear one makes a Spatial Registration.
        path: The file.
        registered: The scan in whose study and frame of reference the object lies.
        source: The other scan.
        description: The series' description.
    """
    is_linear = registered_to_source.IsLinear()
    sop_class = uid.SpatialRegistrationStorage if is_linear else uid.DeformableSpatialRegistrationStorage
    dataset = header.new_object(sop_class, "REG", registered, description)
    dataset.ContentLabel, dataset.ContentDescription, dataset.ContentCreatorName = "REGISTRATION", description, None
    dataset.Laterality = registered.headers[0].get("Laterality")
    if is_linear:
        # DICOM's matrices map source points to registered ones, and its vectors point the other way.
        source_to_registered = np.linalg.inv(far_field_matrix(registered_to_source))
        dataset.RegistrationSequence = [_linear(registered, np.eye(4)), _linear(source, source_to_registered)]
    else:
        grid = _vector_grid(registered_to_source, registered)
        vectors = item(
            **header.plane_of(grid),
            GridDimensions=list(grid.size),
            GridResolution=grid.spacing_mm.tolist(),
            VectorGridData=displacement_on(registered_to_source, grid).astype("<f4").tobytes(),
        )
        # The vectors hold the linear part too, so that a reader that skips the matrices is still right.
        moved = _deformable(source, codes.DCM.ImageContentBasedAlignment)
        moved.PreDeformationMatrixRegistrationSequence = [_matrix(np.eye(4))]
        moved.DeformableRegistrationGridSequence = [vectors]
        moved.PostDeformationMatrixRegistrationSequence = [_matrix(np.eye(4))]
        dataset.DeformableRegistrationSequence = [_deformable(registered, codes.DCM.FrameOfReferenceIdentity), moved]
    _list_instances(dataset, registered, source)
    header.save(dataset, path)


def _vector_grid(transform: sitk.Transform, scan: Scan) -> Grid:
    """A grid over the scan. Its nodes are those of the transform's own field, so that nothing is lost in between."""
    corners_mm = scan.grid.padded(np.ones(3, int)).corners_mm()
    *_, first = parts_of(transform)
    if first.GetTransformEnum() != sitk.sitkDisplacementField:
        return Grid.around(corners_mm, _FALLBACK_SPACING_MM, scan.axes, 0)
    own = scan.rectangular(Grid.of(sitk.DisplacementFieldTransform(first).GetDisplacementField()))
    indices = own.to_index(corners_mm)
    low, high = np.floor(indices.min(0)), np.ceil(indices.max(0))
    return Grid(tuple((high - low + 1).astype(int).tolist()), own.spacing_mm, own.to_world(low), own.direction)


def _matrix(matrix: np.ndarray) -> Dataset:
    return item(
        FrameOfReferenceTransformationMatrixType="RIGID" if is_rigid(matrix) else "AFFINE",
        FrameOfReferenceTransformationMatrix=header.decimals(matrix),
    )


def _linear(scan: Scan, matrix: np.ndarray) -> Dataset:
    is_identity = np.array_equal(matrix, np.eye(4))
    method = codes.DCM.FrameOfReferenceIdentity if is_identity else codes.DCM.ImageContentBasedAlignment
    return item(
        FrameOfReferenceUID=scan.frame_of_reference,
        ReferencedImageSequence=references(scan.headers),
        MatrixRegistrationSequence=[
            item(RegistrationTypeCodeSequence=header.coded(method), MatrixSequence=[_matrix(matrix)])
        ],
    )


def _deformable(scan: Scan, method: Code) -> Dataset:
    return item(
        SourceFrameOfReferenceUID=scan.frame_of_reference,
        ReferencedImageSequence=references(scan.headers),
        RegistrationTypeCodeSequence=header.coded(method),
    )


def _list_instances(dataset: Dataset, registered: Scan, source: Scan) -> None:
    """Fill the Common Instance Reference module, from which an archive learns where the images are."""
    own, other = (
        item(SeriesInstanceUID=each.headers[0].SeriesInstanceUID, ReferencedInstanceSequence=references(each.headers))
        for each in (registered, source)
    )
    study = source.headers[0].StudyInstanceUID
    is_one_study = study == dataset.StudyInstanceUID
    dataset.ReferencedSeriesSequence = [own, other] if is_one_study else [own]
    if not is_one_study:
        dataset.StudiesContainingOtherReferencedInstancesSequence = [
            item(StudyInstanceUID=study, ReferencedSeriesSequence=[other])
        ]

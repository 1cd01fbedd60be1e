"""Small DICOM objects, written with pydicom from the standard's own description."""

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, FileMetaDataset, dcmread, encaps, uid

AXIAL = (1, 0, 0, 0, 1, 0)
FRAME = "1.2.3.4"


def item(**values):
    dataset = Dataset()
    for keyword, value in values.items():
        is_numbers = isinstance(value, tuple | np.ndarray)
        setattr(dataset, keyword, np.round(np.ravel(value), 6).tolist() if is_numbers else value)
    return dataset


def save(path, sop_class, pixels=None, syntax=uid.ExplicitVRLittleEndian, **values):
    identity = {"SOPClassUID": sop_class, "SOPInstanceUID": uid.generate_uid(), "SeriesInstanceUID": sop_class}
    dataset = item(**identity | {"FrameOfReferenceUID": FRAME} | values)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax.is_compressed else syntax
    if pixels is not None:
        bits = 1 if pixels.dtype == bool else 8 * pixels.itemsize
        dataset.Rows, dataset.Columns = pixels.shape[-2:]
        dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
        dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = bits, bits, bits - 1
        dataset.PixelRepresentation = int(pixels.dtype.kind == "i")
        dataset.PixelData = (np.packbits(pixels, bitorder="little") if bits == 1 else pixels).tobytes()
        if pixels.ndim == 3:
            dataset.NumberOfFrames = len(pixels)
        if syntax == uid.JPEGLosslessSV1:
            dataset.PixelData = encaps.encapsulate([lossless_jpeg(each, path) for each in pixels])
            dataset.file_meta.TransferSyntaxUID = syntax
        elif syntax.is_compressed:
            dataset.compress(syntax)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def lossless_jpeg(plane, scratch):
    """pydicom has no encoder for it."""
    writer = sitk.ImageFileWriter()
    writer.SetImageIO("GDCMImageIO")
    writer.SetFileName(str(scratch))
    writer.UseCompressionOn()
    writer.SetCompressor("JPEG")
    writer.Execute(sitk.GetImageFromArray(plane))
    written = dcmread(scratch)
    assert written.file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
    return encaps.get_frame(written.PixelData, 0)


def in_plane(grid):
    return {"ImageOrientationPatient": grid.direction.T[:2], "PixelSpacing": grid.spacing_mm[1::-1]}


def write_scan(folder, grid, voxels, **values):
    for k, plane in enumerate(voxels):
        position = grid.to_world(np.array([0, 0, k]))
        stated = {"Modality": "CT", "ImagePositionPatient": position, **in_plane(grid)} | values
        save(folder / f"CT{k}.dcm", uid.CTImageStorage, plane.astype(np.int16), **stated)
    return folder


def write_frames(path, sop_class, grid, frames, groups, measures=None, **values):
    """An enhanced file. Each of `groups` holds a frame's plane `k`, and its further functional groups."""
    orientation, spacing = in_plane(grid).values()
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=orientation)],
        PixelMeasuresSequence=[item(PixelSpacing=spacing, **measures or {})],
    )
    per_frame = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=grid.to_world(np.array([0, 0, each["k"]])))],
            **{keyword: [item(**stated)] for keyword, stated in each.items() if keyword != "k"},
        )
        for each in groups
    ]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": per_frame}
    return save(path, sop_class, np.array(frames), **groups, **values)


def square(half_mm, z, centre=(0, 0)):
    return np.array(
        [(centre[0] + x * half_mm, centre[1] + y * half_mm, z) for x, y in [(-1, -1), (1, -1), (1, 1), (-1, 1)]]
    )


def write_structure_set(path, structures, frame=FRAME, shape="CLOSED_PLANAR"):
    """`structures` maps each name to its contours. They are numbered from 10, and listed in two orders."""
    names = [
        item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
        for number, name in enumerate(structures, 10)
    ]
    drawn = [
        item(
            ReferencedROINumber=number,
            ROIDisplayColor=(number, 0, 255),
            ContourSequence=[
                item(ContourGeometricType=shape if len(each) > 1 else "POINT", ContourData=each) for each in contours
            ],
        )
        for number, contours in enumerate(structures.values(), 10)
    ]
    lists = {"StructureSetROISequence": names, "ROIContourSequence": drawn[::-1]}
    return save(path, uid.RTStructureSetStorage, syntax=uid.ImplicitVRLittleEndian, Modality="RTSTRUCT", **lists)

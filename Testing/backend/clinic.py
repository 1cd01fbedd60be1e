"""Two DICOM scans of one patient with a known transform, RT objects on them, and other programs to read ours."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from neuralreg import DicomIdentity, Result
from neuralreg.geometry.content_hash import describe_image
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import affine_transform, chain, field_transform
from neuralreg.io.images import load_image

FIXED = Grid((48, 40, 30), np.array([2.0, 2.5, 3.0]), np.array([-47.0, -50.0, -42.0]), np.eye(3))
MOVING = Grid((50, 52, 40), np.array([2.2, 2.2, 2.5]), np.array([-25.0, -70.0, -30.0]), np.eye(3))
LINEAR = np.eye(4)
LINEAR[:3, :3] = np.reshape(sitk.Euler3DTransform((0, 0, 0), 0.05, -0.08, 0.12).GetMatrix(), (3, 3))
LINEAR[:3, 3] = 30, -12, 17.9


def ripple_mm(points):
    return 3 * np.sin(points[..., [1, 2, 0]] / 21 + 0.4) + points * [0.04, -0.03, 0.06]


def true_map(points):
    return (points + ripple_mm(points)) @ LINEAR[:3, :3].T + LINEAR[:3, 3]


def centres(grid):
    return grid.to_world(np.stack(np.indices(grid.shape)[::-1], -1))


def rippled(grid=FIXED):
    """The transform of `true_map` and its inverse, in the form that the engines deliver."""
    nodes = Grid.around(grid.corners_mm(), 3.0, grid.perpendicular_axes, 24)
    x, back = centres(nodes), 0
    for _ in range(10):
        back = -ripple_mm(x + back)
    forward = chain(field_transform(ripple_mm(x), nodes), affine_transform(LINEAR))
    return forward, chain(affine_transform(np.linalg.inv(LINEAR)), field_transform(back, nodes))


def linear(matrix=LINEAR):
    return affine_transform(matrix), affine_transform(np.linalg.inv(matrix))


def known_result(fixed, moving, transforms, verdict="ok", bound_mm=2.0):
    inputs = {"fixed": describe_image(fixed), "moving": describe_image(moving)}
    record = {"format_version": 1, "engine": "inr", "settings": {}, "landmarks": None, "inputs": inputs}
    grid = Grid.of(fixed)
    bound = grid.image(np.full(grid.shape, bound_mm, np.float32))
    parts = dict(zip(("fixed_to_moving", "moving_to_fixed"), transforms, strict=True))
    parts |= {"warped": fixed, "uncertainty": bound, "error_bound": bound}
    return Result({**record, "qc": {"verdict": verdict, "reasons": []}}, **parts)


def item(**values):
    dataset = pydicom.Dataset()
    dataset.update(values)
    return dataset


def store(path, sop_class, **values):
    dataset = item(SOPClassUID=sop_class, SOPInstanceUID=uid.generate_uid(), **values)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, implicit_vr=True, little_endian=True, enforce_file_format=True)
    return path


def study(**changes):
    return {
        "SpecificCharacterSet": "ISO_IR 100",
        "PatientName": "Müller^Zoë",
        "PatientID": "A1",
        "StudyInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": uid.generate_uid(),
        "StudyDate": "20200102",
        "StudyTime": "101500",
        "StudyID": "7",
    } | changes


def _pixels(grid, voxels):
    bits = 8 * voxels.itemsize
    return {
        "ImageOrientationPatient": grid.direction[:, :2].T.round(9).ravel().tolist(),
        "PixelSpacing": grid.spacing_mm[[1, 0]].tolist(),
        "Rows": grid.size[1],
        "Columns": grid.size[0],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(voxels.dtype.kind == "i"),
        "PixelData": voxels.tobytes(),
    }


def store_scan(folder, grid, voxels, tags, places=None, sop_class=uid.CTImageStorage):
    shared = {"Modality": "CT", "SeriesInstanceUID": uid.generate_uid(), "PatientPosition": "HFS"} | tags
    for number, k in enumerate(range(len(voxels)) if places is None else places):
        position = grid.to_world(np.array([0, 0, k])).round(6).tolist()
        pixels = _pixels(grid, voxels[number].astype(np.int16))
        store(folder / f"{7919 * number % 1009}.dcm", sop_class, ImagePositionPatient=position, **shared, **pixels)
    return folder


def store_dose(path, grid, gray, tags, plan="1.2.3"):
    shared = {"DoseUnits": "GY", "DoseType": "PHYSICAL", "DoseSummationType": "PLAN"} | tags
    return store(
        path,
        uid.RTDoseStorage,
        Modality="RTDOSE",
        SeriesInstanceUID=uid.generate_uid(),
        ImagePositionPatient=grid.origin_mm.tolist(),
        NumberOfFrames=grid.size[2],
        GridFrameOffsetVector=(np.arange(grid.size[2]) * grid.spacing_mm[2]).tolist(),
        DoseGridScaling="1e-6",
        ReferencedRTPlanSequence=[item(ReferencedSOPClassUID=uid.RTPlanStorage, ReferencedSOPInstanceUID=plan)],
        **shared,
        **_pixels(grid, np.rint(gray * 1e6).astype(np.uint32)),
    )


def store_structures(path, structures, tags):
    """`structures` holds, by name, a colour and a list of contours. One point is a POINT, and two are an open line."""
    frame, kinds, numbered = tags["FrameOfReferenceUID"], {1: "POINT", 2: "OPEN_NONPLANAR"}, []
    for number, (name, (colour, contours)) in enumerate(structures.items(), 5):
        drawn = [item(ContourGeometricType=kinds.get(len(each), "CLOSED_PLANAR")) for each in contours]
        for contour, points in zip(drawn, contours, strict=True):
            contour.NumberOfContourPoints, contour.ContourData = len(points), np.round(points, 3).ravel().tolist()
        numbered += [
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame),
            item(ReferencedROINumber=number, ROIDisplayColor=list(colour), ContourSequence=drawn),
            item(ReferencedROINumber=number, ObservationNumber=number, RTROIInterpretedType="ORGAN"),
        ]
    keys = "StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence"
    sequences = {key: numbered[index::3] for index, key in enumerate(keys)}
    return store(path, uid.RTStructureSetStorage, Modality="RTSTRUCT", **sequences, **tags)


def circle(x, y, z, radius, count=64):
    turn = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([x + radius * np.cos(turn), y + radius * np.sin(turn), np.full(count, z)])


def area_mm2(polygon):
    return np.linalg.norm(np.cross(polygon, np.roll(polygon, 1, 0)).sum(0)) / 2


def anatomy(points):
    """A smooth CT in HU, around where `true_map` takes the fixed scan's middle."""
    return np.rint(-1000 + 1150 * np.exp(-(((points - LINEAR[:3, 3]) / 36) ** 4).sum(-1)))


@dataclass
class Clinic:
    folder: Path
    fixed_tags: dict
    moving_tags: dict
    result: Result

    @classmethod
    def make(cls, folder, fixed=FIXED, places=None):
        fixed_tags, moving_tags = study(), study(StudyDate="20190505", InstitutionName="Elsewhere")
        store_scan(folder / "fixed", fixed, anatomy(true_map(centres(fixed))), fixed_tags, places)
        store_scan(folder / "moving", MOVING, anatomy(centres(MOVING)), moving_tags)
        images = [load_image(folder / side, side) for side in ("fixed", "moving")]
        result = known_result(*images, rippled(fixed))
        result.save(folder / "result", compress=False, report=False)
        return cls(folder, fixed_tags, moving_tags, result)

    @property
    def identity(self):
        return DicomIdentity(self.folder / "fixed", self.folder / "moving")


def other_program(*arguments):
    if not shutil.which(arguments[0]):
        pytest.skip(f"{arguments[0]} is not installed")
    return subprocess.run(list(map(str, arguments)), capture_output=True, text=True, errors="replace")


def plastimatch(*arguments):
    finished = other_program("plastimatch", *arguments)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def validated(path):
    """The object at `path`, once dciodvfy has recognised it and found no error in it."""
    report = other_program("dciodvfy", path).stderr.splitlines()
    assert any(line.isalpha() for line in report), report
    assert [line for line in report if line.startswith("Error")] == []
    return pydicom.dcmread(path)

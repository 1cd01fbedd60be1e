"""Slicer's own readers find what `neuralreg apply` has carried in its place."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from vtk.util.numpy_support import vtk_to_numpy

from backend.clinic import FIXED, LINEAR, MOVING, Clinic, centres, true_map
from backend.helpers import run_command
from backend.meshes import FLIP, assert_same_surface, ball, points_of
from neuralreg import apply_to_file


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return Clinic.make(tmp_path_factory.mktemp("clinic"))


def node_and_storage(kind, path, storage_kind=None):
    node = slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}Node")
    storage = slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{storage_kind or kind}StorageNode")
    storage.SetFileName(str(path))
    return node, storage


def read(kind, path, storage_kind=None):
    node, storage = node_and_storage(kind, path, storage_kind)
    assert storage.ReadData(node)
    return node


@pytest.mark.parametrize("space", ["LPS", "RAS"])
@pytest.mark.parametrize("names", ["vtk vtk", "vtp vtp", "stl stl", "ply ply", "obj obj", "vtp stl", "stl vtk"])
def test_a_model(clinic, tmp_path, names, space):
    source, output = (tmp_path / f"{name}.{suffix}" for name, suffix in zip(("in", "out"), names.split(), strict=True))
    node, storage = node_and_storage("Model", source)
    node.SetAndObserveMesh(ball(LINEAR[:3, 3] * FLIP))
    storage.SetCoordinateSystem(storage.GetCoordinateSystemFromString(space))
    assert storage.WriteData(node)
    assert apply_to_file(clinic.result, source, output).notes == []
    found = read("Model", output).GetMesh()
    assert found.GetNumberOfPolys() == 96
    assert_same_surface(points_of(found) * FLIP, points_of(node.GetMesh()) * FLIP)
    if output.suffix in (".vtk", ".vtp"):
        assert set(vtk_to_numpy(found.GetPointData().GetArray("error_bound_mm"))) == {2}


def test_a_sequence_keeps_its_times(clinic, tmp_path):
    frames = [MOVING.image(np.float32(each)) for each in np.moveaxis(centres(MOVING), -1, 0)]
    sitk.WriteImage(sitk.JoinSeries(frames, 0, 2.5), tmp_path / "in.nii")
    apply_to_file(clinic.result, tmp_path / "in.nii", tmp_path / "out.seq.nrrd")
    node = read("Sequence", tmp_path / "out.seq.nrrd", "VolumeSequence")
    assert [node.GetNthIndexValue(n) for n in range(3)] == ["0", "2.5", "5"]
    assert node.GetNthDataNode(1).GetOrigin() == pytest.approx(FIXED.origin_mm * FLIP)


@pytest.mark.parametrize("overlap", [False, True])
def test_a_segmentation_stays_whole(clinic, tmp_path, overlap):
    balls = {"Лёгкое: left": ((-14, 0, 0), 15), "Tumour": ((0 if overlap else 16, 0, 0), 12)}

    def depth_mm(name, moving_points_mm):
        centre, radius = balls[name]
        return radius - np.linalg.norm(moving_points_mm - LINEAR[:3, 3] - centre, axis=-1)

    source, storage = node_and_storage("Segmentation", tmp_path / "in.seg.nrrd")
    first = np.array([2, 3, 4])
    for number, name in enumerate(balls):
        labelmap, segment = slicer.vtkOrientedImageData(), slicer.vtkSegment()
        labelmap.SetExtent(*np.stack([first, first + MOVING.size - 1], 1).ravel())
        labelmap.SetSpacing(MOVING.spacing_mm)
        labelmap.SetDirections(-1, 0, 0, 0, -1, 0, 0, 0, 1)
        labelmap.SetOrigin((MOVING.origin_mm - first * MOVING.spacing_mm) * FLIP)
        labelmap.AllocateScalars(3, 1)
        vtk_to_numpy(labelmap.GetPointData().GetScalars())[:] = depth_mm(name, centres(MOVING)).ravel() > 0
        segment.SetName(name)
        segment.SetColor(0.25, 0.5, number)
        segment.AddRepresentation("Binary labelmap", labelmap)
        source.GetSegmentation().AddSegment(segment, f"id{number}")
    geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(labelmap)
    source.GetSegmentation().SetConversionParameter("Reference image geometry", geometry)
    assert storage.WriteData(source)

    command = "apply", clinic.folder / "result", tmp_path / "in.seg.nrrd", "-o"
    assert run_command(*command, tmp_path / "out.nii") == 2 * overlap
    assert run_command(*command, tmp_path / "out.seg.nrrd") == 0
    node = read("Segmentation", tmp_path / "out.seg.nrrd")
    segmentation, reference = node.GetSegmentation(), slicer.vtkOrientedImageData()
    assert segmentation.GetNumberOfLayers() == 1 + overlap
    geometry = segmentation.GetConversionParameter("Reference image geometry")
    slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, reference, False)
    assert (reference.GetDimensions(), reference.GetSpacing()) == (FIXED.size, tuple(FIXED.spacing_mm))
    for number, name in enumerate(balls):
        segment, labelmap = segmentation.GetSegment(f"id{number}"), slicer.vtkOrientedImageData()
        assert (segment.GetName(), segment.GetColor()) == (name, (0.25, 0.5, number))
        node.GetBinaryLabelmapRepresentation(f"id{number}", labelmap)
        slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage(labelmap, reference, labelmap)
        found = vtk_to_numpy(labelmap.GetPointData().GetScalars()) > 0
        depth = depth_mm(name, true_map(centres(FIXED))).ravel()
        assert found[depth > 1.5].all() and not found[depth < -1.5].any()

"""Meshes, tracts, and 4D and colour images arrive in the right place, in each format's own convention."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import vtk
from nibabel import gifti, streamlines
from trx import trx_file_memmap
from vtk.util.numpy_support import vtk_to_numpy

from backend.clinic import FIXED, LINEAR, MOVING, centres, true_map
from backend.helpers import run_command
from backend.meshes import FLIP, FORMATS, assert_same_surface, ball, points_of, read_mesh, write_mesh
from neuralreg import InputError, apply_to_file, apply_to_image
from neuralreg.geometry.grid import Grid
from neuralreg.io.frames import find_frames

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the region")

LINES = [np.random.default_rng(count).uniform(-30, 30, (count, 3)) for count in (5, 2, 9)]
INNER = np.s_[5:-5, 5:-5, 5:-5]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_mesh_arrives_in_its_place(clinic, tmp_path, suffix):
    source, output, mesh = tmp_path / f"in{suffix}", tmp_path / f"out{suffix}", ball(LINEAR[:3, 3])
    write_mesh(source, mesh)
    assert apply_to_file(clinic.result, source, output, space="lps").notes == []
    assert_same_surface(points_of(read_mesh(output)), points_of(mesh))


def test_normals_follow_the_surface(clinic, tmp_path):
    write_mesh(tmp_path / "in.vtp", ball(LINEAR[:3, 3]))
    apply_to_file(clinic.result, tmp_path / "in.vtp", tmp_path / "out.vtp")
    found, normals = read_mesh(tmp_path / "out.vtp"), vtk.vtkPolyDataNormals()
    stored = vtk_to_numpy(found.GetPointData().GetNormals()).copy()
    found.GetPointData().SetNormals(None)
    normals.SetInputData(found)
    normals.SplittingOff()
    normals.Update()
    np.testing.assert_allclose(stored, vtk_to_numpy(normals.GetOutput().GetPointData().GetNormals()), atol=1e-4)


def test_a_mesh_that_states_no_space(clinic, tmp_path, capsys):
    def carry(centre, *options):
        write_mesh(tmp_path / "in.stl", ball(centre))
        command = "apply", clinic.folder / "result", tmp_path / "in.stl", "-o", tmp_path / "out.stl", "--overwrite"
        return run_command(*command, *options), capsys.readouterr().err

    centre = true_map(np.array([25.0, 0, 0]))
    status, said = carry(centre * FLIP)
    assert status == 2 and "give --space ras" in said
    for status, said in carry(centre), carry(centre * FLIP, "--space", "ras"):
        assert status == 0 and ("read as LPS" in said or not said)
    np.testing.assert_allclose(points_of(read_mesh(tmp_path / "out.stl")).mean(0), (-25, 0, 0), atol=0.2)
    assert carry((900, 0, 0))[0] == 2


def test_vtk_tracts_of_whole_numbers_need_their_space(clinic, tmp_path):
    text = "# vtk DataFile Version 3.0\nvtk output\nASCII\nDATASET POLYDATA\n"
    text += "POINTS 2 int\n-30 12 18 -9 0 5\nLINES 1 3\n2 0 1\n"
    (tmp_path / "in.vtk").write_text(text)
    with pytest.raises(InputError, match="give --space"):
        apply_to_file(clinic.result, tmp_path / "in.vtk", tmp_path / "out.vtp")
    assert apply_to_file(clinic.result, tmp_path / "in.vtk", tmp_path / "out.vtp", space="RAS").taken_for == "tracts"
    found = true_map(points_of(read_mesh(tmp_path / "out.vtp")) * FLIP)
    np.testing.assert_allclose(found, [[30, -12, 18], [9, 0, 5]], atol=0.05)


@pytest.mark.parametrize("suffix", ["vtk", "vtp", "stl", "ply", "tck", "trk", "trx", "gii"])
def test_a_cut_file_is_refused(clinic, tmp_path, suffix):
    path = tmp_path / f"in.{suffix}"
    if suffix in ("tck", "trk", "trx"):
        write_tracts(path)
    elif suffix == "gii":
        write_gifti(path)
    else:
        write_mesh(path, ball(LINEAR[:3, 3]))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(InputError, match="cut short or damaged"):
        apply_to_file(clinic.result, path, tmp_path / f"out.{suffix}")


def write_gifti(path, **meta):
    vertices = gifti.GiftiDataArray((true_map(LINES[0]) * FLIP).astype(np.float32), "pointset", meta=meta)
    nibabel.save(gifti.GiftiImage(darrays=[vertices, gifti.GiftiDataArray(np.int32([[0, 1, 2]]), "triangle")]), path)


def test_gifti(clinic, tmp_path):
    write_gifti(tmp_path / "in.surf.gii")
    apply_to_file(clinic.result, tmp_path / "in.surf.gii", tmp_path / "out.surf.gii")
    vertices, faces = nibabel.load(tmp_path / "out.surf.gii").agg_data()
    np.testing.assert_allclose(vertices * FLIP, LINES[0], atol=0.05)
    assert faces.tolist() == [[0, 1, 2]]
    write_gifti(tmp_path / "in.surf.gii", VolGeomC_R="4.5")
    with pytest.raises(InputError, match="to-scanner"):
        apply_to_file(clinic.result, tmp_path / "in.surf.gii", tmp_path / "other.gii")


def write_tracts(path):
    reference = nibabel.Nifti1Image(np.zeros((9, 9, 9)), nibabel.affines.from_matvec(np.diag([-2, 2, 3]), (5, 6, 7)))
    values = {} if path.suffix == ".tck" else {"fa": [np.float32(each[:, :1]) for each in LINES]}
    lines = [np.float32(true_map(each) * FLIP) for each in LINES]
    tracts = streamlines.Tractogram(lines, data_per_point=values, affine_to_rasmm=np.eye(4))
    if path.suffix == ".trx":
        stored = trx_file_memmap.TrxFile.from_tractogram(tracts, reference)
        stored.groups["bundle"] = np.uint32([0, 2])
        trx_file_memmap.save(stored, str(path))
    else:
        header = {
            "voxel_to_rasmm": reference.affine,
            "voxel_sizes": (2, 2, 3),
            "voxel_order": "LAS",
            "dimensions": (9, 9, 9),
        }
        streamlines.save(tracts, path, header=header if path.suffix == ".trk" else None)


@pytest.mark.parametrize("names", ["tck tck", "trk trk", "tck trk", "trk tck", "trx trx"])
def test_tracts(clinic, tmp_path, names):
    source, output = (tmp_path / f"{name}.{suffix}" for name, suffix in zip(("in", "out"), names.split(), strict=True))
    write_tracts(source)
    assert len(apply_to_file(clinic.result, source, output).notes) == (names == "trk tck")
    found = trx_file_memmap.load(str(output)) if names == "trx trx" else streamlines.load(output)
    for line, wanted in zip(found.streamlines, LINES, strict=True):
        np.testing.assert_allclose(line * FLIP, wanted, atol=0.05)
    if names == "trk trk":
        np.testing.assert_allclose(found.tractogram.data_per_point["fa"][2], LINES[2][:, :1], atol=1e-5)
        assert (tuple(found.header["dimensions"]), found.header["voxel_order"]) == (FIXED.size, b"LPS")
    if names == "trx trx":
        np.testing.assert_allclose(found.data_per_vertex["fa"][2], LINES[2][:, :1], atol=1e-5)
        assert (found.groups["bundle"].tolist(), tuple(found.header["DIMENSIONS"])) == ([0, 2], FIXED.size)


def ramps(points):
    return 100 + (points - LINEAR[:3, 3]) @ np.array([[1, 0, 0.5], [0, 1, 0], [0.2, 0, -1]])


@pytest.mark.parametrize("name", ["out.nii.gz", "out.mha", "out.seq.nrrd"])
def test_a_4d_image_keeps_its_frames_and_times(clinic, tmp_path, name):
    frames = [np.zeros(MOVING.shape), *np.moveaxis(ramps(centres(MOVING)), -1, 0)]
    sitk.WriteImage(sitk.JoinSeries([MOVING.image(np.float32(each)) for each in frames], 0, 2.5), tmp_path / "in.nii")
    assert apply_to_file(clinic.result, tmp_path / "in.nii", tmp_path / name).taken_for == "4 frames of image or dose"
    _, *found = (each.load() for each in find_frames(tmp_path / name, allow_constant=True).frames)
    assert Grid.of(found[0]).matches(FIXED)
    voxels = np.stack(list(map(sitk.GetArrayFromImage, found)), -1)
    np.testing.assert_allclose(voxels[INNER], ramps(true_map(centres(FIXED)))[INNER], atol=0.05)
    if name != "out.seq.nrrd":
        assert sitk.ReadImage(tmp_path / name).GetSpacing()[3] == 2.5
        return
    assert apply_to_image(clinic.result, tmp_path / name, to="moving").GetSize() == (*MOVING.size, 4)


def test_4d_labels_are_not_blended(clinic):
    frames = [MOVING.image(np.uint8(ramps(centres(MOVING))[..., axis] > 100) * np.uint8(9)) for axis in range(3)]
    assert set(np.unique(sitk.GetArrayFromImage(apply_to_image(clinic.result, sitk.JoinSeries(frames))))) == {0, 9}


def test_colours_are_carried_and_vectors_only_when_asked(clinic, tmp_path):
    sitk.WriteImage(MOVING.image(np.rint(ramps(centres(MOVING))).astype(np.uint8)), tmp_path / "in.nrrd")
    assert apply_to_file(clinic.result, tmp_path / "in.nrrd", tmp_path / "out.nrrd").taken_for == "colour image"
    found = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "out.nrrd"))
    assert found.dtype == np.uint8
    np.testing.assert_allclose(found[INNER], ramps(true_map(centres(FIXED)))[INNER], atol=1.05)
    vectors = MOVING.image(ramps(centres(MOVING)))
    with pytest.raises(InputError, match="may be vectors or tensors"):
        apply_to_image(clinic.result, vectors)
    assert apply_to_image(clinic.result, vectors, content="image").GetNumberOfComponentsPerPixel() == 3

"""Reading a result back, and telling which images belong to it."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.helpers import grids, mapped, with_voxels
from neuralreg import InputError, apply_to_image, load_result
from neuralreg.geometry.content_hash import describe_image, is_same_image
from neuralreg.geometry.grid import Grid
from neuralreg.results import folder as result_folder


@pytest.fixture(scope="module")
def saved(tmp_path_factory, chest_result):
    folder = tmp_path_factory.mktemp("saved") / "пациент 患者 100%d $(x) 'a'"
    chest_result.save(folder)
    return folder


@pytest.fixture
def copied(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "copy")


def test_a_result_comes_back_as_it_was_saved(saved, chest, chest_result):
    loaded = load_result(saved, sitk.DICOMOrient(chest.fixed, "IRA"), sitk.Cast(chest.moving, sitk.sitkFloat32))
    assert loaded.record == chest_result.record
    points = chest.fixed_landmarks.points_mm
    for name in ("fixed_to_moving", "moving_to_fixed"):
        np.testing.assert_allclose(*(mapped(getattr(each, name), points) for each in (loaded, chest_result)))
    for name in ("warped", "uncertainty", "error_bound"):
        assert sitk.Hash(getattr(loaded, name)) == sitk.Hash(getattr(chest_result, name))
    assert loaded.landmark_errors.labels == chest_result.landmark_errors.labels
    np.testing.assert_allclose(loaded.landmark_errors.after_mm, chest_result.landmark_errors.after_mm, atol=1e-3)


def test_a_full_disk_leaves_the_earlier_result(copied, chest, tmp_path):
    pytest.importorskip("resource")
    for name in ("fixed", "moving"):
        sitk.WriteImage(getattr(chest, name), tmp_path / f"{name}.nrrd")
    before = {path.name: path.read_bytes() for path in copied.iterdir()}
    script = """if True:
        import neuralreg, resource
        result = neuralreg.load_result("copy", "fixed.nrrd", "moving.nrrd")
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        try:
            result.save("copy", overwrite=True)
        except OSError:
            print("refused", flush=True)
    """
    ending = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert ending.stdout == "refused\n"
    assert {path.name: path.read_bytes() for path in copied.iterdir()} == before


def test_a_path_that_would_abort_simpleitk_is_refused(chest_result, tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        chest_result.save(tmp_path / os.fsdecode(b"caf\xe9"))


def test_other_images_are_refused(saved, chest):
    moved = sitk.Image(chest.moving)
    moved.SetOrigin(np.add(moved.GetOrigin(), (0, 0, 0.5)))
    mirrored = with_voxels(chest.moving, sitk.GetArrayFromImage(chest.moving)[..., ::-1])
    for other in (moved, mirrored, chest.moving + 1):
        with pytest.raises(InputError, match=r"^moving image: its voxels or its position differ"):
            load_result(saved, chest.fixed, other)
    with pytest.raises(InputError, match="swap the two"):
        load_result(saved, chest.moving, chest.fixed)


@pytest.mark.parametrize("name", sorted({*result_folder.DATA_FILES, result_folder.RECORD} - {result_folder.LEFT_OUT}))
@pytest.mark.slow
def test_a_cut_or_missing_file_is_refused(copied, chest, name):
    data = (copied / name).read_bytes()
    (copied / name).write_bytes(data[: len(data) // 2])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        load_result(copied, chest.fixed, chest.moving)
    (copied / name).unlink()
    with pytest.raises(InputError, match=name):
        load_result(copied, chest.fixed, chest.moving)


def test_a_transform_from_elsewhere_is_never_applied(copied, chest):
    shutil.copy(copied / "inverse.h5", copied / "transform.h5")
    with pytest.raises(InputError, match="from another result"):
        apply_to_image(copied, chest.moving)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 2}, "version 2.*upgrade"), *(({key: None}, "damaged") for key in ("qc", "inputs", "files"))],
)
def test_a_newer_or_broken_record_is_refused(copied, chest, change, message):
    record = json.loads((copied / "result.json").read_text())
    (copied / "result.json").write_text(json.dumps(record | change))
    with pytest.raises(InputError, match=message):
        load_result(copied, chest.fixed, chest.moving)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    grids(),
    st.permutations(range(3)),
    st.tuples(*[st.booleans()] * 3),
    st.sampled_from([("u1", "f8"), ("i1", "i4"), ("i2", "f4"), ("u2", "i8"), ("i4", "f8"), ("f4", "f8")]),
)
def test_the_hash_ignores_storage_and_sees_one_voxel(grid, order, flips, types):
    random = np.random.default_rng(0)
    limits = np.iinfo(types[0].replace("f", "i"))
    voxels = random.uniform(limits.min, limits.max, grid.shape).astype(types[0])
    description = describe_image(grid.image(voxels))

    def stored_otherwise(voxels):
        return sitk.Flip(sitk.PermuteAxes(grid.image(voxels.astype(types[1])), order), flips)

    assert is_same_image(description, stored_otherwise(voxels))
    assert describe_image(stored_otherwise(voxels))["sha256"] == description["sha256"]
    voxels[1, 2, 3] //= 2
    assert not is_same_image(description, stored_otherwise(voxels))


def test_the_hash_survives_nifti_at_45_degrees_with_nan_and_several_blocks(tmp_path):
    turn = np.array([[1, -1, 0], [1, 1, 0], [0, 0, 2**0.5]]) / 2**0.5
    voxels = np.random.default_rng(0).normal(size=(3, 140, 260)).astype(np.float32)
    voxels[0, :9] = np.nan
    image = Grid(voxels.shape[::-1], np.ones(3), np.zeros(3), turn).image(voxels)
    sitk.WriteImage(sitk.Flip(sitk.PermuteAxes(image, (1, 0, 2)), (True, False, False)), tmp_path / "sweep.nii")
    assert is_same_image(describe_image(image), sitk.ReadImage(tmp_path / "sweep.nii"))

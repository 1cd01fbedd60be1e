"""Images and masks: what is accepted, what is refused, and how they are written."""

import gzip
import struct
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.images import load_image
from neuralreg.io.masks import load_mask
from neuralreg.io.volumes.voxel_limits import check_size
from neuralreg.io.volumes.writing import WRITABLE_SUFFIXES, write_image

GRID = Grid((12, 10, 8), np.array([1.0, 2.0, 3.0]), np.array([5.0, -6.0, 7.0]), np.eye(3))
VOXELS = np.random.default_rng(0).integers(0, 100, GRID.shape).astype(np.int16)
SFORM = np.array([[-1.0, 0, 0, -5], [0, -2, 0, 6], [0, 0, 3, 7]])
SHEARED_SFORM = np.array([[-1.0, 0, 0, -5], [0, -2, 1.8, 6], [0, 0, 2.4, 7]])


def assert_holds(image, voxels=VOXELS, grid=GRID):
    loaded = sitk.GetArrayFromImage(image)
    np.testing.assert_array_equal(loaded, voxels)
    assert loaded.dtype == voxels.dtype
    assert Grid.of(image).matches(grid)


def nifti(voxels=VOXELS, *, order="<", size=None, sform=SFORM, codes=(0, 1), pixdim=(1, 2, 3), scale=(0, 0), unit=2):
    """A NIfTI-1 file's bytes. Its qform, if `codes` turns it on, is RAS-aligned and starts at the origin."""
    size = size or voxels.shape[::-1]
    header = bytearray(352)
    struct.pack_into(order + "i", header, 0, 348)
    struct.pack_into(order + "8h", header, 40, len(size), *size, *[1] * (7 - len(size)))
    struct.pack_into(order + "2h", header, 70, {"int16": 4, "float32": 16}[voxels.dtype.name], 8 * voxels.itemsize)
    struct.pack_into(order + "11f", header, 76, 1, *pixdim, 1, 1, 1, 1, 352, *scale)
    struct.pack_into(order + "2h18f", header, 252, *codes, *[0] * 6, *sform.ravel())
    header[123], header[344:347] = unit, b"n+1"
    return bytes(header) + voxels.astype(voxels.dtype.newbyteorder(order)).tobytes()


def save(path, content):
    path.write_bytes(gzip.compress(content) if path.suffix.lower() == ".gz" else content)
    return path


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    degrees=st.tuples(*[st.sampled_from([0, 90, 180, 270, 13, -41])] * 3),
    flips=st.tuples(*[st.sampled_from([1, -1])] * 3),
    spacing=st.tuples(*[st.floats(0.2, 6)] * 3),
    origin=st.tuples(*[st.floats(-1500, 1500)] * 3),
    dtype=st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]),
    suffix=st.sampled_from(WRITABLE_SUFFIXES),
)
def test_any_grid_and_type_survives_a_file(tmp_path_factory, degrees, flips, spacing, origin, dtype, suffix):
    direction = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * flips
    grid, voxels = Grid(GRID.size, np.array(spacing), np.array(origin), direction), VOXELS.astype(dtype)
    path = tmp_path_factory.getbasetemp() / f"лёгкие 肺{suffix}"
    write_image(grid.image(voxels), path)
    assert_holds(load_image(path, "image"), voxels, grid)
    if suffix == ".nii":
        qform_only = bytearray(path.read_bytes())
        qform_only[254:256] = bytes(2)
        assert_holds(load_image(save(path, qform_only), "image"), voxels, Grid.of(sitk.ReadImage(str(path))))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "A.NII.GZ", "a.Nii.gz"])
@pytest.mark.parametrize("order", "<>")
def test_nifti_with_only_an_sform(tmp_path, name, order):
    assert_holds(load_image(save(tmp_path / name, nifti(order=order)), "image"))


@pytest.mark.parametrize("codes", [(0, 0), (1, 0), (0, 2), (1, 1), (1, 2), (2, 1), (2, 2), (1, 4)])
@pytest.mark.parametrize("unit", [0, 1, 2, 3])
def test_nifti_is_placed_as_itk_places_it(tmp_path, codes, unit):
    path = save(tmp_path / "a.nii", nifti(codes=codes, unit=unit))
    assert_holds(load_image(path, "image"), grid=Grid.of(sitk.ReadImage(str(path))))


def test_nifti_scaling_is_applied(tmp_path):
    path = save(tmp_path / "a.nii.gz", nifti(scale=(0.5, -1024)))
    assert_holds(load_image(path, "image"), (VOXELS / 2 - 1024).astype(np.float32))


def test_nan_stays_in_a_nifti_file(tmp_path):
    voxels = np.where(VOXELS < 30, np.nan, VOXELS).astype(np.float32)
    assert_holds(load_image(save(tmp_path / "a.nii.gz", nifti(voxels)), "image"), voxels)


def test_an_uncompressed_namesake_is_not_read_instead(tmp_path):
    save(tmp_path / "a.nii", nifti(VOXELS + 1))
    assert_holds(load_image(save(tmp_path / "a.nii.gz", nifti()), "image"))


def test_nifti_compressed_in_blocks(tmp_path):
    content, path = nifti(), tmp_path / "a.nii.gz"
    path.write_bytes(gzip.compress(content[:1000]) + gzip.compress(content[1000:]))
    assert_holds(load_image(path, "image"))


def test_a_sheared_grid_is_kept_or_refused(tmp_path):
    image = load_image(save(tmp_path / "a.nii.gz", nifti(sform=SHEARED_SFORM)), "image")
    np.testing.assert_allclose(image.TransformIndexToPhysicalPoint((0, 0, 5)), (5, -15, 19), atol=1e-5)
    with pytest.raises(InputError, match=r"sheared.*\.nrrd"):
        write_image(image, tmp_path / "b.nii.gz")
    write_image(image, tmp_path / "b.nrrd")
    assert_holds(load_image(tmp_path / "b.nrrd", "image"), grid=Grid.of(image))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.nii", nifti(pixdim=(1, 1, 1)), "two voxel sizes"),
        ("a.nii", nifti(sform=SHEARED_SFORM, codes=(1, 1)), "sheared"),
        ("a.nii", nifti(sform=SFORM * 0), "no valid voxel size"),
        ("a.nii", nifti(sform=SFORM * np.nan), "no valid voxel size"),
        ("a.nii", nifti(size=(12, 10, 4, 2)), "holds 2 volumes"),
        ("a.nii", nifti(size=(12, 80)), "single slice"),
        ("a.nii.gz", nifti()[:-2], "cut short"),
        ("a.nii.gz", nifti(size=(2000, 2000, 2000)), "limit"),
        ("a.nii", b"plain text " * 50, "not a NIfTI-1 file"),
        ("a.nrrd", b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\n", "limit"),
        ("a.nhdr", b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4 4 4\nencoding: raw\ndata file: b.raw\n", "missing"),
        ("a.mha", b"NDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n", "limit"),
        ("a.mnc", b"plain text " * 50, "neither MINC"),
        ("a.nrrd", b"", "empty"),
        ("a.png", b"x", r"format is unknown.*\.nrrd"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_in_one_line(tmp_path, capfd, name, content, cause):
    with pytest.raises(InputError, match=rf"^fixed image .*{name}: .*{cause}.*\Z"):
        load_image(save(tmp_path / name, content), "fixed image")
    assert capfd.readouterr().err == ""


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"^fixed image .*gone\.nii: .*check the path"):
        load_image(tmp_path / "gone.nii", "fixed image")


def test_the_limit_admits_a_whole_body_ct():
    check_size((512, 512, 2000))
    check_size((1024, 1024, 1024))
    with pytest.raises(InputError, match="limit"):
        check_size((1024, 1024, 1025))


@pytest.mark.parametrize("suffix", [*WRITABLE_SUFFIXES, ".mnc"])
@pytest.mark.parametrize("compress", [False, True])
def test_a_cut_file_is_refused_wherever_it_is_cut(tmp_path, capfd, suffix, compress):
    path = tmp_path / f"a{suffix}"
    sitk.WriteImage(GRID.image(VOXELS), str(path), compress)
    content = path.read_bytes()
    for share in 0.01, 0.3, 0.6, 0.98:
        path.write_bytes(content[: int(share * len(content))])
        with pytest.raises(InputError, match="cut short"):
            load_image(path, "image")
    assert capfd.readouterr().err == ""


def test_a_changed_byte_in_a_compressed_nifti_is_refused(tmp_path):
    content = bytearray(gzip.compress(nifti(), compresslevel=0))
    content[1000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load_image(tmp_path / "a.nii.gz", "image")


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
def test_a_header_with_its_own_data_file(tmp_path, suffix):
    sitk.WriteImage(GRID.image(VOXELS), str(tmp_path / f"a{suffix}"))
    assert_holds(load_image(tmp_path / f"a{suffix}", "image"))


@pytest.mark.parametrize("suffix", [None, ".nii.gz", ".nrrd", ".mha"])
def test_a_trailing_axis_of_length_one_is_dropped(tmp_path, suffix):
    grid = Grid(GRID.size, GRID.spacing_mm, GRID.origin_mm, Rotation.from_rotvec([0.2, 0.3, 0.4]).as_matrix())
    source = sitk.JoinSeries([grid.image(VOXELS)])
    if suffix:
        sitk.WriteImage(source, str(tmp_path / f"a{suffix}"))
        source = tmp_path / f"a{suffix}"
    assert_holds(load_image(source, "image"), grid=grid)


@pytest.mark.parametrize("suffix", [None, ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("alpha", [[], [np.full_like(VOXELS, 255)]], ids=["rgb", "rgba"])
def test_grey_stored_as_colour(tmp_path, suffix, alpha):
    source = GRID.image(np.stack([VOXELS] * 3 + alpha, axis=-1).astype(np.uint8))
    if suffix:
        sitk.WriteImage(source, str(tmp_path / f"a{suffix}"))
        source = tmp_path / f"a{suffix}"
    assert_holds(load_image(source, "image"), VOXELS.astype(np.uint8))
    assert_holds(load_mask(source, "mask"), (VOXELS > 0).astype(np.uint8))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (sitk.GetImageFromArray(VOXELS[0]), "single slice"),
        (sitk.GetImageFromArray(VOXELS[:, :1]), "single slice"),
        (sitk.JoinSeries([GRID.image(VOXELS)] * 3), "holds 3 volumes"),
        (GRID.image(np.stack([VOXELS, VOXELS, VOXELS + 1], axis=-1)), "3 differing channels"),
        (GRID.image(VOXELS.astype(np.complex64)), "not plain real numbers"),
        (GRID.image(np.full(GRID.shape, 7)), "constant .every voxel is 7"),
        (GRID.image(np.where(VOXELS < 30, np.nan, 7)), "constant .every voxel is 7"),
        (GRID.image(np.full(GRID.shape, np.nan)), "no voxel holds a number"),
        (VOXELS, "give a SimpleITK image or a path"),
    ],
)
def test_an_unusable_image_is_refused(source, cause):
    with pytest.raises(InputError, match=f"^moving image: .*{cause}"):
        load_image(source, "moving image")


def test_a_thin_slab_and_on_request_a_constant_image_pass():
    assert load_image(sitk.GetImageFromArray(VOXELS[:2]), "image").GetDepth() == 2
    assert_holds(load_image(GRID.image(VOXELS * 0), "dose", allow_constant=True), VOXELS * 0)


def test_changing_the_result_leaves_the_source_alone():
    source = GRID.image(VOXELS)
    loaded = load_image(source, "image")
    loaded[0, 0, 0] = -5
    loaded.SetOrigin((0, 0, 0))
    assert_holds(source)


@pytest.mark.parametrize(
    "values",
    [
        np.where(VOXELS > 50, VOXELS * 256, 0).astype(np.int32),
        np.where(VOXELS > 50, 1, np.nan),
        np.where(VOXELS > 50, 0.8, 1e-4),
        np.stack([VOXELS > 80, (VOXELS > 50) & (VOXELS < 90)], axis=-1).astype(np.uint8),
    ],
    ids=["labels", "nan", "fractions", "layers"],
)
def test_a_mask_becomes_zeros_and_ones(values):
    assert_holds(load_mask(GRID.image(values), "mask"), (VOXELS > 50).astype(np.uint8))


def test_an_empty_mask_and_a_ct_given_as_a_mask_are_refused():
    with pytest.raises(InputError, match=r"^fixed mask: it is empty"):
        load_mask(GRID.image(VOXELS * 0), "fixed mask")
    with pytest.raises(InputError, match="negative values"):
        load_mask(GRID.image(VOXELS - 50), "fixed mask")
    assert_holds(load_mask(GRID.image(VOXELS * 0), "mask", allow_empty=True), np.zeros(GRID.shape, np.uint8))


def test_writing_leaves_only_the_file_asked_for(tmp_path):
    with pytest.raises(InputError, match=r"a\.png.*\.nrrd"):
        write_image(GRID.image(VOXELS), tmp_path / "a.png")
    write_image(GRID.image(VOXELS), tmp_path / "new" / "A.NRRD", compress=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["new", "A.NRRD"]
    assert_holds(load_image(tmp_path / "new" / "A.NRRD", "image"))


@pytest.mark.parametrize("suffix", WRITABLE_SUFFIXES)
def test_running_out_of_space_leaves_the_earlier_file(tmp_path, suffix):
    resource = pytest.importorskip("resource", reason="file sizes cannot be limited on this system")
    path = tmp_path / f"a{suffix}"
    path.write_bytes(b"earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="free space"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (700, limits[1]))
        try:
            write_image(GRID.image(VOXELS), path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"earlier"


def test_readers_and_the_phantom_import_without_torch_or_scipy():
    script = (
        "import sys; sys.path[:0] = sys.argv[1:]; sys.modules.update(torch=None, scipy=None);"
        "import neuralreg.io.images, neuralreg.io.landmarks, neuralreg.phantoms.breathing"
    )
    run = subprocess.run([sys.executable, "-c", script, *sys.path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

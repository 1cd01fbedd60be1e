"""The frames of a series in a list or in one file: their order, labels, voxels and place."""

import gzip
import importlib.util
import struct
import subprocess
import sys
import tempfile
import tracemalloc

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from backend.test_images import SHEARED_SFORM, assert_holds, nifti, save
from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.frames import find_frames
from neuralreg.io.images import load_image

GRID = Grid((12, 10, 8), np.array([1.0, 2, 3]), np.array([5.0, -6, 7]), Rotation.from_rotvec([0.2, 0.3, 2]).as_matrix())
VOLUMES = np.random.default_rng(0).integers(0, 1000, (5, *GRID.shape)).astype(np.int16)
IMAGES = [GRID.image(volume) for volume in VOLUMES]
INDICES = list("01234")


def labels_of(source):
    return [frame.label for frame in find_frames(source).frames]


def assert_frames(source, labels=INDICES):
    frames = find_frames(source).frames
    assert [frame.label for frame in frames] == labels
    for index in 3, 4, 0, 2, 1, 3:
        assert_holds(frames[index].load(), VOLUMES[index], GRID)


def patched(content, offset, kind, value):
    content = bytearray(content)
    struct.pack_into(kind, content, offset, value)
    return bytes(content)


def nrrd(*, list_first=False, encoding="raw", endian="little", kind="list", extra=""):
    def per_axis(spatial, listed):
        return f"{listed} {spatial}" if list_first else f"{spatial} {listed}"

    def vector(values):
        return f"({','.join(map(str, values.tolist()))})"

    header = (
        f"NRRD0004\ntype: short\ndimension: 4\nspace: right-anterior-superior\nsizes: {per_axis('12 10 8', 5)}\n"
        f"space directions: {per_axis(' '.join(map(vector, GRID.index_to_world[:3, :3].T * [-1, -1, 1])), 'none')}\n"
        f"kinds: {per_axis('domain domain domain', kind)}\nendian: {endian}\nencoding: {encoding}\n"
        f"space origin: {vector(GRID.origin_mm * [-1, -1, 1])}\n{extra}\n"
    )
    values = np.moveaxis(VOLUMES, 0, -1) if list_first else VOLUMES
    data = values.astype(">i2" if endian == "big" else "<i2").tobytes()
    encoded = {"raw": data, "gzip": gzip.compress(data), "ascii": " ".join(map(str, values.ravel())).encode()}
    return header.encode() + encoded[encoding]


def test_a_list_keeps_its_order_and_a_bad_frame_fails_alone(tmp_path):
    paths = [tmp_path / name for name in ("z.nrrd", "a.nii.gz", "m.mha")]
    for image, path in zip(IMAGES, paths, strict=False):
        sitk.WriteImage(image, str(path))
    assert_frames([*paths, *IMAGES[3:]])
    paths[1].write_bytes(paths[1].read_bytes()[:500])
    good, cut, constant = find_frames([paths[0], paths[1], IMAGES[0] * 0]).frames
    assert good.name.endswith("z.nrrd")
    with pytest.raises(InputError, match=r"^frame 1 .*a\.nii\.gz: .*cut short"):
        cut.load()
    with pytest.raises(InputError, match=r"^frame 2: it is constant"):
        constant.load()
    with pytest.raises(InputError, match=r"^frame 1 .*gone\.nii: .*check the path"):
        find_frames([paths[0], tmp_path / "gone.nii"])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    numbers=st.lists(st.integers(0, 120), min_size=2, max_size=12, unique=True).map(sorted),
    pattern=st.sampled_from(["frame{}.nii", "{}", "case7_t{}_v2.nrrd", "p{:03}.nii", "t{}%.nii"]),
    ignores_punctuation=st.booleans(),
)
def test_a_glob_is_accepted_only_in_numeric_order(tmp_path_factory, numbers, pattern, ignores_punctuation):
    paths = [tmp_path_factory.getbasetemp() / pattern.format(number) for number in numbers]
    for path in paths:
        path.touch()
    # Most locales sort without regard to punctuation.
    globbed = sorted(paths, key=lambda path: "".join(filter(str.isalnum, path.name)) if ignores_punctuation else path)
    assert len(labels_of(paths)) == len(paths)
    if globbed != paths:
        with pytest.raises(InputError, match="alphabetical order"):
            find_frames(globbed)


@pytest.mark.parametrize("numbers", [(50, 90, 0, 10), (12, 11, 10, 9, 8), (3, 3)])
def test_an_order_that_no_glob_gives_is_kept(tmp_path, numbers):
    paths = [save(tmp_path / f"phase{number}.nii", b"") for number in numbers]
    assert [frame.name for frame in find_frames(paths).frames] == list(map(str, paths))


@pytest.mark.parametrize("suffix", [None, ".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"])
def test_a_4d_image_as_itk_writes_it(tmp_path, suffix):
    source = sitk.JoinSeries(IMAGES)
    if suffix:
        sitk.WriteImage(source, str(tmp_path / f"a{suffix}"))
        source = tmp_path / f"a{suffix}"
    assert_frames(source)
    assert_frames([source])
    with pytest.raises(InputError, match=r"holds 5 volumes.*neuralreg series"):
        load_image(source, "image")


def test_time_on_the_fifth_axis(tmp_path):
    assert_frames(sitk.JoinSeries([sitk.JoinSeries([image]) for image in IMAGES]))
    sitk.WriteImage(sitk.Compose(IMAGES), str(tmp_path / "a.nii.gz"))
    assert_frames(tmp_path / "a.nii.gz")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("further_axes", [(5,), (5, 1), (1, 5)])
@pytest.mark.parametrize(
    "header",
    [{}, {"order": ">"}, {"scale": (0.5, -1024)}, {"codes": (1, 2)}, {"unit": 1}, {"sform": SHEARED_SFORM}],
    ids=lambda header: "".join(header),
)
def test_a_nifti_frame_equals_the_same_volume_alone(tmp_path, name, further_axes, header):
    frames = find_frames(save(tmp_path / name, nifti(VOLUMES, size=(*GRID.size, *further_axes), **header))).frames
    for frame, volume in zip(frames, VOLUMES, strict=True):
        alone = load_image(save(tmp_path / "alone.nii", nifti(volume, **header)), "image")
        assert_holds(frame.load(), sitk.GetArrayFromImage(alone), Grid.of(alone))


@pytest.mark.parametrize(
    ("unit", "step", "second"),
    [(8, 1.5, "1.5 s"), (16, 40, "0.04 s"), (0, 1.5, "1"), (8, 1, "1"), (8, 0, "1"), (8, np.nan, "1"), (32, 2, "1")],
)
def test_nifti_labels_are_times_only_if_the_header_states_them(tmp_path, unit, step, second):
    assert labels_of(save(tmp_path / "a.nii", patched(nifti(VOLUMES, unit=2 + unit), 92, "<f", step)))[1] == second


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.nii", nifti(VOLUMES)),
        ("a.nii.gz", gzip.compress(nifti(VOLUMES))),
        ("a.nrrd", nrrd()),
        ("a.nrrd", nrrd(encoding="gzip")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_frames_before_a_cut_survive(tmp_path, name, content):
    (tmp_path / name).write_bytes(content[:-600])
    *_, whole, cut = find_frames(tmp_path / name).frames
    np.testing.assert_array_equal(sitk.GetArrayFromImage(whole.load()), VOLUMES[3])
    with pytest.raises(InputError, match=rf"^frame 4 of .*{name}: the file is cut short"):
        cut.load()


def test_a_changed_byte_in_a_compressed_series_is_refused(tmp_path):
    content = gzip.compress(nifti(VOLUMES), compresslevel=0)
    (tmp_path / "a.nii.gz").write_bytes(patched(content, 3000, "B", content[3000] ^ 1))
    with pytest.raises(InputError, match="damaged"):
        find_frames(tmp_path / "a.nii.gz")


def test_a_compressed_series_is_unpacked_once_and_held_a_frame_at_a_time(tmp_path, monkeypatch):
    volumes = np.arange(40 * 64**3, dtype=np.int16).reshape(40, 64, 64, 64) // 1000
    path = tmp_path / "a.nii.gz"
    path.write_bytes(gzip.compress(nifti(volumes), 1))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    tracemalloc.start()
    frames = find_frames(path).frames
    path.unlink()
    for frame, volume in zip(frames[::-1], volumes[::-1], strict=True):
        assert np.array_equal(sitk.GetArrayFromImage(frame.load()), volume)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < volumes.nbytes / 4
    del frame, frames
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("list_first", [False, True])
@pytest.mark.parametrize("encoding", ["raw", "gzip", "ascii"])
@pytest.mark.parametrize("endian", ["little", "big"])
def test_a_nrrd_list_on_either_axis(tmp_path, list_first, encoding, endian):
    units = '"ms" "" "" ""' if list_first else '"" "" "" "ms"'
    extra = f"units: {units}\naxis {0 if list_first else 3} index values:=0 40 80.5 120 160\n"
    path = save(tmp_path / "a.seq.nrrd", nrrd(list_first=list_first, encoding=encoding, endian=endian, extra=extra))
    assert_frames(path, ["0 ms", "40 ms", "80.5 ms", "120 ms", "160 ms"])
    with pytest.raises(InputError, match="neuralreg series"):
        load_image(path, "image")


@pytest.mark.parametrize("end", [b"\r\n", b"\r"])
def test_a_nrrd_header_with_other_line_ends_and_keys_named_like_fields(tmp_path, end):
    header, data = nrrd(extra="endian:=big\nkinds:=none\nnote:=größer\n").split(b"\n\n", 1)
    assert_frames(save(tmp_path / "a.nrrd", header.replace(b"\n", end) + 2 * end + data))


def test_bytes_that_a_nrrd_header_says_to_skip(tmp_path):
    header, data = nrrd(extra="byte skip: 6\n").split(b"\n\n", 1)
    assert_frames(save(tmp_path / "a.nrrd", header + b"\n\nskipme" + data))


def test_no_room_to_unpack_is_named_as_the_cause(tmp_path):
    resource = pytest.importorskip("resource", reason="file sizes cannot be limited on this system")
    path, limits = save(tmp_path / "a.nii.gz", nifti(VOLUMES)), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(InputError, match="make room there"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (700, limits[1]))
        try:
            find_frames(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("unit", "values", "labels"),
    [
        ("Doe", "1 2 3 4 5", list("12345")),
        ("s", "Doe 2 3 4 5", INDICES),
        ("s", "1 1 2 3 4", INDICES),
        ("", "19570304 2 3 4 5", INDICES),
        ("s", "0%25 20%25 40%25 60%25 80%25", ["0%", "20%", "40%", "60%", "80%"]),
    ],
)
def test_no_text_of_a_sequence_enters_a_label(tmp_path, unit, values, labels):
    extra = f'units: "" "" "" "{unit}"\naxis 3 index values:={values}\n'
    assert labels_of(save(tmp_path / "a.seq.nrrd", nrrd(extra=extra))) == labels


WRITE_WITH_SLICER = """
import sys, slicer
scene = slicer.vtkMRMLScene()
sequence = scene.AddNode(slicer.vtkMRMLSequenceNode())
for index in range(5):
    volume, reader = scene.AddNode(slicer.vtkMRMLScalarVolumeNode()), slicer.vtkMRMLVolumeArchetypeStorageNode()
    scene.AddNode(reader).SetFileName(f"{index}.nrrd")
    assert reader.ReadData(volume)
    sequence.SetDataNodeAtValue(volume, str(1.5 * index))
writer = scene.AddNode(slicer.vtkMRMLVolumeSequenceStorageNode())
for name in sys.argv[1:]:
    writer.SetFileName(name)
    writer.SetUseCompression("packed" in name)
    assert writer.WriteData(sequence)
"""


@pytest.mark.skipif(not importlib.util.find_spec("slicer"), reason="slicer-core is not installed")
@pytest.mark.slow
def test_sequences_that_slicer_wrote(tmp_path):
    for index, image in enumerate(IMAGES):
        sitk.WriteImage(image, str(tmp_path / f"{index}.nrrd"))
    paths = [tmp_path / f"{stem}.seq.{suffix}" for stem in ("packed", "plain") for suffix in ("nrrd", "nhdr")]
    subprocess.run([sys.executable, "-c", WRITE_WITH_SLICER, *paths], cwd=tmp_path, check=True)
    for path in paths:
        assert_frames(path, ["0 s", "1.5 s", "3 s", "4.5 s", "6 s"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.nii", nifti(), "holds 1 volume; give 2 to 1,000"),
        ("a.nii", nifti(size=(12, 10, 8, 1001)), "holds 1,001 volumes"),
        ("a.nii.gz", nifti(size=(512, 512, 160, 200)), "limit"),
        ("a.nii", nifti(size=(12, 10, 1, 8)), "single slice"),
        ("a.nii", nifti(size=(12, 10, 2, 2, 2)), "which axis"),
        ("a.nii", nifti(size=(12, 10, 2, 1, 3)), "vector's components"),
        ("a.nii", patched(nifti(size=(4, 10, 4, 1, 6)), 68, "<h", 1005), "vector's components"),
        ("a.nrrd", nrrd(list_first=True, kind="vector"), "colours or vectors"),
        ("a.nhdr", nrrd(extra="data file: gone.raw\n"), "missing"),
        ("a.nrrd", b"", "empty"),
        ("a.mnc", b"CDF", r"format is unknown.*\.nrrd"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_series_is_refused_in_one_line(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=rf"^series .*{name}: .*{cause}.*\Z"):
        find_frames(save(tmp_path / name, content))


@pytest.mark.parametrize(
    ("source", "cause"),
    [([], "0 volumes"), (IMAGES[0], "1 volume;"), (IMAGES * 201, "1,005"), (VOLUMES, "ndarray"), ([None], "NoneType")],
)
def test_an_object_that_is_no_series_is_refused(source, cause):
    with pytest.raises(InputError, match=f"^series: .*{cause}"):
        find_frames(source)

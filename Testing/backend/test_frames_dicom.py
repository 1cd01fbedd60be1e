"""A DICOM export is split into its phases, in order, and all else is named or refused."""

import struct

import pytest

from backend.test_images_dicom import EVEN, assert_slices_at, write_series
from neuralreg.errors import InputError
from neuralreg.io.dicom.phases import phase_in
from neuralreg.io.frames import find_frames
from neuralreg.io.images import load_image

TAGS = {
    "image_type": (0x00080008, "CS"),
    "sop_class": (0x00080016, "UI"),
    "date": (0x00080022, "DA"),
    "time": (0x00080032, "TM"),
    "modality": (0x00080060, "CS"),
    "description": (0x0008103E, "LO"),
    "patient": (0x00100020, "LO"),
    "scan_options": (0x00180022, "CS"),
    "echo": (0x00180086, "IS"),
    "trigger": (0x00181060, "DS"),
    "study": (0x0020000D, "UI"),
    "acquisition": (0x00200012, "IS"),
    "temporal": (0x00200100, "IS"),
    "comments": (0x00204000, "LT"),
}
NOT_UTF8 = "Ü1".encode("latin-1")
PERCENTS = ["0%", "5%", "10%", "100%"]
AMPLITUDES = ["0% In", "25% In", "100% In", "75% Ex", "25% Ex", "0% Ex"]


def write(folder, number, offset=0, positions=EVEN, extra=None, **tags):
    stated = {TAGS[name][0]: (TAGS[name][1], value) for name, value in tags.items()}
    return write_series(folder, positions, number=number, offset=offset, extra=stated | (extra or {}))


def write_phases(folder, pattern="Gated, {}", first_number=20, **tags):
    """Series numbers run against the phases."""
    return [
        write(folder, first_number - index, index, description=pattern.format(percent), **tags)
        for index, percent in enumerate(PERCENTS)
    ]


def assert_frames(found, labels):
    assert [frame.label for frame in found.frames] == labels
    for index, frame in enumerate(found.frames):
        assert_slices_at(frame.load(), EVEN, offset=index)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("P4^P100^S300^I00008, Gated, 50.0%A", "50%"),
        ("T=0%,PR=96% - 5%,AR()=25 - 39", "0%"),
        ("RespLow 3.0 B30f 75% Ex", "75% Ex"),
        ("Thorax  2.0  Br38  3  20 % In", "20% In"),
        ("4D_Insp_40%", "40% In"),
        ("Lung 2.0 CE 12.5%", "12.5%"),
        ("Brain 30% index", "30%"),
        ("ASIR-V 40% phase 70%", "70%"),
        ("Chest ASiR 40%", None),
        ("CorCTA 0.75 B26f 0 - 95 %", None),
        ("4DCT 0%-90%", None),
        ("0%_10%_20%", None),
        ("zoom 150%", None),
        ("Free breathing 2.0", None),
    ],
)
def test_the_phase_in_a_description(text, label):
    assert (phase_in(text) and phase_in(text).label) == label


def test_an_export_with_all_that_comes_beside_the_phases(tmp_path, capfd):
    write_phases(tmp_path, patient=NOT_UTF8)
    write(tmp_path, 1, positions=EVEN[:1], image_type="ORIGINAL\\PRIMARY\\LOCALIZER")
    write(tmp_path, 2, description="Free breathing", patient=NOT_UTF8)
    for number, text in (3, "Ave-IP(10) 50%"), (4, "4D_MIP"), (5, "t-MinIP"), (6, "Average CT"):
        write(tmp_path, number, description=text)
    write(tmp_path, 7, description="Gated, 50%", image_type="DERIVED\\SECONDARY\\AXIAL\\MEAN")
    write(tmp_path, 8, description="Gated, 70%", study="1.2.3", patient=NOT_UTF8)
    write(tmp_path, 9, description="dose 95%", modality="RTDOSE", patient="another spelling")
    no_image = dict.fromkeys([0x7FE00010, 0x00280010, 0x00280011])
    for number, kind in (10, 3), (11, 5):
        write(tmp_path, number, 0, EVEN[:1], no_image, sop_class=f"1.2.840.10008.5.1.4.1.1.481.{kind}")
    (tmp_path / "notes.txt").write_text("not an image")

    found = find_frames(tmp_path)
    assert_frames(found, PERCENTS)
    assert found.frames[1].name == "series 19 (CT, Gated, 5%, 5 slices)"
    reasons = {
        "series 1 ": "localiser",
        "series 2 ": "no phase",
        **{f"series {number} ": "average, MIP or MinIP" for number in range(3, 8)},
        "series 8 ": "no other phase",
        "series 9 ": "RT object",
        "1 more": "RT object",
        "notes.txt": "no DICOM image",
    }
    assert len(found.left_out) == len(reasons)
    for thing, reason in reasons.items():
        assert any(thing in sentence and reason in sentence for sentence in found.left_out), thing
    assert capfd.readouterr().err == ""
    with pytest.raises(InputError, match="neuralreg series"):
        load_image(tmp_path, "image")


def test_amplitude_phases_go_in_and_then_out(tmp_path):
    for index, label in enumerate(AMPLITUDES):
        write(tmp_path / label, 30 - index, index, description=f"RespLow 3.0 B30f {label}")
    assert_frames(find_frames(tmp_path), AMPLITUDES)


@pytest.mark.parametrize(
    ("tags", "labels"),
    [
        (lambda n: {"temporal": 9 + n}, ["0", "1", "2"]),
        (lambda n: {"temporal": 9 + n, "time": f"1200{1.5 * n:04.1f}"}, ["0 s", "1.5 s", "3 s"]),
        (lambda n: {"trigger": 50 * n, "modality": "MR"}, ["0 ms", "50 ms", "100 ms"]),
        (lambda n: {"acquisition": 9 + n}, ["0", "1", "2"]),
        (lambda n: {"time": ["235959", "000001", "000003"][n], "date": f"2020010{1 + (n > 0)}"}, ["0 s", "2 s", "4 s"]),
        (lambda n: {"extra": {0x00209241: ("FL", struct.pack("<f", 5 * n))}, "acquisition": 9 - n}, PERCENTS[:3]),
        (lambda n: {"extra": {0x00209245: ("FL", struct.pack("<f", 5 * n))}}, PERCENTS[:3]),
        (lambda n: {"scan_options": f"TP{5 * n}PC0965\\PULSTART_P0020PC", "description": "0 - 95 %"}, PERCENTS[:3]),
        (lambda n: {"comments": f"{AMPLITUDES[n + 2]}, 14 rpm"}, AMPLITUDES[2:5]),
    ],
)
def test_phases_within_one_series(tmp_path, tags, labels):
    for index in range(3):
        write(tmp_path, 4, index, **tags(index))
    found = find_frames(tmp_path)
    assert_frames(found, labels)
    assert not found.left_out
    with pytest.raises(InputError, match="neuralreg series"):
        load_image(tmp_path, "image")


def write_plane_by_plane(folder, number, tags):
    return [
        write(folder, number(k), 100 * k + index, [position], **tags(k, index))[0]
        for k, position in enumerate(EVEN)
        for index in range(3)
    ]


@pytest.mark.parametrize("number", [lambda k: 4, lambda k: 4 + k], ids=["one series", "a series a plane"])
def test_cine_mr_whose_planes_have_their_own_heartbeats(tmp_path, number):
    paths = write_plane_by_plane(tmp_path, number, lambda k, n: {"modality": "MR", "trigger": n * (48 + k)})
    assert_frames(find_frames(tmp_path), ["0 ms", "50 ms", "100 ms"])
    paths[4].unlink()
    with pytest.raises(InputError, match="no phase or time sorts them"):
        find_frames(tmp_path)


def test_unsorted_cine_ct_is_refused(tmp_path):
    write_plane_by_plane(tmp_path, lambda k: 4, lambda k, n: {"time": f"120{k}0{n}", "acquisition": k})
    with pytest.raises(InputError, match="no phase or time sorts them"):
        find_frames(tmp_path)


def test_echoes_are_not_frames(tmp_path):
    for echo in 1, 2:
        write(tmp_path, 4, echo, echo=echo, acquisition=echo, modality="MR")
    with pytest.raises(InputError, match="differ in echo"):
        find_frames(tmp_path)


def test_a_series_for_each_time_needs_three(tmp_path):
    for index in range(3):
        if index:
            with pytest.raises(InputError, match=r"no 4D set was found.*states no phase.*list the frames"):
                find_frames(tmp_path)
        write(tmp_path, 9 - index, index, description="dynamic", time=f"12000{2 * index}")
    assert_frames(find_frames(tmp_path), ["0 s", "2 s", "4 s"])


@pytest.mark.parametrize("second", [{"study": "1.2.3"}, {"pattern": "Sharp {}"}, {}], ids=["study", "kernel", "repeat"])
def test_two_sets_are_listed_and_one_can_be_picked(tmp_path, second):
    write_phases(tmp_path)
    write_phases(tmp_path, first_number=40, **second)
    with pytest.raises(InputError, match=r"2 4D sets; pick one with --series: '20' for 4 frames.*'40' for 4 frames"):
        find_frames(tmp_path)
    found = find_frames(tmp_path, series="38")
    assert_frames(found, PERCENTS)
    assert [frame.name.split()[1] for frame in found.frames] == ["40", "39", "38", "37"]
    assert "another 4D set was picked" in found.left_out[0]
    with pytest.raises(InputError, match="no 4D set has a series called '5'"):
        find_frames(tmp_path, series="5")
    with pytest.raises(InputError, match="leave out --series"):
        find_frames([tmp_path, tmp_path], series="20")


def test_a_second_claim_to_one_phase(tmp_path):
    write_phases(tmp_path)
    write(tmp_path, 2, 50, description="Planning copy 10%")
    found = find_frames(tmp_path)
    assert_frames(found, PERCENTS)
    assert "series 2 " in found.left_out[0]
    write(tmp_path, 3, 50, description="Gated, 10%")
    with pytest.raises(InputError, match=r"series 3 .* and series 18 .* claim phase 10%"):
        find_frames(tmp_path)


def test_two_patients_and_a_folder_of_other_files_are_refused(tmp_path):
    (tmp_path / "a.nii").write_text("no DICOM")
    with pytest.raises(InputError, match=r"no DICOM images.*list the frames"):
        find_frames(tmp_path)
    write_phases(tmp_path, patient="A")
    write(tmp_path, 2, description="Gated, 50%", patient="B")
    with pytest.raises(InputError, match="more than one patient"):
        find_frames(tmp_path)


@pytest.mark.parametrize("one_series", [False, True])
@pytest.mark.parametrize(
    ("lost", "length", "cause"), [(2, None, "slice is missing"), (4, 300, "cut short"), (0, -10, "cut short")]
)
def test_a_lost_or_cut_slice_spoils_only_its_phase(tmp_path, one_series, lost, length, cause):
    phases = [write(tmp_path, 4, n, temporal=n) for n in range(4)] if one_series else write_phases(tmp_path)
    path = phases[1][lost]
    path.write_bytes(path.read_bytes()[:length]) if length else path.unlink()
    frames = find_frames(tmp_path).frames
    with pytest.raises(InputError, match=f"^frame 1 of .*{cause}"):
        frames[1].load()
    for index in 0, 2, 3:
        assert_slices_at(frames[index].load(), EVEN, offset=index)

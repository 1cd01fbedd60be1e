"""RT Structure Sets and DICOM Segmentations serve as masks, labels and structures."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid
from scipy.spatial.transform import Rotation

from backend.dicom_files import FRAME, item, square, write_frames, write_scan, write_structure_set
from backend.helpers import run_command
from neuralreg.engines import INR
from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.dicom.structures import read_structures
from neuralreg.io.images import load_image, load_volume
from neuralreg.io.masks import load_labels, load_mask, load_structures
from neuralreg.io.notes import notes_of
from neuralreg.io.volumes.segmentation import layers_of
from neuralreg.quality.anatomy import compare_labels
from neuralreg.workflows.case import load_case
from neuralreg.workflows.cohort.cases import parse_case
from neuralreg.workflows.cohort.fingerprint import fingerprint

GRID = Grid((24, 22, 8), np.array([1.0, 1, 2]), np.array([-11.5, -10.5, 0]), np.eye(3))
DRAWN = {
    "Body": [square(half, z) for z in range(0, 16, 2) for half in (10, 1)],
    "PTV #1/2": [square(2, z, (5, 5)) for z in (4, 6)],
    "Node": [square(1, 8, (-5, 5))] * 2,
    "Isocentre": [np.array([[1.0, 2, 3]])],
}
VOXELS = {"Body": 396 * 8, "PTV #1/2": 32, "Node": 4}


def count(image):
    return np.count_nonzero(sitk.GetArrayViewFromImage(image))


@pytest.fixture
def export(tmp_path):
    write_scan(tmp_path / "export", GRID, np.random.default_rng(0).integers(-999, 999, GRID.shape))
    return write_structure_set(tmp_path / "export" / "RS.dcm", DRAWN)


@pytest.fixture
def scan(export):
    return load_image(export.parent, "scan")


def test_names_colours_points_and_the_scan_beside(export):
    found = read_structures(export)
    assert found.grid.matches(GRID)
    assert [(each.name, each.colour) for each in found.structures] == [
        (name, (n, 0, 255)) for n, name in enumerate(DRAWN, 10)
    ]
    assert [each.region.volume_mm3 / 2 for each in found.structures] == pytest.approx([*VOXELS.values(), 0])
    np.testing.assert_array_equal(found.structures[3].points_mm, [[1, 2, 3]])
    segmentation = load_volume(export, None, "")
    assert list(map(count, layers_of(segmentation))) == [396 * 8, 36]
    assert segmentation.GetMetaData("Segment1_Extent") == "15 18 14 17 2 3"
    assert [segmentation.GetMetaData(f"Segment1_{key}") for key in ("Name", "Layer", "LabelValue")] == [
        "PTV #1/2",
        "1",
        "11",
    ]


@pytest.mark.parametrize(("names", "voxels"), [("#body", 396 * 8), ("#PTV #1/2#Node", 36), ("#3", 4)])
def test_a_mask_by_name_from_the_file_or_its_folder(export, scan, names, voxels):
    for path in export, export.parent:
        mask = load_mask(f"{path}{names}", "mask", scan=scan)
        assert Grid.of(mask).matches(GRID)
        assert (count(mask), notes_of(mask)) == (voxels, [])
    assert "all 4 structures" in notes_of(load_mask(export, "mask", scan=scan))[0]


def test_what_cannot_be_a_mask_is_refused(export, scan, tmp_path):
    other = write_structure_set(tmp_path / "other.dcm", DRAWN, frame="1.9")
    cut = tmp_path / "cut.dcm"
    cut.write_bytes(export.read_bytes()[:-50])
    causes = {
        f"{export}#Lung": "no structure is called 'Lung'.*1 'Body', 2 'PTV",
        f"{export}#Isocentre": "empty; pick a structure with closed contours",
        f"{other}#Body": "another frame of reference",
        f"{export.parent}/CT0.dcm#Body": "no RT Structure Set",
        cut: "cut short",
    }
    for source, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            load_mask(source, "mask", scan=scan)


def test_xor_contours_drawn_on_other_slices_than_the_scan_has(tmp_path, scan):
    drawn = {"Pair": [square(3, z, (x, 0)) for z in (2.5, 6.5, 10.5) for x in (0, 2)]}
    path = write_structure_set(tmp_path / "xor.dcm", drawn, shape="CLOSEDPLANAR_XOR")
    planes = sitk.GetArrayFromImage(load_mask(path, "mask", scan=scan)).sum((1, 2))
    assert planes.tolist() == [0, 24, 24, 24, 24, 24, 24, 0]


def test_structures_and_one_label_map(export, scan):
    assert {name: count(mask) for name, mask in load_structures(export, "structure", scan).items()} == VOXELS
    named = load_structures({"node": export, "target": f"{export}#2"}, "structure", scan)
    assert {name: count(mask) for name, mask in named.items()} == {"node": 4, "target": 32}
    labels, names = load_labels(export, "labels", scan)
    assert names == {10: "Body without PTV #1/2 and Node", 11: "PTV #1/2", 12: "Node", 13: "Isocentre"}
    assert np.bincount(sitk.GetArrayFromImage(labels).ravel())[10:].tolist() == [396 * 8 - 36, 32, 4]
    assert "overlap" in notes_of(labels)[0]


def test_labels_pair_by_name_and_overlap_freely(export, tmp_path):
    moved = {"Other": DRAWN["Node"], "ptv #1/2": [square(2, z, (4, 5)) for z in (4, 6)], "BODY": DRAWN["Body"]}
    given = {"fixed": export.parent, "moving": export.parent, "fixed_labels": export}

    def dice(moving_labels):
        case, _ = load_case(given | {"moving_labels": moving_labels}, INR.side_names)
        rows = [(pair, row) for pair in case.labels for row in compare_labels(*pair[:2], sitk.Transform(), GRID)]
        return {pair.names[row["label"]]: row["dice_before"] for pair, row in rows}, case.notes

    scores, (note,) = dice(write_structure_set(tmp_path / "moved.dcm", moved))
    assert scores == {"Body": 1, "PTV #1/2": 0.75}
    assert "2 that only one of the images has" in note
    assert dice(load_mask(f"{export}#Node", "mask") * 12)[0] == {"Node": 1}


@pytest.mark.parametrize("kind", ["labels", "guide_structures"])
def test_segments_pair_by_name_whatever_their_numbers(export, tmp_path, kind):
    def saved(*names):
        path = tmp_path / f"{names[0]}.seg.nrrd"
        drawn = write_structure_set(export.with_name("drawn.dcm"), {name: DRAWN[name] for name in names})
        sitk.WriteImage(load_volume(drawn, None, ""), path)
        return path

    def voxels(moving):
        given = {"fixed": export.parent, "moving": export.parent, f"fixed_{kind}": fixed, f"moving_{kind}": moving}
        case, _ = load_case(given, INR.side_names)
        found = {each.name: (count(each.fixed), count(each.moving)) for each in case.guides.outlines}
        for pair in case.labels:
            found |= {name: (count(pair.fixed == n), count(pair.moving == n)) for n, name in pair.names.items()}
        return found

    fixed, expected = saved("Node", "PTV #1/2", "Body"), {name: (size, size) for name, size in VOXELS.items()}
    assert voxels(saved("Body", "Node", "PTV #1/2")) == voxels(export) == expected
    assert voxels(load_mask(f"{export}#Node", "mask") * 10) == {"Node": (4, 4)}, "a plain map pairs by number"


def test_two_files_with_a_structure_of_one_name_are_refused(export, tmp_path, capsys):
    other = write_structure_set(tmp_path / "other.dcm", {"Node": DRAWN["PTV #1/2"]})
    both = "--structure", export, "--structure", other
    assert run_command("register", export.parent, export.parent, "-o", tmp_path / "out", *both) == 2
    assert "a different name for each" in capsys.readouterr().err


def test_a_manifest_picks_by_name_and_notices_another_name(export):
    def case(name):
        return parse_case({"id": "a", "fixed": ".", "moving": ".", "fixed_mask": f"RS.dcm#{name}"}, export.parent, {})

    assert export in case("Body").paths
    assert fingerprint(case("Body")) == fingerprint(case("Body")) != fingerprint(case("Node"))


TURN = Rotation.from_euler("xyz", (170, 20, -35), degrees=True).as_matrix()
OBLIQUE = Grid((5, 7, 9), np.array([0.8, 1.1, 2.5]), np.array([3.0, -8, 40]), TURN)
SEGMENTS = np.random.default_rng(1).random((2, *OBLIQUE.shape)) > 0.5
SEGMENTS[:, [0, 2, 3, 5, 6, 8]] = False


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_segmentation_whose_empty_frames_are_left_out(tmp_path, kind):
    truth, planes = SEGMENTS.copy(), [7, 1, 4]
    # Red in CIELab under D50, as DICOM defines it, scaled to 16 bits.
    items = [
        item(SegmentNumber=1, SegmentLabel="A", RecommendedDisplayCIELabValue=[35579, 53664, 50858]),
        item(SegmentNumber=2, SegmentLabel="B"),
    ]
    if kind == "LABELMAP":
        truth[0] &= ~truth[1]
        frames, groups = (truth[0] + 2 * truth[1]).astype(np.uint8)[planes], [{"k": k} for k in planes]
        items.insert(0, item(SegmentNumber=0, SegmentLabel="Background"))
    else:
        frames = [truth[n, k] if kind == "BINARY" else np.uint8(40 + 20 * truth[n, k]) for k in planes for n in (0, 1)]
        groups = [
            {"k": k, "SegmentIdentificationSequence": {"ReferencedSegmentNumber": n}} for k in planes for n in (1, 2)
        ]
    stated = {"SegmentationType": kind, "SegmentSequence": items, "MaximumFractionalValue": 100, "Modality": "SEG"}
    sop_class = uid.SegmentationStorage if kind != "LABELMAP" else "1.2.840.10008.5.1.4.1.1.66.7"
    path = write_frames(tmp_path / "seg", sop_class, OBLIQUE, frames, groups, {"SliceThickness": 2.5}, **stated)
    found = read_structures(path).structures
    assert [each.name for each in found] == ["A", "B"]
    assert found[0].colour == pytest.approx((255, 0, 0), abs=2)
    np.testing.assert_array_equal([each.region.mask_on(OBLIQUE).whole() for each in found], truth)
    assert found[1].region.volume_mm3 == pytest.approx(truth[1].sum() * 0.8 * 1.1 * 2.5, rel=1e-4)


def test_a_segmentation_on_unevenly_spaced_slices(tmp_path):
    planes = [0, 1, 2, 3, 4.3, 5.9, 7.5, 9.1]
    frames, stated = np.ones((len(planes), 22, 24), bool), {"SegmentSequence": [item(SegmentNumber=1)]}
    path = write_frames(tmp_path / "seg", uid.SegmentationStorage, GRID, frames, [{"k": k} for k in planes], **stated)
    (structure,) = read_structures(path).structures
    assert structure.region.inside.all()
    assert structure.region.volume_mm3 == pytest.approx(22 * 24 * 2 * (0.5 + 9.1 + 0.8), rel=0.05)


@pytest.mark.parametrize(
    ("folder", "truth"),
    [("ct-with-rtstruct", "ct-with-rtstruct-mask.nii.gz"), ("ct-with-seg", "ct-with-seg-labels.nrrd")],
)
def test_real_structures_give_their_true_masks(real_data, folder, truth):
    source = real_data / "formats" / folder
    mask, expected = load_mask(source, "mask", scan=load_image(source, "scan")), sitk.ReadImage(source.parent / truth)
    assert Grid.of(mask).matches(Grid.of(expected))
    np.testing.assert_array_equal(sitk.GetArrayFromImage(mask), sitk.GetArrayFromImage(expected) > 0)


@pytest.mark.slow
def test_the_command_takes_a_planning_export_and_says_what_it_resampled(tmp_path, chest, capsys):
    grid, voxels = Grid.of(chest.fixed), sitk.GetArrayFromImage(chest.fixed)
    export = write_scan(tmp_path / "export", grid, voxels)
    for k in 1, 3, 5, 7:
        (export / f"CT{k}.dcm").unlink()
    centre = grid.corners_mm().mean(0)
    drawn = {
        name: [square(half, centre[2] + z, centre) for z in range(-half, half, 5)]
        for name, half in [("Box", 60), ("<Core>", 20)]
    }
    path, out = write_structure_set(export / "RS.dcm", drawn), tmp_path / "out"
    options = (
        "--fixed-mask",
        f"{path}#Box",
        "--fixed-labels",
        path,
        "--moving-labels",
        path,
        "--structure",
        f"{path}#<core>",
    )
    run_command("register", export, export, "-o", out, "--preset", "fast", "--steps", 5, *options)
    record = json.loads((out / "result.json").read_text())
    note = "Fixed image: Its slices are unevenly spaced, 5 to 10 mm apart, and were resampled linearly to 5 mm."
    assert note in record["notes"]
    assert note in capsys.readouterr().out
    assert note in (out / "report.html").read_text()
    assert not [each.name for each in out.iterdir() if FRAME.encode() in each.read_bytes()]
    assert [(each["label"], each["dice_before"]) for each in record["qc"]["labels"]] == [("Box", 1), ("<Core>", 1)]
    assert [(each["name"], each["volume_ml"]) for each in record["qc"]["structures"]] == [("<Core>", 64)]

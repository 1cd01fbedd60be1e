"""A series' decision and report, and opening the folder of one."""

import shutil

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

import neuralreg
from slicer_tests import scenes
from slicer_tests.scenes import FLIP, POINTS_RAS, pick
from slicer_tests.series_scenes import (
    GEOMETRY,
    REFERENCE,
    add_series,
    frame_image,
    known_fits,
    proxy_of,
    register,
    to_frame_ras,
)
from slicer_tests.test_panel import choose
from standins import widgets


@pytest.fixture
def accepted(panel):
    choose(panel.mode, "series")
    sequence = add_series()
    carry = [scenes.add_points(), scenes.add_balls(proxy_of(sequence), tumour=(0, 0, 0))]
    pick(panel.series_box.selector, register(sequence, carry, {2: "review"}, outputs=["transform"]).node)
    scenes.decide(panel, comment="<i>Steady</i>")
    return panel.series_box.result


@pytest.mark.slow
def test_the_decision_outlives_playing_and_saving_and_is_reported(panel, logic, accepted, tmp_path):
    accepted.show_frame(3)
    scenes.save_and_reload(tmp_path)
    review = logic.review(*logic.series_results())
    assert (review.decision, review.stale) == ("accepted", False)
    assert "Accepted by A. Reviewer" in panel.series_box.decision_box.review_label.text
    assert panel.series_box.verdict_label.text.startswith("Frame 3 is OK")
    panel.series_box.decision_box.label_edit.text = "Case <7>"
    report = scenes.export(panel, tmp_path / "report.html")
    for words in ("Case &lt;7&gt;", "&lt;i&gt;Steady", "<strong>Accepted", "It is &lt;b&gt;odd", ">10.00<", "<svg"):
        assert words in report
    assert "breath" not in report, "a node's name may name the patient"


def edit_frame(result):
    slicer.util.arrayFromVolume(frame := result.get("sequence").GetNthDataNode(3))[3, 3, 3] += 1
    slicer.util.arrayFromVolumeModified(frame)


CHANGES = {
    "voxel": edit_frame,
    "place": lambda result: scenes.put_under(scenes.load_transform(scenes.rigid()), proxy_of(result.get("sequence"))),
    "transform": lambda result: result.transformSequence.GetNthDataNode(3).Inverse(),
    "point": lambda result: result.carriedSequences[0].GetNthDataNode(0).SetNthControlPointPosition(0, 1, 2, 3),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.slow
def test_a_change_makes_the_decision_stale(panel, logic, accepted, change):
    CHANGES[change](accepted)
    assert logic.review(accepted).stale
    if change in ("voxel", "place"):
        scenes.decide(panel)
        assert logic.review(accepted).stale and "Register again" in panel.series_box.decision_box.status_label.text
        panel.series_box.refresh()
        assert panel.series_box.verdict_label.text.startswith("CHANGED SINCE THE RUN")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """As the command line writes it, with frame 0 unfinished."""
    folder = tmp_path_factory.mktemp("séries")
    points = scenes.voxel_centres_lps(scenes.placed(np.zeros((24, 28, 32)), *GEOMETRY))
    frames = list(map(frame_image, range(4)))
    balls = sum(label * (np.linalg.norm(points - [0, y, 0], axis=-1) < 7) for label, y in ((3, -8), (7, 8)))
    labels = scenes.placed(balls.astype(np.uint8), *GEOMETRY)
    for key, value in {"ID": "a", "Name": "GTV", "Layer": "0", "LabelValue": "7"}.items():
        labels.SetMetaData(f"Segment0_{key}", value)
    with known_fits({0: "cancel"}):
        neuralreg.register_series(
            frames,
            folder,
            reference=REFERENCE,
            points=neuralreg.Landmarks(np.vstack([POINTS_RAS * FLIP, [np.nan] * 3])),
            labels=labels,
            settings=neuralreg.Settings(device="cpu"),
            report=False,
        )
    return folder


def test_a_folder_opens_with_its_points_and_labels(panel, folder, monkeypatch):
    files, box = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}, panel.open_series_box
    monkeypatch.delattr("os.chdir")  # Slicer's working directory is not ours to change
    choose(panel.mode, "series")
    pick(box.selectors["sequence"], sequence := add_series())
    widgets.QFileDialog.answers.append(folder)
    box.open_button.click()

    result = panel.series_box.result
    assert box.status_label.text == "" and [frame.verdict for frame in result.frames] == ["pending", "ok", "ok", "ok"]
    result.show_frame(3)
    labels, points = map(result.proxy, result.carriedSequences)
    assert scenes.world_points(points)[:-1] == pytest.approx(to_frame_ras(POINTS_RAS, 3), abs=0.05)
    assert points.GetNumberOfDefinedControlPoints() == len(POINTS_RAS)
    assert [labels.GetSegmentation().GetNthSegment(n).GetName() for n in range(2)] == ["Label 3", "GTV"]
    for segment_id, anterior_mm in zip(labels.GetSegmentation().GetSegmentIDs(), (8, -8), strict=True):
        inside = slicer.util.arrayFromSegmentBinaryLabelmap(labels, segment_id, proxy_of(sequence)) > 0
        centre_ras = scenes.voxel_centres_ras(proxy_of(sequence))[inside].mean(0)
        assert centre_ras == pytest.approx(to_frame_ras([0, anterior_mm, 0], 3), abs=0.8)
    warped = sitk.GetArrayFromImage(sitk.ReadImage(folder / "frame-003/warped.nrrd"))
    assert np.array_equal(slicer.util.arrayFromVolume(result.proxy(result.warpedSequence)), warped)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == files


@pytest.mark.parametrize("fault", ["has 4 frames", "Frame 2 of", "is damaged"])
def test_another_sequence_and_a_damaged_folder_are_refused(logic, folder, tmp_path, fault):
    sequence, copy = add_series(), shutil.copytree(folder, tmp_path / "copy")
    if fault == "has 4 frames":
        sequence.RemoveDataNodeAtValue("75")
    elif fault == "Frame 2 of":
        slicer.util.arrayFromVolume(sequence.GetNthDataNode(2))[0, 0, 0] += 1
    else:
        shutil.copy(copy / "frame-002/transform.h5", copy / "frame-003")
    nodes = scenes.node_ids()
    with pytest.raises(neuralreg.InputError, match=fault):
        logic.open_series(copy, sequence=sequence)
    assert scenes.node_ids() == nodes

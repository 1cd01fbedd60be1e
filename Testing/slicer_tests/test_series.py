"""A series' results as real MRML sequences, against a known motion."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk

from neuralreg.errors import InputError
from neuralreg_slicer.review import screen
from neuralreg_slicer.review.colours import VERDICT_RGB
from neuralreg_slicer.review.doubtful import go_to_next_doubtful
from neuralreg_slicer.series import views
from slicer_tests import scenes
from slicer_tests.scenes import POINTS_RAS
from slicer_tests.series_scenes import PHASES, REFERENCE, add_series, browser_of, proxy_of, register, to_frame_ras
from standins.io_manager import left_out_by_save_dialog

BALLS_RAS = {"liver": (0, 0, 0), "tumour": (4, 3, 0), "spleen": (-6, -18, 0)}
MIDDLE = np.s_[9:15, 10:18, 12:20]

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def slicer_logs_no_error(capfd):
    yield
    assert [line for line in capfd.readouterr().err.splitlines() if "ERR|" in line or "GetUnitNode" in line] == []


def add_curve(points_ras):
    curve = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsCurveNode", "centreline")
    slicer.util.updateMarkupsControlPointsFromArray(curve, points_ras)
    return curve


def add_scene(values=PHASES):
    sequence = add_series(values)
    return sequence, [scenes.add_points(), scenes.add_balls(proxy_of(sequence), **BALLS_RAS), add_curve(-POINTS_RAS)]


def before_and_after_saving(logic, folder):
    yield logic.series_results()[0]
    scenes.save_and_reload(folder)
    yield logic.series_results()[0]


def column(table, name):
    values = table.GetTable().GetColumnByName(name)
    return [values.GetValue(row) for row in range(values.GetNumberOfValues())]


def segment_voxels_ras(segmentation, segment_id, volume):
    inside = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, segment_id, volume) > 0
    return scenes.voxel_centres_ras(volume)[inside]


def moved_by(transform, points_ras):
    points = scenes.add_points(points_ras)
    scenes.put_under(transform, points)
    moved_ras = scenes.world_points(points)
    slicer.mrmlScene.RemoveNode(points)
    return moved_ras


def banner_verdict(view):
    """By the colour that is on the screen."""
    corner = view.render()[:40, 170:470].astype(int)
    shown = [name for name, rgb in VERDICT_RGB.items() if (np.abs(corner - rgb).max(-1) <= 1).sum() > 500]
    return shown[0] if shown else None


def assert_frame_is_right(result, number):
    result.browser.SetSelectedItemNumber(number)
    frame = proxy_of(result.get("sequence"))
    points, contours, curve = map(result.proxy, result.carriedSequences)
    assert scenes.world_points(points) == pytest.approx(to_frame_ras(POINTS_RAS, number), abs=0.05)
    assert scenes.world_points(curve) == pytest.approx(to_frame_ras(-POINTS_RAS, number), abs=0.05)
    assert curve.IsA("vtkMRMLMarkupsCurveNode")
    for index, (name, centre) in enumerate(BALLS_RAS.items()):
        segment, voxels = (
            contours.GetSegmentation().GetNthSegment(index),
            segment_voxels_ras(contours, f"id{index}", frame),
        )
        assert (segment.GetName(), segment.GetColor()) == (name, pytest.approx((0.2 + 0.3 * index, 0.5, 0.1)))
        assert voxels.mean(0) == pytest.approx(to_frame_ras(centre, number), abs=1)  # a third of a voxel
        assert len(voxels) * 15 == pytest.approx(4 / 3 * np.pi * 8**3, rel=0.2), "also where two overlap"

    corrected = result.proxy(result.warpedSequence)
    reference = scenes.ramp(scenes.voxel_centres_ras(corrected) * scenes.FLIP)
    assert slicer.util.arrayFromVolume(corrected)[MIDDLE] == pytest.approx(reference[MIDDLE], abs=0.2)
    on_frame_ras = to_frame_ras(POINTS_RAS, number)
    assert moved_by(result.proxy(result.transformSequence), on_frame_ras) == pytest.approx(POINTS_RAS, abs=0.05)
    for sequence, factor in ((result.uncertaintySequence, 1), (result.errorBoundSequence, 2)):
        expected = 0 if number == REFERENCE else factor * (number + 1) / 10
        assert np.nanmean(slicer.util.arrayFromVolume(result.proxy(sequence))) == pytest.approx(expected, abs=1e-4)


def assert_frame_is_empty(result, number):
    result.browser.SetSelectedItemNumber(REFERENCE)
    result.browser.SetSelectedItemNumber(number)
    points, contours, curve = map(result.proxy, result.carriedSequences)
    assert points.GetNumberOfControlPoints() == curve.GetNumberOfControlPoints() == 0
    assert contours.GetSegmentation().GetNumberOfSegments() == 0
    for sequence in (result.warpedSequence, result.uncertaintySequence, result.errorBoundSequence):
        # Without any voxel, the application's slice views would keep the last frame's picture.
        assert np.isnan(slicer.util.arrayFromVolume(result.proxy(sequence))).tolist() == [[[True]]]
    assert result.proxy(result.transformSequence) not in left_out_by_save_dialog()
    assert moved_by(result.proxy(result.transformSequence), POINTS_RAS) == pytest.approx(POINTS_RAS)


def test_results_play_in_step_and_survive_saving(logic, tmp_path):
    values = ["in", "early out", "out", "early in"]  # Slicer keeps a numeric index in order, but not this one
    sequence, carry = add_scene(values)
    register(sequence, carry)
    for result in before_and_after_saving(logic, tmp_path):
        assert (result.name, result.verdict, result.reference) == ("Run 1: breath to frame 1", "ok", REFERENCE)
        for each in (result.transformSequence, result.warpedSequence, *result.carriedSequences):
            assert (each.GetIndexName(), each.GetIndexUnit()) == ("phase", "%")
            assert [each.GetNthIndexValue(n) for n in range(4)] == values
            assert browser_of(each) is browser_of(result.get("sequence"))
        for number in (3, 0, 1, 2):
            assert_frame_is_right(result, number)
        assert column(result.frameTable, "motion_mm") == [5, 0, 5, 10]


@pytest.mark.parametrize(("trouble", "verdict"), [("failed", "failed"), ("cancel", "pending")])
def test_a_frame_without_a_result_shows_none_and_says_so(logic, view, tmp_path, trouble, verdict):
    sequence, carry = add_scene()
    register(sequence, carry, {0: trouble, 2: "review"})
    for result in before_and_after_saving(logic, tmp_path):
        assert [frame.verdict for frame in result.frames] == [verdict, "ok", "review", "ok"]
        assert column(result.frameTable, "verdict") == [verdict, "ok", "review", "ok"]
        assert 0 not in column(result.pointTable, "frame")
        mark = {"failed": "FAILED", "pending": "UNFINISHED"}[verdict]
        for each in (result.warpedSequence, *result.carriedSequences):
            assert each.GetName().startswith(mark) and result.proxy(each).GetName().startswith(mark)
        assert_frame_is_right(result, 2)
        assert result.proxy(result.carriedSequences[0]).GetNthControlPointDescription(0).startswith("REVIEW")
        assert banner_verdict(view) == "review"
        assert_frame_is_right(result, 3)
        assert banner_verdict(view) == "ok"
        assert_frame_is_empty(result, 0)
        assert banner_verdict(view) == verdict  # and the scene is saved while the proxies are empty


def test_each_point_has_its_uncertainty_and_the_seeds_discrepancy():
    points = scenes.add_points([[1, 2, 3], [-28, 0, 0], [0, 0, 0], [5, 5, 5]])
    points.UnsetNthControlPointPosition(2)
    for row in range(4):
        points.SetNthControlPointLabel(row, "same")
    result = register(add_series(), [points], seeds=3)
    result.show_frame(3)
    carried = result.proxy(result.carriedSequences[0])
    assert carried.GetNthControlPointDescription(0) == "Uncertainty 0.40 mm, 95% error bound 0.8 mm"
    assert "is a guess" in carried.GetNthControlPointDescription(1)
    assert carried.GetNthControlPointPositionStatus(2) == carried.PositionUndefined
    assert [carried.GetNthControlPointLabel(row) for row in range(4)] == ["same"] * 4

    row = {name: column(result.pointTable, name)[12] for name in ("frame", *"ras", "consensus_r", "uncertainty_mm")}
    expected = to_frame_ras([1, 2, 3], 3)
    assert list(row.values()) == pytest.approx([3, *expected, expected[0] - 1, 0.4], abs=0.05)
    assert [frame.discrepancy_mm for frame in result.frames] == pytest.approx([1, 0, 1, 1])
    chart = result.chartNode
    plotted = [chart.GetNthPlotSeriesNode(n).GetYColumnName() for n in range(chart.GetNumberOfPlotSeriesNodes())]
    assert [column(result.frameTable, name)[3] for name in plotted] == pytest.approx([10, 0.8, 0.4, 1])


def test_a_segment_outside_the_registered_region_asks_for_review():
    sequence = add_series()
    result = register(sequence, [scenes.add_balls(proxy_of(sequence), inside=(0, 0, 0), rib=(-33, 0, 0))])
    assert result.frames[0].verdict == "review"
    [reason] = result.frames[0].reasons
    assert '"rib" lies outside' in reason


def test_a_segmentation_of_surfaces_is_carried_and_stays_one():
    sequence, sphere = add_series(), vtk.vtkSphereSource()
    sphere.SetRadius(8)
    sphere.Update()
    contours = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "contours")
    contours.SetSourceRepresentationToClosedSurface()
    contours.SetReferenceImageGeometryParameterFromVolumeNode(proxy_of(sequence))
    segment_id = contours.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "ball")
    result = register(sequence, [contours], outputs=[])
    result.show_frame(3)
    surface = result.proxy(result.carriedSequences[0]).GetClosedSurfaceInternalRepresentation(segment_id)
    assert surface.GetCenter() == pytest.approx(to_frame_ras([0, 0, 0], 3), abs=1.5)
    assert not contours.GetSegmentation().ContainsRepresentation("Binary labelmap")
    assert result.transformSequence is result.warpedSequence is result.uncertaintySequence is None


@pytest.mark.parametrize("kind", ["chained", "non-linear"])
def test_everything_is_taken_where_it_lies_in_the_world(kind):
    sequence, (points, contours, _) = add_scene()
    frame = proxy_of(sequence)
    (parent, from_world), (other, _) = scenes.parent_of_kind(kind), scenes.parent_of_kind("linear")
    scenes.put_under(parent, frame, contours)
    scenes.put_under(other, points)
    [ball_ras], points_ras = moved_by(parent, [BALLS_RAS["tumour"]]), scenes.world_points(points)

    def check_files(folder, arguments):
        image = sitk.ReadImage(folder / arguments["frames"][REFERENCE])
        own_lps = np.array(from_world.TransformPoint((1, 2, 3)))
        assert image.EvaluateAtPhysicalPoint((1, 2, 3)) == pytest.approx(scenes.ramp(own_lps), abs=0.5)
        mask = sitk.ReadImage(folder / arguments["exclude"])
        inside = scenes.voxel_centres_lps(mask)[sitk.GetArrayViewFromImage(mask) > 0]
        assert inside.mean(0) * scenes.FLIP == pytest.approx(ball_ras, abs=1.5), "half a voxel"

    result = register(sequence, [points, contours], on_written=check_files, exclude=(contours, "tumour"))
    result.show_frame(3)
    carried_points, carried_contours = map(result.proxy, result.carriedSequences)
    assert scenes.world_points(carried_points) == pytest.approx(to_frame_ras(points_ras, 3), abs=0.05)
    voxels = segment_voxels_ras(carried_contours, "id1", result.proxy(result.warpedSequence))
    assert voxels.mean(0) == pytest.approx(to_frame_ras(ball_ras, 3), abs=2)
    assert frame.GetParentTransformNode() is parent and points.GetParentTransformNode() is other


def test_inputs_and_results_are_not_changed_by_a_browser_that_saves_changes():
    sequence, carry = add_scene()
    browser = browser_of(sequence)
    browser.SetSaveChanges(sequence, True)

    def state():
        frames = [slicer.util.arrayFromVolume(sequence.GetNthDataNode(n)).tobytes() for n in range(4)]
        segments = [segment_voxels_ras(carry[1], f"id{n}", proxy_of(sequence)).tolist() for n in range(3)]
        return sequence.GetNumberOfDataNodes(), frames, segments, scenes.world_points(carry[0]).tolist()

    before, result = state(), register(sequence, carry, {3: "unusable"})
    assert browser.GetSelectedItemNumber() == REFERENCE and browser.GetSaveChanges(sequence)
    assert_frame_is_empty(result, 3)
    result.show_frame(2)
    result.proxy(result.carriedSequences[0]).SetNthControlPointPosition(0, 50, 50, 50)
    slicer.util.arrayFromVolume(result.proxy(result.warpedSequence))[:] = 0
    assert_frame_is_right(result, 0)
    assert_frame_is_right(result, 2)
    assert state() == before and result.warpedSequence.GetNumberOfDataNodes() == 3


def test_a_sequence_without_a_browser_gets_one_and_large_maps_are_shrunk(monkeypatch):
    monkeypatch.setattr("neuralreg_slicer.series.run.MAP_VOXELS", 3000)
    sequence = add_series(browser=False)
    result = register(sequence)
    assert result.browser is browser_of(sequence) and result.shown_frame == REFERENCE
    result.show_frame(0)
    uncertainty = result.proxy(result.uncertaintySequence)
    values, left_mm = slicer.util.arrayFromVolume(uncertainty), -scenes.voxel_centres_ras(uncertainty)[..., 0]
    assert values.size <= 3000 and np.isnan(values[left_mm > 25]).all()
    assert values[left_mm < 18] == pytest.approx(0.1)


def test_a_second_run_has_its_own_name_and_alone_is_on_show(view):
    sequence, points = add_series(), scenes.add_points()
    first, second = register(sequence, [points], outputs=[]), register(sequence, [points], {2: "review"}, outputs=[])
    assert (first.name, second.name) == ("Run 1: breath to frame 1", "REVIEW Run 2: breath to frame 1")
    assert [each.proxy(each.carriedSequences[0]).GetDisplayVisibility() for each in (first, second)] == [0, 1]
    first.show_frame(2)
    assert banner_verdict(view) == "review"


def test_the_banner_is_that_of_the_run_on_show_and_can_be_saved(view):
    result = register(add_series(), [scenes.add_points()], {2: "review"})
    result.show_frame(2)
    points = result.proxy(result.carriedSequences[0])
    assert view.legend_titles() == [" BEFORE · Frame 2: REVIEW "]
    assert not set(result.owned) & set(left_out_by_save_dialog())
    scenes.add_result(*scenes.add_pair(), verdict="failed")
    assert view.legend_titles() == [" Verdict: FAILED "] and not points.GetDisplayVisibility()
    screen.leave()
    assert view.legend_titles() == [" BEFORE · Frame 2: REVIEW "] and points.GetDisplayVisibility()
    views.show(result, "corrected")
    assert view.legend_titles() == [" AFTER · Frame 2: REVIEW "]
    result.show_frame(3)
    assert go_to_next_doubtful(result) == 2 == result.shown_frame


def test_what_changes_with_the_frames_is_refused():
    sequence = add_series()
    earlier = register(sequence, [scenes.add_points()], outputs=["transform"])
    earlier.show_frame(3)
    with pytest.raises(InputError, match="Show the reference frame, 1"):
        register(sequence, [earlier.proxy(earlier.carriedSequences[0])])
    scenes.put_under(earlier.proxy(earlier.transformSequence), proxy_of(sequence))
    with pytest.raises(InputError, match="which changes with the frames"):
        register(sequence)


def add(class_name):
    return slicer.mrmlScene.AddNewNodeByClass(class_name, "odd")


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        (lambda sequence: {"sequence": proxy_of(sequence)}, "sequence must be a vtkMRMLSequenceNode"),
        (lambda sequence: {"sequence": add("vtkMRMLSequenceNode")}, "no sequence of two or more volumes"),
        (lambda sequence: {"reference": 4}, "no frame 4.*from 0 to 3"),
        (lambda sequence: {"reference": "1"}, "no frame '1'"),
        (lambda sequence: {"carry": add("vtkMRMLMarkupsROINode")}, "carry must be"),
        (lambda sequence: {"carry": [add("vtkMRMLMarkupsCurveNode")]}, '"odd" has no points'),
        (lambda sequence: {"carry": [add("vtkMRMLSegmentationNode")]}, '"odd" has no segments'),
        (lambda sequence: {"seeds": 2}, "Carry a point list"),
        (lambda sequence: {"outputs": ["landmarks"]}, "Unknown outputs: landmarks"),
        (lambda sequence: {"outputs": []}, "at least one output"),
    ],
)
def test_bad_input_is_refused_before_any_work(logic, keywords, words):
    sequence = add_series()
    keywords, nodes = {"sequence": sequence} | keywords(sequence), scenes.node_ids()
    with pytest.raises(InputError, match=words):
        logic.register_series(**keywords)
    assert scenes.node_ids() == nodes

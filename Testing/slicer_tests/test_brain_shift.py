"""The MRUSBrainShift module, and reading result folders into either module. The phantom is really registered."""

import json
import shutil
import sys

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

import neuralreg
from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import map_points
from neuralreg.phantoms.brain import brain_shift_phantom
from neuralreg.quality.maps import values_at
from neuralreg_slicer.conversion.markups import add_markups
from neuralreg_slicer.conversion.volumes import image_from_volume
from neuralreg_slicer.engines import BRAIN_SHIFT
from neuralreg_slicer.jobs.whole_head import corrected_mr
from neuralreg_slicer.results.delivered import backend_result
from neuralreg_slicer.review.views import View
from slicer_tests import scenes
from slicer_tests.scenes import FLIP, map_ras, pick, world_points
from standins import widgets

NAVIGATION = scenes.rigid((4, -3, 8), (30.0, -20.0, 15.0))

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def phantom():
    return brain_shift_phantom()


@pytest.fixture(scope="module")
def folder(phantom, tmp_path_factory):
    """A result folder, as a cluster would write it."""
    path = tmp_path_factory.mktemp("résultats") / "case 1"
    lists = {"mr_landmarks": phantom.mr_landmarks, "us_landmarks": phantom.us_landmarks}
    neuralreg.correct_brain_shift(phantom.mr, phantom.us, **lists).save(path)
    return path


def test_three_sweeps_under_navigation(brain_panel, brain_logic, tmp_path):
    panel, logic = brain_panel, brain_logic
    demo = logic.load_demo()
    mr, tumour = demo["mr"], demo["structures"]
    navigation = scenes.load_transform(NAVIGATION, "navigation")
    target = scenes.add_points([[-30.0, 18.0, 27.0]], "tumour centre")
    scenes.put_under(navigation, mr, tumour, target)
    centre_lps, results = np.array([[30.0, -18.0, 27.0]]), []

    for number, shift_mm in enumerate((5.0, 8.0, 10.0)):
        truth = brain_shift_phantom(0, shift_mm)
        sweep = scenes.load_volume(truth.us, f"sweep {number}")
        lists = add_markups(truth.us_landmarks, "US", "fixed"), add_markups(truth.mr_landmarks, "MR", "moving")
        scenes.put_under(navigation, sweep, *lists)
        if results:
            logic.follow(results[-1], [lists[1]])
        for role, node in zip(("fixed", "fixed_landmarks", "moving_landmarks"), (sweep, *lists), strict=True):
            pick(panel.selectors[role], node)
        if number == 2:
            pick(panel.selectors["earlier_result"], results[1].node)
        scenes.press_apply(panel)
        assert len(logic.results()) == number + 1, panel.job_box.status_label.text
        result = panel.result_box.result
        results.append(result)

        logic.follow(result, [mr, tumour, target])
        scenes.decide(panel, comment=f"sweep {number}")

        # Each run measured the whole shift from the uncorrected MR, and only the last one moves its followers.
        before_mm = np.linalg.norm(truth.us_landmarks.points_mm - truth.mr_landmarks.points_mm, axis=1)
        assert result.record["landmarks"]["mean_before_mm"] == pytest.approx(before_mm.mean(), abs=0.01)
        assert result.record["inputs"]["moving"] == results[0].record["inputs"]["moving"]
        uncorrected = result.transformNode.GetTransformFromParent().TransformPoint(world_points(target)[0])
        assert map_ras(NAVIGATION, np.array([uncorrected])) * FLIP == pytest.approx(centre_lps, abs=0.05)
        missed_mm = truth.us_to_mr(map_ras(NAVIGATION, world_points(target)) * FLIP) - centre_lps
        assert np.linalg.norm(missed_mm) < shift_mm / 2
        assert result.warpedVolume.GetImageData().GetDimensions() == mr.GetImageData().GetDimensions()
        assert sweep.GetParentTransformNode() is navigation and navigation.GetParentTransformNode() is None
        for words in ("Brain shift: ", "directed ", "Tumour: volume change"):
            assert words in panel.result_box.details_label.text

    assert results[2].record["later_sweep"]
    scenes.save_and_reload(tmp_path)
    for number, result in enumerate(logic.results()):
        review, errors = logic.review(result), logic.landmark_errors(result)
        assert (review.comment, review.stale) == (f"sweep {number}", False)
        assert errors.after_mm.mean() == pytest.approx(result.record["landmarks"]["mean_after_mm"], abs=0.01)
    assert number == 2
    logic.undo_follow(result)
    assert result.get("moving").GetParentTransformNode().GetName() == "navigation"


def test_a_sweep_after_hardening_adds_to_the_hardened_correction(brain_logic):
    (sweep, mr), points = scenes.add_pair(), scenes.add_points()
    first, second = scenes.rigid(), scenes.rigid((0, 2, 0), (1.0, 0.0, 0.0))
    brain_logic.follow(scenes.add_result(sweep, mr, first, engine=BRAIN_SHIFT), [mr, points])
    mr.HardenTransform()
    later = scenes.add_result(scenes.load_volume(scenes.ramp_image(), "later"), mr, second, engine=BRAIN_SHIFT)
    brain_logic.follow(later, [mr, points])
    assert map_ras(first, map_ras(second, world_points(points))) == pytest.approx(scenes.POINTS_RAS, abs=0.01)


def test_a_result_is_not_followed_after_navigation_has_changed(brain_logic):
    (sweep, mr), navigation = scenes.add_pair(), scenes.load_transform(scenes.rigid())
    scenes.put_under(navigation, mr)
    brain_logic.follow(scenes.add_result(sweep, mr, engine=BRAIN_SHIFT), [mr])
    second = scenes.add_result(sweep, mr, engine=BRAIN_SHIFT)
    slicer.util.updateTransformMatrixFromArray(navigation, np.eye(4))
    with pytest.raises(InputError, match="has been moved"):
        brain_logic.follow(second, [mr])


def test_a_later_sweep_needs_an_earlier_one_that_was_not_rejected(brain_panel, brain_logic):
    sweep, mr = scenes.add_pair()
    earlier = scenes.add_result(sweep, mr, engine=BRAIN_SHIFT)
    with pytest.raises(InputError, match="this very sweep"):
        brain_logic.register(mr, sweep, earlier_result=earlier)
    pick(brain_panel.result_box.selector, earlier.node)
    scenes.decide(brain_panel, "reject_button")
    with pytest.raises(InputError, match="rejected"):
        brain_logic.register(mr, scenes.load_volume(scenes.ramp_image(), "later"), earlier_result=earlier)


def test_the_corrected_mr_is_the_whole_mr_through_the_transform(phantom):
    field = sitk.Image(scenes.bump_field().GetDisplacementField())[10:30, 10:38, 8:24]
    transform = sitk.CompositeTransform([NAVIGATION, sitk.DisplacementFieldTransform(field)])
    corrected = corrected_mr(phantom.mr, transform)
    assert map_points(transform, Grid.of(corrected).corners_mm()) == pytest.approx(Grid.of(phantom.mr).corners_mm())
    expected = sitk.Resample(phantom.mr, corrected, transform, outputPixelType=sitk.sitkFloat32)
    assert np.abs(sitk.GetArrayFromImage(expected) - sitk.GetArrayFromImage(corrected)).max() <= 0.51


def test_the_self_test_passes(brain_logic):
    sys.modules["MRUSBrainShift"].MRUSBrainShiftTest().runTest()
    assert len(brain_logic.results()) == 1


def test_the_panel_gives_the_worker_its_inputs_and_settings(brain_panel, monkeypatch, tmp_path):
    sweep, mr = scenes.add_pair()
    pick(brain_panel.selectors["fixed"], sweep)
    pick(brain_panel.selectors["moving"], mr)
    pick(brain_panel.masks["fixed_exclude"].nodes, scenes.add_balls(sweep, cavity=(0, 0, 0)))
    brain_panel.paths["weights"].currentPath = str(tmp_path / "own.npz")
    brain_panel.switches["rigid_only"].checked = True
    requests = []

    def read_request(worker, task, arguments):
        requests.append(arguments)
        raise InputError("seen")

    monkeypatch.setattr("neuralreg_slicer.jobs.process.Worker.run", read_request)
    brain_panel.job_box.apply_button.click()
    files = {
        "fixed": "fixed.nrrd",
        "moving": "moving.nrrd",
        "fixed_exclude": "fixed_exclude.nrrd",
        "weights": str(tmp_path / "own.npz"),
    }
    assert requests[0]["inputs"] == files and requests[0]["settings"]["rigid_only"]


def test_one_button_loads_a_tag_file_onto_the_images(brain_panel, brain_logic, tmp_path):
    (sweep, mr), navigation = scenes.add_pair(), scenes.load_transform(scenes.rigid())
    scenes.put_under(navigation, mr)
    pick(brain_panel.selectors["fixed"], sweep)
    pick(brain_panel.selectors["moving"], mr)
    result = scenes.add_result(sweep, mr, engine=BRAIN_SHIFT)
    pick(brain_panel.result_box.selector, result.node)
    brain_logic.follow(result, [mr])
    mr_ras = map_ras(scenes.rigid(), map_ras(scenes.known_transform(), scenes.POINTS_RAS))
    rows = "\n".join(" ".join(map(str, row)) + ' ""' for row in np.hstack([mr_ras, scenes.POINTS_RAS]))
    (tmp_path / "case.tag").write_text(f"MNI Tag Point File\nVolumes = 2;\nPoints =\n{rows};\n")
    (tmp_path / "other.tag").write_text("no points")

    widgets.QFileDialog.answers += [tmp_path / "other.tag", tmp_path / "case.tag"]
    brain_panel.tag_button.click()
    assert "other.tag" in brain_panel.tag_label.text and not brain_panel.selectors["fixed_landmarks"].currentNode()
    brain_panel.tag_button.click()

    on_mr = brain_panel.selectors["moving_landmarks"].currentNode()
    assert world_points(on_mr) == pytest.approx(scenes.POINTS_RAS, abs=0.05)
    assert "After: 0.00" in brain_panel.result_box.landmark_box.summary_label.text


def open_in(panel, folder, fixed, moving):
    pick(panel.open_box.selectors["fixed"], fixed)
    pick(panel.open_box.selectors["moving"], moving)
    widgets.QFileDialog.answers.append(folder)
    panel.open_box.open_button.click()
    return panel.open_box.status_label.text


def test_a_folder_opens_in_either_module(either_panel, phantom, folder, tmp_path):
    assert not either_panel.open_box.open_button.enabled
    # Left-handed and in another type: Slicer reverses its slices on loading.
    mr = scenes.load_volume(sitk.Cast(phantom.mr, sitk.sitkFloat32)[::-1, :, :], "MR")
    sweep = scenes.load_volume(sitk.Compose([phantom.us] * 3), "grey RGB")
    assert sweep.IsA("vtkMRMLVectorVolumeNode") and open_in(either_panel, folder, sweep, mr) == ""

    box, record = either_panel.result_box, json.loads((folder / "result.json").read_text())
    assert box.result.verdict == record["qc"]["verdict"] and box.view_box.buttons[View.FUSION].checked
    assert f"After: {record['landmarks']['mean_after_mm']:.2f}" in box.landmark_box.summary_label.text
    assert "NOT UP TO DATE" not in box.landmark_box.summary_label.text
    on_sweep = sitk.Resample(image_from_volume(box.result.warpedVolume), phantom.us)
    saved = sitk.GetArrayFromImage(sitk.ReadImage(folder / "warped.nrrd"))
    assert np.corrcoef(sitk.GetArrayFromImage(on_sweep).ravel(), saved.ravel())[0, 1] > 0.98
    scenes.decide(either_panel)
    assert "A. Reviewer" in scenes.export(either_panel, tmp_path / "report.html")


@pytest.mark.parametrize(
    ("fault", "words"), [("voxel", "differ"), ("moved", "differ"), ("swapped", "swap"), ("newer", "format version 99")]
)
def test_a_folder_is_refused_with_other_images(brain_panel, phantom, folder, tmp_path, fault, words):
    sweep, mr = scenes.load_volume(phantom.us, "sweep"), scenes.load_volume(phantom.mr, "MR")
    if fault == "voxel":
        slicer.util.arrayFromVolume(mr)[5, 5, 5] += 1
    elif fault == "moved":
        scenes.put_under(scenes.load_transform(scenes.rigid()), mr)
    elif fault == "swapped":
        sweep, mr = mr, sweep
    else:
        folder = shutil.copytree(folder, tmp_path / "newer")
        (folder / "result.json").write_text('{"format_version": 99}')
    nodes = scenes.node_ids()
    assert words in open_in(brain_panel, folder, sweep, mr)
    assert scenes.node_ids() == nodes


def test_a_second_mr_is_used_and_a_cavity_is_outlined(brain_panel, brain_logic, phantom, tmp_path):
    brain_logic.load_demo()
    grid, voxels = Grid.of(phantom.us), sitk.GetArrayFromImage(phantom.us)
    radius = 0.6 * np.linalg.norm(np.indices(grid.shape).T - [32, 50, 36], axis=-1).T
    voxels[radius < 9], voxels[radius < 7.5] = 190, 10
    pick(brain_panel.selectors["fixed"], scenes.load_volume(grid.image(voxels), "resected"))
    pick(brain_panel.selectors["more_mr"], scenes.load_volume(phantom.mr * 2, "second"))
    scenes.press_apply(brain_panel)
    assert "Left out of the sweep: cavity " in brain_panel.result_box.details_label.text

    scenes.save_and_reload(tmp_path)
    [result] = brain_logic.results()
    assert "more_mr_1" in result.record["inputs"] and result.get("more_mr").GetName() == "second"
    assert result.get("left_out").GetSegmentation().GetNthSegment(0).GetName() == "Cavity, left out"
    assert values_at(backend_result(result).left_out, grid.to_world(np.array([[36, 50, 32]]))) == 1

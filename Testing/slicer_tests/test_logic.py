"""The console interface, with the real worker and the real engine."""

import re
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

import neuralreg
from neuralreg.errors import Cancelled, InputError
from neuralreg.phantoms.breathing import breathing_phantom
from slicer_tests import scenes
from standins.application import CHECKOUT

SPACING_MM = 8.0
QUICK = {"preset": "fast", "steps": 40, "device": "cpu"}


@pytest.fixture
def demo(logic):
    return logic.load_demo(SPACING_MM)


def distances_mm(demo):
    fixed, moving = (scenes.world_points(demo[f"{role}_landmarks"]) for role in ("fixed", "moving"))
    return np.linalg.norm(fixed - moving, axis=1)


@pytest.mark.slow
def test_nodes_give_what_the_python_api_gives(logic, demo, monkeypatch):
    monkeypatch.delattr("os.chdir")  # Slicer's working directory is not ours to change
    phantom = breathing_phantom(SPACING_MM)
    expected = neuralreg.register(**{key: getattr(phantom, key) for key in demo}, settings=neuralreg.Settings(**QUICK))
    modified = [node.GetMTime() for node in demo.values()]

    result = logic.register(**demo, **QUICK)

    assert [node.GetMTime() for node in demo.values()] == modified
    assert result.verdict == expected.verdict
    assert result.record["inputs"]["fixed"]["sha256"] == expected.record["inputs"]["fixed"]["sha256"]
    uncertainty = slicer.util.arrayFromVolume(result.uncertaintyVolume)
    assert uncertainty == pytest.approx(sitk.GetArrayFromImage(expected.uncertainty), abs=0.05, nan_ok=True)

    # The table, against distances measured through the transform node.
    fixed_points, moving_points = (scenes.world_points(demo[f"{role}_landmarks"]) for role in ("fixed", "moving"))
    mapped = np.array([result.transformNode.GetTransformFromParent().TransformPoint(point) for point in fixed_points])
    before_mm, after_mm = (
        slicer.util.arrayFromTableColumn(result.landmarkTable, f"{when}_mm") for when in ("before", "after")
    )
    assert before_mm == pytest.approx(distances_mm(demo), abs=0.006)
    assert after_mm == pytest.approx(np.linalg.norm(mapped - moving_points, axis=1), abs=0.006)
    assert after_mm == pytest.approx(expected.landmark_errors.after_mm, abs=0.05)
    assert after_mm.mean() < before_mm.mean() / 2

    # Applying the transform in Slicer gives the warped volume, to within rounding.
    scenes.put_under(result.transformNode, demo["moving"])
    difference = scenes.resampled_by_slicer(demo["moving"], demo["fixed"]) - slicer.util.arrayFromVolume(
        result.warpedVolume
    )
    assert np.abs(difference[slicer.util.arrayFromVolume(demo["fixed_mask"]) != 0]).max() <= 1


@pytest.mark.slow
def test_parents_give_the_result_of_hardening(logic, demo):
    shared = scenes.load_transform(scenes.rigid(), "shared")
    warp = scenes.load_transform(scenes.known_transform(), "warp")
    initial = scenes.load_transform(scenes.rigid((0, 0, 1), (1.0, 0.0, 2.0)), "initial")
    scenes.put_under(shared, warp, *(node for key, node in demo.items() if key.startswith("fixed")))
    scenes.put_under(warp, *(node for key, node in demo.items() if key.startswith("moving")))
    scenes.put_under(scenes.load_transform(scenes.rigid((1, 0, 0), (0.0, -1.0, 0.0))), initial)
    demo |= {
        "initial": initial,
        "moving_exclude": scenes.add_balls(demo["fixed"], lesion=scenes.world_points(demo["moving_landmarks"])[0]),
    }
    scenes.put_under(shared, demo["moving_exclude"])

    under_parents = logic.register(**demo, **QUICK, name="same")
    for node in demo.values():
        node.HardenTransform()
    hardened = logic.register(**demo, **QUICK, name="same")

    assert set(under_parents.record["inputs"]) == {key for key in demo if "landmarks" not in key}
    errors_mm = [slicer.util.arrayFromTableColumn(r.landmarkTable, "after_mm") for r in (under_parents, hardened)]
    assert errors_mm[0] == pytest.approx(errors_mm[1], abs=0.05)
    assert errors_mm[0].mean() < distances_mm(demo).mean() / 2
    assert logic.results() == [under_parents, hardened]


@pytest.mark.slow
def test_a_non_linear_initial_transform_bridges_a_sheared_and_distant_start(logic, demo):
    away = sitk.AffineTransform([1, 0.1, 0, 0, 1, 0, 0, 0.05, 1], (90, -60, 40))
    scenes.put_under(scenes.load_transform(away), *(node for key, node in demo.items() if key.startswith("moving")))
    initial = scenes.load_transform(sitk.CompositeTransform([away.GetInverse(), scenes.bump_field()]))
    assert distances_mm(demo).mean() > 100

    result = logic.register(**demo, initial=initial, prealign=False, **QUICK)

    logic.follow(result, [demo["moving_landmarks"]])
    assert distances_mm(demo).mean() < 3


@pytest.mark.slow
def test_a_running_registration_reports_and_can_be_cancelled(logic, demo):
    logic.getParameterNode()
    nodes, reports, ended = scenes.node_ids(), [], []
    job = logic.register(**demo, **QUICK | {"steps": 2000}, on_progress=reports.append, on_done=ended.append)
    scenes.wait_until(lambda: ended or (reports and reports[-1].seconds_left))
    job.cancel()

    assert ended == [job] and isinstance(job.error, Cancelled)
    assert reports[-1].device == "cpu" and 0 < reports[-1].fraction < 1 and reports[-1].seconds_left > 0
    assert scenes.node_ids() == nodes


def test_what_the_backend_refuses_is_raised_as_such(logic, demo):
    demo["moving_landmarks"].RemoveNthControlPoint(0)
    with pytest.raises(InputError, match="landmarks"):
        logic.register(**demo, **QUICK)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda demo: {"moving": demo["fixed"]}, "two different volumes"),
        (lambda demo: {"moving": "a name"}, "moving must be"),
        (lambda demo: {"moving": slicer.vtkMRMLScalarVolumeNode()}, "in the scene"),
        (lambda demo: {"initial": demo["fixed"]}, "initial must be"),
        (lambda demo: {"moving_landmarks": None}, "both landmark lists"),
        (lambda demo: {"fixed_mask": (demo["fixed_mask"], "lungs")}, "no segments"),
        (lambda demo: {"preset": "quick"}, "preset"),
        (lambda demo: {"outputs": ["warp"]}, "Unknown outputs: warp"),
        (lambda demo: {"outputs": []}, "at least one output"),
    ],
)
@pytest.mark.slow
def test_bad_calls_are_refused_before_a_worker_starts(logic, demo, monkeypatch, change, words):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=words):
        logic.register(**demo | change(demo))


@pytest.mark.parametrize("wanted", ["transform", "warped", "uncertainty", "landmarks"])
def test_only_the_chosen_outputs_are_made(wanted):
    landmarks = scenes.add_landmark_pair()
    result = scenes.add_result(*scenes.add_pair(), outputs=[wanted], **landmarks)
    made = {
        "transform": result.transformNode,
        "warped": result.warpedVolume,
        "uncertainty": result.uncertaintyVolume,
        "landmarks": result.landmarkTable,
    }
    assert [name for name, node in made.items() if node] == [wanted]


def test_each_run_has_its_own_name_with_any_doubt_in_it():
    pair = scenes.add_pair()
    results = [scenes.add_result(*pair, verdict=verdict) for verdict in ("ok", "ok", "review", "failed")]
    assert [result.warpedVolume.GetName() for result in results] == [
        "Aligned image (run 1)",
        "Aligned image (run 2)",
        "REVIEW Aligned image (run 3)",
        "FAILED Aligned image (run 4)",
    ]


@pytest.mark.slow
def test_the_self_test_passes(logic):
    sys.modules["INRRegistration"].INRRegistrationTest().runTest()
    assert len(logic.results()) == 1


def example_of(page, logic_name):
    blocks = re.findall(r"```python\n(.*?)```", (CHECKOUT / page).read_text(encoding="utf-8"), re.DOTALL)
    [example] = [block for block in blocks if logic_name in block]
    return example + "\nassert result.verdict == 'ok', result.reasons\n"


@pytest.mark.slow
def test_the_readme_s_example_runs_as_a_script(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)  # as for a user
    script = tmp_path / "example.py"
    script.write_text(example_of("README.md", "INRRegistrationLogic"), encoding="utf-8")
    finished = subprocess.run([sys.executable, CHECKOUT / "Testing/run_script.py", script], capture_output=True)
    assert finished.returncode == 0, finished.stderr.decode()


@pytest.mark.parametrize(
    ("page", "logic_name"),
    [
        ("docs/reference/slicer-console.md", "INRRegistrationLogic"),
        ("docs/reference/slicer-series.md", "INRRegistrationLogic"),
        ("docs/reference/slicer-console.md", "MRUSBrainShiftLogic"),
    ],
)
@pytest.mark.slow
def test_the_console_example_runs(page, logic_name):
    exec(example_of(page, logic_name), {})


@pytest.mark.slow
def test_labels_pair_by_name_and_structures_are_measured(panel, logic, demo, tmp_path):
    lists = demo.pop("fixed_landmarks"), demo.pop("moving_landmarks")
    fixed, moving = (scenes.world_points(each) for each in lists)
    far = int(np.linalg.norm(fixed - fixed[0], axis=1).argmax())
    demo["fixed_labels"] = scenes.add_balls(demo["fixed"], first=fixed[0], second=fixed[far])
    demo["moving_labels"] = scenes.add_balls(demo["moving"], second=moving[far], alone=(0, 0, 0), first=moving[0])

    result = logic.register(**demo, structures=(demo["moving_labels"], "first"), **QUICK)

    qc = result.record["qc"]
    assert [each["label"] for each in qc["labels"]] == ["first", "second"]
    assert all(each["surface_distance_after_mm"] < SPACING_MM for each in qc["labels"])
    assert [each["name"] for each in qc["structures"]] == ["first"]
    report = scenes.export(panel, tmp_path / "report.html")
    assert '<path class="is-after colour-0"' in report and 'id="structure1"' not in report
    for words in ("Label second: Dice", "Structure: first", "Jacobian", "Landmark error after: not measured"):
        assert words in panel.result_box.measurements_label.text
    with pytest.raises(InputError, match="do not pair"):
        logic.register(**demo | {"moving_labels": demo["moving_mask"]})

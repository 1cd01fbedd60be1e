"""Cases and frames that share a machine's cores."""

import json
import multiprocessing
import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import SimpleITK as sitk

from backend.heads import head_scan, pose
from backend.helpers import BAREST, placed_by
from neuralreg import Cancelled, InputError, register_series, run_batch
from neuralreg.runtime import machine
from neuralreg.runtime.processes import Children
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import torch_threads


@pytest.fixture(autouse=True)
def outside_slicer(monkeypatch):
    monkeypatch.delitem(sys.modules, "slicer", raising=False)


@pytest.mark.parametrize(
    ("variables", "limits", "free_gb", "expected"),
    [
        ({}, {}, 100, 8),
        ({}, {}, 10, 3),
        ({}, {}, 1, 1),
        ({"SLURM_CPUS_PER_TASK": "4"}, {}, 100, 4),
        ({"OMP_NUM_THREADS": "1"}, {}, 100, 1),
        ({}, {"job/step/cpu.max": "max 100000", "job/cpu.max": "250000 100000"}, 100, 2),
        ({}, {"job/step/memory.max": "max", "memory.max": "16000000000"}, 100, 5),
    ],
)
def test_fits_stay_within_the_cores_and_the_memory(monkeypatch, tmp_path, variables, limits, free_gb, expected):
    (tmp_path / "job/step").mkdir(parents=True)
    for name, text in {**limits, "own": "0::/job/step\n"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUP", tmp_path / "own")
    for name in ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"):
        monkeypatch.setenv(name, variables.get(name, ""))
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(16), raising=False)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 8)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1e9 * free_gb))
    assert machine.room_for_fits(cores_each=1) == expected


@pytest.mark.slow
def test_this_process_takes_over_from_a_child_that_died():
    with Children(1) as children:
        # Each task is given a reporter, and `bool` makes True of that.
        assert children.beside_this_one([bool, bool], Reporter()) == [True, True]
        [child] = multiprocessing.active_children()
        child.kill()
        assert children.beside_this_one([bool, bool, bool], Reporter()) == [True] * 3 and children.most == 0


@pytest.fixture
def cases(tmp_path):
    sitk.WriteImage(head_scan(), tmp_path / "a.nrrd")
    sitk.WriteImage(head_scan("t2"), tmp_path / "b.nrrd")
    (tmp_path / "cases.csv").write_text("id,fixed,moving,model\none,a.nrrd,b.nrrd,rigid\ntwo,b.nrrd,a.nrrd,rigid\n")
    return tmp_path / "cases.csv"


@pytest.mark.slow
def test_a_plain_script_s_cohort_survives_a_killed_worker_and_is_the_same_on_any_cores(cases, tmp_path):
    (tmp_path / "script.py").write_text(
        """if True:
        import multiprocessing, sys, neuralreg
        print("script ran")
        victims = []
        def kill_one():
            if not victims:
                victims.extend(multiprocessing.active_children()[:1])
                victims[0].kill()
        done = neuralreg.run_batch(*sys.argv[1:], device="cpu", workers=2, is_cancelled=kill_one)
        assert [case.verdict for case in done] == ["ok", "ok"] and not multiprocessing.active_children()
        """
    )
    command = [sys.executable, tmp_path / "script.py", cases, tmp_path / "shared"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output(command, text=True, env=environment).count("script ran") == 1
    with torch_threads(3):
        run_batch(cases, tmp_path / "alone", device="cpu", workers=1)
    for name in ("one", "two"):
        shared, alone = (sitk.ReadTransform(tmp_path / each / name / "transform.h5") for each in ("shared", "alone"))
        assert shared.GetParameters() == alone.GetParameters()


@pytest.mark.slow
def test_a_cancel_ends_the_workers_and_blames_no_case(cases, tmp_path):
    def started():
        return list((tmp_path / "out/.batch").glob("*.starts"))

    with pytest.raises(Cancelled):
        run_batch(cases, tmp_path / "out", workers=2, is_cancelled=lambda: len(started()) == 2)
    assert not multiprocessing.active_children() and not started()
    with pytest.raises(InputError, match="workers: got 0"):
        run_batch(cases, tmp_path / "out", workers=0)


@pytest.mark.slow
def test_a_series_is_the_same_on_any_cores(chest, tmp_path):
    frames = [placed_by(chest.fixed, pose((0, 0, 0), (0, 0, mm))) for mm in (-4, -2, 0, 2)]
    settings, children = replace(BAREST, steps=60, region="lungs"), []
    inputs = {"reference": 2, "points": chest.fixed_landmarks, "settings": settings, "report": False}

    def note_children(frame):
        children.extend(multiprocessing.active_children())

    shared = register_series(frames, tmp_path / "shared", workers=2, on_frame=note_children, **inputs)
    with torch_threads(3):
        alone = register_series(frames, tmp_path / "alone", workers=1, **inputs)
    assert children and not multiprocessing.active_children()
    assert json.loads((tmp_path / "shared/frame-000/result.json").read_text())["started_from_frame"] == 1
    np.testing.assert_array_equal(shared.tracks.points_mm, alone.tracks.points_mm)

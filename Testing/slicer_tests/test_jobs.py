"""The runner, with real worker processes behind a launcher."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import qt
import slicer

from neuralreg.errors import Cancelled, InputError
from neuralreg_slicer.errors import WorkerError
from neuralreg_slicer.jobs import job as job_module
from neuralreg_slicer.jobs import standby
from neuralreg_slicer.jobs.job import WorkerJob
from slicer_tests import scenes
from standins import application
from standins.application import CHECKOUT
from standins.pythonqt import unwrap


@pytest.fixture(autouse=True)
def worker_finds_the_test_tasks(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT / "Testing"))
    yield
    standby.dismiss()


def start(task, collect=lambda folder, value: value, **options):
    return WorkerJob(f"slicer_tests.worker_tasks:{task}", lambda folder: {}, collect, **options)


def start_hanging(**options):
    """A stuck job, and the process ID of its interpreter, which is not the launcher's."""
    reports = []
    job = start("hang", on_progress=reports.append, **options)
    scenes.wait_until(lambda: reports)
    return job, int(reports[0].stage)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def test_waiting_keeps_the_window_live_and_uses_no_thread():
    threads, ticks, done = threading.active_count(), [], []
    qt.QTimer.singleShot(0, lambda: ticks.append(threading.active_count()))
    job = start("succeed", on_done=done.append)
    assert job.result() == "finished"
    job.cancel()
    assert (ticks, done, job.error) == ([threads], [job], None)


def worker_pid():
    return start("describe_worker").result()["pid"]


def test_a_worker_serves_job_after_job_each_in_a_new_folder_until_it_crashes():
    def prepare(folder):
        (folder / "scan.nrrd").touch()
        return {}

    first = WorkerJob("slicer_tests.worker_tasks:describe_worker", prepare, lambda folder, value: value).result()
    with pytest.raises(InputError):
        start("refuse").result()
    second = start("describe_worker").result()
    assert first["pid"] == second["pid"] and set(first["files"]) - set(second["files"]) == {"scan.nrrd"}
    with pytest.raises(WorkerError):
        start("divide_by_zero").result()
    assert worker_pid() != first["pid"] and not is_alive(first["pid"])


def test_a_waiting_worker_that_died_or_is_outdated_is_replaced(monkeypatch):
    launcher = os.getpgid(worker_pid())
    os.killpg(launcher, signal.SIGKILL)
    scenes.wait_until(lambda: not is_alive(launcher))
    outdated = worker_pid()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    assert worker_pid() != outdated and not is_alive(outdated)


@pytest.mark.parametrize("cause", ["idle", "quitting"])
def test_a_waiting_worker_goes_away(monkeypatch, cause):
    monkeypatch.setattr(standby, "IDLE_LIMIT_S", 0.2 if cause == "idle" else 600)
    pid = worker_pid()
    if cause == "quitting":
        unwrap(slicer.app).emit_signal("aboutToQuit()")
    scenes.wait_until(lambda: not is_alive(pid))


def test_of_two_workers_only_one_is_kept():
    pids = [job.result()["pid"] for job in (start("describe_worker"), start("describe_worker"))]
    scenes.wait_until(lambda: sum(map(is_alive, pids)) == 1)


@pytest.mark.slow
def test_torch_is_loaded_while_the_user_chooses_inputs():
    widget = application.open_panel("INRRegistration")
    assert not start("describe_worker").result()["has_torch"]
    standby.dismiss()
    widget.enter()
    application.close_panel(widget)
    assert not list(Path(slicer.app.temporaryPath).iterdir())
    assert start("describe_worker").result()["has_torch"]


def test_cancel_ends_the_real_interpreter_within_two_seconds():
    job, pid = start_hanging()
    assert is_alive(pid)
    start_s = time.monotonic()
    job.cancel()
    scenes.wait_until(lambda: not is_alive(pid))
    assert time.monotonic() - start_s < 2
    with pytest.raises(Cancelled):
        job.result()


@pytest.mark.parametrize(
    ("task", "error", "words"),
    [
        ("refuse", InputError, "^fixed: the image is blank$"),
        ("divide_by_zero", WorkerError, "division by zero"),
        ("import_a_missing_package", WorkerError, "missing or damaged.*a_missing_package"),
        ("allocate_too_much", WorkerError, "ran out of memory"),
        ("allocate_too_much_in_torch", WorkerError, "ran out of memory"),
        ("get_killed", WorkerError, "stopped unexpectedly.*memory"),
        ("segfault", WorkerError, "stopped unexpectedly"),
    ],
)
@pytest.mark.slow
def test_a_failing_worker_is_explained(task, error, words):
    with pytest.raises(error, match=words):
        start(task).result()


def test_a_crash_leaves_its_traceback_in_the_log(caplog):
    with pytest.raises(WorkerError):
        start("divide_by_zero").result()
    assert "return 1 / 0" in caplog.text


@pytest.mark.parametrize("launcher", [None, "neither a script nor a program"])
def test_a_worker_that_cannot_start_is_explained(monkeypatch, tmp_path, launcher):
    monkeypatch.setenv("PATH", str(tmp_path))
    if launcher:
        (tmp_path / "PythonSlicer").write_text(launcher)
        (tmp_path / "PythonSlicer").chmod(0o755)
    with pytest.raises(WorkerError, match="could not start"):
        start("succeed")


def test_a_silent_worker_is_stopped(monkeypatch):
    job, pid = start_hanging()
    monkeypatch.setattr(job_module, "SILENCE_LIMIT_S", 0.2)
    with pytest.raises(WorkerError, match="no sign of life"):
        job.result()
    scenes.wait_until(lambda: not is_alive(pid))


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (lambda node: slicer.mrmlScene.RemoveNode(node), '"points" was deleted'),
        (lambda node: slicer.mrmlScene.Clear(), "scene was closed"),
        (lambda node: unwrap(slicer.app).emit_signal("aboutToQuit()"), "Slicer is closing"),
    ],
)
def test_losing_an_input_the_scene_or_the_application_stops_the_worker(event, words):
    node = scenes.add_points()
    job, pid = start_hanging(inputs=[node])
    slicer.mrmlScene.RemoveNode(scenes.add_points(name="bystander"))
    assert job.running
    qt.QTimer.singleShot(0, lambda: event(node))
    with pytest.raises(Cancelled, match=words):
        job.result()
    scenes.wait_until(lambda: not is_alive(pid))


def test_losing_the_temporary_folder_stops_the_worker():
    job, pid = start_hanging()
    shutil.rmtree(*Path(slicer.app.temporaryPath).iterdir())
    with pytest.raises(WorkerError, match="temporary files were lost"):
        job.result()
    scenes.wait_until(lambda: not is_alive(pid))


def test_a_failure_while_adding_nodes_leaves_none():
    def collect(folder, value):
        scenes.load_volume(scenes.ramp_image(), "half of a result")
        raise MemoryError

    nodes = scenes.node_ids()
    with pytest.raises(MemoryError):
        start("succeed", collect).result()
    assert scenes.node_ids() == nodes


@pytest.mark.slow
def test_the_worker_cleans_up_after_a_slicer_that_crashed(tmp_path, monkeypatch):
    script = tmp_path / "crash.py"
    script.write_text(
        "import os\n"
        "from slicer_tests.test_jobs import start_hanging, worker_pid\n"
        "print(start_hanging()[1], worker_pid(), slicer.app.temporaryPath, sep='\\n', flush=True)\n"
        "os._exit(1)\n"
    )
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    crashed = subprocess.run([sys.executable, CHECKOUT / "Testing/run_script.py", script], stdout=subprocess.PIPE)
    busy, waiting, temporary_path = crashed.stdout.decode().splitlines()
    scenes.wait_until(lambda: not (is_alive(busy) or is_alive(waiting)))
    assert not list(Path(temporary_path).iterdir())

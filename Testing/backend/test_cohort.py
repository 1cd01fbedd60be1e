"""`neuralreg batch`, on this machine and on a Dask cluster on loopback."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import SimpleITK as sitk
import torch

from backend.helpers import manifest, run_command
from backend.test_images_dicom import write_series
from neuralreg import BrainShiftSettings, Cancelled, InputError, load_result, run_batch
from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg.results.folder import FILES, LEFT_OUT
from neuralreg.workflows.cohort import job

HEADER = "id,fixed,moving,steps,preset,prealign,region"


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder, phantom = tmp_path_factory.mktemp("scans"), breathing_phantom(spacing_mm=8.0)
    for name in ("fixed", "moving"):
        sitk.WriteImage(getattr(phantom, name), folder / f"{name}.mha")
    sitk.WriteImage(phantom.moving, folder / "moving.mhd")
    return folder


@pytest.fixture
def study(scans, tmp_path):
    return shutil.copytree(scans, tmp_path / "my study ü")


@pytest.fixture
def registrations(monkeypatch, chest_result):
    """Stands in for both engines, and lists the calls."""
    calls = []

    def register(**keywords):
        calls.append(
            keywords | {"threads": (torch.get_num_threads(), sitk.ProcessObject.GetGlobalDefaultNumberOfThreads())}
        )
        if keywords["settings"].seed == 13:
            sitk.Image([100_000] * 3, sitk.sitkFloat64)
        return chest_result

    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # so that no case goes to a child process
    monkeypatch.setitem(job.ENTRY_POINTS, "inr", register)
    monkeypatch.setitem(job.ENTRY_POINTS, "brainshift", register)
    return calls


def rows_of(*ids):
    return [f"{case_id},fixed.mha,moving.mha,5,fast,no,lungs" for case_id in ids]


def summary(output):
    with (output / "summary.csv").open(encoding="utf-8") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def statuses(output):
    return {case_id: row["status"] for case_id, row in summary(output).items()}


@pytest.mark.slow
def test_bad_rows_are_reported_first_and_the_others_run(study, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)  # so that the cases go to as many workers as suit the machine
    (study / "cut.mha").write_bytes((study / "moving.mha").read_bytes()[:2000])
    bad = ["cut,fixed.mha,cut.mha", "lost,fixed.mha,lost.mha", *rows_of("../up", "=1+1", "<b>", "GOOD #1")]
    assert run_command("batch", manifest(study, HEADER, *rows_of("good #1"), *bad), "-o", tmp_path / "out") == 2
    assert [line.startswith("[") for line in capsys.readouterr().out.splitlines()[:-1]] == [False] * 5 + [True] * 2
    rows = summary(tmp_path / "out")
    assert {case_id for case_id, row in rows.items() if row["status"] == "done"} == {"good #1"}
    assert "cut short" in rows["cut"]["message"] and "line 4" in rows["lost"]["message"] and "'=1+1" in rows
    result = load_result(tmp_path / "out/good #1", study / "fixed.mha", study / "moving.mha")
    assert result.verdict == rows["good #1"]["verdict"] and ".mha" not in json.dumps(result.record)
    page = (tmp_path / "out/index.html").read_text(encoding="utf-8")
    assert 'href="good%20%231/report.html"' in page and "<b>" not in page and not (tmp_path / "up").exists()


@pytest.mark.slow
def test_a_second_run_skips_what_is_finished_and_names_what_changed(study, tmp_path, registrations):
    def run(seed, **options):
        lines = "same,fixed.mha,moving.mha,", f"seed,fixed.mha,moving.mha,{seed}", "voxels,fixed.mha,moving.mhd,"
        path = manifest(study, "id,fixed,moving,seed", *lines, "damaged,fixed.mha,moving.mha,")
        registrations.clear()
        return {case.id: case.message for case in run_batch(path, tmp_path / "out", **options) if not case.verdict}

    assert not run(1) and len(registrations) == 4
    study = study.rename(tmp_path / "moved")
    assert not run(1, overwrite=True, device="cpu") and not registrations
    (study / "moving.raw").write_bytes((study / "moving.raw").read_bytes()[::-1])
    (tmp_path / "out/damaged/inverse.h5").write_bytes(b"")
    changed = run(2)
    assert changed["seed"].startswith("seed changed") and changed["voxels"].startswith("moving changed")
    assert "inverse.h5 is damaged" in changed["damaged"] and len(changed) == 3 and not registrations
    assert not run(2, overwrite=True) and len(registrations) == 3


def test_both_kinds_share_a_manifest_and_an_error_stops_no_other_case(study, tmp_path, registrations):
    lines = "a,,fixed.mha,moving.mha,,13,", "b,brainshift,fixed.mha,moving.mha,moving.mhd,,TRUE"
    path = manifest(study, "id,kind,fixed,moving,Structure: Tumour,seed,rigid_only", *lines)
    threads = torch.get_num_threads()
    assert run_command("batch", path, "-o", tmp_path / "out", "--threads", 3, "--seed", 4) == 1
    assert list(statuses(tmp_path / "out").items()) == [("a", "error"), ("b", "done")]
    assert summary(tmp_path / "out")["a"]["message"].startswith("out of memory; ")
    sweep = registrations[1]
    assert (sweep["us"], sweep["mr"]) == (study / "fixed.mha", study / "moving.mha")
    assert sweep["settings"] == BrainShiftSettings(True, 4) and sweep["structures"] == {"Tumour": study / "moving.mhd"}
    assert sweep["threads"] == (3, 3) and torch.get_num_threads() == threads


@pytest.mark.parametrize("shards", [("1/2", "2/2"), ("1/2", "0/2")])
@pytest.mark.slow
def test_shards_share_the_rows_and_one_summary(study, tmp_path, registrations, shards):
    path, output = manifest(study, HEADER, *rows_of("a", "b", "c")), tmp_path / "out"
    run_batch(path, output, shard=shards[0])
    assert statuses(output) == {"a": "done", "b": "pending", "c": "done"}
    assert [case.id for case in run_batch(path, output, shard=shards[1])] == ["b"] and len(registrations) == 3

    for case_id, change in (
        ("b", {"mean_after_mm": 9, "verdict": "ok"}),
        ("c", {"mean_after_mm": 1, "verdict": "failed"}),
    ):
        record = json.loads((output / case_id / "result.json").read_text())
        record["qc"]["verdict"], record["landmarks"]["mean_after_mm"] = change["verdict"], change["mean_after_mm"]
        (output / case_id / "result.json").write_text(json.dumps(record))
    assert run_command("batch", path, "-o", output, "--summary-only") == 3
    assert list(summary(output)) == ["c", "b", "a"]


@pytest.mark.slow
def test_the_summary_gives_dice_and_only_the_columns_that_were_measured(study, tmp_path, registrations):
    path, output = manifest(study, HEADER, *rows_of("a", "b")), tmp_path / "out"
    run_batch(path, output)
    assert [name for name in summary(output)["a"] if "dice" in name or "landmark" in name] == [
        "landmark_before_mm",
        "landmark_after_mm",
    ]
    assert "Dice" not in (output / "index.html").read_text(encoding="utf-8")

    for case_id, overlaps in (("a", (0.9, 0.8)), ("b", (0.7, 0))):
        record = json.loads((output / case_id / "result.json").read_text())
        record["landmarks"] = None
        record["qc"]["labels"] = [{"label": 1, "dice_before": each / 2, "dice_after": each} for each in overlaps]
        (output / case_id / "result.json").write_text(json.dumps(record))
    run_batch(path, output, summary_only=True)
    rows, page = summary(output), (output / "index.html").read_text(encoding="utf-8")
    found = [(row["id"], row["mean_dice_before"], row["mean_dice_after"]) for row in rows.values()]
    assert found == [("b", "0.175", "0.35"), ("a", "0.425", "0.85")]
    assert "landmark_after_mm" not in rows["a"] and "Landmark" not in page and ">0.85<" in page


def test_a_cancel_keeps_what_is_finished(study, tmp_path, registrations):
    with pytest.raises(Cancelled):
        run_batch(manifest(study, HEADER, *rows_of("a", "b")), tmp_path, is_cancelled=lambda: bool(registrations))
    assert statuses(tmp_path) == {"a": "done", "b": "pending"}


def test_files_that_are_not_the_batchs_own_are_never_replaced(study, registrations):
    (study / "index.html").write_text("mine")
    (study / "a").mkdir()
    shutil.copy(study / "moving.mha", study / "a/warped.nrrd")
    path = manifest(study, "id,fixed,moving", "a,fixed.mha,a/warped.nrrd")
    with pytest.raises(InputError, match=r"index\.html is not ours"):
        run_batch(path, study, overwrite=True)
    (study / "index.html").unlink()
    (case,) = run_batch(path, study, overwrite=True)
    assert "would replace the input" in case.message and not registrations


def test_a_copy_without_its_hidden_notes_goes_on_and_a_cut_file_is_noticed(study, tmp_path, registrations):
    path, output = manifest(study, HEADER, *rows_of("a", "b")), tmp_path / "out"
    run_batch(path, output)
    shutil.rmtree(output / ".batch")
    (output / "a/transform.h5").write_bytes(b"cut")
    for options in ({"summary_only": True}, {}):
        run_batch(path, output, **options)
        assert statuses(output) == {"a": "changed", "b": "done"} and len(registrations) == 2
        assert summary(output)["a"]["message"].startswith("result folder: its transform.h5 is damaged")


@pytest.mark.parametrize(
    "where", ["neuralreg.workflows.cohort.job.fingerprint", "neuralreg.workflows.cohort.job.JobResult"]
)
def test_ctrl_c_never_reports_a_finished_case_as_unfinished(study, tmp_path, registrations, monkeypatch, where):
    """While a finished case is checked, and just after a changed one was saved."""

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    path = manifest(study, HEADER, *rows_of("a"))
    run_batch(path, tmp_path / "out")
    monkeypatch.setattr(where, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_batch(path, tmp_path / "out", seed=int(where.endswith("JobResult")), overwrite=True)
    assert statuses(tmp_path / "out") == {"a": "done"}


def test_an_interrupted_redo_does_not_pass_the_old_result_as_done(study, tmp_path, registrations, monkeypatch):
    def interrupt(**_):
        raise KeyboardInterrupt

    path = manifest(study, HEADER, *rows_of("a"))
    run_batch(path, tmp_path / "out")
    monkeypatch.setitem(job.ENTRY_POINTS, "inr", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_batch(path, tmp_path / "out", seed=1, overwrite=True)
    assert statuses(tmp_path / "out") == {"a": "changed"}


def test_only_the_terminal_names_paths_and_dicom_text(study, tmp_path, capsys):
    for number in (1, 2):
        write_series(study / f"Doe scans/{number}", number=number, extra={0x0008103E: ("LO", f"Doe chest {number}")})
    (study / "Doe cut.mha").write_bytes((study / "moving.mha").read_bytes()[:2000])
    (study / "Doe.csv").write_text("label,l,p,s\na,1,2,3\nJane Doe,4\n")
    lines = (
        "several,Doe scans,moving.mha",
        "picked,Doe scans,moving.mha,Doe head",
        "cut,fixed.mha,Doe cut.mha",
        "lost,fixed.mha,Doe's lost.mha",
        "points,fixed.mha,moving.mha,,Doe.csv,Doe.csv",
    )
    path = manifest(study, "id,fixed,moving,fixed_series,fixed_landmarks,moving_landmarks", *lines)
    assert run_command("batch", path, "-o", tmp_path / "out") == 2
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("Doe chest 2", "Doe head", "Doe cut.mha", "Doe's lost.mha", "Jane Doe"))
    passed_on = "".join(each.read_text("utf-8") for each in (tmp_path / "out").rglob("*") if each.is_file())
    assert not any(text in passed_on for text in ("Doe ", "Doe.", "Doe'", "study", tmp_path.name))
    rows = summary(tmp_path / "out")
    assert rows["cut"]["message"].startswith("moving image: ") and "cut short" in rows["cut"]["message"]
    assert rows["several"]["message"].startswith("fixed image") and "No such file" in rows["lost"]["message"]


@pytest.mark.slow
def test_a_kill_during_a_save_loses_only_that_case(study, tmp_path, registrations):
    path, output = manifest(study, HEADER, *rows_of("a", "b", "c")), tmp_path / "out"
    script = """if True:
        import os, pathlib, signal, sys, neuralreg
        rename = pathlib.Path.rename
        def fatal(source, target):
            if target.parts[-2:] == ("b", "warped.nrrd"):
                os.kill(os.getpid(), signal.SIGKILL)
            return rename(source, target)
        pathlib.Path.rename = fatal
        neuralreg.run_batch(*sys.argv[1:])
    """
    assert subprocess.run([sys.executable, "-c", script, path, output]).returncode == -signal.SIGKILL
    assert (output / "b/transform.h5").exists() and not (output / "b/result.json").exists()
    messages = []
    run_batch(path, output, on_message=messages.append)
    assert len(registrations) == 2 and set(statuses(output).values()) == {"done"} and "] b:" in messages[-1]
    assert {each.name for each in (output / "b").iterdir()} == set(FILES) - {LEFT_OUT}


@pytest.mark.slow
def test_a_cluster_finishes_although_a_worker_is_killed(study, tmp_path):
    distributed = pytest.importorskip("distributed")
    path, output = manifest(study, HEADER, *rows_of(*"abcd")), tmp_path / "out"
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, processes=True, **loopback) as cluster, cluster.get_client() as client:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host=127.0.0.1", "--nthreads=1"]
        manual = (Path(__file__).parents[2] / "docs/reference/batch.md").read_text(encoding="utf-8")
        command += re.search(r"^dask worker .*(--memory-limit \S+)", manual, re.MULTILINE)[1].split()
        command += ["--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
        workers = [subprocess.Popen(command) for _ in range(2)]
        deadline = time.monotonic() + 300
        try:
            client.wait_for_workers(2, timeout=120)
            assert [worker.memory_limit for worker in cluster.scheduler.workers.values()] == [0, 0]
            victim = next(name for name, pid in client.run(os.getpid).items() if pid == workers[0].pid)
            with ThreadPoolExecutor() as pool:
                options = {"scheduler": address, "threads": 1, "is_cancelled": lambda: time.monotonic() > deadline}
                batch = pool.submit(run_batch, path, output, **options)
                while not (batch.done() or client.call_stack().get(victim)):
                    time.sleep(0.05)
                assert not batch.done()
                workers[0].kill()
                cases = batch.result()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert statuses(output) == dict.fromkeys("abcd", "done")
    assert len({case.mean_error_bound_mm for case in cases}) == 1


@pytest.mark.slow
def test_a_case_that_kills_its_workers_takes_no_other_along_and_their_loss_is_announced(study, tmp_path):
    distributed = pytest.importorskip("distributed")
    # Each case is refused as soon as it runs, so that no worker needs torch.
    (study / "empty.mha").touch()
    path = manifest(study, "id,fixed,moving", *(f"{name},empty.mha,empty.mha" for name in ("killer", "a", "b")))
    script = """if True:
        import os, time
        from distributed.cli.dask_worker import main
        from neuralreg.workflows.cohort import job
        fingerprint = job.fingerprint
        def fatal(case):
            if case.id != "killer":
                return fingerprint(case)
            time.sleep(1)
            os._exit(1)
        job.fingerprint = fatal
        main()
    """
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    loopback["scheduler_kwargs"]["allowed_failures"] = 1
    with distributed.LocalCluster(n_workers=0, processes=True, **loopback) as cluster:
        command = [sys.executable, "-c", script, cluster.scheduler_address, "--host=127.0.0.1", "--nthreads=1"]
        command += ["--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
        workers, messages, deadline = [], [], time.monotonic() + 120

        def replace_a_dead_worker():
            """Only once the loss has been announced."""
            if sum("no workers" in line for line in messages) > len(workers):
                workers.append(subprocess.Popen(command))
            return time.monotonic() > deadline

        try:
            options = {"on_message": messages.append, "is_cancelled": replace_a_dead_worker}
            run_batch(path, tmp_path / "out", scheduler=cluster.scheduler_address, **options)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert statuses(tmp_path / "out") == {"killer": "error", "a": "refused", "b": "refused"}
    assert "--memory-limit" in summary(tmp_path / "out")["killer"]["message"]

"""Saving destroys nothing of the user's, and errors end in a plain line that leaks nothing."""

import stat
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.helpers import run_command
from neuralreg import InputError
from neuralreg.cli import main
from neuralreg.errors import shareable
from neuralreg.io.atomic import atomic_write
from neuralreg.quality.record import without_list_names


def test_overwrite_deletes_what_the_old_result_lists_and_nothing_else(chest_result, tmp_path, capsys):
    without_landmarks = chest_result.with_parts(landmark_errors=None)
    chest_result.save(tmp_path, report=False, extras={"points.csv": lambda path: path.write_text("listed")})
    without_landmarks.save(tmp_path, overwrite=True, report=False)
    assert not list(tmp_path.glob("*.csv"))

    for name in ("landmarks.csv", "report.html"):
        (tmp_path / name).write_text("mine")
    without_landmarks.save(tmp_path, overwrite=True, report=False)
    with pytest.raises(InputError, match=r"landmarks\.csv is not ours"):
        chest_result.save(tmp_path, overwrite=True, report=False)
    assert (tmp_path / "report.html").read_text() == "mine"
    (tmp_path / "report.html").unlink()
    landmarks = "--fixed-landmarks", "a.csv", "--moving-landmarks", "b.csv"
    assert run_command("register", "a.nrrd", "b.nrrd", "-o", tmp_path, "--overwrite", *landmarks) == 2
    assert "landmarks.csv is not ours" in capsys.readouterr().err, "it is refused before any input is read"
    assert (tmp_path / "landmarks.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["warped.nrrd", "landmarks.csv", "report.html"])
def test_overwrite_replaces_nothing_in_a_folder_without_a_result(chest_result, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="not ours"):
        chest_result.save(tmp_path, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("name", ["weights.npz", "history.csv"])
def test_a_training_replaces_no_file_that_it_did_not_write(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert run_command("train", "-o", tmp_path, "--heads", tmp_path) == 2
    assert f"{name} is not ours" in capsys.readouterr().err


def test_a_scratch_folder_is_an_ordinary_folder_at_the_path_as_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with atomic_write("new/file.txt") as scratch:
        assert scratch.parent.parent == Path("new")
        assert stat.S_IMODE(scratch.parent.stat().st_mode) == stat.S_IMODE(Path("new").stat().st_mode)
        scratch.write_text("whole")
    assert [path.name for path in Path("new").iterdir()] == ["file.txt"]


def taken_for_a_bad_file():
    try:
        sitk.Image([100_000] * 3, sitk.sitkFloat64)
    except RuntimeError:
        raise InputError("it cannot be read") from None


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: sitk.Image([100_000] * 3, sitk.sitkFloat64),
        lambda: np.empty([100_000] * 3),
        lambda: torch.empty([100_000] * 3),
        taken_for_a_bad_file,
    ],
    ids=["ITK", "numpy", "torch", "in a reader"],
)
def test_running_out_of_memory_ends_with_one_line(monkeypatch, capsys, allocate):
    monkeypatch.setattr(main, "app", lambda *_, **__: allocate())
    assert run_command() == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("neuralreg: out of memory; ")


def test_a_bug_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(main, "app", lambda *_, **__: torch.zeros(2) + torch.zeros(3))
    with pytest.raises(RuntimeError, match="must match"):
        run_command()


@pytest.mark.parametrize("path", ["/data/Jane Doe/ct", "C:\\Jane Doe\\ct", "\\\\server\\Jane Doe", "/Jane's/Doe"])
@pytest.mark.parametrize(
    "message", ["fixed image {}: it holds Doe chest", "fixed image: [Errno 5] {!r}", "fixed (path={})"]
)
def test_a_shareable_message_holds_no_path_of_any_system(path, message):
    shared = shareable(message.format(path))
    assert shared.startswith("fixed") and "Doe" not in shared and "Jane" not in shared and shareable(shared) == shared


def test_a_shareable_message_keeps_apostrophes_and_fractions():
    message = "the image's mask and the points' space differ in 1/2 of a / b"
    assert shareable(message) == message


@settings(max_examples=100, derandomize=True, database=None)
@given(st.sets(st.from_regex(r"(Doe)?[ab-]{1,3}-[12]", fullmatch=True)))
def test_shown_labels_stay_distinct_and_hold_no_list_name(labels):
    shown = set(without_list_names(labels).values())
    assert len(shown) == len(labels) and "Doe" not in "".join(shown)

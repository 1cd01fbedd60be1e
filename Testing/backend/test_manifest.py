"""Reading a cohort's manifest, and checking its rows."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.helpers import manifest
from neuralreg import InputError, Settings
from neuralreg.workflows.cohort.manifest import BadRow, read_manifest


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A manifest's files must exist, but are not read."""
    folder = tmp_path_factory.mktemp("my study ü")
    for name in ("fixed.mha", "moving.mha"):
        (folder / name).touch()
    return folder


def test_a_manifest_as_a_spreadsheet_saves_it(study):
    header = "Moving ; ID ;Fixed;Steps;Prealign;Notes;;"
    lines = "\ufeffLung study;;;", "", header, '.\\moving.mha;007;fixed.mha;5,0;FALSE;"a; b"', ";;;", header, "# end"
    table = read_manifest(manifest(study, *lines), {})
    (case,) = table.rows
    assert (case.id, case.settings) == ("007", Settings(steps=5, prealign=False))
    assert case.files["moving"] == study / "moving.mha" and table.ignored_columns == ("notes",)


@pytest.mark.parametrize(("steps", "tolerance"), [("300", "0,75"), ("3.00E+02", "7.5E-01"), ("3,00E+02", "7,50E-01")])
def test_numbers_as_a_spreadsheet_formats_them(study, steps, tolerance):
    path = manifest(study, "id;fixed;moving;steps;tolerance", f"a;fixed.mha;moving.mha;{steps};{tolerance}")
    assert read_manifest(path, {}).rows[0].settings == Settings(steps=300, tolerance=0.75)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("id,fixed,moving,fixed_maks", "a,b,c,d"), "correct it to fixed_mask"),
        (("id,fixed,moving,Fixed", "a,b,c,d"), "appears twice"),
        (("id,fixed", "a,b"), "no header"),
        (("id,fixed,moving",), "no case"),
        (("id,fixed,moving", 'a,"b,c', "d,e,f"), "badly quoted"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(study, lines, message):
    with pytest.raises(InputError, match=message):
        read_manifest(manifest(study, *lines), {})


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("preset", "quick", "unknown"),
        ("steps", '"1,000"', "whole number"),
        ("steps", "1,000", "more cells"),
        ("rigid_only", "yes", "does not apply"),
        ("mr", "moving.mha", "same input"),
        ("fixed_landmarks", "fixed.mha", "moving_landmarks: the cell is empty"),
    ],
)
def test_a_row_is_checked_before_any_work(study, column, cell, message):
    (row,) = read_manifest(manifest(study, f"id,fixed,moving,{column}", f"a,fixed.mha,moving.mha,{cell}"), {}).rows
    assert row.message.startswith("line 2") and message in row.message


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.text("a1./\\ =+@-'\t\0:é", max_size=5))
def test_an_id_that_is_accepted_is_one_plain_folder(study, case_id):
    (row,) = read_manifest(manifest(study, "id,fixed,moving", f'"{case_id}",fixed.mha,moving.mha'), {}).rows
    assert isinstance(row, BadRow) or ((study / row.id).resolve().parent == study and row.id[0] in "a1é")

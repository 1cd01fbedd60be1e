"""The walk-throughs' launcher, with a script in Slicer's place. It must pass only a run that ended whole and clean."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from walkthroughs import NAMES

TESTING = Path(__file__).parents[1]
PRETENDED_SLICER = """#!{python}
import json, os, sys
for number, (name, problems) in enumerate({outcomes}):
    with open("part", "w") as file:
        json.dump(dict(name=name, seconds=1, problems=problems, warnings=[]), file)
    os.rename("part", f"outcome-{{number}}.json")
sys.exit({status})
"""


@pytest.mark.parametrize(
    ("outcomes", "status", "says"),
    [
        ([("pair", []), ("series", [])], 0, "2 of 2 passed"),
        ([("pair", ["An error in the log"]), ("series", [])], 0, "An error in the log"),
        ([("pair", [])], 0, "Not finished: series"),
        ([("pair", []), ("series", [])], 139, "status 139"),
    ],
)
def test_exit_status(tmp_path, outcomes, status, says):
    slicer = tmp_path / "Slicer"
    slicer.write_text(PRETENDED_SLICER.format(python=sys.executable, outcomes=outcomes, status=status))
    slicer.chmod(0o755)
    # -S leaves out the installed packages: the launcher may need none.
    command = [sys.executable, "-S", TESTING / "run_in_slicer.py", slicer, "--only", "pair", "--only", "series"]
    environment = os.environ | {"DISPLAY": "unused", "TMPDIR": str(tmp_path)}
    finished = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert says in finished.stdout and (finished.returncode == 0) == (says == "2 of 2 passed")


def test_every_walkthrough_is_listed():
    found = {path.stem for path in TESTING.glob("walkthroughs/*.py") if "\ndef run(user)" in path.read_text()}
    assert found == {*NAMES, "screenshots"}

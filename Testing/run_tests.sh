#!/bin/sh
# Sets up what the checks need, then runs them all. Arguments go to pytest.
# VENV names the virtual environment to make or reuse (default .venv), and PYTHON what makes it (default python3).
# SLICER is the absolute path of a desktop Slicer. If it is set, the manual's walk-throughs run there too.
set -eu
cd "$(dirname "$0")/.."
venv=${VENV:-.venv}

# Off-screen OpenGL for the slice views, what Qt needs for the panel, and the programs that tests run.
system_packages="chromium cmake fonts-dejavu-core libdbus-1-3 libegl-mesa0 libegl1 libfontconfig1 libgl1 libgl1-mesa-dri
    libglib2.0-0 libxkbcommon0 procps dicom3tools plastimatch"
if ! command -v apt-get >/dev/null; then
    echo "No apt-get here. If tests fail to start, install this system's equivalents of:" $system_packages
elif ! plan=$(apt-get --simulate --no-upgrade install $system_packages 2>&1) || echo "$plan" | grep -q '^Inst '; then
    if [ "$(id -u)" -eq 0 ]; then as_root=env; else as_root=sudo; fi
    $as_root apt-get update -qq
    $as_root DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-upgrade --no-install-recommends $system_packages
fi

[ -x "$venv/bin/python" ] || "${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/python" -m pip install --quiet torch==2.13.0  # first, so that the project's open range picks no other
"$venv/bin/python" -m pip install --quiet --editable '.[test]'

"$venv/bin/python" -m ruff check
"$venv/bin/python" -m ruff format --check
"$venv/bin/python" -m mypy
PYTHONPATH=src "$venv/bin/lint-imports" --no-cache
# Torch's idle threads would spin, and hold up the other process.
OMP_WAIT_POLICY=passive "$venv/bin/python" -m pytest --numprocesses 2 --dist loadfile "$@"
[ -z "${SLICER:-}" ] || "$venv/bin/python" Testing/run_in_slicer.py "$SLICER"

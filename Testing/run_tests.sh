#!/bin/sh
# Sets up what the checks need, then runs them all. Arguments go to pytest.
# The backend is tested in .venv, on the Python of .python-version. The modules are tested in .venv-slicer, on the one
# that Slicer bundles, which SLICER_PYTHON names (default python3.12).
# SLICER is the absolute path of a desktop Slicer. If it is set, the manual's walk-throughs run there too.
set -eu
cd "$(dirname "$0")/.."

[ -x .venv/bin/python ] || "python$(cat .python-version)" -m venv .venv
.venv/bin/python -m pip install --quiet uv  # it links the two environments to one download of torch's libraries
[ -x .venv-slicer/bin/python ] || PYENV_VERSION=3.12 "${SLICER_PYTHON:-python3.12}" -m venv .venv-slicer
.venv/bin/uv pip install --quiet --python .venv-slicer --editable '.[test,test-slicer]' &
installing=$!

# Off-screen OpenGL for the slice views, what Qt needs for the panel, and the programs that tests run.
system_packages="chromium cmake g++ fonts-dejavu-core libdbus-1-3 libegl-mesa0 libegl1 libfontconfig1 libgl1 libgl1-mesa-dri
    libglib2.0-0 libxkbcommon0 procps dicom3tools plastimatch"
if ! command -v apt-get >/dev/null; then
    echo "No apt-get here. If tests fail to start, install this system's equivalents of:" $system_packages
elif ! plan=$(apt-get --simulate --no-upgrade install $system_packages 2>&1) || echo "$plan" | grep -q '^Inst '; then
    if [ "$(id -u)" -eq 0 ]; then as_root=env; else as_root=sudo; fi
    $as_root apt-get update -qq
    $as_root DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-upgrade --no-install-recommends $system_packages
fi

.venv/bin/uv pip install --quiet --python .venv --editable '.[meshes,test]'  # this one needs g++
wait $installing

.venv/bin/ruff check
.venv/bin/ruff format --check
PYTHONPATH=src .venv/bin/lint-imports --no-cache
.venv-slicer/bin/mypy &  # on 3.12, since numpy 2.6's type stubs would make it take many minutes
checking_types=$!

unset PYTHONDONTWRITEBYTECODE  # uv compiles nothing, and each command that a test starts would compile torch anew
in_two_processes() {
    python=$1
    shift
    # With both cores busy, more threads only cost time. Tests of threads ask for their own, which must not spin.
    OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive \
        "$python" -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 15 "$@"
}
in_two_processes .venv/bin/python Testing/backend "$@"
wait $checking_types
in_two_processes .venv-slicer/bin/python Testing/slicer_tests \
    Testing/backend/test_frames.py::test_sequences_that_slicer_wrote "$@"
[ -z "${SLICER:-}" ] || .venv-slicer/bin/python Testing/run_in_slicer.py "$SLICER"

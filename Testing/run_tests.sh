#!/bin/sh
# Sets up what the checks need, then runs them all. Arguments go to pytest.
# The backend is tested in .venv, on the Python of .python-version. The modules are tested in .venv-slicer, on the one
# that Slicer bundles, which SLICER_PYTHON names (default python3.12).
# SLICER is the absolute path of a desktop Slicer. If it is set, the manual's walk-throughs run there too.
set -eu
cd "$(dirname "$0")/.."

unset PYTHONDONTWRITEBYTECODE  # uv compiles nothing, and each command that a test starts would compile torch anew

install_system_packages() {
    # Off-screen OpenGL for the slice views, what Qt needs for the panel, and the programs that tests run.
    packages="chromium cmake g++ fonts-dejavu-core libdbus-1-3 libegl-mesa0 libegl1 libfontconfig1 libgl1 libgl1-mesa-dri
        libglib2.0-0 libxkbcommon0 procps dicom3tools plastimatch"
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here. If tests fail to start, install this system's equivalents of:" $packages
    elif ! plan=$(apt-get --simulate --no-upgrade install $packages 2>&1) || echo "$plan" | grep -q '^Inst '; then
        if [ "$(id -u)" -eq 0 ]; then as_root=env; else as_root=sudo; fi
        $as_root apt-get update -qq
        $as_root DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-upgrade --no-install-recommends $packages
    fi
}

install_into() {
    # Triton takes a gigabyte, and only torch.compile needs it.
    echo triton | .venv/bin/uv pip install --quiet --excludes /dev/stdin --python "$1" --editable "$2"
}

run_pytest() {
    environment=$1
    shift
    # With both cores busy, more threads only cost time. Tests of threads ask for their own, which must not spin.
    OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive "$environment/bin/python" -m pytest -o cache_dir="$environment/.pytest_cache" \
        --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 15 "$@"
}

modules_log=$(mktemp) mypy_log=$(mktemp)
trap 'wait; rm -f "$modules_log" "$mypy_log"' EXIT

[ -x .venv/bin/python ] || "python$(cat .python-version)" -m venv .venv
[ -x .venv/bin/uv ] || .venv/bin/python -m pip install --quiet uv
[ -x .venv-slicer/bin/python ] || PYENV_VERSION=3.12 "${SLICER_PYTHON:-python3.12}" -m venv --without-pip .venv-slicer
command -v g++ >/dev/null || install_system_packages  # pyjpegls is compiled
install_into .venv '.[meshes,test]' &
installing=$!
install_system_packages
wait $installing

.venv/bin/ruff check
.venv/bin/ruff format --check
PYTHONPATH=src .venv/bin/lint-imports --no-cache

# The long checks run side by side, so that no core idles. Only the backend's tests print as they go.
check_modules() {
    install_into .venv-slicer '.[test,test-slicer]'  # after .venv, whose download of CUDA's libraries it links to
    .venv-slicer/bin/mypy >"$mypy_log" 2>&1 &  # on 3.12, since numpy 2.6's type stubs would make it take many minutes
    failed=0
    run_pytest .venv-slicer Testing/slicer_tests Testing/backend/test_frames.py::test_sequences_that_slicer_wrote "$@" ||
        failed=1
    wait $! || failed=1
    return $failed
}
check_modules "$@" >"$modules_log" 2>&1 &
failed=0
run_pytest .venv Testing/backend "$@" || failed=1
wait $! || failed=1
cat "$mypy_log" "$modules_log"
[ $failed -eq 0 ] || exit 1

[ -z "${SLICER:-}" ] || .venv-slicer/bin/python Testing/run_in_slicer.py "$SLICER"

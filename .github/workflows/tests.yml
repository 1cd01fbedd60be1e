# This workflow has been checked with actionlint, but has never run on GitHub.
#
# The project needs Python 3.12 or later, since Slicer bundles 3.12. It is developed on 3.14 (.python-version), since
# h5py has no build for 3.15 yet. On 3.14, pyjpegls is compiled with the runner's C++ compiler.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    name: Every check, on Linux
    runs-on: ubuntu-latest
    container: python:3.14-bookworm # run_tests.sh installs Debian's packages
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - name: Get Python 3.12 for the modules, since slicer-core has no build for 3.14
        run: |
          pip install uv
          uv python install 3.12
          echo "SLICER_PYTHON=$(uv python find --no-project 3.12)" >> "$GITHUB_ENV"
      - run: Testing/run_tests.sh

  backend:
    name: The backend, on ${{ matrix.os }} with Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-latest, python: "3.14" }
          - { os: macos-latest, python: "3.14" }
          - { os: ubuntu-latest, python: "3.12", pins: torch==2.2.2 numpy==1.26.4 } # what Slicer gets on a Mac
    env:
      OMP_WAIT_POLICY: passive
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: python -m pip install ${{ matrix.pins }} --editable ".[meshes,test]"
      - run: python -m pytest Testing/backend --numprocesses 2 --dist loadfile

# This workflow has been checked with actionlint, but has never run on GitHub.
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
    container: python:3.12-bookworm # run_tests.sh installs Debian's packages
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: Testing/run_tests.sh

  backend:
    name: The backend, on ${{ matrix.os }} with ${{ matrix.packages }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-latest, packages: torch==2.13.0 }
          - { os: macos-latest, packages: torch==2.13.0 }
          - { os: ubuntu-latest, packages: torch==2.2.2 numpy==1.26.4 } # what Slicer gets on a Mac
    env:
      OMP_WAIT_POLICY: passive
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: python -m pip install ${{ matrix.packages }} --editable ".[dask,meshes]" hypothesis pytest pytest-xdist
      # Those two files compare with slicer-core, which only the first job installs.
      - run: >-
          python -m pytest Testing/backend --numprocesses 2 --dist loadfile
          --ignore Testing/backend/test_apply.py --ignore Testing/backend/test_apply_shapes.py

"""What CMake ships, and that the module runs from there and from a checkout."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from standins.application import CHECKOUT

# Stands in for Slicer's CMake package. Like the real macro, it merges the listed files of every call into one folder.
SLICER_CONFIG = """
set(Slicer_USE_FILE "${CMAKE_CURRENT_LIST_DIR}/empty.cmake")
set(Slicer_EXTENSION_GENERATE_CONFIG "${Slicer_USE_FILE}")
set(Slicer_EXTENSION_CPACK "${Slicer_USE_FILE}")
set(BUILD_TESTING ON)
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MY "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file IN LISTS MY_UNPARSED_ARGUMENTS MY_SCRIPTS MY_RESOURCES)
    if(EXISTS "${CMAKE_BINARY_DIR}/modules/${file}")
      message(FATAL_ERROR "${file} is shipped twice")
    endif()
    configure_file("${file}" "${CMAKE_BINARY_DIR}/modules/${file}" COPYONLY)
  endforeach()
endfunction()
function(slicer_add_python_unittest keyword script)
  if(NOT EXISTS "${script}")
    message(FATAL_ERROR "${script} does not exist")
  endif()
endfunction()
"""


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if not any(part == "__pycache__" or part.startswith(".") for part in path.parts)}


def run_script(folder, text, *options):
    (folder / "script.py").write_text(text)
    command = [sys.executable, CHECKOUT / "Testing/run_script.py", *options, folder / "script.py"]
    finished = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.splitlines()


@pytest.fixture(scope="module")
def built_modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    (folder / "SlicerConfig.cmake").write_text(SLICER_CONFIG)
    (folder / "empty.cmake").touch()
    subprocess.run(["cmake", "-S", CHECKOUT, "-B", folder, f"-DSlicer_DIR={folder}"], check=True)
    return folder / "modules"


def test_every_source_and_resource_file_is_in_the_cmake_lists(built_modules):
    folders = [CHECKOUT / "src", *(path.parent for path in CHECKOUT.glob("*/*.py") if path.stem == path.parent.name)]
    sources = set().union(*map(files_in, folders)) - {Path("CMakeLists.txt")}
    assert files_in(built_modules) == sources


@pytest.mark.slow
def test_a_built_extension_runs_its_own_packages(built_modules, tmp_path):
    script = (
        "import neuralreg\n"
        "from neuralreg_slicer.jobs.job import WorkerJob\n"
        "print(neuralreg.__file__)\n"
        "task = 'slicer_tests.worker_tasks:locate_backend'\n"
        "print(WorkerJob(task, lambda folder: {}, lambda folder, path: path).result())\n"
    )
    script = f"import os\nos.environ['PYTHONPATH'] = {str(CHECKOUT / 'Testing')!r}\n{script}"
    in_slicer, in_worker = run_script(tmp_path, script, "--additional-module-path", built_modules)
    assert Path(in_slicer) == Path(in_worker) == built_modules / "neuralreg/__init__.py"


@pytest.mark.slow
def test_start_up_imports_no_backend_the_panel_no_torch_and_nothing_freezes_the_collector(tmp_path):
    script = (
        "import gc, sys\n"
        "frozen_by_python = gc.get_freeze_count()\n"
        "from standins.application import open_panel\n"
        "print([name for name in ('neuralreg', 'SimpleITK', 'torch') if name in sys.modules])\n"
        "open_panel('INRRegistration'), open_panel('MRUSBrainShift')\n"
        "INRRegistrationLogic().load_demo(10.0)\n"
        "print('torch' in sys.modules)\n"
        "import neuralreg\n"
        "from neuralreg.phantoms.breathing import breathing_phantom\n"
        "pair = breathing_phantom(10.0)\n"
        "neuralreg.register(pair.fixed, pair.moving, settings=neuralreg.Settings(model='rigid', prealign=False))\n"
        "print(gc.get_freeze_count() > frozen_by_python)\n"
    )
    assert run_script(tmp_path, script) == ["[]", "False", "False"]


@pytest.mark.parametrize("module_name", ["INRRegistration", "MRUSBrainShift"])
@pytest.mark.slow
def test_a_checkout_finds_its_packages_without_being_installed(tmp_path, module_name):
    checkout = tmp_path / "checkout"
    for folder in (module_name, "src"):
        shutil.copytree(CHECKOUT / folder, checkout / folder)
    script = "import neuralreg_slicer\nprint(neuralreg_slicer.__file__)\n"
    [location] = run_script(tmp_path, script, "--additional-module-path", checkout / module_name)
    assert Path(location).is_relative_to(checkout)


def test_the_catalog_entry_agrees_with_cmake():
    entry = json.loads((CHECKOUT / "Resources/NeuralRegistration.json").read_text())
    cmake = (CHECKOUT / "CMakeLists.txt").read_text()
    assert {"$schema", "category", "scm_url"} <= entry.keys()
    assert f"set(EXTENSION_DEPENDS {' '.join(entry['build_dependencies'])})" in cmake
    # The catalog reads the addresses as they are written, and has a rule for the repository's name.
    repository = entry["scm_url"].removesuffix(".git")
    assert repository.startswith("https://") and repository.rpartition("/")[2].startswith("Slicer")
    for variable in ("ICONURL", "SCREENSHOTURLS"):
        for address in re.search(rf'set\(EXTENSION_{variable} "(.+)"\)', cmake)[1].split():
            assert (CHECKOUT / address.removeprefix(f"{repository}/raw/main/")).is_file(), address

"""Installing torch, against a recorded PyTorchUtils and a pretended list of installed packages."""

import subprocess
import sys
import types
from importlib import metadata

import pytest
import slicer

from neuralreg_slicer.errors import SetupError
from neuralreg_slicer.jobs import torch_setup
from neuralreg_slicer.jobs.torch_setup import ensure_jinja, ensure_torch
from slicer_tests import scenes
from standins.pythonqt import unwrap
from standins.widgets import ctkMessageBox


@pytest.fixture
def computer(monkeypatch):
    """A Slicer with NumPy 2 and no torch. Installing gives `torch_on_offer`, and is recorded in `installs`.

    With None on offer, pip fails.
    """
    state = types.SimpleNamespace(packages={"numpy": "2.4.6"}, installs=[], torch_on_offer="2.13.0+cpu")

    def version(package):
        if package not in state.packages:
            raise metadata.PackageNotFoundError(package)
        return state.packages[package]

    def run_pip(requirements):
        if state.torch_on_offer is None:
            raise subprocess.CalledProcessError(1, ["PythonSlicer", "-m", "pip", "install", requirements])
        state.installs.append(requirements)

    class PyTorchUtilsLogic:
        def installTorch(self, askConfirmation=False, forceComputationBackend=None, torchVersionRequirement=None):
            run_pip(f"torch{torchVersionRequirement}")
            state.packages["torch"] = state.torch_on_offer

    def pip_install(requirements):
        run_pip(requirements)
        state.packages["numpy"] = "1.26.4"

    monkeypatch.setattr(metadata, "version", version)
    monkeypatch.setattr(torch_setup, "np", types.SimpleNamespace(__version__="2.4.6"))
    monkeypatch.setattr(torch_setup, "_is_mac", lambda: False)
    monkeypatch.setattr(slicer.util, "pip_install", pip_install)
    monkeypatch.setitem(sys.modules, "PyTorchUtils", types.SimpleNamespace(PyTorchUtilsLogic=PyTorchUtilsLogic))
    return state


@pytest.mark.parametrize("before", [{}, {"torch": "1.13.1"}])
def test_torch_is_installed_once_and_with_consent(computer, before):
    computer.packages |= before
    ctkMessageBox.answers.append(True)
    ensure_torch()
    ensure_torch()
    assert computer.installs == ["torch>=2.2"] and len(ctkMessageBox.shown) == 1


def test_declining_at_the_first_apply_installs_and_starts_nothing(computer, panel, logic):
    logic.load_demo(10.0)
    assert not ctkMessageBox.shown
    scenes.press_apply(panel)
    assert "PyTorch" in ctkMessageBox.shown[0]
    assert "cannot run without" in panel.job_box.status_label.text
    assert computer.installs == [] and panel.job_box.apply_button.enabled


def test_a_mac_also_gets_the_older_numpy_and_needs_a_restart(computer, monkeypatch):
    monkeypatch.setattr(torch_setup, "_is_mac", lambda: True)
    computer.torch_on_offer = "2.2.2"
    ctkMessageBox.answers.append(True)
    for _ in range(2):
        with pytest.raises(SetupError, match="restart Slicer"):
            ensure_torch()
    torch_setup.np.__version__ = "1.26.4"
    ensure_torch()
    assert computer.installs == ["torch>=2.2", "numpy<2"]
    [question] = ctkMessageBox.shown
    assert "NumPy" in question


def test_numpy_is_not_replaced_without_consent(computer):
    computer.packages["torch"] = "2.2.2"
    with pytest.raises(SetupError, match="cannot run without"):
        ensure_torch()
    assert computer.installs == []


def test_a_missing_pytorch_extension_is_named(computer, monkeypatch):
    monkeypatch.delitem(sys.modules, "PyTorchUtils")
    with pytest.raises(SetupError, match="Extensions Manager"):
        ensure_torch()


def test_an_installation_that_brings_no_usable_torch_is_reported(computer):
    computer.torch_on_offer = "1.8.0"
    ctkMessageBox.answers.append(True)
    with pytest.raises(SetupError, match="could not be installed"):
        ensure_torch()


MISSING = [(ensure_torch, {}), (ensure_torch, {"torch": "2.2.2"}), (ensure_jinja, {})]


@pytest.mark.parametrize(("ensure", "before"), MISSING)
def test_a_failure_of_pip_is_explained(computer, ensure, before):
    computer.packages, computer.torch_on_offer = computer.packages | before, None
    ctkMessageBox.answers.append(True)
    with pytest.raises(SetupError, match=r"could not be installed\. Check the internet connection"):
        ensure()


@pytest.mark.parametrize(("ensure", "before"), MISSING)
def test_nothing_is_installed_in_testing_mode_where_no_one_is_asked(computer, monkeypatch, ensure, before):
    computer.packages |= before
    monkeypatch.setattr(type(unwrap(slicer.app)), "testingEnabled", lambda self: True)
    with pytest.raises(SetupError, match="--testing"):
        ensure()
    assert computer.installs == []

"""Installing torch with the user's consent. Checking for it never imports it."""

import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata

import numpy as np
import slicer
from packaging.version import Version
from slicer.i18n import tr as _

from neuralreg_slicer.errors import SetupError
from neuralreg_slicer.jobs import standby

OLDEST_TORCH = Version("2.2")
FIRST_TORCH_FOR_NUMPY_2 = Version("2.3")


def ensure_torch() -> None:
    """Return if the worker can use torch, after installing what is missing. Otherwise raise `SetupError`."""
    lacks_torch = _lacks_torch()
    if lacks_torch:
        _install_torch()
    if _needs_numpy_1():
        if not (lacks_torch and _is_mac()):  # on a Mac, the first question covered this
            _ask(_("This version of PyTorch needs NumPy 1. Replace Slicer's NumPy 2? Slicer must then be restarted."))
        with _installing("NumPy 1"):
            slicer.util.pip_install("numpy<2")
    if _installed("numpy").major != Version(np.__version__).major:
        raise SetupError(_("NumPy was replaced to suit PyTorch. Save your work, restart Slicer and try again."))


def has_usable_torch() -> bool:
    return not (_lacks_torch() or _needs_numpy_1())


def ensure_jinja() -> None:
    """Install Jinja2 for the report. Torch brings it, but a computer that only reviews need not have torch."""
    if _installed("jinja2") == Version("0"):
        question = _("The report needs the small Python package Jinja2. Install it now?")
        _ask(question, _("The report cannot be written without Jinja2."))
        with _installing("Jinja2"):
            slicer.util.pip_install("jinja2")


def _install_torch() -> None:
    try:
        import PyTorchUtils
    except ModuleNotFoundError as error:
        text = _('The "PyTorch" extension is missing. Install it in the Extensions Manager and restart Slicer.')
        raise SetupError(text) from error
    question = _("Registration needs PyTorch. Download and install it now? That is up to 3 GB and takes some minutes.")
    if _is_mac():  # Slicer is an Intel program there, and torch for Intel Macs ended at 2.2.2
        question += " " + _("On a Mac this also replaces Slicer's NumPy 2 by NumPy 1, and Slicer must be restarted.")
    _ask(question)
    with _installing("PyTorch"):
        installer = PyTorchUtils.PyTorchUtilsLogic()
        installer.installTorch(askConfirmation=False, torchVersionRequirement=f">={OLDEST_TORCH}")
    if _lacks_torch():
        raise SetupError(_("PyTorch could not be installed. Try the PyTorch Utils module, which offers other builds."))


def _ask(question: str, refusal: str = "") -> None:
    if slicer.app.testingEnabled():  # Slicer then answers every question with yes
        text = _('Nothing is installed while Slicer runs with --testing. Start it without, to be asked: "{question}"')
        raise SetupError(text.format(question=question))
    if not slicer.util.confirmOkCancelDisplay(question):
        text = _("Registration cannot run without that installation. Try again when you want to allow it.")
        raise SetupError(refusal or text)


@contextmanager
def _installing(package: str) -> Iterator[None]:
    standby.dismiss()  # it would keep the old packages loaded
    try:
        yield
    except (subprocess.CalledProcessError, OSError, ImportError) as error:
        text = _(
            "{package} could not be installed. Check the internet connection, the free disk space and that you may "
            "write to Slicer's folder, then try again. Slicer's error log has the details."
        )
        logging.getLogger(__name__).exception("Installing %s failed", package)
        raise SetupError(text.format(package=package)) from error


def _is_mac() -> bool:
    return sys.platform == "darwin"


def _lacks_torch() -> bool:
    return _installed("torch") < OLDEST_TORCH


def _needs_numpy_1() -> bool:
    return _installed("torch") < FIRST_TORCH_FOR_NUMPY_2 and _installed("numpy").major >= 2


def _installed(package: str) -> Version:
    """The version on disk, which is what the worker will import; 0 if there is none."""
    try:
        return Version(metadata.version(package))
    except metadata.PackageNotFoundError:
        return Version("0")

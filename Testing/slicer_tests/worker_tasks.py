"""Tasks for the real worker, most of which go wrong in a chosen way."""

import ctypes
import os
import resource
import signal
import sys
import time
from pathlib import Path

import numpy as np

import neuralreg
from neuralreg.errors import InputError
from neuralreg.runtime.progress import Progress


def hang(channel):
    """Tells its process ID, and then neither reports nor asks whether to stop."""
    channel.on_progress(Progress(str(os.getpid()), 0.0, "cpu"))
    time.sleep(600)


def succeed(channel):
    print("chatter from a library, without a line end", end="", flush=True)
    return "finished"


def describe_worker(channel):
    return {"pid": os.getpid(), "has_torch": "torch" in sys.modules, "files": [each.name for each in Path().iterdir()]}


def refuse(channel):
    raise InputError("fixed: the image is blank")


def divide_by_zero(channel):
    return 1 / 0


def import_a_missing_package(channel):
    import a_missing_package  # noqa: F401


def allocate_too_much(channel):
    np.empty(2**60, np.uint8)


def allocate_too_much_in_torch(channel):
    import torch

    torch.empty(2**60, dtype=torch.uint8)


def get_killed(channel):
    os.kill(os.getpid(), signal.SIGKILL)


def segfault(channel):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def locate_backend(channel):
    return neuralreg.__file__

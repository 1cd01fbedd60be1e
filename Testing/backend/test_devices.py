"""The code for a GPU, which `auto` takes wherever there is one, and the use of the CPU's cores."""

import json
import os
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from backend.helpers import BAREST, QUICK, chest_error
from neuralreg import Cancelled, register
from neuralreg.runtime.threads import Helper, made_ahead, torch_threads


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda_agrees_with_the_cpu(chest):
    cpu, cuda = (register(chest.fixed, chest.moving, settings=replace(QUICK, device=name)) for name in ("cpu", "cuda"))
    assert chest_error(cuda, chest) == pytest.approx(chest_error(cpu, chest), abs=0.1)


@pytest.mark.skipif(not hasattr(torch._C, "_acc"), reason="this torch cannot define a device in Python")
@pytest.mark.slow
def test_every_feature_runs_on_another_device_as_on_the_cpu(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-m", "backend.on_a_card", tmp_path]
    found = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    # The device samples images by another kernel, and a short fit magnifies the rounding. The chest moves by 7 mm.
    limits = {"pair": 0.3, "other settings": 0.3, "series": 0.5, "sweep": 0.02, "later sweep": 0.02, "training": 1e-6}
    for name, limit in (limits | {"rigid": 0.5}).items():
        assert found["differences"][name] < limit, name
    assert found["waits"] == 0


def test_a_cancelled_fit_gives_torch_its_threads_back(chest):
    def cancel_when_fitting(progress):
        if progress.stage == "Fitting" and progress.fraction > 0.2:
            raise Cancelled

    with torch_threads(3):
        with pytest.raises(Cancelled):
            register(chest.fixed, chest.moving, settings=BAREST, on_progress=cancel_when_fitting)
        assert torch.get_num_threads() == 3


def test_items_made_ahead_keep_their_order_and_their_error():
    def items():
        yield from range(10)
        raise MemoryError

    seen = []
    with pytest.raises(MemoryError):
        seen.extend(made_ahead(items()))
    assert seen == list(range(10))


def test_what_follows_a_task_waits_until_the_helper_is_idle():
    release, followed = threading.Event(), []
    with Helper() as helper:
        helper.start(threading.get_ident, lambda ident: followed.append((ident, threading.get_ident()))).result()
        helper.start(lambda: release.wait(10))
        assert not helper.has_failed() and not followed
        release.set()
    [(task_thread, following_thread)] = followed
    assert task_thread != following_thread == threading.get_ident()

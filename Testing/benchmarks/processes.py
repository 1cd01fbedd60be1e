"""Many runs at once, on a thread each."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import SimpleITK as sitk
import torch


def in_processes(function, jobs, count):
    """Each job's result, in order. A job is a tuple of arguments."""
    with ProcessPoolExecutor(count, get_context("spawn"), _use_one_thread) as pool:
        yield from pool.map(function, *zip(*jobs, strict=True))


def _use_one_thread():
    torch.set_num_threads(1)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)

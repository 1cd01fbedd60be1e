"""How many fits this machine has room for at once."""

import multiprocessing
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from numbers import Integral
from pathlib import Path

from neuralreg.errors import InputError

_BYTES_PER_FIT = 3e9
"""With the process around it. A full-size CT takes about half of this, and the largest sweep most of it."""
_CGROUPS, _OWN_CGROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def check_count(name: str, count: object) -> None:
    if count is not None and (not isinstance(count, Integral) or int(count) < 1):
        raise InputError(f"{name}: got {count!r}; give a whole number from 1")


def can_start_children() -> bool:
    """Slicer's own program is no interpreter, and a daemon may have none."""
    return "slicer" not in sys.modules and not multiprocessing.current_process().daemon


def room_for_fits(cores_each: int) -> int:
    """At least 1."""
    return max(1, min(usable_cores() // cores_each, int(_available_bytes() // _BYTES_PER_FIT)))


def usable_cores() -> int:
    """The physical cores, within the limits that the user, a job scheduler or a container has set."""
    import psutil

    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    stated = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"))
    limits += [int(each) for each in stated if each.isdecimal()]
    limits += [quota // period for quota, period in _cgroup_limits("cpu.max")]
    return max(1, min(limits))


def _available_bytes() -> int:
    import psutil

    return min([psutil.virtual_memory().available, *(limit for (limit,) in _cgroup_limits("memory.max"))])


def _cgroup_limits(file_name: str) -> Iterator[list[int]]:
    """The numbers in this file of each Linux control group above this process, unless they say "max"."""
    with suppress(OSError):
        own = Path(_OWN_CGROUP.read_text().rpartition("::/")[2].strip())
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):
                yield [int(word) for word in (_CGROUPS / group / file_name).read_text().split()]

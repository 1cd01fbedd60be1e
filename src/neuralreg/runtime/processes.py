"""Child processes for whole fits, since more than a few threads only queue for Python's lock."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any, Self, cast

from neuralreg.runtime.machine import usable_cores
from neuralreg.runtime.progress import Reporter

_POLL_S, _GRACE_S = 0.1, 5
_THREAD_LIMITS = "OMP_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"


class Children:
    """Up to `most` processes, each started when it is first needed. Leaving the context ends them.

    A task is a function of the package with its arguments, and never returns None. None stands for a task whose
    process died or raised. Unlike in a `ProcessPoolExecutor`, that costs no other task.
    """

    def __init__(self, most: int) -> None:
        self.most = most
        self._processes: dict[Any, Any] = {}
        """By their connections."""
        self._busy: dict[Any, int] = {}
        """The number of the task that each is working on."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes.values():
            process.terminate()
        for connection in list(self._processes):
            self._bury(connection)

    def as_finished[T](self, tasks: Sequence[Callable[[], T]], report: Reporter) -> Iterator[tuple[int, T | None]]:
        """Each task's number and result."""
        waiting = deque(enumerate(tasks))
        while waiting or self._busy:
            while waiting and len(self._busy) < self.most:
                self._hand_out(*waiting.popleft())
            yield from self._finished(report)

    def beside_this_one[T](self, tasks: Sequence[Callable[[Reporter], T]], report: Reporter) -> list[T]:
        """Each task's result. This process takes its share of them, and reports on those.

        It also takes over a task that a child fails, so that an error is raised here, and goes on with one child fewer.
        """
        results: dict[int, T | None] = {}
        while (first := len(results)) < len(tasks):
            numbers = range(first, min(first + self.most + 1, len(tasks)))
            span = report.begin("Preparing", first / len(tasks), numbers.stop / len(tasks))
            for number in numbers[1:]:
                self._hand_out(number, partial(tasks[number], Reporter(device=report.device)))
            results[first], ended = tasks[first](span), replace(span, stage="Waiting", start=span.end)
            while self._busy:
                results.update(self._finished(ended))
            for number in (each for each in numbers if results[each] is None):
                results[number], self.most = tasks[number](ended), self.most - 1
        return [cast(T, results[number]) for number in range(len(tasks))]

    def _hand_out(self, number: int, task: Callable[[], Any]) -> None:
        connection = next((each for each in self._processes if each not in self._busy), None) or self._started()
        self._busy[connection] = number
        with suppress(OSError):  # it has died, which shows when its result is due
            connection.send(task)

    def _finished(self, report: Reporter) -> Iterator[tuple[int, Any]]:
        report(0)
        for connection in wait(list(self._busy), _POLL_S):
            yield self._busy.pop(connection), self._received(connection)

    def _received(self, connection: Any) -> Any:
        try:
            return connection.recv()
        except (EOFError, OSError):
            self._bury(connection)
            return None

    def _started(self) -> Any:
        context = multiprocessing.get_context("spawn")  # a fork would inherit torch's threads in mid-step
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        with theirs, _as_a_child_should_find_it(threads=max(1, usable_cores() // self.most)):
            process.start()
        self._processes[ours] = process
        return ours

    def _bury(self, connection: Any) -> None:
        process = self._processes.pop(connection)
        process.join(_GRACE_S)
        process.kill()
        process.join()
        connection.close()


@contextmanager
def _as_a_child_should_find_it(threads: int) -> Iterator[None]:
    """With its share of the cores, and without the user's script, which it would otherwise run again."""
    main, limits = sys.modules["__main__"], {name: os.environ.get(name) for name in _THREAD_LIMITS}
    sys.modules["__main__"] = ModuleType("__main__")
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(threads)))
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        for name in _THREAD_LIMITS:
            del os.environ[name]
        os.environ.update({name: value for name, value in limits.items() if value is not None})


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that a task removes its unfinished files
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(connection.recv()())


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

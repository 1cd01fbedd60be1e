"""How work is spread over the CPU's cores. Imports without torch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from typing import Any, Self

from neuralreg.runtime.progress import Reporter

_ITEMS_AHEAD = 3
_SHARING_CORES = ContextVar("sharing_cores", default=False)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """The limit is the whole process's, which may be Slicer, so it is put back.

    A loop of small operations wants 1. Torch's threads meet after every operation, so more gain it little, and one
    core that is busy with another program holds up all the rest.
    """
    import torch

    earlier = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(earlier)


def made_ahead[T](items: Iterable[T]) -> Iterator[T]:
    """The same items, none of which may be None. While one is in use, another thread makes the next few."""
    remaining, pool = iter(items), ThreadPoolExecutor(1)
    coming = [pool.submit(next, remaining, None) for _ in range(_ITEMS_AHEAD)]
    try:
        while (item := coming.pop(0).result()) is not None:
            coming.append(pool.submit(next, remaining, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)


def has_spare_thread() -> bool:
    """Whether the user's limit on threads allows a second, whatever `torch_threads` has set for the moment."""
    import torch

    return _SHARING_CORES.get() or torch.get_num_threads() > 1


@contextmanager
def same_on_any_cores() -> Iterator[None]:
    """Keep each of torch's operations on one thread, since sharing one changes its rounding. Tasks still spread."""
    sharing = _SHARING_CORES.set(has_spare_thread())
    try:
        with torch_threads(1):
            yield
    finally:
        _SHARING_CORES.reset(sharing)


def in_turn[T](tasks: Sequence[Callable[[Reporter], T]], report: Reporter) -> list[T]:
    """Each task's result. Each gets an equal share of the progress."""
    return [task(report.begin(report.stage, n / len(tasks), (n + 1) / len(tasks))) for n, task in enumerate(tasks)]


def side_by_side[T](tasks: Sequence[Callable[[Reporter], T]], report: Reporter) -> list[T]:
    """Like `in_turn`, with a thread each. Only the last and longest reports, because callbacks may touch a GUI."""
    *others, last = tasks
    if not others or report.device != "cpu" or not has_spare_thread():
        return in_turn(tasks, report)
    stop, sharing = Event(), _SHARING_CORES.set(True)
    silent = Reporter(is_cancelled=stop.is_set, device=report.device)
    with torch_threads(1), ThreadPoolExecutor(len(others)) as pool:
        try:
            futures = [pool.submit(task, silent) for task in others]
            result = last(report)
            while wait(futures, timeout=0.1).not_done:
                report(1)
            return [*(future.result() for future in futures), result]
        finally:
            stop.set()
            _SHARING_CORES.reset(sharing)


class Helper:
    """A second thread that works through tasks in order.

    What follows a task runs on the caller's thread, and only while the helper is idle: callbacks may touch a GUI, and
    neither HDF5 nor a SimpleITK object may be used by two threads at once. Leaving the context finishes every task.
    """

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._tasks: list[tuple[Future[Any], Callable[[Any], None] | None]] = []
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._pool:
            self.finish()

    def start[T](self, task: Callable[[], T], then: Callable[[T], None] | None = None) -> Future[T]:
        """Without `then`, an error of the task is left in its future."""
        future = self._pool.submit(task)
        self._tasks.append((future, then))
        return future

    def finish(self) -> None:
        """Wait for every task, and do what follows each."""
        if self._failure:
            raise self._failure
        wait(future for future, _ in self._tasks)
        while self._tasks:
            future, then = self._tasks.pop(0)
            if then:
                then(future.result())

    def has_failed(self) -> bool:
        """Finishes if that takes no waiting. An error is kept for `finish`, lest it be taken for the caller's own."""
        if all(future.done() for future, _ in self._tasks):
            try:
                self.finish()
            except Exception as error:
                self._failure = error
        return self._failure is not None

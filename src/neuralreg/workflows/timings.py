"""How long each stage of a run took."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Timings:
    """Seconds for each stage, by the clock and as `<stage>_cpu` of the whole process. Stages may overlap."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = {}
        self._start = _now()

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        start = _now()
        yield
        for name, seconds in _since(start, stage).items():
            self._seconds[name] = self._seconds.get(name, 0) + seconds

    def so_far(self) -> dict[str, float]:
        """With the `total` since this was made."""
        return {name: round(each, 3) for name, each in (self._seconds | _since(self._start, "total")).items()}


def _now() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def _since(start: tuple[float, float], stage: str) -> dict[str, float]:
    return {name: now - then for name, now, then in zip((stage, f"{stage}_cpu"), _now(), start, strict=True)}

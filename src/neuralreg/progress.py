"""Progress reports and cancellation."""

from collections.abc import Callable
from dataclasses import dataclass

from neuralreg.errors import Cancelled


@dataclass(frozen=True)
class Progress:
    """Where a registration stands. `fraction` covers the whole job and never falls."""

    stage: str
    fraction: float
    device: str


@dataclass(frozen=True)
class Reporter:
    """Reports on one span of the whole job, and raises `Cancelled` when the caller has asked to stop."""

    on_progress: Callable[[Progress], None] | None = None
    is_cancelled: Callable[[], bool] | None = None
    device: str = "cpu"
    stage: str = ""
    start: float = 0.0
    end: float = 1.0

    def __call__(self, fraction_of_span: float) -> None:
        if self.is_cancelled and self.is_cancelled():
            raise Cancelled
        if self.on_progress:
            self.on_progress(Progress(self.stage, self._overall(fraction_of_span), self.device))

    def begin(self, stage: str, start: float, end: float) -> "Reporter":
        """Announce a stage that fills the given part of this span, and return its reporter."""
        span = self._overall(start), self._overall(end)
        reporter = Reporter(self.on_progress, self.is_cancelled, self.device, stage, *span)
        reporter(0.0)
        return reporter

    def _overall(self, fraction_of_span: float) -> float:
        return self.start + fraction_of_span * (self.end - self.start)

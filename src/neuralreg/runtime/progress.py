"""Progress reports and cancellation."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from neuralreg.errors import Cancelled


@dataclass(frozen=True)
class Progress:
    """How far a registration has come, as `on_progress` receives it.

    Args:
        stage: What is being done now, in words.
        fraction: The share of the whole job that is done, from 0 to 1. It never falls.
        device: Where the fit runs, such as "cpu".
    """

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
    prefix: str = ""

    def __call__(self, fraction_of_span: float) -> None:
        if self.is_cancelled and self.is_cancelled():
            raise Cancelled
        if self.on_progress:
            self.on_progress(Progress(self.prefix + self.stage, self._overall(fraction_of_span), self.device))

    def begin(self, stage: str, start: float, end: float) -> "Reporter":
        """Announce a stage that fills the given part of this span, and return its reporter."""
        reporter = replace(self, stage=stage, start=self._overall(start), end=self._overall(end))
        reporter(0.0)
        return reporter

    def part(self, name: str, start: float, end: float) -> "Reporter":
        """Begin a part of this span, such as one frame, whose stages are all prefixed with `name`."""
        return replace(self, prefix=f"{name}: ").begin("Reading", start, end)

    def also_cancelled_by(self, other: Callable[[], bool]) -> "Reporter":
        return replace(self, is_cancelled=lambda: other() or bool(self.is_cancelled and self.is_cancelled()))

    def _overall(self, fraction_of_span: float) -> float:
        return self.start + fraction_of_span * (self.end - self.start)

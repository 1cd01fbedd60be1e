"""Whether to trust a registration, and why not. Imports without torch."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    OK = "ok"
    REVIEW = "review"
    FAILED = "failed"

    @property
    def severity(self) -> int:
        return list(Verdict).index(self)


@dataclass(frozen=True)
class Check:
    verdict: Verdict
    reason: str
    """What to tell the user unless the verdict is `ok`."""


@dataclass(frozen=True)
class Threshold:
    review_at: float
    failed_at: float
    """Above `review_at` if high values are bad, and below it if low ones are. Infinite if no value fails."""
    reason: str
    """A template, in which `value` is the value that was checked."""

    def check(self, value: float, **facts: object) -> Check:
        """Judge a value, which fails if it is NaN. The `facts` fill the template of the reason."""
        sign = 1 if self.failed_at > self.review_at else -1
        is_ok, is_usable = sign * value <= sign * self.review_at, sign * value < sign * self.failed_at
        verdict = Verdict.OK if is_ok else Verdict.REVIEW if is_usable else Verdict.FAILED
        return Check(verdict, self.reason.format(value=value, **facts))


def judge(checks: list[Check]) -> tuple[Verdict, tuple[str, ...]]:
    """The worst verdict, and the reason of every check that did not pass, worst first."""
    raised = sorted((check for check in checks if check.verdict != Verdict.OK), key=lambda c: -c.verdict.severity)
    return raised[0].verdict if raised else Verdict.OK, tuple(check.reason for check in raised)

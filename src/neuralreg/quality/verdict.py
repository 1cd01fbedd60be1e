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


class Concern(StrEnum):
    """What a check speaks of when it asks for `review`. One that has `failed` always speaks of the whole."""

    WHOLE = "whole"
    """The run as a whole may be wrong, so its error bound cannot be trusted."""
    TWO_PEOPLE = "two_people"
    """The same, but scans of two people do this too. `different_subjects` lifts it."""
    SIZE = "size"
    """Scans of two people do this, and `different_subjects` lifts it. The error bound is as good as it was."""
    PART = "part"
    """Something to look at, which leaves the error bound as good as it was."""


@dataclass(frozen=True)
class Check:
    verdict: Verdict
    reason: str
    """What to tell the user unless the verdict is `ok`."""
    concern: Concern = Concern.WHOLE

    @property
    def doubts_the_whole(self) -> bool:
        is_general = self.concern in (Concern.WHOLE, Concern.TWO_PEOPLE)
        return self.verdict is Verdict.FAILED or (self.verdict is Verdict.REVIEW and is_general)

    @property
    def only_suggests_two_people(self) -> bool:
        return self.verdict is Verdict.REVIEW and self.concern in (Concern.TWO_PEOPLE, Concern.SIZE)


@dataclass(frozen=True)
class Threshold:
    review_at: float
    failed_at: float
    """Above `review_at` if high values are bad, and below it if low ones are. Infinite if no value fails."""
    reason: str
    """A template, in which `value` is the value that was checked."""
    concern: Concern = Concern.WHOLE

    def check(self, value: float, **facts: object) -> Check:
        """Judge a value, which fails if it is NaN. The `facts` fill the template of the reason."""
        sign = 1 if self.failed_at > self.review_at else -1
        is_ok, is_usable = sign * value <= sign * self.review_at, sign * value < sign * self.failed_at
        verdict = Verdict.OK if is_ok else Verdict.REVIEW if is_usable else Verdict.FAILED
        return Check(verdict, self.reason.format(value=value, **facts), self.concern)


def judge(checks: list[Check]) -> tuple[Verdict, tuple[str, ...]]:
    """The worst verdict, and the reason of every check that did not pass, worst first."""
    raised = sorted((check for check in checks if check.verdict != Verdict.OK), key=lambda c: -c.verdict.severity)
    return raised[0].verdict if raised else Verdict.OK, tuple(check.reason for check in raised)

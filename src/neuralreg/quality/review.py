"""A person's decision on a result. The software never makes one."""

from dataclasses import dataclass
from typing import Literal

from neuralreg.errors import InputError


@dataclass(frozen=True)
class Review:
    """A person's decision on a result, to show in its report.

    Args:
        decision: `accepted` or `rejected`.
        reviewer: The person's name.
        comment: Free text, which may be empty.
        time_iso: When the decision was made, in ISO 8601.
        stale: Whether the inputs, landmarks or transform have changed since, so that the decision no longer holds.
    """

    decision: Literal["accepted", "rejected"]
    reviewer: str
    comment: str
    time_iso: str
    stale: bool = False

    def __post_init__(self) -> None:
        if self.decision not in ("accepted", "rejected"):
            raise InputError(f"review: got the decision {self.decision!r}; give accepted or rejected")

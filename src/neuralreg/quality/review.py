"""A person's decision on a result. The software never makes one."""

from dataclasses import dataclass
from typing import Literal

from neuralreg.errors import InputError


@dataclass(frozen=True)
class Review:
    decision: Literal["accepted", "rejected"]
    reviewer: str
    comment: str
    time_iso: str
    stale: bool = False
    """The inputs, landmarks or transform have changed since, so the decision no longer holds."""

    def __post_init__(self) -> None:
        if self.decision not in ("accepted", "rejected"):
            raise InputError(f"review: got the decision {self.decision!r}; give accepted or rejected")

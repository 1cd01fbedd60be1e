"""What differs between the two engines, as far as the shared code is concerned."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from slicer.i18n import tr as _

_SHARED_ROLES = (
    *(side + part for side in ("fixed", "moving") for part in ("", "_mask", "_exclude", "_labels", "_landmarks")),
    "structures",
    "initial",
)


@dataclass(frozen=True)
class Engine:
    name: str
    """As in `result.json`."""
    roles: tuple[str, ...]
    """The fields of `Inputs` that it takes."""
    sides: dict[str, str]
    """What its keywords and messages call the fixed and the moving side, where that is something else."""
    nouns: Callable[[], dict[str, str]]
    """What the user calls the fixed, the moving and the aligned image."""
    restarts: bool
    """Whether a run starts from the uncorrected moving image, even while that follows an earlier result."""
    uncertainty_scale_mm: float
    error_scale_mm: float
    displacement_scale_mm: float
    """The tops of the colour scales. They are the same for every run, so that runs can be compared by eye."""

    def keyword(self, role: str) -> str:
        """The engine's keyword for an input, such as "mr_mask" for "moving_mask"."""
        side, separator, rest = role.partition("_")
        return self.short_name(side).lower() + separator + rest

    def short_name(self, side: str) -> str:
        return self.sides.get(side, side)


INR = Engine(
    "inr",
    _SHARED_ROLES,
    {},
    lambda: {"fixed": _("fixed image"), "moving": _("moving image"), "aligned": _("aligned image")},
    restarts=False,
    uncertainty_scale_mm=2.0,
    error_scale_mm=6.0,
    displacement_scale_mm=20.0,
)
BRAIN_SHIFT = Engine(
    "brainshift",
    (*_SHARED_ROLES, "earlier_result", "weights"),
    {"fixed": "US", "moving": "MR"},
    lambda: {"fixed": _("ultrasound"), "moving": _("MR"), "aligned": _("corrected MR")},
    restarts=True,
    uncertainty_scale_mm=4.0,
    error_scale_mm=8.0,
    displacement_scale_mm=12.0,
)


def engine_of(record: dict[str, Any]) -> Engine:
    return BRAIN_SHIFT if record["engine"] == BRAIN_SHIFT.name else INR

"""Everything that differs between the two engines. Other code asks an `Engine`, and never tests which one it is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from slicer.i18n import tr as _

import neuralreg
from neuralreg.quality import wording


@dataclass(frozen=True, eq=False)
class Engine:
    name: str
    """As in `result.json`."""
    function: str
    """The name of its entry point in `neuralreg`."""
    settings_class: type
    own_roles: tuple[str, ...]
    """The fields of `PairInputs` that no other engine takes."""
    sides: dict[str, str]
    """What its keywords and messages call the fixed and the moving side, where that is something else."""
    nouns: Callable[[], dict[str, str]]
    """What the user calls the fixed, the moving and the aligned image, and the buttons that show the first two."""
    restarts: bool
    """Whether a run starts from the uncorrected moving image, even while that follows an earlier result."""
    fixed_is_sweep: bool
    """Whether the fixed image is an ultrasound fan, which covers only a small part of the moving image."""
    first_views: tuple[str, ...]
    fusion_palettes: tuple[str, str]
    """Of the moving and the fixed image."""
    fusion_meaning: Callable[[], str]
    findings: Callable[[dict[str, Any]], list[str]]
    """Sentences of its own about a record's `qc`."""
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
    name="inr",
    function="register",
    settings_class=neuralreg.Settings,
    own_roles=(),
    sides={},
    nouns=lambda: (
        {"fixed": _("fixed image"), "moving": _("moving image"), "aligned": _("aligned image")}
        | {"fixed_button": _("Fixed"), "moving_button": _("Moving")}
    ),
    restarts=False,
    fixed_is_sweep=False,
    first_views=("uncertainty", "image"),
    fusion_palettes=("MAGENTA", "GREEN"),
    fusion_meaning=lambda: _(
        "The {fixed} in green and the {shown} in magenta. Grey is a match; coloured fringes are a mismatch."
    ),
    findings=lambda qc: [],
    uncertainty_scale_mm=2.0,
    error_scale_mm=6.0,
    displacement_scale_mm=20.0,
)
BRAIN_SHIFT = Engine(
    name="brainshift",
    function="correct_brain_shift",
    settings_class=neuralreg.BrainShiftSettings,
    own_roles=("earlier_result", "weights"),
    sides={"fixed": "US", "moving": "MR"},
    nouns=lambda: (
        {"fixed": _("ultrasound"), "moving": _("MR"), "aligned": _("corrected MR")}
        | {"fixed_button": _("Ultrasound"), "moving_button": _("MR")}
    ),
    restarts=True,
    fixed_is_sweep=True,
    first_views=("fusion", "uncertainty"),
    fusion_palettes=("SLATE", "ORANGE"),
    fusion_meaning=lambda: _(
        "The {fixed} in orange over the {shown} in blue. Its bright sulci should fill the MR's dark ones."
    ),
    findings=lambda qc: [_("Brain shift: {shift}.").format(shift=wording.describe_shift(qc))],
    uncertainty_scale_mm=4.0,
    error_scale_mm=8.0,
    displacement_scale_mm=12.0,
)
ENGINES = {engine.name: engine for engine in (INR, BRAIN_SHIFT)}

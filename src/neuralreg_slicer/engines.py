"""All that differs between the two engines in Slicer. Other code asks, and never tests which engine it has."""

from collections.abc import Callable
from dataclasses import dataclass

from slicer.i18n import tr as _

from neuralreg import engines
from neuralreg.engines import Engine
from neuralreg.quality import wording
from neuralreg.quality.record import QualityControl


@dataclass(frozen=True, eq=False)
class EngineDisplay(Engine):
    """An engine, with how Slicer runs and shows it."""

    words: Callable[[], dict[str, str]]
    """What the user calls the fixed, the moving and the aligned image, and the buttons that show the first two."""
    restarts: bool
    """Whether a run starts from the uncorrected moving image, even while that follows an earlier result."""
    fixed_is_sweep: bool
    """Whether the fixed image is an ultrasound fan, which covers only a small part of the moving image."""
    first_views: tuple[str, ...]
    findings: Callable[[QualityControl], list[str]]
    """Sentences of its own about a record's `qc`."""
    displacement_scale_mm: float
    """The top of the warped grid's colour scale. It is the same for every run, so that runs can be compared by eye."""


def _sweep_findings(qc: QualityControl) -> list[str]:
    findings = [_("Brain shift: {shift}.").format(shift=wording.describe_shift(qc))]
    if left_out := wording.describe_left_out(qc):
        findings.append(_("Left out of the sweep: {parts}.").format(parts=left_out))
    return findings


INR = EngineDisplay(
    **vars(engines.INR),
    words=lambda: (
        {"fixed": _("fixed image"), "moving": _("moving image"), "aligned": _("aligned image")}
        | {"fixed_button": _("Fixed"), "moving_button": _("Moving")}
    ),
    restarts=False,
    fixed_is_sweep=False,
    first_views=("error_bound", "image"),
    findings=lambda qc: [],
    displacement_scale_mm=20.0,
)
BRAIN_SHIFT = EngineDisplay(
    **vars(engines.BRAIN_SHIFT),
    words=lambda: (
        {"fixed": _("ultrasound"), "moving": _("MR"), "aligned": _("corrected MR")}
        | {"fixed_button": _("Ultrasound"), "moving_button": _("MR")}
    ),
    restarts=True,
    fixed_is_sweep=True,
    first_views=("fusion", "error_bound"),
    findings=_sweep_findings,
    displacement_scale_mm=12.0,
)
ENGINES = {engine.name: engine for engine in (INR, BRAIN_SHIFT)}

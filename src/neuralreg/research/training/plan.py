"""What a training is told to do. Imports without torch."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from neuralreg.errors import InputError
from neuralreg.settings import parse_choice


class LossSet(StrEnum):
    ADVERSARIAL = "adversarial"
    """The paper's L₁: Eq. 2-4."""
    BAYESIAN = "bayesian"
    """The paper's L₂: Eq. 2-4, the mutual-information terms and the Bayesian term (Eq. 5-7)."""


class Discriminators(StrEnum):
    """Which discriminators take part. Leaving one out is for an ablation."""

    BOTH = "both"
    D1 = "d1"
    D2 = "d2"
    NONE = "none"

    @property
    def names(self) -> list[str]:
        return [name for name in ("d1", "d2") if self in (name, Discriminators.BOTH)]


@dataclass(frozen=True)
class Plan:
    heads: Path | None = None
    """A folder of whole-head label maps in FreeSurfer's numbering."""
    real_mr: Path | None = None
    """A folder of SUBJECT_T1, with any aligned SUBJECT_OTHER contrasts and SUBJECT_seg tumour labels."""
    sweeps: Path | None = None
    """A folder of real sweeps, one for each patient."""
    pairs: Path | None = None
    """A folder for each patient, with files named mr* and us*."""
    weights: Path | None = None
    """The weights to start from. With `pairs` the default is the shipped ones, and otherwise a new generator."""
    contrastive_steps: int = 6000
    adversarial_steps: int = 1500
    loss_set: LossSet = LossSet.BAYESIAN
    adversarial_weight: float = 0.02
    """The weight of Eq. 2 relative to the Bayesian term."""
    discriminator_pace: float = 1.0
    """The discriminators' learning rate over the generator's."""
    mixed_precision: bool = False
    seed: int = 0
    discriminators: Discriminators = Discriminators.BOTH

    def __post_init__(self) -> None:
        object.__setattr__(self, "loss_set", parse_choice("loss set", self.loss_set, LossSet))
        object.__setattr__(self, "discriminators", parse_choice("discriminators", self.discriminators, Discriminators))
        if self.loss_set is LossSet.ADVERSARIAL and not self.discriminators.names:
            raise InputError("discriminators: the adversarial loss set needs one; give d1, d2 or both")
        if self.heads is None and self.pairs is None:
            raise InputError("training: there is nothing to learn from; give --heads, --pairs or both")
        if self.heads is None and (self.real_mr or self.sweeps):
            raise InputError("training: --real-mr and --sweeps serve only the simulation; give --heads as well")
        for name in ("contrastive_steps", "adversarial_steps", "adversarial_weight", "discriminator_pace", "seed"):
            if not getattr(self, name) >= 0:
                raise InputError(f"{name.replace('_', ' ')}: got {getattr(self, name)}; give 0 or more")
        if not self.steps:
            raise InputError("steps: both phases have none; give one of them some")

    @property
    def steps(self) -> int:
        return self.contrastive_steps + self.adversarial_steps

"""What a user can choose. The panel, the console and the command line all build this one type."""

import re
from dataclasses import dataclass
from enum import StrEnum
from numbers import Integral
from typing import TypeVar

from neuralreg.errors import InputError

_Choice = TypeVar("_Choice", bound=StrEnum)


class Preset(StrEnum):
    FAST = "fast"
    DEFAULT = "default"
    ACCURATE = "accurate"
    PAPER = "paper"


class Similarity(StrEnum):
    AUTO = "auto"
    NCC = "ncc"
    NMI = "nmi"


class Region(StrEnum):
    AUTO = "auto"
    CHEST = "chest"
    """The body, with the lungs as a part of their own that slides along the wall."""
    LUNGS = "lungs"
    BODY = "body"
    WHOLE = "whole"


class Regulariser(StrEnum):
    JACOBIAN = "jacobian"
    SYMMETRIC_JACOBIAN = "symmetric-jacobian"
    BENDING = "bending"


class Activation(StrEnum):
    SINE = "sine"
    RELU = "relu"


_CHOICES: dict[str, type[StrEnum]] = {
    "preset": Preset,
    "similarity": Similarity,
    "region": Region,
    "regulariser": Regulariser,
    "activation": Activation,
}


def parse_choice(name: str, value: object, choices: type[_Choice]) -> _Choice:
    if str(value).lower() not in list(choices):
        raise InputError(f"{name}: {value!r} is unknown; choose one of {', '.join(choices)}")
    return choices(str(value).lower())


@dataclass(frozen=True)
class Settings:
    """Each choice may also be given as its string, such as `preset="fast"`."""

    preset: Preset = Preset.DEFAULT
    similarity: Similarity = Similarity.AUTO
    region: Region = Region.AUTO
    """What to register in an image that has no mask."""
    prealign: bool = True
    seed: int = 0
    device: str = "auto"
    steps: int | None = None
    """Replaces the preset's number of optimiser steps."""

    # The paper's ablations.
    regulariser: Regulariser = Regulariser.SYMMETRIC_JACOBIAN
    cycle_consistent: bool = True
    """Off, the two networks are fitted independently and the fixed-to-moving one alone gives the transform."""
    activation: Activation = Activation.SINE
    inversion_order: int = 2
    """The order of the Taylor inverse in the consensus (Eq. 8). With 0 the transform is one network's alone."""

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            object.__setattr__(self, name, parse_choice(name, getattr(self, name), choices))
        _check_common(self, "prealign", "cycle_consistent")
        _require_integer(self, "inversion_order", 0, 2)
        if self.steps is not None:
            _require_integer(self, "steps", 1, 100_000)


@dataclass(frozen=True)
class BrainShiftSettings:
    rigid_only: bool = False
    """Deliver the pose alone, as a plain linear transform."""
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        _check_common(self, "rigid_only")


def _check_common(settings: Settings | BrainShiftSettings, *switches: str) -> None:
    for name in switches:
        if not isinstance(getattr(settings, name), bool):
            raise InputError(f"{name}: got {getattr(settings, name)!r}; give True or False")
    _require_integer(settings, "seed", 0, 2**32 - 1)
    object.__setattr__(settings, "device", parse_device(settings.device))


def parse_device(name: object) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(name).lower()):
        raise InputError(f"device: {name!r} is unknown; choose auto, cpu, cuda or cuda:N")
    return str(name).lower()


def _require_integer(settings: object, name: str, lowest: int, highest: int) -> None:
    value = getattr(settings, name)
    if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise InputError(f"{name}: got {value!r}; give a whole number from {lowest} to {highest}")
    object.__setattr__(settings, name, int(value))

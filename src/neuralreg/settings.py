"""What a user can choose. The command line, a manifest and Slicer all take their choices from these fields."""

import math
import re
from dataclasses import Field, dataclass, field, fields
from enum import StrEnum
from numbers import Integral, Real
from typing import Any

from neuralreg.errors import InputError

VERDICT_SETTINGS = "tolerance", "different_subjects"
"""They change only the verdict, never the fit."""


class Model(StrEnum):
    DEFORMABLE = "deformable"
    AFFINE = "affine"
    RIGID = "rigid"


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


def parse_choice[Choice: StrEnum](name: str, value: object, choices: type[Choice]) -> Choice:
    if str(value).lower() not in list(choices):
        raise InputError(f"{name}: {value!r} is unknown; choose one of {', '.join(choices)}")
    return choices(str(value).lower())


def parse_device(name: object) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(name).lower()):
        raise InputError(f"device: {name!r} is unknown; choose auto, cpu, cuda or cuda:N")
    return str(name).lower()


def _setting(default: Any, help: str = "", limits: tuple[int, int] | None = None) -> Any:
    """Declare a setting. With `help` it is also a command-line option, and `limits` bound a whole number."""
    return field(default=default, metadata={"help": help, "limits": limits})


def _seed() -> Any:
    return _setting(0, "The same seed on the same machine gives the same result.", (0, 2**32 - 1))


def _device() -> Any:
    return _setting("auto", "auto, cpu, cuda or cuda:N.")


def _tolerance() -> Any:
    return _setting(None, "The error in mm that your use allows. By default about 5 mm, less for a small animal.")


@dataclass(frozen=True)
class _ValidatedSettings:
    def __post_init__(self) -> None:
        for each in fields(self):
            object.__setattr__(self, each.name, _checked(each, getattr(self, each.name)))


@dataclass(frozen=True)
class Settings(_ValidatedSettings):
    """The choices of `register` and `register_series`. Each may also be given as its string, as in `preset="fast"`.

    Args:
        preset: `fast`, `default`, `accurate` or `paper`, which trade speed against accuracy.
        similarity: `ncc` for one modality, `nmi` for two, or `auto`.
        region: What to register in an image without a mask: `chest`, `lungs`, `body`, `whole` or `auto`.
        prealign: Whether to search for a rigid alignment first.
        seed: The same seed on the same machine gives the same result.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        steps: The number of optimiser steps, in place of the preset's.
        regulariser: `symmetric-jacobian`, `jacobian` or `bending`.
        cycle_consistent: If false, the networks are fitted independently and the fixed-to-moving one gives the result.
        activation: `sine` or `relu`.
        inversion_order: The order of the Taylor inverse in the consensus (Eq. 8). With 0, one network gives the result.
        model: `deformable`, or `affine` or `rigid` for a plain linear transform, which needs no networks or steps.
        tolerance: The error in mm that the result's use allows. By default it follows the scan's resolution.
        different_subjects: Whether the scans are meant to be of two people. It changes only the verdict.
    """

    preset: Preset = _setting(Preset.DEFAULT, "Speed against accuracy.")
    similarity: Similarity = _setting(Similarity.AUTO, "ncc for one modality, nmi for two.")
    region: Region = _setting(Region.AUTO, "What to register in an image without a mask.")
    prealign: bool = _setting(True, "Search for a rigid alignment first.")
    seed: int = _seed()
    device: str = _device()
    steps: int | None = _setting(None, "Optimiser steps, in place of the preset's.", (1, 100_000))

    # The paper's ablations, which `inr.paper` and the recipe carry out.
    regulariser: Regulariser = Regulariser.SYMMETRIC_JACOBIAN
    cycle_consistent: bool = True
    activation: Activation = Activation.SINE
    inversion_order: int = _setting(2, limits=(0, 2))

    model: Model = _setting(Model.DEFORMABLE, "rigid only turns and shifts; affine also stretches and shears.")
    tolerance: float | None = _tolerance()
    different_subjects: bool = _setting(False, "The scans are meant to be of two people. Only the verdict changes.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.preset is Preset.PAPER and self.model is not Model.DEFORMABLE:
            raise InputError(f"preset: paper is a deformable fit; choose another preset for the {self.model} model")


@dataclass(frozen=True)
class BrainShiftSettings(_ValidatedSettings):
    """The choices of `correct_brain_shift`.

    Args:
        rigid_only: Whether to deliver the pose alone, as a plain linear transform.
        seed: The same seed on the same machine gives the same result.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        tolerance: The error in mm that the result's use allows. By default it is 5 mm.
    """

    rigid_only: bool = _setting(False, "Deliver the pose alone, as a plain linear transform.")
    seed: int = _seed()
    device: str = _device()
    tolerance: float | None = _tolerance()


def _checked(setting: Field, value: Any) -> Any:
    name, default, limits = setting.name, setting.default, setting.metadata.get("limits")
    if isinstance(default, StrEnum):
        return parse_choice(name, value, type(default))
    if isinstance(default, bool) and not isinstance(value, bool):
        raise InputError(f"{name}: got {value!r}; give True or False")
    if limits and not (value is None and default is None):
        if not isinstance(value, Integral) or not limits[0] <= int(value) <= limits[1]:
            raise InputError(f"{name}: got {value!r}; give a whole number from {limits[0]} to {limits[1]}")
        return int(value)
    if name == "tolerance" and value is not None:
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
            raise InputError(f"{name}: got {value!r}; give a number of mm above 0, such as 3 or 2.5")
        return float(value)
    return parse_device(value) if name == "device" else value

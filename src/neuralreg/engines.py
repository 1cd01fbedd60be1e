"""What differs between the two engines, so that other code can ask an `Engine` and need not test its name."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from neuralreg.inputs import BRAIN_SHIFT_INPUTS, SHARED_INPUTS, SIDES, Input
from neuralreg.settings import BrainShiftSettings, Settings


@dataclass(frozen=True, eq=False)
class Engine:
    name: str
    """The name that `result.json` stores."""
    command: str
    """Its command on the command line, which is also its `kind` in a manifest."""
    summary: str
    settings_type: type[Settings | BrainShiftSettings]
    inputs: tuple[Input, ...]
    side_names: Mapping[str, str]
    """What its keywords and messages call the fixed and the moving side, in the order of its arguments."""
    nouns: Mapping[str, str]
    """What a report calls the two images."""
    report_title: str
    uncertainty_source: str
    has_two_modalities: bool

    def keyword(self, role: str) -> str:
        """The keyword for the input with this `role`, such as "mr_mask" for "moving_mask"."""
        side, separator, rest = role.partition("_")
        return self.side_names[side].lower() + separator + rest if side in SIDES else role

    @property
    def keywords(self) -> dict[str, Input]:
        return {self.keyword(each.role): each for each in self.inputs}

    def by_role(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """The inputs that were given among the `keywords` of a call, keyed by role."""
        if unknown := sorted(keywords.keys() - self.keywords.keys()):
            raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
        return {self.keywords[keyword].role: value for keyword, value in keywords.items() if value is not None}

    def entry_point[Function: Callable[..., Any]](self, function: Function) -> Function:
        """Spell out the `**inputs` of the `function` in its signature and docstring, for `help` and completion."""
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        options = {keyword: each for keyword, each in self.keywords.items() if each.role not in SIDES}
        added = [inspect.Parameter(keyword, inspect.Parameter.KEYWORD_ONLY, default=None) for keyword in options]
        function.__dict__["__signature__"] = signature.replace(parameters=[*own, *added])
        lines = (f"\n    {keyword}: {each.help}" for keyword, each in options.items())
        function.__doc__ = inspect.cleandoc(function.__doc__ or "") + "".join(lines)
        return function


INR = Engine(
    name="inr",
    command="register",
    summary="Align MOVING with FIXED, and write the transform, the warped image and the uncertainty.",
    settings_type=Settings,
    inputs=SHARED_INPUTS,
    side_names={"fixed": "fixed", "moving": "moving"},
    nouns={"fixed": "fixed image", "moving": "moving image"},
    report_title="Registration",
    uncertainty_source="How far the two directions of the fit disagree.",
    has_two_modalities=False,
)
BRAIN_SHIFT = Engine(
    name="brainshift",
    command="brainshift",
    summary="Correct brain shift: align MR with the ultrasound sweep US, which is 0 or NaN outside its fan.",
    settings_type=BrainShiftSettings,
    inputs=(*SHARED_INPUTS, *BRAIN_SHIFT_INPUTS),
    side_names={"moving": "MR", "fixed": "US"},
    nouns={"fixed": "ultrasound", "moving": "MR"},
    report_title="Brain-shift correction",
    uncertainty_source="How widely the model's own estimates of the shift are spread.",
    has_two_modalities=True,
)
ENGINES = INR, BRAIN_SHIFT


def engine_named(name: str) -> Engine:
    """Find the engine with this `name`. An unknown one, from a later release, is treated as the INR engine."""
    return next((engine for engine in ENGINES if engine.name == name), INR)

"""Each engine's function, by the engine's name."""

from collections.abc import Callable

from neuralreg.engines import BRAIN_SHIFT, INR
from neuralreg.results.result import Result
from neuralreg.workflows.brain_shift import correct_brain_shift
from neuralreg.workflows.pair import register

ENTRY_POINTS: dict[str, Callable[..., Result]] = {INR.name: register, BRAIN_SHIFT.name: correct_brain_shift}

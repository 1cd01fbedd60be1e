"""Deformable image registration with cycle-consistent implicit neural representations.

Importing this package does not import torch; starting a registration does.
"""

from neuralreg.apply import apply_to_image, apply_to_points
from neuralreg.cohort.batch import run_batch
from neuralreg.correction import correct_brain_shift
from neuralreg.errors import Cancelled, InputError
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.progress import Progress
from neuralreg.registration import register
from neuralreg.result import Result
from neuralreg.saved import load_result
from neuralreg.series.folder import Series, load_series
from neuralreg.series.run import register_series
from neuralreg.settings import BrainShiftSettings, Settings
from neuralreg.version import __version__

__all__ = [
    "BrainShiftSettings",
    "Cancelled",
    "InputError",
    "Landmarks",
    "Progress",
    "Result",
    "Series",
    "Settings",
    "__version__",
    "apply_to_image",
    "apply_to_points",
    "correct_brain_shift",
    "load_result",
    "load_series",
    "register",
    "register_series",
    "run_batch",
]

"""Deformable image registration with cycle-consistent implicit neural representations.

Importing this package does not import torch; starting a registration does.
"""

from neuralreg.errors import Cancelled, InputError
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.results.carrying.files import apply_to_file
from neuralreg.results.carrying.images import apply_to_image
from neuralreg.results.carrying.points import apply_to_points
from neuralreg.results.exporting import displacement_field, export, jacobian_determinant
from neuralreg.results.identity import DicomIdentity
from neuralreg.results.loading import load_result
from neuralreg.results.result import Result
from neuralreg.runtime.progress import Progress
from neuralreg.settings import BrainShiftSettings, Settings
from neuralreg.version import __version__
from neuralreg.workflows.accumulation import DoseTerm, accumulate_dose, series_terms
from neuralreg.workflows.brain_shift import correct_brain_shift
from neuralreg.workflows.cohort.batch import run_batch
from neuralreg.workflows.pair import register
from neuralreg.workflows.series.folder import Series, load_series
from neuralreg.workflows.series.run import register_series

__all__ = [
    "BrainShiftSettings",
    "Cancelled",
    "DicomIdentity",
    "DoseTerm",
    "InputError",
    "Landmarks",
    "Progress",
    "Result",
    "Series",
    "Settings",
    "__version__",
    "accumulate_dose",
    "apply_to_file",
    "apply_to_image",
    "apply_to_points",
    "correct_brain_shift",
    "displacement_field",
    "export",
    "jacobian_determinant",
    "load_result",
    "load_series",
    "register",
    "register_series",
    "run_batch",
    "series_terms",
]

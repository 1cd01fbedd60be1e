"""The rigid and affine models: one linear map, fitted in both directions."""

import numpy as np
import SimpleITK as sitk
import torch

from neuralreg.errors import InputError
from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.linear import freedom
from neuralreg.fields.linear.polish import polished_each_way
from neuralreg.fields.linear.search import LinearSearch
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import is_rigid
from neuralreg.inr.initial import initial_matrix
from neuralreg.inr.linear_assessment import LinearFit, assess_linear
from neuralreg.preparation.parts import Part
from neuralreg.preparation.scans import Scale
from neuralreg.quality.outcome import Outcome
from neuralreg.runtime.progress import Reporter
from neuralreg.settings import Model, Settings

_CHANGES = {Model.RIGID: freedom.RIGID, Model.AFFINE: freedom.AFFINE}


@torch.no_grad()
def fit_linear(
    part: Part, fixed_grid: Grid, initial: sitk.Transform | None, settings: Settings, report: Reporter
) -> Outcome:
    changes, scale = _CHANGES[settings.model], Scale.of(part.fixed, part.moving)
    fixed, moving = (ScanTensors.of(scan, torch.device(report.device)) for scan in (part.fixed, part.moving))
    start, notes = _start(initial, fixed_grid, fixed, settings.model)
    scans, generator = (fixed, moving.moved(np.linalg.inv(start))), torch.Generator().manual_seed(settings.seed)

    search, aligning = LinearSearch(*scans, scale, generator), report.begin("Aligning", 0, 0.6)
    given, found = search.candidates(changes, aligning.begin("Aligning", 0, 0.6), is_wide=settings.prealign)
    best = max([given, *found], key=lambda each: each.score)
    both_ways = polished_each_way(scans, scale, best.matrix, changes, settings.seed, aligning.begin("Aligning", 0.6, 1))
    matrix = freedom.mean_map(both_ways, changes, fixed.region.points_where_set())

    def rivalry() -> tuple[float, float]:
        return search.rival_share(matrix, [each.matrix for each in found]), search.mirror_share(matrix, changes)

    fit = LinearFit(part, *scans, scale, start, matrix, both_ways, rivalry, notes)
    return assess_linear(fit, settings, report.begin("Checking", 0.6, 1))


def _start(
    initial: sitk.Transform | None, fixed_grid: Grid, fixed: ScanTensors, model: Model
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The map of this model that is nearest to the initial transform, and a note if that leaves something out."""
    matrix = initial_matrix(initial, fixed_grid)
    is_of_model = initial is None or (initial.IsLinear() and (model is Model.AFFINE or is_rigid(matrix)))
    if model is Model.RIGID:
        if np.linalg.det(matrix) < 0:
            raise InputError("initial transform: it mirrors the image, which the rigid model cannot; choose affine")
        matrix = freedom.mean_map([matrix], freedom.RIGID, fixed.region.points_where_set())
    return matrix, () if is_of_model else (f"Initial transform: only its {model} part was used.",)

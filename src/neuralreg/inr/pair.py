"""Fitting a pair, and trying once more if the fit failed."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.fields.deformation import Deformation
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import chain
from neuralreg.inr.assessment import assess
from neuralreg.inr.engine import PartEstimate, estimate
from neuralreg.inr.initial import initial_matrix
from neuralreg.inr.linear_fit import fit_linear
from neuralreg.inr.recipes import Recipe, more_robust, recipe_for
from neuralreg.inr.warm_start import WarmStart, from_arrays
from neuralreg.preparation.parts import Part, PreparedPair
from neuralreg.preparation.scans import Scale
from neuralreg.quality.measuring import sample_points
from neuralreg.quality.outcome import Outcome, retried_if_failed
from neuralreg.runtime.progress import Reporter
from neuralreg.settings import Model, Settings


def fit_pair(
    pair: PreparedPair, fixed_grid: Grid, initial: sitk.Transform | None, settings: Settings, report: Reporter
) -> Outcome:
    if settings.model is not Model.DEFORMABLE:
        return fit_linear(pair.parts[0], fixed_grid, initial, settings, report)
    recipe = recipe_for(settings)
    first = _attempt(pair, fixed_grid, initial, settings, recipe, report.begin("Preparing", 0, 0.95))
    if recipe.as_published:
        return first
    robust = more_robust(recipe)
    return retried_if_failed(
        first, lambda: _attempt(pair, fixed_grid, initial, settings, robust, report.begin("Trying again", 0.95, 1))
    )


def fit_from(
    warm_start: Mapping[str, np.ndarray], pair: PreparedPair, settings: Settings, report: Reporter
) -> Outcome | None:
    """A short fit that goes on from a neighbouring frame's. None if that start is of no use here."""
    starts, recipe = from_arrays(warm_start, report.device), recipe_for(settings)
    if recipe.as_published or len(starts) != len(pair.parts):
        return None
    try:
        deformation, fitted = estimate(pair.parts, starts, settings, recipe, report)
    except (InputError, FloatingPointError):
        return None
    return None if any(map(_went_far, fitted, starts)) else assess(deformation, fitted, pair, np.eye(4))


def _went_far(part: PartEstimate, start: WarmStart) -> bool:
    """A short fit can get further than its widest blur, but then ends less accurate than a whole one."""
    fit, points = part.fit, sample_points(part.estimated).expand(2, -1, -1)
    change_mm = (fit.state.networks.displacement(points) - start.networks.displacement(points))[0].norm(dim=1).mean()
    return bool(change_mm > fit.recipe.blurs_per_extent[0] * fit.scale.extent_mm)


def _attempt(
    pair: PreparedPair,
    fixed_grid: Grid,
    initial: sitk.Transform | None,
    settings: Settings,
    recipe: Recipe,
    report: Reporter,
) -> Outcome:
    linear = initial_matrix(initial, fixed_grid)
    if initial is None or initial.IsLinear():
        deformation, fitted = estimate(pair.parts, [linear] * len(pair.parts), settings, recipe, report)
        return assess(deformation, fitted, pair, linear)

    # The networks start from the moving scan as the initial transform shows it, and the two maps are then merged.
    spacing_mm = Scale.of(pair.parts[0].fixed).field_spacing_mm
    start = Deformation.approximating(initial, linear, fixed_grid, spacing_mm, report).fixed_to_moving()
    parts = [_seen_through(start, part) for part in pair.parts]
    deformation, fitted = estimate(parts, [np.eye(4)] * len(parts), settings, recipe, report)
    both, linear = chain(deformation.fixed_to_moving(), start), linear @ deformation.linear
    whole = Deformation.approximating(both, linear, fixed_grid, spacing_mm, report.begin("Merging", 1, 1))
    return assess(deformation, fitted, pair, np.eye(4), whole)


def _seen_through(start: sitk.Transform, part: Part) -> Part:
    working = Grid.of(part.fixed.intensity)
    return replace(part, moving=part.moving.through(start, working.padded(np.array(working.size) // 8)))

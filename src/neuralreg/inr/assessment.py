"""Fitting a pair, judging the fit on its own evidence, and trying once more if it failed."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
import torch

from neuralreg.errors import InputError
from neuralreg.fields.deformation import Deformation
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import chain, fit_affine
from neuralreg.inr import error_bound
from neuralreg.inr.engine import Estimate, estimate
from neuralreg.inr.losses import cycle_error
from neuralreg.inr.recipes import FEWEST_TRUSTED_STEPS, Recipe, more_robust, recipe_for, warmed
from neuralreg.inr.warm_start import WarmStart
from neuralreg.outcome import Outcome, retried_if_failed
from neuralreg.preparation.scans import Scan
from neuralreg.progress import Reporter
from neuralreg.quality.measuring import map_in, measure_edges, measure_transform, sample_points
from neuralreg.quality.verdict import Check, transform_checks
from neuralreg.settings import Settings


def fit_pair(
    scans: tuple[Scan, Scan], fixed_grid: Grid, initial: sitk.Transform | None, settings: Settings, report: Reporter
) -> Outcome:
    recipe = recipe_for(settings)
    first = _attempt(scans, fixed_grid, initial, settings, recipe, report.begin("Preparing", 0, 0.95))
    if recipe.as_published:
        return first
    other_seed, robust = replace(settings, seed=settings.seed ^ 1), more_robust(recipe)
    return retried_if_failed(
        first, lambda: _attempt(scans, fixed_grid, initial, other_seed, robust, report.begin("Trying again", 0.95, 1))
    )


def fit_from(start: WarmStart, scans: tuple[Scan, Scan], settings: Settings, report: Reporter) -> Outcome | None:
    """A short fit that goes on from a neighbouring frame's. None if that start is of no use here."""
    recipe = warmed(recipe_for(settings), in_lungs=scans[0].in_lungs)
    settings = replace(settings, prealign=False, similarity=start.similarity)
    try:
        found = estimate(scans, start.linear, settings, recipe, report, start.networks)
    except (InputError, FloatingPointError):
        return None
    points = sample_points(found.estimated).expand(2, -1, -1)
    change_mm = (found.networks.displacement(points) - start.networks.displacement(points))[0].norm(dim=1).mean()
    # A short fit can get further than its widest blur, but then ends less accurate than a whole one.
    if change_mm > recipe.blurs_per_extent[0] * found.scale.extent_mm:
        return None
    return assess(found, found.deformation, np.eye(4), scans, recipe)


def _attempt(
    scans: tuple[Scan, Scan],
    fixed_grid: Grid,
    initial: sitk.Transform | None,
    settings: Settings,
    recipe: Recipe,
    report: Reporter,
) -> Outcome:
    linear = np.eye(4) if initial is None else fit_affine(initial, fixed_grid)
    if not 1e-3 < abs(np.linalg.det(linear)) < 1e3:
        raise InputError("initial transform: it flattens or blows up the image; check that it belongs to this pair")
    if initial is None or initial.IsLinear():
        found = estimate(scans, linear, settings, recipe, report)
        return assess(found, found.deformation, linear, scans, recipe)

    # The networks start from the moving scan as the initial transform shows it, and the two maps are then merged.
    spacing_mm = 2 * float(np.prod(fixed_grid.spacing_mm)) ** (1 / 3)
    start = Deformation.approximating(initial, linear, fixed_grid, spacing_mm, report).fixed_to_moving()
    working = Grid.of(scans[0].intensity)
    moved = scans[1].through(start, working.padded(np.array(working.size) // 8))
    found = estimate((scans[0], moved), np.eye(4), settings, recipe, report)
    both, linear = chain(found.deformation.fixed_to_moving(), start), linear @ found.deformation.linear
    whole = Deformation.approximating(both, linear, fixed_grid, spacing_mm, report.begin("Merging", 1, 1))
    return assess(found, replace(whole, repair_mm=found.deformation.repair_mm), np.eye(4), scans, recipe)


@torch.no_grad()
def assess(
    found: Estimate, delivered: Deformation, start: np.ndarray, scans: tuple[Scan, Scan], recipe: Recipe
) -> Outcome:
    """`delivered` is the estimate's own deformation, or that merged with another. `start` is where the fit began."""
    voxel_mm, region, in_lungs = found.scale.voxel_mm, found.estimated, scans[0].in_lungs
    points = sample_points(region)
    both = points.expand(2, -1, -1)
    squared_cycle_error = 3 * cycle_error(found.networks, both, both + found.networks.displacement(both))[0]
    moving = found.moving.intensity.moved(found.deformation.linear)
    measurements = {
        "voxel_mm": voxel_mm,
        "overlap": float(region.values.sum() / found.fixed.region.values.sum()),
        "network_cycle_error_mm": float(squared_cycle_error.sqrt().mean()),
        **measure_transform(delivered, points, voxel_mm),
        **measure_edges(found.fixed.intensity, moving, start, found.deformation, region, voxel_mm),
        "error_bound_note": error_bound.NOTE,
    }
    uncertainty_mm = float(found.uncertainty_mm.sample(points).mean())
    mismatched, overlap = measurements["mismatched_share"], measurements["overlap"]
    # A lung deforms smoothly and is full of detail. Elsewhere organs slide, and even a good fit is less sure.
    review_at, failed_at, finest_mm = (0.33, 0.8, 2.0) if in_lungs else (0.8, 1.1, 1.5)
    # On voxels over 2 mm a good fit's uncertainty grows only about as their root does.
    unit_mm = max(min(voxel_mm, (2 * voxel_mm) ** 0.5), finest_mm)
    checks = [
        Check(
            uncertainty_mm / unit_mm,
            review_at,
            failed_at,
            f"The two directions of the fit disagree by {uncertainty_mm:.1f} mm on average.",
        ),
        Check(
            mismatched, 0.1 if in_lungs else 0.2, 0.45, f"Structures do not line up in {mismatched:.0%} of the region."
        ),
        Check(overlap, 0.75, 0.25, f"Only {overlap:.0%} of the region lies within the moving image."),
        Check(recipe.steps, FEWEST_TRUSTED_STEPS, 0, f"{recipe.steps} steps are too few for the fit to settle."),
        Check(scans[0].has_unmatched_lungs, 0, 2, "Only one image shows lungs as a CT does, so they may not line up."),
        *transform_checks(measurements),
    ]
    details = {
        "engine": "inr",
        "similarity": str(found.similarity),
        "region": {"fixed": scans[0].region_name, "moving": scans[1].region_name},
        "prealigned": found.prealigned,
        "retried": False,
    }
    maps = map_in(region, found.uncertainty_mm), map_in(region, error_bound.error_bound_mm(found))
    tolerance_mm = max(2.0, voxel_mm) * (1 if in_lungs else 1.5)
    transforms = delivered.fixed_to_moving(), delivered.moving_to_fixed()
    warm_start = WarmStart(found.networks, found.deformation.linear, found.similarity)
    return Outcome(*transforms, *maps, tolerance_mm, measurements, checks, details, warm_start)

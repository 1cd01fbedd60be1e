"""From a pair's fitted parts to one deformation with its uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from neuralreg.errors import InputError
from neuralreg.fields.deformation import Deformation, at_faces, field_grid, on_faces
from neuralreg.fields.displacement import corners_of_cells_with, extended
from neuralreg.fields.sliding import joined, rebased
from neuralreg.fields.volume import Volume, upsampled
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import mask_corners_mm
from neuralreg.inr.consensus import consensus_on, displacement_at
from neuralreg.inr.part_fit import FAR_APART, PartFit, fit_part
from neuralreg.inr.recipes import Recipe
from neuralreg.inr.warm_start import WarmStart
from neuralreg.preparation.parts import Part
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import in_turn, side_by_side
from neuralreg.settings import Settings

_MOST_UNPADDED_VOXELS = 1_000_000


@dataclass(frozen=True)
class PartEstimate:
    fit: PartFit
    field: Volume
    """The u of this part's own map, which knows nothing of any other part."""
    uncertainty_mm: Volume
    """Finite everywhere, but meaningful only where `estimated`."""
    estimated: Volume
    """The part of the fixed region that lands on usable moving data."""


def estimate(
    parts: Sequence[Part],
    starts: Sequence[np.ndarray | WarmStart],
    settings: Settings,
    recipe: Recipe,
    report: Reporter,
) -> tuple[Deformation, list[PartEstimate]]:
    """Each part has a start: a 4 × 4 matrix from fixed to moving points, or a neighbouring frame's fit."""
    tasks = [partial(fit_part, part, start, settings, recipe) for part, start in zip(parts, starts, strict=True)]
    fits = (side_by_side if recipe.suits_one_thread else in_turn)(tasks, report.begin("Preparing", 0, 0.8))

    report = report.begin("Building the transform", 0.8, 1)
    grid, linear = _field_grid(fits), fits[0].state.linear
    fields, uncertainties, known = zip(*(_dense(fit, grid) for fit in fits), strict=True)
    if len(fits) == 1:
        deformation = Deformation.complete(linear, fields[0], known[0], report)
        fields = (deformation.field,)
    else:
        field = joined(fields[0], fields[1], linear, fits[1].state.linear, fits[1].fixed.region, parts[0])
        deformation = Deformation.complete(linear, field, known[0] | known[1], report)
    return deformation, list(map(PartEstimate, fits, fields, uncertainties, map(_estimated, fits, fields)))


def _field_grid(fits: Sequence[PartFit]) -> Grid:
    grid, spacing_mm = fits[0].fixed.region.grid, fits[0].scale.field_spacing_mm
    if fits[0].grids:
        # Whole parts of the grid's own cells, since interpolating a second time would blur its detail.
        own = fits[0].grids.field
        affordable = (_MOST_UNPADDED_VOXELS / np.prod(own.grid.size)) ** (1 / 3)
        parts = max(1, min(np.ceil(own.grid.spacing_mm[0] / spacing_mm), np.floor(affordable)))
        return field_grid(own.grid.corners_mm(), grid, own.grid.spacing_mm[0] / parts, on_faces(own))
    points_mm, probes_mm, corners_mm = [], [], []
    for fit in fits:
        points = fit.fixed.region.points_where_set()
        points = points[:: len(points) // 2048 + 1]
        own_mm = displacement_at(fit.state.networks, points)
        points_mm.append(points)
        probes_mm.append(rebased(points, own_mm, fit.state.linear, fits[0].state.linear))
        corners_mm.append(mask_corners_mm(fit.fixed.region.image()))
    displacements_mm = at_faces(torch.cat(points_mm).cpu().numpy(), torch.cat(probes_mm).cpu().numpy(), grid)
    return field_grid(np.concatenate(corners_mm), grid, spacing_mm, displacements_mm)


def _dense(fit: PartFit, grid: Grid) -> tuple[Volume, Volume, torch.Tensor]:
    """A part's displacement and uncertainty on the grid, continued smoothly beyond the mask of where they are known."""
    stride = fit.profile.field_stride
    size = tuple((length + stride - 2) // stride + 1 for length in grid.size)
    # A network means nothing away from its samples, so only the corners of cells that hold region are evaluated.
    known = corners_of_cells_with(fit.fixed.region, replace(grid, size=size, spacing_mm=stride * grid.spacing_mm))
    if fit.grids:
        values = torch.cat([each.sample(known.centres()) for each in fit.grids])
    else:
        networks, recipe = fit.state.networks, fit.recipe
        values = consensus_on(networks, known, recipe.inversion_order, recipe.consensus_stride).values
        values = extended(values, known.values > 0)
    values, mask = (upsampled(each, stride, grid.shape) for each in (values, known.values))
    return Volume(values[:3], grid), Volume(values[3:], grid), mask > 0.99


def _estimated(fit: PartFit, field: Volume) -> Volume:
    region = fit.fixed.region
    estimated = region.only_where(fit.moving.valid.sample_nearest(field.displace(region.points_where_set()))[0] > 0)
    if not estimated.values.any():
        raise InputError(FAR_APART)
    return estimated

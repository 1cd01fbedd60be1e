"""Judging a linear map, with the help of a quick deformable fit that shows what the map leaves out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from neuralreg.engines import INR
from neuralreg.errors import InputError
from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.deformation import Deformation
from neuralreg.fields.dense import features
from neuralreg.fields.dense.agreement import Witness
from neuralreg.fields.dense.detail import Described, Manner, with_detail
from neuralreg.fields.dense.search import searched
from neuralreg.fields.modality import SAME_CONTRAST_ABOVE, contrast_agreement
from neuralreg.fields.volume import Volume, transform_points
from neuralreg.geometry.transforms import affine_transform
from neuralreg.inr.part_fit import FAR_APART
from neuralreg.preparation.parts import Part
from neuralreg.preparation.scans import Scale
from neuralreg.quality import thresholds
from neuralreg.quality.measuring import map_in, measure_edges, measure_transform, sample_points
from neuralreg.quality.outcome import Outcome
from neuralreg.quality.record import Details, Measurements
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import side_by_side
from neuralreg.settings import Settings, Similarity

_SEARCH_CELLS, _DETAIL_CELLS, _DETAIL_STEPS = 24, 40, 6
"""The cells are counted across the region."""
_STIFF = Manner(blur_cells=2)
_NO_DEMAND, _FULL_DEMAND = 0.2, 0.35
"""The share of all disagreement that the detail removes: 0.1 between two contrasts of a head, 0.7 in a breath."""
_TELLING_MISMATCH = 0.2, 0.4
_LEAST_BOUND_VOXELS = 0.8
_MARGIN = 2.5
"""The bound holds this many times the motion that was found, and the disagreement of the two directions."""
_UNDEMANDED_SHARE = 0.15
"""Of motion that the images do not ask for, the share that the bound holds all the same."""
_NOTE = "It holds the motion that a linear map cannot follow, as far as a quick deformable fit finds it."


@dataclass(frozen=True)
class LinearFit:
    """Maps are 4 × 4, from fixed points to those of `moving`."""

    part: Part
    fixed: ScanTensors
    moving: ScanTensors
    """Already carried into the fixed frame by the `start`."""
    scale: Scale
    start: np.ndarray
    matrix: np.ndarray
    both_ways: list[np.ndarray]
    rivalry: Callable[[], tuple[float, float]]
    """Works out the scores of the next best position and of the mirror image, as shares of this map's."""
    notes: tuple[str, ...]


class _AsItLies(NamedTuple):
    """What can be told of a linear map without deforming anything."""

    edges: Measurements
    rival_share: float
    mirror_share: float
    witness: Witness
    agreement: float
    similarity: Similarity


class _LeftOut(NamedTuple):
    demanded: Volume
    """The displacements that the images ask for."""
    fitted: Volume
    """All that were found, much of which is only the difference between two contrasts."""
    agreement: float
    """Of the scans' structure, once those have been followed."""


def assess_linear(fit: LinearFit, settings: Settings, report: Reporter) -> Outcome:
    scale, linear, moving = fit.scale, fit.start @ fit.matrix, fit.moving.moved(np.linalg.inv(fit.matrix))
    estimated, overlap = _shared(fit.fixed, moving)
    points_mm, scans = sample_points(estimated), (replace(fit.fixed, region=estimated), moving)
    still = Volume(points_mm.new_zeros(3, 4, 4, 4), estimated.grid.with_size(np.full(3, 4)))
    delivered, unmoved = Deformation(linear, still, (), still), moving.intensity.moved(linear)

    def as_it_lies(_: Reporter) -> _AsItLies:
        edges = measure_edges(fit.fixed.intensity, unmoved, fit.start, delivered, estimated, scale.voxel_mm)
        witness, similarity = Witness.of(scans[0], scale.voxel_mm), _similarity(scans, scale, settings)
        return _AsItLies(edges, *fit.rivalry(), witness, witness.overall(scans[1], None), similarity)

    tasks: list[Callable[[Reporter], Any]] = [as_it_lies, partial(_quick_fields, scans, scale)]
    found, (coarse, fitted) = side_by_side(tasks, report.begin(report.stage, 0, 0.8))
    edges, left_out = found.edges, _left_out(scans[1], coarse, fitted, found, scale)
    uncertainty_mm, left_out_mm, error_bound_mm = _maps(fit, left_out)

    measurements: Measurements = {
        "voxel_mm": scale.voxel_mm,
        "resolution_mm": scale.resolution_mm,
        "overlap": overlap,
        "rival_share": found.rival_share,
        "mirror_share": found.mirror_share,
        "structure_agreement": left_out.agreement,
        "left_out_motion_mm": float(left_out_mm.sample(points_mm).quantile(0.95)),
        **edges,
        **measure_transform(delivered, points_mm, scale.voxel_mm),
        "error_bound_note": _NOTE,
    }
    gap_mm = float(uncertainty_mm.sample(points_mm).mean())
    tolerance_mm = thresholds.LINEAR_TOLERANCE_VOXELS * scale.resolution_mm
    checks = [
        thresholds.MIRRORED.check(found.mirror_share),
        thresholds.STRUCTURE_AGREEMENT.check(left_out.agreement),
        thresholds.LOST.check(found.rival_share * edges["mismatched_share"]),
        thresholds.RIVAL.check(found.rival_share),
        thresholds.LINEAR_MISMATCH.check(measurements["mismatched_share"], part="the region"),
        thresholds.LINEAR_UNCERTAINTY.check(gap_mm / scale.resolution_mm, mm=gap_mm, part="the region"),
        thresholds.LINEAR_OVERLAP.check(overlap),
    ]
    details: Details = {
        "engine": INR.name,
        "similarity": str(found.similarity),
        "region": {"fixed": fit.part.fixed.region_name, "moving": fit.part.moving.region_name},
        "prealigned": settings.prealign,
        "retried": False,
    }
    transforms = affine_transform(linear), affine_transform(np.linalg.inv(linear))
    maps = map_in(estimated, uncertainty_mm), map_in(estimated, error_bound_mm)
    return Outcome(*transforms, *maps, tolerance_mm, measurements, checks, details, notes=fit.notes)


def _shared(fixed: ScanTensors, moving: ScanTensors) -> tuple[Volume, float]:
    """The part of the fixed region that the moving scan shows, and the share of the smaller region that both do."""
    estimated = fixed.region.only_where(moving.usable.sample_nearest(fixed.region.points_where_set())[0] > 0)
    if not estimated.values.any():
        raise InputError(FAR_APART)
    back = fixed.usable.sample_nearest(sample_points(moving.region)).mean()
    return estimated, float(max(estimated.values.sum() / fixed.region.values.sum(), back))


def _quick_fields(scans: tuple[ScanTensors, ScanTensors], scale: Scale, report: Reporter) -> tuple[Volume, Volume]:
    """The displacements that a coarse search finds, and the same with detail."""
    region = scans[0].region
    across_mm = features.breadth_mm(region)
    coarse = searched(*scans, max(across_mm / _SEARCH_CELLS, 1.5 * scale.voxel_mm))
    report(0.4)
    cell_mm, axes = max(across_mm / _DETAIL_CELLS, scale.voxel_mm), region.grid.perpendicular_axes
    cells = features.lattice(region, cell_mm, axes)
    structures = (cells.holding(features.self_similarity(features.intensities(scan, cells))) for scan in scans)
    weights = features.weights(scans[0], cells)
    own, other = (Described(each, weights, scan.usable, _STIFF) for each, scan in zip(structures, scans, strict=True))
    adding = report.begin(report.stage, 0.6, 1)
    return coarse, with_detail(coarse, own, other, _DETAIL_STEPS, adding)


def _left_out(moving: ScanTensors, coarse: Volume, fitted: Volume, found: _AsItLies, scale: Scale) -> _LeftOut:
    # The search finds only long steps, but seldom false ones. The detail counts if the whole region gains by it,
    # or if edges show that the linear map is not enough.
    before, after = found.agreement, found.witness.overall(moving, fitted)
    trust = float(np.interp((after - before) / (1.02 - before), [_NO_DEMAND, _FULL_DEMAND], [0, 1]))
    trust = max(trust, float(np.interp(found.edges["mismatched_share"], _TELLING_MISMATCH, [0, 1])))
    demanded = trust * fitted.values
    if trust < 1 and coarse.values.abs().max() > scale.voxel_mm:
        demanded += (1 - trust) * found.witness.demand_for(moving, coarse)[0] * coarse.sample(fitted.centres())
    return _LeftOut(fitted.holding(demanded), fitted, after)


def _maps(fit: LinearFit, left_out: _LeftOut) -> tuple[Volume, Volume, Volume]:
    """The uncertainty, the motion that was left out, and the error bound, in mm of the moving image."""
    field, stretch = left_out.fitted, left_out.fitted.values.new_tensor((fit.start @ fit.matrix)[:3, :3])
    centres_mm = field.centres().view(-1, 3)
    gap = centres_mm.new_tensor(fit.start @ (fit.both_ways[0] - fit.both_ways[1]))
    uncertainty_mm = field.holding(transform_points(gap, centres_mm).norm(dim=1).view(1, *field.grid.shape))
    demanded_mm, fitted_mm = (
        (stretch @ each.values.flatten(1)).norm(dim=0).view_as(uncertainty_mm.values)
        for each in (left_out.demanded, field)
    )
    motion_mm = torch.maximum(demanded_mm, _UNDEMANDED_SHARE * fitted_mm)
    # A smooth field falls short beside a sliding surface, so the motion nearby counts too.
    nearby_mm2 = field.holding(motion_mm.square()).blurred(fit.scale.extent_mm / 15).values
    found_mm2 = torch.maximum(motion_mm.square(), nearby_mm2) + uncertainty_mm.values.square()
    bound_mm = (_MARGIN**2 * found_mm2 + (_LEAST_BOUND_VOXELS * fit.scale.voxel_mm) ** 2).sqrt()
    return uncertainty_mm, field.holding(demanded_mm), field.holding(bound_mm)


def _similarity(scans: tuple[ScanTensors, ScanTensors], scale: Scale, settings: Settings) -> Similarity:
    """Whether the scans have one contrast, which decides how a review shows them. The fit is the same either way."""
    if settings.similarity is not Similarity.AUTO:
        return settings.similarity
    agreement = contrast_agreement(*scans, scale.extent_mm, torch.Generator().manual_seed(settings.seed))
    return Similarity.NCC if agreement > SAME_CONTRAST_ABOVE else Similarity.NMI

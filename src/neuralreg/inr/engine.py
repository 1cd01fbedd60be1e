"""From two prepared scans to a deformation with its uncertainty."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from neuralreg.errors import InputError
from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.deformation import Deformation, field_grid
from neuralreg.fields.displacement import corners_of_cells_with, extended
from neuralreg.fields.modality import contrast_agreement
from neuralreg.fields.prealignment import find_rigid_alignment
from neuralreg.fields.volume import Volume
from neuralreg.geometry.resampling import mask_corners_mm
from neuralreg.inr.batches import Batches
from neuralreg.inr.consensus import consensus, consensus_on
from neuralreg.inr.fitting import Fit
from neuralreg.inr.networks import NetworkPair
from neuralreg.inr.recipes import Recipe
from neuralreg.preparation.scans import Scale, Scan
from neuralreg.progress import Reporter
from neuralreg.settings import Settings, Similarity

_SAME_CONTRAST_ABOVE = 0.75
_REACH_PER_EXTENT = 0.2
_FIELD_CELLS_PER_EXTENT = 90
_FAR_APART = "fixed and moving image: their regions do not overlap; allow pre-alignment, or give an initial transform"


@dataclass(frozen=True)
class Estimate:
    deformation: Deformation
    uncertainty_mm: Volume
    """Finite everywhere, but meaningful only where `estimated`."""
    estimated: Volume
    """The part of the fixed region that lands on usable moving data."""
    fixed: ScanTensors
    moving: ScanTensors
    """Already carried into the fixed frame by the deformation's linear part, as the networks saw it."""
    contrasts: list[Volume]
    """Of those two scans, as the last steps of the fit saw them."""
    networks: NetworkPair
    scale: Scale
    similarity: Similarity
    prealigned: bool


def estimate(
    scans: tuple[Scan, Scan],
    initial: np.ndarray,
    settings: Settings,
    recipe: Recipe,
    report: Reporter,
    networks: NetworkPair | None = None,
) -> Estimate:
    """`initial` is a 4 × 4 matrix from fixed to moving points. `networks`, if given, are the start."""
    generator = torch.Generator().manual_seed(settings.seed)
    scale = Scale.of(*scans)
    fixed, moving = (ScanTensors.of(scan, torch.device(report.device)) for scan in scans)

    rigid = np.eye(4)
    if settings.prealign:
        start = moving.moved(np.linalg.inv(initial))
        rigid = find_rigid_alignment(fixed, start, scale.extent_mm, generator, report.begin("Pre-aligning", 0, 0.1))
    linear = initial @ rigid
    fixed, moving = _shared_regions(fixed, moving.moved(np.linalg.inv(linear)), scale)

    similarity = settings.similarity
    if similarity is Similarity.AUTO:
        same_contrast = contrast_agreement(fixed, moving, scale.extent_mm, generator) > _SAME_CONTRAST_ABOVE
        similarity = Similarity.NCC if same_contrast else Similarity.NMI
    if scans[0].in_lungs:  # all of a lung moves, and its faint parts need as many points as the rest
        recipe = replace(recipe, focus=0)
    fit = Fit(Batches((fixed, moving), scale, recipe, similarity, generator), settings.regulariser, settings.activation)
    networks, contrasts = fit.run(report.begin("Fitting", 0.1, 0.8), networks)

    report = report.begin("Building the transform", 0.8, 1)
    order = settings.inversion_order if settings.cycle_consistent else 0
    dense, known = _dense_consensus(networks, fixed.region, scale, order, recipe.consensus_stride)
    deformation = Deformation.complete(linear, dense.holding(dense.values[:3]), known, report)
    uncertainty_mm = dense.holding(extended(dense.values[3:], known))
    prealigned = not np.array_equal(rigid, np.eye(4))
    estimated = _estimated_region(fixed.region, moving.valid, deformation.field)
    return Estimate(
        deformation, uncertainty_mm, estimated, fixed, moving, contrasts, networks, scale, similarity, prealigned
    )


def _shared_regions(fixed: ScanTensors, moving: ScanTensors, scale: Scale) -> tuple[ScanTensors, ScanTensors]:
    """Neither network spends itself on anatomy that the other scan's region does not hold."""
    reach_mm = _REACH_PER_EXTENT * scale.extent_mm
    fixed, moving = fixed.near(moving, reach_mm), moving.near(fixed, reach_mm)
    if not (fixed.region.values.any() and moving.region.values.any()):
        raise InputError(_FAR_APART)
    return fixed, moving


def _estimated_region(fixed_region: Volume, moving_valid: Volume, field: Volume) -> Volume:
    points = fixed_region.points_where_set()
    estimated = fixed_region.only_where(moving_valid.sample_nearest(field.displace(points))[0] > 0)
    if not estimated.values.any():
        raise InputError(_FAR_APART)
    return estimated


def _dense_consensus(
    networks: NetworkPair, region: Volume, scale: Scale, order: int, stride: int
) -> tuple[Volume, torch.Tensor]:
    """Displacement and uncertainty as four channels, and the mask of the voxels that were evaluated."""
    points = region.points_where_set()
    probe = consensus(networks, points[:: len(points) // 2048 + 1], order=0).displacement_mm.cpu().numpy()
    corners_mm = mask_corners_mm(region.image())
    grid = field_grid(corners_mm, region.grid, scale.extent_mm / _FIELD_CELLS_PER_EXTENT, probe)

    # A network means nothing away from its samples, so only the corners of cells that hold region are evaluated.
    known = corners_of_cells_with(region, grid)
    return consensus_on(networks, known, order, stride), known.values > 0

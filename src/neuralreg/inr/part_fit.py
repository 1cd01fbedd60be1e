"""Fitting one part of a pair: a linear alignment, then both networks."""

from dataclasses import dataclass

import numpy as np
import torch

from neuralreg.errors import InputError
from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.modality import contrast_agreement
from neuralreg.fields.prealignment import find_rigid_alignment
from neuralreg.fields.volume import Volume
from neuralreg.inr.batches import Batches
from neuralreg.inr.paper import fit_for
from neuralreg.inr.recipes import Recipe, adapted, warmed
from neuralreg.inr.warm_start import WarmStart
from neuralreg.preparation.parts import Part
from neuralreg.preparation.profiles import Profile
from neuralreg.preparation.scans import Scale
from neuralreg.runtime.progress import Reporter
from neuralreg.settings import Settings, Similarity

FAR_APART = "fixed and moving image: their regions do not overlap; allow pre-alignment, or give an initial transform"
_SAME_CONTRAST_ABOVE = 0.75
_REACH_PER_EXTENT = 0.2


@dataclass(frozen=True)
class PartFit:
    """The part's map is x → linear(x + u(x)), with u from the networks."""

    state: WarmStart
    fixed: ScanTensors
    moving: ScanTensors
    """Already carried into the fixed frame by the linear map, as the networks saw it."""
    contrasts: list[Volume]
    """Of those two scans, as the last steps of the fit saw them."""
    scale: Scale
    profile: Profile
    recipe: Recipe
    prealigned: bool


def fit_part(
    part: Part, start: np.ndarray | WarmStart, settings: Settings, recipe: Recipe, report: Reporter
) -> PartFit:
    """`start` is a 4 × 4 matrix from fixed to moving points, or a neighbouring frame's fit of the same part."""
    generator = torch.Generator().manual_seed(settings.seed)
    scale, recipe = Scale.of(part.fixed, part.moving), adapted(recipe, part.profile)
    fixed, moving = (ScanTensors.of(scan, torch.device(report.device)) for scan in (part.fixed, part.moving))

    rigid, networks, similarity = np.eye(4), None, settings.similarity
    if isinstance(start, WarmStart):
        networks, similarity, recipe = start.networks, start.similarity, warmed(recipe, part.profile)
        start = start.linear
    elif settings.prealign:
        placed = moving.moved(np.linalg.inv(start))
        rigid = find_rigid_alignment(fixed, placed, scale.extent_mm, generator, report.begin("Pre-aligning", 0, 0.12))
    linear = start @ rigid
    fixed, moving = _shared_regions(fixed, moving.moved(np.linalg.inv(linear)), scale)

    if similarity is Similarity.AUTO:
        same_contrast = contrast_agreement(fixed, moving, scale.extent_mm, generator) > _SAME_CONTRAST_ABOVE
        similarity = Similarity.NCC if same_contrast else Similarity.NMI
    fit = fit_for(Batches((fixed, moving), scale, recipe, similarity, generator), settings)
    networks, contrasts = fit.run(report.begin("Fitting", 0.12, 1), networks)
    state, prealigned = WarmStart(networks, linear, similarity), not np.array_equal(rigid, np.eye(4))
    return PartFit(state, fixed, moving, contrasts, scale, part.profile, recipe, prealigned)


def _shared_regions(fixed: ScanTensors, moving: ScanTensors, scale: Scale) -> tuple[ScanTensors, ScanTensors]:
    """Neither network spends itself on anatomy that the other scan's region does not hold."""
    reach_mm = _REACH_PER_EXTENT * scale.extent_mm
    fixed, moving = fixed.near(moving, reach_mm), moving.near(fixed, reach_mm)
    if not (fixed.region.values.any() and moving.region.values.any()):
        raise InputError(FAR_APART)
    return fixed, moving

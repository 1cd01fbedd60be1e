"""Fitting one part of a pair: a linear alignment, both networks, and the grids under them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from neuralreg.errors import InputError
from neuralreg.fields.contrast import ScanTensors
from neuralreg.fields.linear import freedom
from neuralreg.fields.linear.polish import polished_each_way
from neuralreg.fields.linear.search import LinearSearch
from neuralreg.fields.modality import SAME_CONTRAST_ABOVE, contrast_agreement
from neuralreg.fields.volume import Volume
from neuralreg.inr.batches import Batches
from neuralreg.inr.grids import GridConsensus, grid_consensus
from neuralreg.inr.paper import fit_for
from neuralreg.inr.recipes import Recipe, adapted, after_search, warmed
from neuralreg.inr.start import linear_starts, searched_fields
from neuralreg.inr.warm_start import WarmStart
from neuralreg.preparation.parts import Part
from neuralreg.preparation.profiles import Profile
from neuralreg.preparation.scans import Scale
from neuralreg.runtime.progress import Reporter
from neuralreg.settings import Settings, Similarity

FAR_APART = "fixed and moving image: their regions do not overlap; allow pre-alignment, or give an initial transform"
_SURELY_SAME_ABOVE = 0.9
"""After a wide search mutual information does as well as correlation, so it takes the doubtful cases."""
_EXACT_ABOVE = 0.25
"""The score of a linear map from which the scans may be rigid, so that it is worth polishing."""
_REACH_PER_EXTENT = 0.2


@dataclass(frozen=True)
class PartFit:
    """The part's map is x → linear(x + u(x)), with u from `grids`, or from the networks if it has none."""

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
    mirror_share: float
    """How well the scans match if one is mirrored, against how well they do as they are. 0 without a linear search."""
    grids: GridConsensus | None


def fit_part(
    part: Part, start: np.ndarray | WarmStart, settings: Settings, recipe: Recipe, report: Reporter
) -> PartFit:
    """`start` is a 4 × 4 matrix from fixed to moving points, or a neighbouring frame's fit of the same part."""
    generator = torch.Generator().manual_seed(settings.seed)
    scale, recipe = Scale.of(part.fixed, part.moving), adapted(recipe, part.profile)
    fixed, moving = (ScanTensors.of(scan, torch.device(report.device)) for scan in (part.fixed, part.moving))

    found, mirror_share, networks, similarity = np.eye(4), 0.0, None, settings.similarity
    if isinstance(start, WarmStart):
        networks, similarity, recipe = start.networks, start.similarity, warmed(recipe, part.profile)
        start = start.linear
    elif settings.prealign:
        placed = fixed, moving.moved(np.linalg.inv(start))
        found, mirror_share = _linear_map(
            placed, scale, part.profile, recipe, settings.seed, report.begin("Pre-aligning", 0, 0.1)
        )
    linear = start @ found
    scans = _shared_regions(fixed, moving.moved(np.linalg.inv(linear)), scale)

    agreement = float(similarity is Similarity.NCC)
    if settings.similarity is Similarity.AUTO and (recipe.grids or not networks):
        agreement = contrast_agreement(*scans, scale.extent_mm, generator)
    if similarity is Similarity.AUTO:
        is_same = agreement > (_SURELY_SAME_ABOVE if recipe.grids else SAME_CONTRAST_ABOVE)
        similarity = Similarity.NCC if is_same else Similarity.NMI
    searched: Sequence[Volume] = ()
    if recipe.grids and not networks:
        searched, alikeness, is_far = searched_fields(scans, scale, found, report.begin("Searching", 0.1, 0.25))
        recipe = after_search(recipe, similarity, alikeness, is_far=is_far)
    fit = replace(fit_for(Batches(scans, scale, recipe, similarity, generator), settings), searched=searched)
    fitting = report.begin("Fitting", *((0.25, 0.65) if recipe.grids else (0.1, 1)))
    networks, contrasts = fit.run(fitting, fit.imitating() if searched else networks)
    grids = None
    if recipe.grids:
        kinds = {"same_contrast": agreement > SAME_CONTRAST_ABOVE, "in_hounsfield": part.is_in_hounsfield}
        adding = report.begin("Adding detail", 0.65, 1)
        grids = grid_consensus(networks, scans, scale.voxel_mm, recipe, adding, **kinds)
    state, prealigned = WarmStart(networks, linear, similarity), not np.array_equal(found, np.eye(4))
    return PartFit(state, *scans, contrasts, scale, part.profile, recipe, prealigned, mirror_share, grids)


def _linear_map(
    scans: tuple[ScanTensors, ScanTensors], scale: Scale, profile: Profile, recipe: Recipe, seed: int, report: Reporter
) -> tuple[np.ndarray, float]:
    """The map, and the score of its mirror image as a share of its own."""
    changes = freedom.RIGID if recipe.as_published else freedom.AFFINE
    profile = Profile(profile.name) if recipe.as_published else profile
    search = LinearSearch(*scans, scale, torch.Generator().manual_seed(seed))
    given, found = search.candidates(changes, report)
    chosen = linear_starts(given, found, scans, scale, profile, report)[: recipe.linear_rank + 1][-1]
    mirror_share = search.mirror_share(max(found, key=lambda each: each.score).matrix, changes)
    if not recipe.grids or chosen.score < _EXACT_ABOVE or chosen.changes > freedom.RIGID:
        return chosen.matrix, mirror_share
    both_ways = polished_each_way(scans, scale, chosen.matrix, chosen.changes, seed, report.begin(report.stage, 1, 1))
    return freedom.mean_map(both_ways, chosen.changes, scans[0].region.points_where_set()), mirror_share


def _shared_regions(fixed: ScanTensors, moving: ScanTensors, scale: Scale) -> tuple[ScanTensors, ScanTensors]:
    """Neither network spends itself on anatomy that the other scan's region does not hold."""
    reach_mm = _REACH_PER_EXTENT * scale.extent_mm
    fixed, moving = fixed.near(moving, reach_mm), moving.near(fixed, reach_mm)
    if not (fixed.region.values.any() and moving.region.values.any()):
        raise InputError(FAR_APART)
    return fixed, moving

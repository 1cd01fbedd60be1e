"""The numbers behind each preset."""

from dataclasses import dataclass, replace

from neuralreg.preparation.profiles import Profile
from neuralreg.quality import thresholds
from neuralreg.settings import Preset, Settings, Similarity

_ALIKE_ABOVE, _ONE_PERSON_ABOVE = 0.65, 0.88


@dataclass(frozen=True)
class Recipe:
    """Lengths scale with the scan: "voxels" are the working voxels' mean size, the extent is the region's length."""

    width: int = 64
    depth: int = 4
    steps: int = 240
    searched_steps: int = 160
    """In place of `steps`, for networks that begin from a wide search."""
    grids: tuple[tuple[int, int], ...] = ((48, 3), (90, 5), (160, 1))
    """For each grid of detail, the cells across the region and the rounds of steps. No cell is finer than a voxel."""
    learning_rate: float = 1.4e-3
    warm_up_steps: int = 12
    points: int = 1024
    """For each step and direction."""
    focus: float = 0.6
    """The largest share of the points that goes where the scans differ."""
    regularised_points: int = 64
    """Derivatives cost three more passes through the network, and a few points estimate their mean well."""
    cycle_points: int = 128
    patch_samples: int = 12
    """Image samples that share one point's displacement, so that each network evaluation sees more image."""
    patch_voxels: float = 1.35
    contrast_window_voxels: float = 2.0
    blurs_per_extent: tuple[float, ...] = (1 / 36, 1 / 72)
    steps_per_blur: float = 0.14
    """The share of all steps that each blur takes. The rest see the sharp images."""
    jacobian_weight: float = 0.005
    """α of Eq. 1, for Eq. 3 and 4."""
    cycle_weight: float = 5e-3
    """β of Eq. 1, for an error averaged over components, in half voxels. The paper's is in mm."""
    diffusion_weight: float = 0.2
    """For |∇u|², which the paper does not use."""
    search_weight: float = 0
    """For the distance from the wide search's field, which is better evidence where two scans differ much."""
    working_voxels: int = 4_000_000
    """A larger region is fitted on coarser voxels."""
    consensus_stride: int = 2
    """Eq. 9 is evaluated at every n-th voxel of the delivered field."""
    inversion_order: int = 2
    """Of the Taylor inverse in Eq. 8. With 0 the transform is one network's alone."""
    linear_rank: int = 0
    """Which of the likely linear maps to begin from, if there are several."""
    as_published: bool = False
    """Fit as `paper.PublishedFit` does: once, from nothing, and on raw intensities."""

    @property
    def suits_one_thread(self) -> bool:
        """Whether a step is so small that more of a CPU's threads would gain it nothing."""
        return self.points * self.width <= 100_000


_RECIPES = {
    Preset.FAST: Recipe(
        depth=3, steps=130, searched_steps=60, grids=((48, 2), (80, 2)), points=768, working_voxels=2_000_000
    ),
    Preset.DEFAULT: Recipe(),
    Preset.ACCURATE: Recipe(
        width=96,
        steps=600,
        grids=((48, 3), (90, 6), (200, 3)),
        learning_rate=1.1e-3,
        points=2048,
        cycle_points=256,
        working_voxels=12_000_000,
        consensus_stride=1,
    ),
    Preset.PAPER: Recipe(
        width=256,
        depth=3,
        steps=2500,
        learning_rate=1e-4,
        points=10_000,
        focus=0,
        patch_samples=1,
        patch_voxels=0,
        blurs_per_extent=(),
        grids=(),
        jacobian_weight=0.05,
        cycle_weight=1e-3,
        diffusion_weight=0,
        working_voxels=50_000_000,
        consensus_stride=1,
        as_published=True,
    ),
}


def recipe_for(settings: Settings) -> Recipe:
    recipe = _RECIPES[settings.preset]
    recipe = replace(recipe, inversion_order=settings.inversion_order)
    if settings.steps:
        recipe = replace(recipe, steps=settings.steps, searched_steps=settings.steps)
    return recipe if settings.cycle_consistent else replace(recipe, cycle_weight=0, inversion_order=0)


def adapted(recipe: Recipe, profile: Profile) -> Recipe:
    """For one kind of anatomy."""
    if recipe.grids and profile.uses_grids:
        # Before a grid, larger networks or longer fits lose what the search found more often than they add to it.
        return replace(
            recipe,
            width=min(recipe.width, Recipe.width),
            points=min(recipe.points, Recipe.points),
            cycle_points=min(recipe.cycle_points, Recipe.cycle_points),
            steps=recipe.searched_steps,
            learning_rate=Recipe.learning_rate,
            warm_up_steps=5,
            # The search has done the wide blurs' work.
            blurs_per_extent=tuple(each / 4 for each in recipe.blurs_per_extent[:-1]),
            steps_per_blur=0.3,
            contrast_window_voxels=3,
            patch_voxels=1.75,
        )
    return replace(
        recipe,
        grids=(),
        steps=_share_of_steps(recipe, profile.step_share),
        points=round(profile.point_share * recipe.points),
        focus=recipe.focus * profile.focus_share,
    )


def after_search(recipe: Recipe, similarity: Similarity, agreement: float, *, is_far: bool) -> Recipe:
    """For scans whose structure has this `agreement`, from 0 to 1, under the field of a wide search."""
    if agreement < _ALIKE_ABOVE:
        # The networks' narrow patches find little to go by, and over many steps they would lose what the search found.
        weight = 0.15 if similarity is Similarity.NMI else 0.03
        return replace(recipe, steps=_share_of_steps(recipe, 0.5), search_weight=weight)
    if similarity is Similarity.NMI:
        # Two modalities show the same edges in slightly different places, which a supple field would take for motion.
        return replace(recipe, steps=_share_of_steps(recipe, 0.5), diffusion_weight=5 * recipe.diffusion_weight)
    if is_far:
        return replace(recipe, focus=0, steps_per_blur=0.45)
    # In one person's scans the search may have missed a small place that moved, such as a heart's wall.
    return recipe if agreement > _ONE_PERSON_ABOVE else replace(recipe, steps=_share_of_steps(recipe, 0.5))


def warmed(recipe: Recipe, profile: Profile) -> Recipe:
    """For networks that already fit a neighbouring frame."""
    return replace(
        recipe,
        steps=_share_of_steps(recipe, profile.warm_step_share),
        diffusion_weight=profile.warm_stiffening * recipe.diffusion_weight,
        cycle_weight=profile.warm_stiffening * recipe.cycle_weight,
        learning_rate=0.7 * recipe.learning_rate,
        warm_up_steps=5,
        blurs_per_extent=Recipe.blurs_per_extent[1:],
        steps_per_blur=1.5 * Recipe.steps_per_blur,
    )


def more_robust(recipe: Recipe) -> Recipe:
    """For a second try: from the next linear map, longer, from a wider blur, and stiffer."""
    return replace(
        recipe,
        linear_rank=1,
        steps=2 * recipe.steps,
        searched_steps=2 * recipe.searched_steps,
        blurs_per_extent=(2 * recipe.blurs_per_extent[0], *recipe.blurs_per_extent),
        jacobian_weight=3 * recipe.jacobian_weight,
        cycle_weight=2 * recipe.cycle_weight,
    )


def _share_of_steps(recipe: Recipe, share: float) -> int:
    return min(recipe.steps, max(round(share * recipe.steps), int(thresholds.STEPS.review_at)))

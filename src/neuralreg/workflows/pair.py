"""`register`: the one function that the panel, the console and the command line all reach."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from neuralreg.engines import INR
from neuralreg.inr.recipes import recipe_for
from neuralreg.io.images import ImageSource
from neuralreg.preparation.parts import PreparedPair, prepare_pair
from neuralreg.preparation.scans import Source
from neuralreg.preparation.survey import Survey
from neuralreg.results.result import Result
from neuralreg.runtime.progress import Progress, Reporter
from neuralreg.settings import Model, Settings
from neuralreg.workflows.case import load_case
from neuralreg.workflows.conclusion import conclude
from neuralreg.workflows.loading import start_loading
from neuralreg.workflows.refinement import guided, refine, with_guided_start
from neuralreg.workflows.timings import Timings


@INR.entry_point
def register(
    fixed: ImageSource,
    moving: ImageSource,
    *,
    settings: Settings | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    is_cancelled: Callable[[], bool] | None = None,
    **inputs: Any,
) -> Result:
    """Align the moving image with the fixed one. Every input is an object or a path, and none is changed.

    Landmarks, labels and structures are only measured, and guides steer. Raises `InputError` for a refused input.

    Args:
        fixed: The image that stays in place.
        moving: The image that is aligned with it.
        settings: The preset and the other choices.
        on_progress: Gets a `Progress` often.
        is_cancelled: Asked often. Once it returns true, `Cancelled` is raised.
    """
    settings, timings = settings or Settings(), Timings()
    given = INR.by_role({"fixed": fixed, "moving": moving, **inputs})
    if "refine" in given:
        return refine(given, INR, settings, Reporter(on_progress, is_cancelled))
    loading = start_loading("neuralreg.inr.pair", settings.device, timings)
    with timings.of("reading"):
        case, sources = load_case(given, INR.side_names)
        case = with_guided_start(case, INR)
    pair = prepare(sources, settings, timings)
    del sources
    report = Reporter(on_progress, is_cancelled, loading.result())
    from neuralreg.inr.pair import fit_pair

    with timings.of("fitting"):
        outcome = fit_pair(pair, case.fixed_grid, case.initial, settings, report.begin("Preparing", 0, 0.9))
    outcome = guided(case, outcome, INR, timings, replace(report, stage="Mending", start=0.9, end=0.9))
    return conclude(case, outcome, settings, timings, report.begin("Warping", 0.9, 1))


def prepare(
    sources: tuple[Source, Source], settings: Settings, timings: Timings, fixed_survey: Survey | None = None
) -> PreparedPair:
    """A series surveys its fixed image only once."""
    with timings.of("preparing"):
        recipe, surveys = recipe_for(settings), (fixed_survey or Survey(sources[0].image), Survey(sources[1].image))
        choices = {"as_published": recipe.as_published, "may_slide": settings.model is Model.DEFORMABLE}
        return prepare_pair(sources, surveys, settings.region, recipe.working_voxels, **choices)

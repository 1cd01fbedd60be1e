"""`register`: the one function that the panel, the console and the command line all reach."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from neuralreg.inr.recipes import recipe_for
from neuralreg.io.images import ImageSource
from neuralreg.io.landmarks import LandmarkSource
from neuralreg.io.transforms.files import TransformSource
from neuralreg.preparation.parts import PreparedPair, prepare_pair
from neuralreg.preparation.scans import Source
from neuralreg.preparation.survey import Survey
from neuralreg.quality.outcome import conclude
from neuralreg.results.recording import Timings
from neuralreg.results.result import Result
from neuralreg.runtime.devices import choose_device
from neuralreg.runtime.progress import Progress, Reporter
from neuralreg.settings import Settings
from neuralreg.workflows.case import SideInputs, load_case


def register(
    fixed: ImageSource,
    moving: ImageSource,
    *,
    fixed_mask: ImageSource | None = None,
    moving_mask: ImageSource | None = None,
    fixed_exclude: ImageSource | None = None,
    moving_exclude: ImageSource | None = None,
    fixed_landmarks: LandmarkSource | None = None,
    moving_landmarks: LandmarkSource | None = None,
    landmark_space: str | None = None,
    fixed_labels: ImageSource | None = None,
    moving_labels: ImageSource | None = None,
    structures: Mapping[str, ImageSource] | None = None,
    fixed_series: str | None = None,
    moving_series: str | None = None,
    initial: TransformSource | None = None,
    settings: Settings | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    is_cancelled: Callable[[], bool] | None = None,
) -> Result:
    """Align the moving image with the fixed one. Every input is an object or a path, and none is changed.

    Masks name the region to register and `*_exclude` a region to leave out, each on any grid. `initial` maps fixed to
    moving points, and the result includes it. Landmarks, labels and `structures` (named masks on the moving image) are
    only measured. Raises `InputError` for an input that is refused, and `Cancelled` soon after `is_cancelled` is true.
    """
    settings, timings = settings or Settings(), Timings()
    with timings.of("reading"):
        case, sources = load_case(
            SideInputs("fixed", fixed, fixed_series, fixed_mask, fixed_exclude, fixed_landmarks, fixed_labels),
            SideInputs("moving", moving, moving_series, moving_mask, moving_exclude, moving_landmarks, moving_labels),
            initial,
            landmark_space,
            structures,
        )
    with ThreadPoolExecutor(1) as pool:  # preparing needs no torch, and takes about as long as importing it
        preparing = pool.submit(_prepare, sources, settings, timings)
        del sources
        with timings.of("importing_torch"):
            report = Reporter(on_progress, is_cancelled, choose_device(settings.device))
            from neuralreg.inr.pair import fit_pair
        pair = preparing.result()
    with timings.of("fitting"):
        outcome = fit_pair(pair, case.fixed_grid, case.initial, settings, report.begin("Preparing", 0, 0.9))
    return conclude(case, outcome, settings, timings, report.begin("Warping", 0.9, 1))


def _prepare(sources: tuple[Source, Source], settings: Settings, timings: Timings) -> PreparedPair:
    with timings.of("preparing"):
        recipe, surveys = recipe_for(settings), (Survey(sources[0].image), Survey(sources[1].image))
        return prepare_pair(sources, surveys, settings.region, recipe.working_voxels, as_published=recipe.as_published)

"""`correct_brain_shift`: the one function that the panel, the console and the command line all reach."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neuralreg.engines import BRAIN_SHIFT
from neuralreg.errors import InputError
from neuralreg.geometry.content_hash import describe_image, is_same_image
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import fit_affine, rigid_part
from neuralreg.io.images import ImageSource, load_image
from neuralreg.io.landmarks import load_tag_pair
from neuralreg.preparation.scans import Scan, Source
from neuralreg.preparation.sweeps import prepare_mr, prepare_sweep
from neuralreg.results.result import Result
from neuralreg.runtime.progress import Progress, Reporter
from neuralreg.settings import BrainShiftSettings
from neuralreg.workflows.case import Case, load_case, notes_on
from neuralreg.workflows.conclusion import conclude
from neuralreg.workflows.loading import start_loading
from neuralreg.workflows.refinement import guided, refine, with_guided_start
from neuralreg.workflows.timings import Timings


@BRAIN_SHIFT.entry_point
def correct_brain_shift(
    mr: ImageSource,
    us: ImageSource,
    *,
    settings: BrainShiftSettings | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    is_cancelled: Callable[[], bool] | None = None,
    **inputs: Any,
) -> Result:
    """Align a preoperative MR with an ultrasound sweep. Inputs and errors are as for `register`.

    Args:
        mr: The preoperative MR. It is the moving image.
        us: The sweep, 0 or NaN outside its fan. It is the fixed image.
        settings: Whether the result is rigid only, the seed and the device.
        on_progress: Gets a `Progress` often.
        is_cancelled: Asked often. Once it returns true, `Cancelled` is raised.
    """
    settings, timings = settings or BrainShiftSettings(), Timings()
    given = BRAIN_SHIFT.by_role({"mr": mr, "us": us, **inputs})
    if "landmarks" in given:
        if given.keys() & {"fixed_landmarks", "moving_landmarks"}:
            raise InputError("landmarks: they were given twice; give a .tag file or two lists")
        given["moving_landmarks"], given["fixed_landmarks"] = load_tag_pair(given["landmarks"])
    if "refine" in given:
        return refine(given, BRAIN_SHIFT, settings, Reporter(on_progress, is_cancelled))
    if ("earlier_us" in given) != ("earlier_result" in given):
        raise InputError("earlier sweep: it needs its result, and the result its sweep; give both")
    if "earlier_us" in given and (settings.rigid_only or given.keys() & {"initial", "weights", "more_mr"}):
        raise InputError(
            "earlier sweep: its result is the start; leave out rigid only, initial transform, further MRs and weights"
        )

    loading = start_loading("neuralreg.brainshift.assessment", settings.device, timings)
    with timings.of("reading"):
        case, sources = load_case(given, BRAIN_SHIFT.side_names)
        case, more_mr = _with_more_mr(case, given.get("more_mr", ()), sources[1])
        case = case if "earlier_us" in given else with_guided_start(case, BRAIN_SHIFT)
    with timings.of("preparing"):
        sweep, mr_source = prepare_sweep(sources[0]), sources[1]
        del sources
        if "earlier_us" in given:
            earlier = Result.of(given["earlier_result"])
            moving = [_earlier_sweep(given["earlier_us"], earlier, case)]
            start = np.array(earlier.record["start_matrix"])
        else:
            earlier, start = None, _start(case, Grid.of(sweep.region))
            corners_mm = apply_affine(start, Grid.of(sweep.region).corners_mm())
            moving = [prepare_mr(each, sweep, corners_mm) for each in (mr_source, *more_mr)]
    report = Reporter(on_progress, is_cancelled, loading.result())
    from neuralreg.brainshift.assessment import fit_sweep
    from neuralreg.workflows.later_sweep import fit_later_sweep

    with timings.of("fitting"):
        fitting = report.begin("Aligning", 0, 0.85)
        if earlier:
            outcome = fit_later_sweep(sweep, moving[0], earlier, settings, fitting)
        else:
            outcome = fit_sweep(sweep, moving, start, given.get("weights"), settings, fitting)
    outcome = replace(outcome, details={**outcome.details, "start_matrix": start.tolist()})
    outcome = guided(case, outcome, BRAIN_SHIFT, timings, replace(report, stage="Mending", start=0.85, end=0.85))
    return conclude(case, outcome, settings, timings, report.begin("Warping", 0.85, 1))


def _with_more_mr(case: Case, given: ImageSource | Sequence[ImageSource], first: Source) -> tuple[Case, list[Source]]:
    """Read the further contrasts, and list them in the `case`. The masks of the `first` MR hold for all."""
    sources, description, notes = [], dict(case.description), list(case.notes)
    for number, each in enumerate(given if isinstance(given, list | tuple) else [given], 1):
        name = f"further MR {number}"
        sources.append(replace(first, name=name, image=load_image(each, name)))
        description[f"more_mr_{number}"] = describe_image(sources[-1].image)
        notes += notes_on(name, sources[-1].image)
    return replace(case, description=description, notes=tuple(notes)), sources


def _start(case: Case, sweep_grid: Grid) -> np.ndarray:
    """Give the 4 × 4 starting pose. Of a non-linear initial transform only the rigid part is used."""
    if case.initial is None:
        return np.eye(4)
    matrix = fit_affine(case.initial, sweep_grid)
    scales = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    if np.linalg.det(matrix) <= 0 or not np.allclose(scales, 1, atol=0.3):
        raise InputError("initial transform: it mirrors or rescales the head; give a rigid one from ultrasound to MR")
    return matrix if case.initial.IsLinear() else rigid_part(matrix, sweep_grid.corners_mm().mean(0))


def _earlier_sweep(image: ImageSource, earlier: Result, case: Case) -> Scan:
    source = Source("earlier US", load_image(image, "earlier US image"))
    if "start_matrix" not in earlier.record:
        raise InputError("earlier result: it is no brain-shift result; give the one for the earlier sweep")
    for side, given, name in (("fixed", source.image, "earlier sweep"), ("moving", case.moving, "MR")):
        if not is_same_image(earlier.record["inputs"][side], given):
            raise InputError(f"earlier result: it was made for another {name}; give the images that belong to it")
    return prepare_sweep(source)

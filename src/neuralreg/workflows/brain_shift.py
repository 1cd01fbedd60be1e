"""`correct_brain_shift`: the one function that the panel, the console and the command line all reach."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import fit_affine
from neuralreg.io.images import ImageSource
from neuralreg.io.landmarks import LandmarkSource, load_tag_pair
from neuralreg.io.transforms.files import TransformSource
from neuralreg.preparation.scans import Scan
from neuralreg.preparation.sweeps import prepare_mr, prepare_sweep
from neuralreg.quality.outcome import conclude
from neuralreg.results.recording import Timings, is_same_image
from neuralreg.results.result import Result
from neuralreg.results.saved import Earlier
from neuralreg.runtime.devices import choose_device
from neuralreg.runtime.progress import Progress, Reporter
from neuralreg.settings import BrainShiftSettings
from neuralreg.workflows.case import Case, SideInputs, load_case


def correct_brain_shift(
    mr: ImageSource,
    us: ImageSource,
    *,
    mr_mask: ImageSource | None = None,
    us_mask: ImageSource | None = None,
    mr_exclude: ImageSource | None = None,
    us_exclude: ImageSource | None = None,
    landmarks: str | os.PathLike[str] | None = None,
    mr_landmarks: LandmarkSource | None = None,
    us_landmarks: LandmarkSource | None = None,
    landmark_space: str | None = None,
    mr_labels: ImageSource | None = None,
    us_labels: ImageSource | None = None,
    structures: Mapping[str, ImageSource] | None = None,
    mr_series: str | None = None,
    us_series: str | None = None,
    initial: TransformSource | None = None,
    earlier_us: ImageSource | None = None,
    earlier_result: Result | str | os.PathLike[str] | None = None,
    weights: str | os.PathLike[str] | None = None,
    settings: BrainShiftSettings | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    is_cancelled: Callable[[], bool] | None = None,
) -> Result:
    """Align a preoperative MR with an ultrasound sweep. The sweep is the fixed image, and the MR moves.

    `landmarks` is an MNI `.tag` file, MR first. `initial` maps ultrasound to MR points. For a sweep during or after
    resection, give an earlier sweep and its result for this MR. The rest is as for `register`.
    """
    settings, timings = settings or BrainShiftSettings(), Timings()
    if landmarks is not None:
        if mr_landmarks is not None or us_landmarks is not None:
            raise InputError("landmarks: they were given twice; give a .tag file or two lists")
        mr_landmarks, us_landmarks = load_tag_pair(landmarks)
    if (earlier_us is None) != (earlier_result is None):
        raise InputError("earlier sweep: it needs its result, and the result its sweep; give both")
    if earlier_us is not None and (settings.rigid_only or initial is not None or weights is not None):
        raise InputError("earlier sweep: its result is the start; leave out rigid only, initial transform and weights")

    with timings.of("reading"):
        case, sources = load_case(
            SideInputs("US", us, us_series, us_mask, us_exclude, us_landmarks, us_labels),
            SideInputs("MR", mr, mr_series, mr_mask, mr_exclude, mr_landmarks, mr_labels),
            initial,
            landmark_space,
            structures,
        )
    with timings.of("preparing"):
        sweep, mr_source = prepare_sweep(sources[0]), sources[1]
        del sources
        if earlier_us is not None and earlier_result is not None:
            earlier = Earlier.of(earlier_result)
            moving, start = _earlier_sweep(earlier_us, earlier, case), earlier.start
        else:
            earlier, start = None, _start(case, Grid.of(sweep.region))
            moving = prepare_mr(mr_source, sweep, apply_affine(start, Grid.of(sweep.region).corners_mm()))
    with timings.of("importing_torch"):
        report = Reporter(on_progress, is_cancelled, choose_device(settings.device))
        from neuralreg.brainshift.assessment import fit_sweep
        from neuralreg.brainshift.later_sweep import fit_later_sweep
    with timings.of("fitting"):
        fitting = report.begin("Aligning", 0, 0.85)
        if earlier:
            outcome = fit_later_sweep(sweep, moving, earlier, settings, fitting)
        else:
            outcome = fit_sweep(sweep, moving, start, weights, settings, fitting)
    outcome = replace(outcome, details={**outcome.details, "start_matrix": start.tolist()})
    return conclude(case, outcome, settings, timings, report.begin("Warping", 0.85, 1))


def _start(case: Case, sweep_grid: Grid) -> np.ndarray:
    """A non-linear initial transform gives only its pose: the result replaces its deformation."""
    if case.initial is None:
        return np.eye(4)
    matrix = fit_affine(case.initial, sweep_grid)
    left, scales, right = np.linalg.svd(matrix[:3, :3])
    if np.linalg.det(matrix) <= 0 or not np.allclose(scales, 1, atol=0.3):
        raise InputError("initial transform: it mirrors or rescales the head; give a rigid one from ultrasound to MR")
    if not case.initial.IsLinear():
        centre = sweep_grid.corners_mm().mean(0)
        matrix[:3, 3] += (matrix[:3, :3] - left @ right) @ centre
        matrix[:3, :3] = left @ right
    return matrix


def _earlier_sweep(image: ImageSource, earlier: Earlier, case: Case) -> Scan:
    source = SideInputs("earlier US", image).load()
    if earlier.record.get("engine") != "brainshift":
        raise InputError("earlier result: it is no brain-shift result; give the one for the earlier sweep")
    for side, given, name in (("fixed", source.image, "earlier sweep"), ("moving", case.moving, "MR")):
        if not is_same_image(earlier.record["inputs"][side], given):
            raise InputError(f"earlier result: it was made for another {name}; give the images that belong to it")
    return prepare_sweep(source)

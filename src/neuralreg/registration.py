"""`register`: the one function that the panel, the console and the command line all reach."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk

from neuralreg import record
from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import LandmarkPairs, pair_landmarks
from neuralreg.geometry.resampling import resample, resample_mask
from neuralreg.geometry.transforms import chain, fit_affine
from neuralreg.inr.recipes import Recipe, recipe_for
from neuralreg.io.images import ImageSource, load_image, load_mask
from neuralreg.io.landmarks import LandmarkSource, load_landmarks
from neuralreg.io.result_folder import FORMAT_VERSION
from neuralreg.io.transforms import TransformSource, load_transform
from neuralreg.preparation.scans import Scan, Source, prepare_pair
from neuralreg.preparation.survey import Survey
from neuralreg.progress import Progress, Reporter
from neuralreg.quality.measurements import Measurements
from neuralreg.quality.verdict import deformation_checks, judge, landmark_check
from neuralreg.result import Result
from neuralreg.settings import Settings
from neuralreg.warping import Content, warp_image

if TYPE_CHECKING:
    from neuralreg.fields.deformation import Deformation
    from neuralreg.inr.engine import Estimate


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
    fixed_series: str | None = None,
    moving_series: str | None = None,
    initial: TransformSource | None = None,
    settings: Settings | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    is_cancelled: Callable[[], bool] | None = None,
) -> Result:
    """Align the moving image with the fixed one. Every input is an object or a path, and none is changed.

    Masks name the region to register and `*_exclude` a region to leave out, each on any grid. `initial` maps fixed to
    moving points, and the result includes it. Landmarks are only measured. Raises `InputError` for an input that is
    refused, and `Cancelled` soon after `is_cancelled` returns true.
    """
    settings, timings = settings or Settings(), record.Timings()
    recipe = recipe_for(settings)
    with timings.of("reading"):
        sources = (
            _load("fixed", fixed, fixed_series, fixed_mask, fixed_exclude),
            _load("moving", moving, moving_series, moving_mask, moving_exclude),
        )
        grids = Grid.of(sources[0].image), Grid.of(sources[1].image)
        pairs = _load_landmark_pairs(fixed_landmarks, moving_landmarks, grids, landmark_space)
        start = None if initial is None else load_transform(initial, "initial transform")
    with timings.of("preparing"):
        surveys = Survey(sources[0].image), Survey(sources[1].image)
        scans = prepare_pair(sources, surveys, settings.region, recipe.working_voxels, window=not recipe.as_published)
    with timings.of("importing_torch"):
        from neuralreg.devices import choose_device

        report = Reporter(on_progress, is_cancelled, str(choose_device(settings.device)))
    with timings.of("fitting"):
        fit = _fit(scans, grids[0], start, settings, recipe, report.begin("Preparing", 0, 0.9))
    with timings.of("warping"):
        report = report.begin("Warping", 0.9, 1)
        fixed_to_moving = fit.deformation.fixed_to_moving()
        warped = warp_image(sources[1].image, grids[0], fixed_to_moving, Content.IMAGE)
        uncertainty = _uncertainty_on(grids[0], fit.estimate)

    errors = pairs.errors(fixed_to_moving) if pairs else None
    checks = deformation_checks(fit.measurements)
    verdict, reasons = judge([*checks, landmark_check(errors, fit.measurements.voxel_mm)] if errors else checks)
    summary = {
        "format_version": FORMAT_VERSION,
        "engine": "inr",
        "settings": asdict(settings),
        "seed": settings.seed,
        "device": report.device,
        "similarity": str(fit.estimate.similarity),
        "region": {source.name: scan.region_name for source, scan in zip(sources, scans, strict=True)},
        "prealigned": fit.estimate.prealigned,
        "landmarks": record.describe_landmarks(pairs, errors) if pairs and errors else None,
        "qc": {"verdict": str(verdict), "reasons": list(reasons), **asdict(fit.measurements)},
        "inputs": _describe_inputs(sources, start),
        "versions": record.describe_versions(),
        "timings_s": dict(timings),
    }
    result = Result(fixed_to_moving, fit.deformation.moving_to_fixed(), warped, uncertainty, errors, summary)
    report(1)
    return result


@dataclass(frozen=True)
class _Fit:
    estimate: "Estimate"
    deformation: "Deformation"
    """The whole way from fixed to moving points, the initial transform included."""
    measurements: Measurements


def _fit(
    scans: tuple[Scan, Scan],
    fixed_grid: Grid,
    initial: sitk.Transform | None,
    settings: Settings,
    recipe: Recipe,
    report: Reporter,
) -> _Fit:
    from neuralreg.fields.deformation import Deformation
    from neuralreg.inr.engine import estimate
    from neuralreg.quality.measuring import measure

    linear = np.eye(4) if initial is None else fit_affine(initial, fixed_grid)
    if not 1e-3 < abs(np.linalg.det(linear)) < 1e3:
        raise InputError("initial transform: it flattens or blows up the image; check that it belongs to this pair")
    if initial is None or initial.IsLinear():
        found = estimate(scans, linear, settings, recipe, report)
        return _Fit(found, found.deformation, measure(found, found.deformation, linear))

    # The networks start from the moving scan as the initial transform shows it, and the two maps are then merged.
    spacing_mm = 2 * float(np.prod(fixed_grid.spacing_mm)) ** (1 / 3)
    start = Deformation.approximating(initial, fixed_grid, spacing_mm, report).fixed_to_moving()
    working = Grid.of(scans[0].intensity)
    moved = scans[1].through(start, working.padded(np.array(working.size) // 8))
    found = estimate((scans[0], moved), np.eye(4), settings, recipe, report)
    whole = Deformation.approximating(
        chain(found.deformation.fixed_to_moving(), start), fixed_grid, spacing_mm, report.begin("Merging", 1, 1)
    )
    return _Fit(found, whole, measure(found, whole, np.eye(4)))


def _load(
    name: str, image: ImageSource, series: str | None, mask: ImageSource | None, exclude: ImageSource | None
) -> Source:
    return Source(
        name,
        load_image(image, f"{name} image", series=series, series_option=f"--{name}-series"),
        None if mask is None else load_mask(mask, f"{name} mask"),
        None if exclude is None else load_mask(exclude, f"{name} region to leave out", allow_empty=True),
    )


def _load_landmark_pairs(
    fixed: LandmarkSource | None, moving: LandmarkSource | None, grids: tuple[Grid, Grid], space: str | None
) -> LandmarkPairs | None:
    if fixed is None and moving is None:
        return None
    if fixed is None or moving is None:
        raise InputError("landmarks: only one list was given; give both the fixed and the moving landmarks")
    return pair_landmarks(
        load_landmarks(fixed, "fixed landmarks", grid=grids[0], space=space),
        load_landmarks(moving, "moving landmarks", grid=grids[1], space=space),
        *grids,
    )


def _uncertainty_on(grid: Grid, estimate: "Estimate") -> sitk.Image:
    everywhere = resample(estimate.uncertainty_mm.image(), grid, fill=np.nan)
    estimated = resample_mask(estimate.estimated.image(), grid)
    return grid.image(np.where(estimated, sitk.GetArrayViewFromImage(everywhere), np.float32("nan")))


def _describe_inputs(sources: tuple[Source, Source], initial: sitk.Transform | None) -> dict[str, Any]:
    described = {
        source.name + suffix: record.describe_image(image)
        for source in sources
        for suffix, image in (("", source.image), ("_mask", source.mask), ("_exclude", source.exclude))
        if image is not None
    }
    return described if initial is None else {**described, "initial": record.describe_transform(initial)}

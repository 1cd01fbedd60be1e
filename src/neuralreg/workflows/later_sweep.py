"""A sweep taken during or after resection: registered to an earlier sweep, whose correction it then extends."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from neuralreg.brainshift.assessment import NOTE, measure_shift
from neuralreg.engines import BRAIN_SHIFT
from neuralreg.fields.deformation import Deformation
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import chain, far_field_matrix
from neuralreg.inr.assessment import assess
from neuralreg.inr.engine import estimate
from neuralreg.inr.recipes import Recipe, more_robust
from neuralreg.preparation.parts import Part, PreparedPair
from neuralreg.preparation.profiles import GENERAL
from neuralreg.preparation.scans import Scan
from neuralreg.preparation.sweeps import VOXEL_MM
from neuralreg.quality import thresholds
from neuralreg.quality.measuring import sample_points
from neuralreg.quality.outcome import Outcome, retried_if_failed
from neuralreg.quality.record import Measurements
from neuralreg.quality.verdict import Concern, Verdict
from neuralreg.quality.wording import is_in_doubt
from neuralreg.results.result import Result
from neuralreg.runtime.progress import Reporter
from neuralreg.settings import BrainShiftSettings, Settings, Similarity

_RECIPE = Recipe(depth=3, focus=0, jacobian_weight=0.05, diffusion_weight=0.6, blurs_per_extent=(1 / 20, 1 / 40))
"""A stiffer fit than for breathing, since speckle differs between sweeps and a cavity must not pull tissue in."""
_FIELD_SPACING_MM = 1.5


def fit_later_sweep(
    later: Scan, earlier_sweep: Scan, earlier: Result, settings: BrainShiftSettings, report: Reporter
) -> Outcome:
    pair = PreparedPair((Part(later, earlier_sweep, GENERAL),))
    outcome = retried_if_failed(
        _attempt(pair, earlier, settings.seed, _RECIPE, report.begin("Preparing", 0, 0.9)),
        lambda: _attempt(pair, earlier, settings.seed ^ 1, more_robust(_RECIPE), report.begin("Trying again", 0.9, 1)),
    )
    # This check comes last, because trying again cannot mend the earlier result.
    severity = Verdict(earlier.verdict).severity
    concern = Concern.WHOLE if is_in_doubt(earlier.record["qc"]) else Concern.PART
    inherited = replace(thresholds.EARLIER_VERDICT.check(severity), concern=concern)
    return replace(outcome, checks=[*outcome.checks, inherited])


def _attempt(pair: PreparedPair, earlier: Result, seed: int, recipe: Recipe, report: Reporter) -> Outcome:
    settings = Settings(similarity=Similarity.NCC, seed=seed)
    deformation, parts = estimate(pair.parts, [np.eye(4)], settings, recipe, report.begin("Preparing", 0, 0.9))
    to_earlier = deformation.fixed_to_moving()
    linear = far_field_matrix(earlier.fixed_to_moving) @ deformation.linear
    grids = [Grid.of(scan.region) for scan in (pair.parts[0].fixed, pair.parts[0].moving)]
    domain = Grid.around(np.concatenate([grid.corners_mm() for grid in grids]), 2, grids[0].direction, 0)
    both = chain(to_earlier, earlier.fixed_to_moving)
    whole = Deformation.approximating(both, linear, domain, _FIELD_SPACING_MM, report.begin("Merging", 0.9, 1))
    outcome = assess(deformation, parts, pair, np.eye(4), whole)

    def combined(own: sitk.Image, inherited: sitk.Image) -> sitk.Image:
        carried = resample(inherited, Grid.of(own), to_earlier, fill=np.nan, nearest=True)
        return Grid.of(own).image(np.hypot(*map(sitk.GetArrayFromImage, (own, carried))))

    measurements: Measurements = {
        **outcome.measurements,
        **measure_shift(whole, np.array(earlier.record["start_matrix"]), sample_points(parts[0].estimated)),
        "resolution_mm": 2 * VOXEL_MM,  # as for the earlier sweep, whose error it inherits
        "error_bound_note": f"{NOTE} No real later sweep has been tested.",
    }
    return replace(
        outcome,
        uncertainty_mm=combined(outcome.uncertainty_mm, earlier.uncertainty),
        error_bound_mm=combined(outcome.error_bound_mm, earlier.error_bound),
        measurements=measurements,
        details={**outcome.details, "engine": BRAIN_SHIFT.name, "later_sweep": True},
    )

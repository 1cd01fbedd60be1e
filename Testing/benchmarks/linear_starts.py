"""The rigid model on one subject's two scans, cut and turned in many ways.

    python linear_starts.py FIXED MOVING

The answer is the map of the pair as it is. A pose counts as found within 4% of the region's length.
"""

import itertools
import sys
from collections import Counter

import numpy as np
from spoiled_poses import CUTS, TURNS, moved, shared_points, spoiled

from neuralreg import Settings
from neuralreg.engines import INR
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import far_field_matrix
from neuralreg.inr.linear_fit import fit_linear
from neuralreg.preparation.parts import Part
from neuralreg.preparation.profiles import GENERAL
from neuralreg.preparation.scans import Scale
from neuralreg.runtime.progress import Reporter
from neuralreg.workflows.case import load_case
from neuralreg.workflows.pair import prepare
from neuralreg.workflows.timings import Timings

RIGID = Settings(model="rigid")


def fitted(fixed, moving):
    outcome = fit_linear(Part(fixed, moving, GENERAL), Grid.of(fixed.region), None, RIGID, Reporter())
    return far_field_matrix(outcome.fixed_to_moving), str(outcome.verdict)


def main(fixed_path, moving_path):
    [part] = prepare(load_case({"fixed": fixed_path, "moving": moving_path}, INR.side_names)[1], RIGID, Timings()).parts
    aligned = part.fixed, moved(part.moving, np.linalg.inv(fitted(part.fixed, part.moving)[0]))
    random, counts, units = np.random.default_rng(0), Counter(), itertools.cycle((1, 0.05, 25, 1))
    for (cut, turn), unit in zip(itertools.product(CUTS, TURNS), units, strict=False):
        fixed, moving, truth = spoiled(*aligned, cut, turn, random, unit=unit)
        matrix, verdict = fitted(fixed, moving)
        misses_mm = apply_affine(matrix - truth, shared_points(fixed, moving, truth))
        error_mm = np.linalg.norm(misses_mm, axis=1).mean() / unit
        counts["found" if error_mm < 0.04 * Scale.of(*aligned).extent_mm else "missed", verdict] += 1
        print(f"{cut}, {turn}, × {unit}: {error_mm:.1f} mm, {verdict}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])

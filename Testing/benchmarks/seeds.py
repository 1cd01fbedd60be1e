"""How much the result depends on the seed: for our defaults, and for the five strategies of the paper's Table 1."""

import argparse
import fnmatch

import numpy as np
import torch
from pair_list import fit_parts, read_pairs

from neuralreg import Settings, register
from neuralreg.geometry.grid import apply_affine
from neuralreg.geometry.transforms import map_points
from neuralreg.inr.consensus import consensus

FAILURE_MM = 2
STRATEGIES = [
    ("jacobian", False),
    ("symmetric-jacobian", False),
    ("bending", False),
    ("symmetric-jacobian", True),
    ("bending", True),
]


def defaults(pairs, seeds):
    """Through the delivered transform and its inverse."""
    for pair in pairs:
        points, errors, verdicts = pair.landmarks["expert"], [], []
        for seed in range(seeds):
            result = register(**pair.files, settings=Settings(seed=seed))
            ways = (result.fixed_to_moving, *points), (result.moving_to_fixed, *points[::-1])
            errors.append([np.linalg.norm(map_points(way, start) - end, axis=1).mean() for way, start, end in ways])
            verdicts.append(result.verdict)
        mean, deviation, worst = (each(errors, 0).round(3) for each in (np.mean, np.std, np.max))
        print(f"{pair.name}: mean {mean}, SD {deviation}, worst {worst} mm; {verdicts.count('ok')} ok", flush=True)


def strategies(pairs, seeds):
    """Straight from the networks, in both directions, on the `fast` schedule."""
    for regulariser, cycle_consistent in STRATEGIES:
        errors = []
        for pair in pairs:
            for seed in range(seeds):
                settings = Settings("fast", seed=seed, regulariser=regulariser, cycle_consistent=cycle_consistent)
                deformation, (part,) = fit_parts(pair.files, settings)
                networks, (fixed, moving) = part.fit.state.networks, pair.landmarks["expert"]
                ends = torch.tensor(np.stack([fixed, apply_affine(np.linalg.inv(deformation.linear), moving)])).float()
                for way in (0, 1):
                    moves = (consensus(networks, ends[way], way, order).displacement_mm for order in (0, 2))
                    errors.append([float((ends[way] + move - ends[1 - way]).norm(dim=1).mean()) for move in moves])
        name, failures = regulariser + " + cycle" * cycle_consistent, np.mean(np.array(errors) > FAILURE_MM, 0)
        alone, agreed = (
            f"{mean:.3f} mm, {share:.0%} fail" for mean, share in zip(np.mean(errors, 0), failures, strict=True)
        )
        print(f"{name:28}forward only {alone}; consensus {agreed}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("experiment", choices=["defaults", "strategies"])
    parser.add_argument("--pairs", default="dirlab*", help="a pattern of pair names")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    chosen = [pair for name, pair in read_pairs(arguments.folder).items() if fnmatch.fnmatch(name, arguments.pairs)]
    (defaults if arguments.experiment == "defaults" else strategies)(chosen, arguments.seeds)

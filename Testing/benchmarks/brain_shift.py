"""Accuracy, robustness and verdicts of the brain-shift correction (docs/benchmarks.md)."""

import argparse
from collections import Counter
from functools import cache
from pathlib import Path
from unittest import mock

import brain_shift_cases as cases
import numpy as np
import SimpleITK as sitk
import torch
from pair_list import read_pairs

from neuralreg import InputError, correct_brain_shift
from neuralreg.brainshift import engine
from neuralreg.brainshift.engine import MaskedImage, align
from neuralreg.brainshift.generator import Generator
from neuralreg.brainshift.self_similarity import self_similarity
from neuralreg.brainshift.weights import SHIPPED, load_generator
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import map_points
from neuralreg.preparation.scans import Source
from neuralreg.preparation.sweeps import prepare_mr, prepare_sweep
from neuralreg.research.simulation.random_source import RandomSource
from neuralreg.research.training import datasets
from neuralreg.runtime.progress import Reporter

CPU = torch.device("cpu")
WRONG_ABOVE_MM = 4


@cache
def real_cases(folder):
    return {name: cases.real_case(pair) for name, pair in read_pairs(folder).items() if pair.kind == "brainshift"}


@cache
def simulated_cases(folder, count):
    """From the heads and the sweeps that `neuralreg train` holds out."""
    heads, templates = (
        [load(path) for path in datasets.split(datasets.image_files(folder / "training" / name))[1]]
        for load, name in ((datasets.load_head, "head-labels"), (datasets.load_template, "ultrasound"))
    )
    return [
        cases.simulated_case(heads[n % len(heads)], templates[n % len(templates)], RandomSource(n))
        for n in range(count)
    ]


def correct(case, **options):
    result = correct_brain_shift(case.mr, case.us, mr_mask=case.mr_mask, **options)
    return result, np.linalg.norm(map_points(result.fixed_to_moving, case.us_points) - case.mr_points, axis=1)


def ablation(arguments):
    """Mean errors of the pose alone and with the deformation, for each way to build the generator."""
    torch.manual_seed(0)
    blind = Generator().eval()
    blind.us_encoder.inner = blind.mr_encoder.inner = lambda inputs, inner=blind.us_encoder.inner: 0 * inner(inputs)
    variants = {  # each with the weight of the hand-made features
        "hand-made (read rigid)": (blind, 1),  # its decoder is untrained
        "untrained generator": (Generator().eval(), 0),
        **{str(path): (load_generator(path, CPU), 0) for path in arguments.weights},
        "shipped generator": (load_generator(SHIPPED, CPU), 0),
        "default": (load_generator(SHIPPED, CPU), 1),
    }
    for group in (real_cases(arguments.folder).values(), simulated_cases(arguments.folder, arguments.count)):
        rows = {name: [] for name in ("unregistered", *variants)}
        for case in group:
            sweep = prepare_sweep(Source("US", case.us))
            mr = prepare_mr(Source("MR", case.mr, case.mr_mask), sweep, Grid.of(sweep.region).corners_mm())
            rows["unregistered"].append([np.linalg.norm(case.us_points - case.mr_points, axis=1).mean()] * 2)
            for name, (generator, weight) in variants.items():
                with mock.patch.object(
                    engine, "self_similarity", lambda *images, w=weight: w * self_similarity(*images)
                ):
                    found = align(
                        MaskedImage.of(sweep, CPU),
                        MaskedImage.of(mr, CPU),
                        np.eye(4),
                        generator,
                        0,
                        Reporter(),
                        thorough=False,
                    )
                shift = found.shift_mm.sample(torch.tensor(case.us_points).float()).T.numpy()
                mapped = apply_affine(found.rigid, case.us_points + np.stack([0 * shift, shift]))
                rows[name].append(np.linalg.norm(mapped - case.mr_points, axis=-1).mean(1))
        for name, errors in rows.items():
            rigid, full = np.transpose(errors)
            print(f"{name:24} rigid {rigid.mean():.2f} mm, full {full.mean():.2f} mm: {full.round(2)}", flush=True)


def accuracy(arguments):
    """The delivered transform's error, its verdict, and how often the error bound holds."""
    for group in (real_cases(arguments.folder).values(), simulated_cases(arguments.folder, arguments.count)):
        means, covered, ratios = [], [], []
        for case in group:
            result, errors = correct(case)
            bounds, qc = result.error_bound_at(case.us_points), result.record["qc"]
            means.append(errors.mean())
            covered.extend((errors <= bounds)[np.isfinite(bounds)])
            ratios.extend(errors / result.uncertainty_at(case.us_points))
            evidence = f"lead {qc['pose_lead']:.2f}, agreement {qc['feature_agreement']:.2f}"
            print(
                f"{errors.mean():.2f} mm, {result.verdict}, bound {np.nanmean(bounds):.1f} mm, {evidence}", flush=True
            )
        print(f"Mean {np.mean(means):.2f} mm. The bound covers {np.mean(covered):.0%}.")
        print(f"95% of errors are under {np.nanquantile(ratios, 0.95):.2f} times the uncertainty.")


def starts(arguments):
    """Each real pair from `count` starts further off, with the MR on another grid."""
    changes, verdicts = [], Counter()
    for number, (name, case) in enumerate(real_cases(arguments.folder).items()):
        unmoved = correct(case)[1].mean()
        for start in range(arguments.count):
            result, errors = correct(cases.moved_further(case, arguments.further_mm, 10, RandomSource(number, start)))
            changes.append(errors.mean() - unmoved)
            verdicts[result.verdict] += 1
        print(f"{name}: {unmoved:.2f} mm, changed by {np.round(changes[-arguments.count :], 2)}", flush=True)
    print(f"{np.sum(np.abs(changes) <= 0.5)} of {len(changes)} end within 0.5 mm. Verdicts: {dict(verdicts)}")


def later(arguments):
    """The error that a later sweep adds to the earlier sweep's correction."""
    for number, (name, case) in enumerate(real_cases(arguments.folder).items()):
        earlier, _ = correct(case)
        us, points, origins = cases.after_resection(case.us, RandomSource(number))
        sweep = case._replace(us=us, us_points=points, mr_points=map_points(earlier.fixed_to_moving, origins))
        result, errors = correct(sweep, earlier_us=case.us, earlier_result=earlier)
        before = np.linalg.norm(points - origins, axis=1).mean()
        print(
            f"{name}: {before:.2f} mm before, {errors.mean():.2f} mm after, {result.verdict}",
            *result.reasons,
            flush=True,
        )


def bad_runs(case, strangers, rng):
    """Name, case, and whether a true answer exists."""
    grid, us = Grid.of(case.us), sitk.GetArrayFromImage(case.us)
    for stranger in strangers:
        offset = np.eye(4)
        offset[:3, 3] = stranger.mr_points.mean(0) - case.us_points.mean(0)
        yield "another patient", stranger._replace(us=grid.moved(offset).image(us)), False
    for axis in (0, 1, 2):
        yield "mirrored", case._replace(us=grid.image(np.flip(us, axis))), False
    yield (
        "noise",
        case._replace(us=grid.image((us > 0) * (0.4 * rng.smooth_noise(us.shape, 2)[0]).exp().numpy())),
        False,
    )
    yield "turned out of range", cases.moved_further(case, 10, 140, rng), True
    yield "moved out of range", cases.moved_further(case, 90, 10, rng), True
    sliver = sitk.GetArrayFromImage(case.mr) > 0
    sliver[:, : int(0.75 * sliver.shape[1])] = False
    yield "little overlap", case._replace(mr_mask=Grid.of(case.mr).image(sliver.view(np.uint8))), True


def verdicts(arguments):
    """Runs that are meant to go wrong. Pairs that share their landmarks share their patient."""
    tally, listed = Counter(), real_cases(arguments.folder)
    for number, (name, case) in enumerate(listed.items()):
        strangers = [each for each in listed.values() if not np.array_equal(each.us_points, case.us_points)]
        for kind, spoiled, has_answer in bad_runs(case, strangers[:2], RandomSource(number)):
            try:
                result, errors = correct(spoiled)
            except InputError as error:
                tally["wrong", "refused"] += 1
                print(f"{name:16}{kind:22}refused: {error}")
                continue
            error_mm, qc = errors.mean() if has_answer else np.inf, result.record["qc"]
            tally["wrong" if error_mm > WRONG_ABOVE_MM else "right", result.verdict] += 1
            evidence = (
                f"lead {qc['pose_lead']:.2f}, agreement {qc['feature_agreement']:.2f}, overlap {qc['overlap']:.2f}"
            )
            print(f"{name:16}{kind:22}{error_mm:6.2f} mm  {result.verdict:8}{evidence}", flush=True)
    print(*(f"{truth} and {verdict}: {count}" for (truth, verdict), count in sorted(tally.items())), sep="\n")


if __name__ == "__main__":
    experiments = {each.__name__: each for each in (accuracy, ablation, starts, later, verdicts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds pairs.json, training/head-labels and training/ultrasound")
    parser.add_argument("experiments", nargs="+", choices=experiments)
    parser.add_argument("--count", type=int, default=10, help="simulated cases, or starts for each pair")
    parser.add_argument("--further-mm", type=float, default=15)
    parser.add_argument("--weights", nargs="*", default=[], help="further weights for the ablation")
    parsed = parser.parse_args()
    for experiment in parsed.experiments:
        experiments[experiment](parsed)

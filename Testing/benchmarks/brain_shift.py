"""Accuracy, robustness and verdicts of the brain-shift correction (docs/benchmarks.md)."""

import argparse
from collections import Counter
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import brain_shift_cases as cases
import numpy as np
import SimpleITK as sitk
import torch
from pair_list import read_pairs
from scipy.stats import mannwhitneyu

from neuralreg import InputError, correct_brain_shift
from neuralreg.brainshift.discriminators import Discriminator
from neuralreg.brainshift.features import MaskedImage
from neuralreg.brainshift.generator import CELL_STRIDE, network_input
from neuralreg.brainshift.weights import SHIPPED, read_tensors, write_tensors
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import far_field_matrix, map_points
from neuralreg.preparation.scans import Source
from neuralreg.preparation.sweeps import prepare_mr, prepare_sweep
from neuralreg.research.simulation.random_source import RandomSource
from neuralreg.research.training import datasets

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


def groups(arguments):
    simulated = {"simulated": simulated_cases(arguments.folder, arguments.count)} if arguments.count else {}
    return {"real": real_cases(arguments.folder).values(), **simulated}


def correct(case, **options):
    result = correct_brain_shift(case.mr, case.us, mr_mask=case.mr_mask, **options)
    return result, np.linalg.norm(map_points(result.fixed_to_moving, case.us_points) - case.mr_points, axis=1)


@cache
def corrected(folder, name):
    return correct(real_cases(folder)[name])[0]


def patients(folder):
    """One pair for each real sweep."""
    firsts = {case.us_points.tobytes(): name for name, case in reversed(real_cases(folder).items())}
    return {name: real_cases(folder)[name] for name in sorted(firsts.values())}


def shuffled_weights(path):
    """The shipped weights, with the numbers of each layer in another order."""
    torch.manual_seed(0)
    tensors = read_tensors(SHIPPED, "weights")
    write_tensors(path, {k: v.flatten()[torch.randperm(v.numel())].view_as(v) for k, v in tensors.items()})
    return path


def ablation(arguments):
    """Mean errors of the pose alone and with the deformation, for each set of weights."""
    with TemporaryDirectory() as scratch:
        variants = {"shuffled": shuffled_weights(Path(scratch, "shuffled.npz")), "shipped": None}
        for name, weights in (variants | {path: path for path in arguments.weights}).items():
            for kind, group in groups(arguments).items():
                rigid, full, scatter = [], [], []
                for case in group:
                    result, errors = correct(case, weights=weights)
                    posed = apply_affine(far_field_matrix(result.fixed_to_moving), case.us_points)
                    rigid.append(np.linalg.norm(posed - case.mr_points, axis=1).mean())
                    full.append(errors.mean())
                    misses = map_points(result.fixed_to_moving, case.us_points) - case.mr_points
                    scatter.append(np.linalg.norm(misses - misses.mean(0), axis=1).mean())
                means = f"rigid {np.round(rigid, 2)}, full {np.round(full, 2)}, without offset {np.round(scatter, 2)}"
                print(f"{name:12}{kind:12}{means}", flush=True)


def sag(arguments):
    """A known sag in each real sweep. A point should land where it did before it sank."""
    for name, case in patients(arguments.folder).items():
        us, points, origins = cases.sagged(case.us)
        partners = map_points(corrected(arguments.folder, name).fixed_to_moving, origins)
        result, errors = correct(case._replace(us=us, us_points=points, mr_points=partners))
        bounds = result.error_bound_at(points)
        covered = f"bound {np.nanmean(bounds):.1f} mm, which covers {np.mean((errors <= bounds)[bounds > 0]):.0%}"
        print(f"{name}: {errors.mean():.2f} mm, {covered}, {result.verdict}", flush=True)


@torch.no_grad()
def doubts_of_d1(checkpoint, case, result):
    """At each of the case's points, how sure D₁ of this checkpoint is that the result is misaligned."""
    d1, prefix = Discriminator().eval(), "discriminators.d1."
    tensors = read_tensors(checkpoint, "checkpoint")
    d1.load_state_dict({name.removeprefix(prefix): each for name, each in tensors.items() if name.startswith(prefix)})
    sweep = prepare_sweep(Source("US", case.us))
    grid, to_mr = Grid.of(sweep.region), result.fixed_to_moving
    mr = prepare_mr(Source("MR", case.mr, case.mr_mask), sweep, map_points(to_mr, grid.corners_mm()))
    us, mr = (MaskedImage.of(each, torch.device("cpu")) for each in (sweep, mr.through(to_mr, grid)))
    inputs = (network_input(each.image.values[None], each.mask.values[None])[:, :1] for each in (us, mr))
    scores = us.image.strided(d1(*(each * us.mask.values for each in inputs))[0], CELL_STRIDE)
    return 1 - scores.blurred(4).sample(torch.tensor(case.us_points).float())[0].numpy()


def judge(arguments):
    """How well D₁ and the bound find errors over 3 mm in the sagged sweeps: the area under the ROC curve."""
    for name, case in patients(arguments.folder).items():
        us, points, origins = cases.sagged(case.us, least_mm=0)
        partners = map_points(corrected(arguments.folder, name).fixed_to_moving, origins)
        sunk = case._replace(us=us, us_points=points, mr_points=partners)
        result, errors = correct(sunk)
        bounds = result.error_bound_at(points)
        wrong, right = (np.isfinite(bounds) & each for each in (errors > 3, errors <= 3))
        for kind, doubts in (("D1", doubts_of_d1(arguments.checkpoint, sunk, result)), ("bound", bounds)):
            area = mannwhitneyu(doubts[wrong], doubts[right]).statistic / (wrong.sum() * right.sum())
            print(f"{name}: {kind} {area:.2f}, with {wrong.mean():.1%} of the points wrong", flush=True)


def cavity(arguments):
    """A simulated cavity in each real sweep, registered straight to the MR: how much is found, and the wall's error."""
    for number, (name, case) in enumerate(patients(arguments.folder).items()):
        us, points, origins, centre = cases.after_resection(case.us, RandomSource(number))
        partners = map_points(corrected(arguments.folder, name).fixed_to_moving, origins)
        result, errors = correct(case._replace(us=us, us_points=points, mr_points=partners))
        wall, dice = np.linalg.norm(points - centre, axis=1) < cases.CAVITY_MM + 5, 0.0
        if result.left_out is not None:
            found_mm = Grid.of(result.left_out).points_mm(sitk.GetArrayViewFromImage(result.left_out) == 1)
            hits = np.sum(np.linalg.norm(found_mm - centre, axis=1) < cases.CAVITY_MM)
            dice = (
                2 * hits / (len(found_mm) + 4 / 3 * np.pi * cases.CAVITY_MM**3 / np.prod(result.left_out.GetSpacing()))
            )
        covered = np.mean((errors <= result.error_bound_at(points))[wall])
        print(f"{name}: Dice {dice:.2f}, wall {errors[wall].mean():.2f} mm, {covered:.0%} covered, {result.verdict}")


def accuracy(arguments):
    """The delivered transform's error, its verdict, and how often the error bound holds."""
    for group in groups(arguments).values():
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
        us, points, origins, _ = cases.after_resection(case.us, RandomSource(number))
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
    experiments = {each.__name__: each for each in (accuracy, ablation, sag, judge, cavity, starts, later, verdicts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds pairs.json, training/head-labels and training/ultrasound")
    parser.add_argument("experiments", nargs="+", choices=experiments)
    parser.add_argument("--count", type=int, default=10, help="simulated cases, or starts for each pair")
    parser.add_argument("--further-mm", type=float, default=15)
    parser.add_argument("--weights", nargs="*", default=[], help="further weights for the ablation")
    parser.add_argument("--checkpoint", type=Path, help="of a training, whose D₁ is to judge")
    parsed = parser.parse_args()
    for experiment in parsed.experiments:
        experiments[experiment](parsed)

"""Fit the error bound's weights on the lung and liver pairs, and check them with each patient left out."""

import argparse

import numpy as np
import torch
from pair_list import fit_networks, read_pairs
from scipy import optimize, stats

from neuralreg import Settings
from neuralreg.inr import error_bound

COVERAGE = 0.95


def observe(pair):
    """For each landmark set: the evidence (n, feature), the errors, the raw uncertainty and the bound's unit."""
    deformation, part = fit_networks(pair, Settings())
    evidence, errors = error_bound.evidence(part), pair.errors_mm(deformation.fixed_to_moving())
    sets = {}
    for name, (fixed, _) in pair.landmarks.items():
        points = torch.tensor(fixed).float()
        sets[name] = {
            "evidence": evidence.sample(points).T.double().numpy(),
            "errors": errors[name],
            "uncertainty": part.uncertainty_mm.sample(points)[0].numpy(),
            "unit": error_bound.unit_mm(part.fit.scale),
        }
    return sets


def fit(pairs):
    """Slopes come from every landmark set, each with its own level. The level is then set on the experts' points."""
    sets = [(name, each) for pair in pairs for name, each in pair.items()]
    names = sorted({name for name, _ in sets})
    slopes = len(error_bound.WEIGHTS) - 1

    def pinball(parameters):
        loss = 0.002 * np.square(parameters[:slopes]).sum()
        for name, each in sets:
            predicted = each["evidence"][:, 1:] @ parameters[:slopes] + parameters[slopes + names.index(name)]
            misses = np.log(each["errors"] / each["unit"] + 0.02) - predicted
            loss += np.mean(0.05 * np.logaddexp(0, misses / 0.05) - 0.15 * misses) * min(1, len(misses) / 100)
        return loss

    limits = [(0, None)] * slopes + [(None, None)] * len(names)
    weights = np.r_[0, optimize.minimize(pinball, np.zeros(len(limits)), bounds=limits).x[:slopes]]
    ratios = np.concatenate([pair["expert"]["errors"] / bound(pair["expert"], weights) for pair in pairs])
    weights[0] = np.log(np.quantile(ratios, COVERAGE))
    return weights


def bound(landmarks, weights):
    return landmarks["unit"] * np.exp(landmarks["evidence"] @ weights)


def report(patients):
    bounds, errors, correlations = {}, {}, []
    for patient, pairs in patients.items():
        weights = fit([pair for other in patients if other != patient for pair in patients[other]])
        bounds[patient] = np.concatenate([bound(pair["expert"], weights) for pair in pairs])
        errors[patient] = np.concatenate([pair["expert"]["errors"] for pair in pairs])
        print(f"{patient:20}{np.mean(errors[patient] <= bounds[patient]):.1%}, {bounds[patient].mean():.2f} mm")
        for dense in (pair["dense"] for pair in pairs if "dense" in pair):
            predictors = bound(dense, weights), dense["uncertainty"]
            correlations.append([stats.spearmanr(each, dense["errors"]).statistic for each in predictors])
    bounds, errors = np.concatenate(list(bounds.values())), np.concatenate(list(errors.values()))
    covered = np.mean(errors <= bounds)
    print(
        f"All: covers {covered:.1%} with a mean of {bounds.mean():.2f} mm. "
        f"A constant needs {np.quantile(errors, covered):.2f} mm."
    )
    print(
        "Rank correlation with the dense error: bound {:.2f}, raw uncertainty {:.2f}".format(*np.mean(correlations, 0))
    )
    weights = fit([pair for pairs in patients.values() for pair in pairs])
    print("WEIGHTS =", dict(zip(error_bound.WEIGHTS, weights.round(2).tolist(), strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("patients", nargs="+", metavar="PAIR[,PAIR]", help="the pairs of one patient")
    arguments = parser.parse_args()
    listed = read_pairs(arguments.folder)
    report({names: [observe(listed[name]) for name in names.split(",")] for names in arguments.patients})

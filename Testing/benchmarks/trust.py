"""How well the error bound and the verdict tell right from wrong, on real scans as they are and made hard.

`observe` registers each of the `trust_runs`. `score` gives each a bound from weights that never saw its kind of fault,
and from a calibration that never saw its patient. Landmarks only score.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from pair_list import read_pairs
from processes import in_processes
from scipy import stats
from trust_observing import observe
from trust_runs import runs_of

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import affine_transform
from neuralreg.inr.assessment import break_checks, lung_check, part_checks
from neuralreg.inr.bound.model import read_layers, uncalibrated
from neuralreg.preparation.profiles import LUNGS
from neuralreg.preparation.scans import Scale
from neuralreg.quality import thresholds
from neuralreg.quality.checks import transform_checks, two_people_checks
from neuralreg.quality.judging import Demand, Judgement
from neuralreg.quality.outcome import Outcome
from neuralreg.settings import Region

COVERAGE = 0.95
NOTABLE_MM, FAR_MM, MOST_FAR = 3, 5, 0.03
ACCURATE_FAR, ACCURATE_MEAN_MM = 0.01, 2
PROFILES = {profile.name: profile for profile in thresholds.FOR_PROFILE}


class Observed:
    """One run. Errors and bounds of an entry with a `scale`, such as 0.1 for a mouse, count as a person's would."""

    def __init__(self, path, weights):
        arrays = np.load(path)
        self.facts = json.loads(str(arrays["facts"]))
        self.name, self.patient, self.fault, self.entry = (
            self.facts[key] for key in ("name", "patient", "fault", "entry")
        )
        self.errors_mm = {name.split(".")[0]: arrays[name] for name in arrays if name.endswith(".errors")}
        self.is_clean = self.fault == "none" and "expert" in self.errors_mm
        self.are_two_people = self.entry.get("different_subjects", False) and not self.facts["is_warped"]
        own = weights / f"without-{'mirrored' if self.fault == 'stranger' else self.fault}.npz"
        layers = read_layers(weights / "weights.npz" if self.fault == "none" else own, "cpu")
        counts = {name: len(each) for name, each in self.errors_mm.items()} | {
            "map": np.prod(self.facts["map"]["size"])
        }
        self._held = [arrays[f"map.{part}.held"] for part in range(len(self.facts["parts"]))]
        self._uncalibrated_mm = {name: np.full((3, count), np.nan) for name, count in counts.items()}
        for name, both in self._uncalibrated_mm.items():
            for part in range(len(self.facts["parts"])):
                held, rows, unit_mm, added_mm, factors = (
                    arrays[f"{name}.{part}.{key}"] for key in ("held", "rows", "unit", "added", "factor")
                )
                both[:, held] = unit_mm * uncalibrated(layers, torch.tensor(rows).float()).numpy(), added_mm, factors

    def bounds_mm(self, name, calibration):
        """NaN where nothing was estimated."""
        own_mm, added_mm, factors = self._uncalibrated_mm[name]
        return np.hypot(calibration * factors * own_mm, added_mm)

    def judged(self, calibration, different_subjects=False):
        """The `qc` of the result."""
        parts, found = self.facts["parts"], self.facts["transform"]
        scales, linear = [Scale(**part["scale"]) for part in parts], affine_transform(np.array(self.facts["linear"]))
        checks = transform_checks(found, scales[0].resolution_mm) + two_people_checks(linear, found)
        checks += break_checks(self.facts["breaks"])
        for part, scale, held in zip(parts, scales, self._held, strict=True):
            checks += part_checks(PROFILES[part["profile"]], scale, part["measured"])
            if part["profile"] == LUNGS.name:
                checks.append(lung_check(calibration * self._uncalibrated_mm["map"][0, held], scale))
        grid = Grid(tuple(self.facts["map"]["size"]), np.array(self.facts["map"]["spacing_mm"]), np.zeros(3), np.eye(3))
        bound = grid.image(self.bounds_mm("map", calibration).reshape(grid.shape))
        sizes = {name: min(getattr(scale, name) for scale in scales) for name in ("voxel_mm", "resolution_mm")}
        details = {"region": {"fixed": Region.CHEST if len(parts) > 1 else Region.BODY}}
        outcome = Outcome(sitk.Transform(), sitk.Transform(), bound, bound, 0, sizes, checks, details)
        return Judgement(outcome, checks, Demand.of(outcome, None, different_subjects)).conclusion({}, {})

    def truth(self):
        if self.fault == "stranger":
            return "wrong"
        errors_mm = np.concatenate(list(self.errors_mm.values())) / self.entry.get("scale", 1)
        far = np.mean(errors_mm > FAR_MM)
        is_accurate = far <= ACCURATE_FAR and errors_mm.mean() <= ACCURATE_MEAN_MM
        return "wrong" if far > MOST_FAR else "accurate" if is_accurate else "between"


def calibration_on(runs):
    """The factor at which the bound covers so many of the experts' landmarks in the clean runs."""
    factors = np.geomspace(0.4, 2.5, 185)
    return next((each for each in factors if covered(runs, dict.fromkeys(runs, each)) >= COVERAGE), factors[-1])


def covered(runs, calibrations):
    pairs = np.hstack([[run.errors_mm["expert"], run.bounds_mm("expert", calibrations[run])] for run in runs])
    errors_mm, bounds_mm = pairs[:, np.isfinite(pairs[1])]
    return np.mean(errors_mm <= bounds_mm)


def print_points(label, runs, calibrations, verdicts):
    """Over all points of the runs, with the bound as it is delivered."""
    if not runs:
        return
    pairs = np.hstack(
        [
            np.array([errors_mm, run.bounds_mm(name, calibrations[run]) + verdicts[run]["error_bound_raised_mm"]])
            / run.entry.get("scale", 1)
            for run in runs
            for name, errors_mm in run.errors_mm.items()
        ]
    )
    errors_mm, bounds_mm = pairs[:, np.isfinite(pairs[1])]
    notable = errors_mm > NOTABLE_MM
    if not notable.any():
        return
    area = stats.mannwhitneyu(bounds_mm[notable], bounds_mm[~notable]).statistic / notable.sum() / (~notable).sum()
    under = np.mean(errors_mm[notable] <= bounds_mm[notable])
    print(f"{label:28}{len(runs):4} runs, {notable.sum():6} errors over 3 mm, {under:4.0%} covered, AUC {area:.3f}")


def score(runs):
    clean = [run for run in runs if run.is_clean]
    patients = {run.patient for run in runs}
    without = {each: calibration_on([run for run in clean if run.patient != each]) for each in patients}
    calibrations = {run: without[run.patient] for run in runs}
    verdicts = {run: run.judged(calibrations[run]) for run in runs}
    print(f"CALIBRATION = {calibration_on(clean):.2f}")

    measured = [run for run in runs if run.errors_mm]
    print_points("All", measured, calibrations, verdicts)
    print_points("All but mirrored", [run for run in measured if run.fault != "mirrored"], calibrations, verdicts)
    trusted = [run for run in measured if not verdicts[run]["error_bound_raised_mm"]]
    print_points("Bound not raised as a whole", trusted, calibrations, verdicts)
    print_points("Given as hard", [run for run in measured if "fault" in run.entry], calibrations, verdicts)
    for fault in sorted({run.fault for run in measured} - {"mirrored"}):
        print_points(f"  {fault}", [run for run in measured if run.fault == fault], calibrations, verdicts)

    each = {
        name: covered([run for run in clean if run.patient == name], calibrations)
        for name in {run.patient for run in clean}
    }
    lungs_mm = np.hstack([run.bounds_mm("expert", calibrations[run]) for run in clean if run.entry["kind"] == "lung"])
    print(f"Experts' covered: {covered(clean, calibrations):.1%}, median in lungs {np.nanmedian(lungs_mm):.2f} mm")
    print("  " + ", ".join(f"{name} {share:.0%}" for name, share in sorted(each.items())))

    tally = Counter((run.truth(), verdicts[run]["verdict"]) for run in runs if run.errors_mm or run.fault == "stranger")
    for run in (run for run in runs if run.facts["dice"]):
        tally["two people" if run.are_two_people else "labelled, one person", verdicts[run]["verdict"]] += 1
        if run.are_two_people:
            tally["two people, meant", run.judged(calibrations[run], different_subjects=True)["verdict"]] += 1
    for (truth, verdict), count in sorted(tally.items()):
        print(f"{truth} and {verdict}: {count}")
    return calibrations, verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["observe", "score"])
    parser.add_argument("folder", type=Path, help="of the observations")
    parser.add_argument("--data", help="to observe: a folder with a pairs.json")
    parser.add_argument("--seed", type=int, default=1, help="of the faults")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--weights", type=Path, help="to score: the folder that train_bound.py wrote")
    arguments = parser.parse_args()
    if arguments.step == "observe":
        arguments.folder.mkdir(exist_ok=True)
        jobs = [
            (run, arguments.folder, arguments.device, arguments.seed)
            for run in runs_of(list(read_pairs(arguments.data).values()))
        ]
        for line in in_processes(observe, jobs, arguments.processes):
            print(line, flush=True)
    else:
        score([Observed(path, arguments.weights) for path in sorted(arguments.folder.glob("*.npz"))])
